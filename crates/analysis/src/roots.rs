//! The GC roots by kind, and the references that let go of their objects.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tenure_heap::{Amount, Object, Reach, RootKind};

use crate::sets::{Group, then};
use crate::{Inspector, Question, TargetError, Window};

/// Each kind's name, its classes, and what only such references hold.
type ReferenceKind = (&'static str, &'static [&'static str], fn(&Reach) -> Amount);
const REFERENCE_KINDS: [ReferenceKind; 4] = [
    ("soft", &["java.lang.ref.SoftReference"], |reach| reach.soft),
    ("weak", &["java.lang.ref.WeakReference"], |reach| reach.weak),
    // The second is Android's.
    ("final", &["java.lang.ref.FinalReference", "java.lang.ref.FinalizerReference"], |reach| {
        reach.finalizer
    }),
    ("phantom", &["java.lang.ref.PhantomReference"], |reach| reach.phantom),
];

#[derive(Deserialize)]
pub struct RootsQuestion {}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Roots {
    /// An object that is a root of several kinds is in each.
    pub roots: Vec<Group>,
    pub references: Vec<References>,
    /// The objects that wait for the finalizer thread, if the dump tells.
    pub finalizer_queue: Option<u64>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct References {
    /// The `Reference` objects themselves. Their name is `soft`, `weak`, `final` or `phantom`.
    #[serde(flatten)]
    pub references: Group,
    pub referents: Group,
    /// The referents that nothing holds strongly.
    pub not_strongly_held: Group,
    /// All that only references of this kind keep.
    pub only_held: Amount,
}

impl Question for RootsQuestion {
    type Answer = Roots;

    fn answer(&self, inspector: &Inspector, _: Window) -> Result<Roots, TargetError> {
        let roots = inspector.roots_by_kind().into_iter();
        let mut roots: Vec<_> = roots
            .map(|(kind, objects)| {
                inspector.group(kind.to_string(), format!("roots:{}", word(kind)), &objects)
            })
            .collect();
        roots.sort_by_key(|group| std::cmp::Reverse(group.retained));
        let group = |name: &str, set: String| {
            Ok(inspector.group(name.to_owned(), set.clone(), &inspector.objects(&set)?))
        };
        let references = REFERENCE_KINDS.into_iter().map(|(kind, _, only_held)| {
            let references = group(kind, format!("references:{kind}"))?;
            let referents = group("referents", then(&references.set, "field", "referent"))?;
            let not_strongly_held =
                group("not strongly held", then(&referents.set, "weakly-held", ""))?;
            Ok(References {
                references,
                referents,
                not_strongly_held,
                only_held: only_held(inspector.heap.reach()),
            })
        });
        let queue = || {
            inspector
                .heap
                .instance(inspector.system_static("java.lang.ref.Finalizer", "queue")?)?
                .integer("queueLength")
        };
        Ok(Roots {
            roots,
            references: references.collect::<Result<_, TargetError>>()?,
            finalizer_queue: queue().and_then(|length| length.try_into().ok()),
        })
    }
}

/// Its name in JSON and in SQL.
fn word(kind: RootKind) -> String {
    serde_json::json!(kind).as_str().unwrap_or_default().to_owned()
}

impl Inspector<'_> {
    /// With the threads' locals. Each list is sorted.
    fn roots_by_kind(&self) -> BTreeMap<RootKind, Vec<Object>> {
        let (heap, mut by_kind) = (self.heap, BTreeMap::<_, Vec<_>>::new());
        let locals = heap.threads().iter().flat_map(|thread| &thread.locals);
        let locals = locals.filter_map(|&(kind, id, _)| Some((heap.find(id)?, kind)));
        // Each thread is the `this` of its own first frame, which would count it twice.
        let locals = locals.filter(|&(object, _)| self.thread(object).is_none());
        heap.roots()
            .chain(locals)
            .for_each(|(object, kind)| by_kind.entry(kind).or_default().push(object));
        for objects in by_kind.values_mut() {
            objects.sort_unstable();
            objects.dedup();
        }
        by_kind
    }

    pub(crate) fn roots_of_kind(&self, name: &str) -> Option<Vec<Object>> {
        let wanted: Option<RootKind> =
            (name != "all").then(|| serde_json::from_value(name.into())).transpose().ok()?;
        let of_kind = self
            .roots_by_kind()
            .into_iter()
            .filter(|&(kind, _)| wanted.is_none_or(|it| it == kind));
        Some(of_kind.flat_map(|(_, objects)| objects).collect())
    }

    pub(crate) fn references_of_kind(&self, name: &str) -> Option<Vec<Object>> {
        let (_, names, _) = REFERENCE_KINDS.into_iter().find(|&(kind, ..)| kind == name)?;
        let classes: Vec<_> = names.iter().flat_map(|it| self.heap.classes().named(it)).collect();
        Some(self.heap.instances(&self.with_subclasses(&classes)))
    }
}
