//! What a pile consists of: its containers, how many entries they have, and which fields have the bytes.

use itertools::Itertools;
use tenure_analysis::{Role, names};
use tenure_heap::{Amount, ClassIndex, ClassKind, Object, Type};

use crate::growth::{Field, Holder, Placed};
use crate::piles::Pile;
use crate::{Diagnosis, FieldShare, commonest, ranked};

/// Fewer objects of a class are parts of one structure, and not its entries.
const MIN_ENTRIES: u64 = 4;
/// So many samples are asked which field they lie in.
const ASKED: usize = 256;
/// With fewer, the shares would be guesses.
const MIN_ASKED: usize = 64;
const MAX_FIELDS: usize = 4;
const MAX_INNER: usize = 20_000;

pub struct Contents {
    /// The collections or linked structures that grow, the largest first.
    pub containers: Vec<Object>,
    pub entries: Option<u64>,
    /// Whether `entries` is what the collections state, or else a count of `entry`'s class.
    pub is_stated: bool,
    /// Where the entries are collections themselves, what those have together.
    pub nested: Option<u64>,
    /// A typical entry: the application's object in it, or else its first that is no node.
    pub entry: Option<Object>,
    /// All that the pile retains.
    pub by_class: Vec<(ClassIndex, Amount)>,
}

impl Contents {
    pub fn count(&self, class: ClassIndex) -> u64 {
        let place = self.by_class.binary_search_by_key(&class, |&(class, _)| class);
        place.map_or(0, |place| self.by_class[place].1.count)
    }
}

impl<'h> Diagnosis<'_, 'h> {
    pub fn contents(&self, pile: &Pile<'_, 'h>) -> Contents {
        let by_class = self.heap.retained_by_class(&pile.objects);
        let mut contents = Contents {
            containers: Vec::new(),
            entries: None,
            is_stated: false,
            nested: None,
            entry: None,
            by_class,
        };
        let samples = pile.main_samples().collect_vec();
        let found = samples.iter().map(|sample| self.collection(pile, sample)).collect_vec();
        // Like containers are of one class, in one field.
        let kind = |(sample, &found): (&&Placed, &Object)| {
            let place = sample
                .container
                .min(sample.chain.objects.iter().position(|&it| it == found).unwrap_or(0));
            let holder =
                sample.chain.holder(place).filter(|_| matches!(pile.holder, Holder::Field(_)));
            (
                self.heap.class_of(found),
                holder.and_then(|it| self.field(it, sample.chain.objects[place])),
            )
        };
        let kinds = samples.iter().zip(&found).map(kind).collect_vec();
        let main = commonest(kinds.iter().copied()).map(|(kind, _)| kind);
        let alike = found.iter().zip(&kinds).filter(|(_, kind)| Some(**kind) == main);
        let mut containers =
            ranked(alike.map(|(&it, _)| it)).into_iter().map(|it| it.0).collect_vec();
        let is_like = |&it: &Object| Some(self.heap.class_of(it)) == main.map(|(class, _)| class);
        if containers.len() > 1 && pile.heads.binary_search(&containers[0]).is_ok() {
            containers = containers
                .into_iter()
                .chain(pile.heads.iter().copied().filter(is_like))
                .unique()
                .collect();
        }
        let around =
            samples.iter().find(|it| it.chain.objects.contains(&containers[0])).and_then(|it| {
                let above =
                    it.chain.objects[it.container..].iter().take_while(|&&it| it != containers[0]);
                above.copied().filter(|&it| self.inspector.is_collection(it)).last()
            });
        if let Some(outer) = around {
            containers = self.inner_collections(outer, containers[0]).unwrap_or(vec![outer]);
        }
        contents.entry = self.typical_entry(&samples, &contents);
        let stated: Option<u64> = containers.iter().map(|&it| self.inspector.size(it)).sum();
        let counted = contents.entry.map(|entry| contents.count(self.heap.class_of(entry)));
        let elements = || {
            let is_array =
                self.inspector.class(containers[0]).kind == ClassKind::Array(Type::Object);
            is_array
                .then(|| containers.iter().map(|&it| self.heap.elements(it).count() as u64).sum())
        };
        // A collection of a few entries only holds the structure that has the many.
        let parting =
            samples.iter().filter_map(|it| it.chain.objects.get(it.growth + 1)).unique().count();
        let stated = stated.filter(|&size| 2 * size >= parting as u64 || counted.is_none());
        // Strings and arrays are in other places of a structure too, so their number says less than its array does.
        let is_common = contents.entry.is_some_and(|it| self.inspector.is_plumbing(it));
        let stated = stated.or_else(|| {
            is_common.then(elements).flatten().filter(|&it| 2 * it >= counted.unwrap_or(0))
        });
        contents.nested = self.nested_entries(&samples, &containers);
        contents.is_stated = stated.is_some();
        contents.entries = stated.or(counted).or_else(elements);
        Contents { containers, ..contents }
    }

    /// The innermost collection around the place where the paths part, with its wrappers.
    ///
    /// The shortest path may enter it in the middle, by a running method's variable. The owner's does not.
    fn collection(&self, pile: &Pile, sample: &Placed) -> Object {
        let inside = &sample.chain.objects[sample.container..=sample.growth];
        let way = pile
            .owner
            .as_ref()
            .and_then(|owner| owner.way.strip_suffix(&inside[..1]))
            .unwrap_or_default();
        let above = way.iter().rev().take_while(|&&it| self.inspector.is_plumbing(it)).count();
        let objects = [&way[way.len() - above..], inside].concat();
        if let Some(&multimap) = objects.iter().find(|&&it| self.inspector.is_multimap(it)) {
            return multimap;
        }
        let is_cell =
            |at: usize| at > 0 && self.inspector.is_same_kind(objects[at - 1], objects[at]);
        let inner = (0..objects.len())
            .rfind(|&at| self.inspector.is_collection(objects[at]) && !is_cell(at));
        let Some(inner) = inner else { return inside[0] };
        let wrappers =
            objects[..inner].iter().rev().take_while(|&&it| self.inspector.is_wrapper(it));
        objects[inner - wrappers.count()]
    }

    fn nested_entries(&self, samples: &[&Placed], containers: &[Object]) -> Option<u64> {
        let &[outer] = containers else { return None };
        let inner = |sample: &&Placed| {
            let below = sample.chain.objects[sample.growth + 1..].iter().copied();
            below
                .take_while(|&it| self.inspector.is_plumbing(it))
                .find(|&it| self.inspector.is_collection(it))
        };
        let inner = samples.iter().filter_map(inner).collect_vec();
        (2 * inner.len() > samples.len() && !self.inspector.is_multimap(outer)).then_some(())?;
        inner.iter().all(|&it| self.inspector.is_same_kind(it, inner[0])).then_some(())?;
        self.inner_collections(outer, inner[0])?.into_iter().map(|it| self.inspector.size(it)).sum()
    }

    /// All the collections of one class in another, that one first. `None` if they are too many to read.
    fn inner_collections(&self, outer: Object, largest: Object) -> Option<Vec<Object>> {
        let (mut pending, mut found) = (vec![outer], vec![largest]);
        while let Some(part) = pending.pop() {
            let held = self.heap.references(part).map(|link| link.to);
            for held in held.filter(|&it| self.heap.holder(it) == Some(part)).dedup() {
                match self.inspector.is_collection(held) {
                    true if self.inspector.is_wrapper(part) => pending.push(held),
                    true if self.inspector.is_same_kind(held, largest) => found.push(held),
                    false if self.inspector.is_plumbing(held) => pending.push(held),
                    _ => {}
                }
            }
            (found.len() <= MAX_INNER).then_some(())?;
        }
        Some(found.into_iter().unique().collect())
    }

    fn typical_entry(&self, samples: &[&Placed], contents: &Contents) -> Option<Object> {
        let count = |object: Object| contents.count(self.heap.class_of(object));
        let package = |object: Object| names::package(&self.inspector.class(object).name);
        let entry = |sample: &&Placed| {
            let below = &sample.chain.objects[sample.container..];
            let many = below.iter().copied().filter(|&it| count(it) >= MIN_ENTRIES);
            let plain = many.filter(|&it| self.inspector.role(it) == Role::Data).collect_vec();
            let is_lambda = |&it: &Object| names::is_lambda(&self.inspector.class(it).name);
            let own = plain.iter().copied().filter(|&it| self.is_own(it)).min_by_key(is_lambda);
            // The inner nodes of a library's tree or table are fewer than what they hold.
            let container = sample.chain.holder(sample.container).unwrap_or(below[0]);
            let is_inner = |&(place, &it): &(usize, &Object)| {
                let is_tree = self.inspector.role(below[0]) == Role::Data;
                let mut later =
                    plain[place + 1..].iter().take(if is_tree { usize::MAX } else { 1 });
                package(it) == package(container)
                    && later.any(|&next| 2 * count(next) >= 3 * count(it))
            };
            let first = plain.iter().enumerate().find(|it| !is_inner(it)).map(|(_, &it)| it);
            let text = || {
                below
                    .iter()
                    .copied()
                    .find(|&it| self.inspector.class(it).name == "java.lang.String")
            };
            let leaf = || {
                Some(sample.chain.last()).filter(|_| sample.growth + 1 < sample.chain.objects.len())
            };
            let other = || text().or_else(leaf).filter(|&it| count(it) >= MIN_ENTRIES);
            // Every path into a linked structure passes its first node, which is often a sentinel.
            let found = own.or(first).or_else(other)?;
            let last = below.iter().copied().rfind(|&it| self.inspector.is_same_kind(it, found));
            Some((last.unwrap_or(found), own.is_some(), first.is_some()))
        };
        let entries = samples.iter().filter_map(entry).collect_vec();
        // Samples in the nodes and keys never come by the entry, so a quarter of them is enough.
        let of_kind = |is_wanted: fn(bool, bool) -> bool| {
            let wanted =
                entries.iter().filter(|&&(_, is_own, is_plain)| is_wanted(is_own, is_plain));
            let class = commonest(wanted.map(|it| self.heap.class_of(it.0)));
            class.filter(|&(_, votes)| 4 * votes >= samples.len()).map(|(class, _)| class)
        };
        let class = of_kind(|is_own, _| is_own)
            .or(of_kind(|_, is_plain| is_plain))
            .or(of_kind(|_, _| true))?;
        let alike = entries.iter().map(|it| it.0).filter(|&it| self.heap.class_of(it) == class);
        let alike = alike.sorted_by_key(|&it| self.heap.retained(it)).collect_vec();
        Some(alike[alike.len() / 2])
    }

    /// An estimate from the samples. A sample counts for the application's first field in its entry,
    /// or else for the first field of any other class.
    pub fn by_field(
        &self,
        pile: &Pile<'_, 'h>,
        contents: &Contents,
        retained: u64,
    ) -> Vec<FieldShare> {
        let is_member =
            |it: &&Placed| !it.is_buffer && self.inspector.is_under(&pile.objects, it.chain.last());
        let of_heap = pile.samples.iter().filter(is_member).collect_vec();
        let asked = of_heap.iter().step_by(of_heap.len().div_ceil(ASKED).max(1)).collect_vec();
        let is_telling = asked.len() >= MIN_ASKED && !matches!(pile.holder, Holder::Loaders(_));
        let found =
            asked.iter().filter(|_| is_telling).filter_map(|it| self.field_in_entry(it, contents));
        let found = found.collect_vec();
        let share = |(field, samples): (Field<'h>, usize)| {
            let holding = found.iter().filter(|it| it.0 == field);
            let classes =
                holding.map(|&(_, holder, held)| [holder, held].map(|it| self.heap.class_of(it)));
            let ([holder, held], _) = commonest(classes)?;
            let count = contents.count(held);
            Some(FieldShare {
                path: field.to_string(),
                retained: (u128::from(retained) * samples as u128 / asked.len() as u128) as u64,
                class: self.heap.classes()[held].name.clone(),
                count: (count <= contents.count(holder)).then_some(count),
                is_own: field.is_own,
            })
        };
        let fields = ranked(found.iter().map(|it| it.0)).into_iter();
        fields
            .filter(|&(_, samples)| 20 * samples >= asked.len())
            .take(MAX_FIELDS)
            .filter_map(share)
            .collect()
    }

    /// With the object that has the field, and the one in it.
    fn field_in_entry(
        &self,
        sample: &Placed,
        contents: &Contents,
    ) -> Option<(Field<'h>, Object, Object)> {
        let (chain, entry_class) = (sample.chain, contents.entry.map(|it| self.heap.class_of(it)));
        let links = (sample.growth + 1..chain.objects.len()).filter_map(|place| {
            let (holder, held) = (chain.holder(place)?, chain.objects[place]);
            let is_link =
                chain.objects[place..].iter().any(|&it| self.inspector.is_same_kind(holder, it));
            (!self.inspector.is_plumbing(holder) && !is_link).then_some((holder, held))
        });
        let links = links.collect_vec();
        let named = |&(holder, held): &(Object, Object)| {
            let field =
                self.field(holder, held).filter(|it| !names::is_synthetic_field(it.name))?;
            Some((field, holder, held))
        };
        let own =
            links.iter().filter(|it| self.is_own(it.0)).filter_map(named).find(|it| it.0.is_own);
        let entry = links.iter().position(|it| Some(self.heap.class_of(it.0)) == entry_class);
        own.or_else(|| links[entry.unwrap_or(0)..].iter().find_map(named))
    }
}
