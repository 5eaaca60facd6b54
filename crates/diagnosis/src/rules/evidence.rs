//! What a rule may look at.

use itertools::Itertools;
use tenure_analysis::{HeapText, Inspector};
use tenure_heap::Object;

use crate::contents::Contents;
use crate::piles::Pile;
use crate::{Diagnosis, Suspect};

/// A library's object that is further above the container is not the one that fills it.
const MAX_ABOVE: usize = 10;
const MAX_SAMPLED: usize = 200;
const MAX_CHARS: usize = 70;

pub struct Evidence<'e, 'h> {
    pub diagnosis: &'e Diagnosis<'e, 'h>,
    pub inspector: &'e Inspector<'h>,
    pub pile: &'e Pile<'e, 'h>,
    /// Without its headline and findings.
    pub suspect: &'e Suspect,
    pub contents: &'e Contents,
    /// From a root to the container.
    pub way: &'e [Object],
    /// Who has it, in words.
    pub subject: &'e str,
}

impl<'e, 'h> Evidence<'e, 'h> {
    pub fn new(
        diagnosis: &'e Diagnosis<'e, 'h>,
        pile: &'e Pile<'e, 'h>,
        suspect: &'e Suspect,
        contents: &'e Contents,
        way: &'e [Object],
        subject: &'e str,
    ) -> Self {
        Evidence {
            diagnosis,
            inspector: diagnosis.inspector,
            pile,
            suspect,
            contents,
            way,
            subject,
        }
    }

    pub fn container(&self) -> Object {
        self.contents.containers[0]
    }

    /// Whether the object is of the class or extends it. A shaded copy has a prefix before the name.
    pub fn is(&self, object: Object, class: &str) -> bool {
        let heap = self.inspector.heap;
        heap.classes().lineage(heap.class_of(object)).any(|it| it.name.ends_with(class))
    }

    /// The nearest object of the class that is the container, wraps it, or holds it.
    pub fn around(&self, class: &str) -> Option<Object> {
        let example = self.pile.example();
        let inside =
            example.chain.objects[example.container..=example.growth].iter().take(MAX_ABOVE);
        let owners = self.pile.owner.as_ref().map_or(&[][..], |owner| &owner.way);
        let above = [self.way, owners].into_iter().flat_map(|way| way.iter().rev().take(MAX_ABOVE));
        inside.chain(above).copied().find(|&it| self.is(it, class))
    }

    /// Some of the pile's objects of the class, as often as their bytes were sampled.
    pub fn sampled(&self, class: &str) -> Vec<Object> {
        let samples = self.pile.samples.iter().map(|it| &it.chain.objects[it.container..]);
        let found = samples.filter_map(|it| it.iter().copied().rfind(|&it| self.is(it, class)));
        let found = found.unique().collect_vec();
        found.iter().copied().step_by(found.len().div_ceil(MAX_SAMPLED).max(1)).collect()
    }

    /// How many objects of the class the pile has.
    pub fn count(&self, class: &str) -> u64 {
        let classes = self.inspector.heap.classes();
        let wanted = self.contents.by_class.iter().filter(|&&(it, _)| classes.extends(it, class));
        wanted.map(|(_, amount)| amount.count).sum()
    }

    pub fn field(&self, object: Object, name: &str) -> Option<Object> {
        self.inspector.field(object, name)
    }

    /// `None` in a redacted dump, which has zeros in place of a library's numbers.
    pub fn number(&self, object: Object, name: &str) -> Option<i64> {
        let heap = self.inspector.heap;
        let value = heap.instance(object)?.field(name).filter(|_| !heap.census().facts.redacted)?;
        value.as_integer().or(Some(value.bits as i64).filter(|_| value.as_id().is_none()))
    }

    pub fn text(&self, object: Object, name: &str) -> Option<HeapText> {
        self.inspector.heap_text(self.field(object, name)?, MAX_CHARS)
    }
}
