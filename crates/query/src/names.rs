//! Checks the names of classes and fields in a statement, so that a mistake does not count 0.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use tenure_heap::{ClassIndex, ClassKind, Heap, Object};

const MAX_SUGGESTIONS: usize = 5;
/// Suggestions for a field come from this many of the classes that lacked it.
const MAX_CLASSES_NOTED: usize = 8;

#[derive(Clone, Debug, thiserror::Error)]
pub enum NameError {
    #[error(
        "this dump has no class named {name}; {}",
        suggest(similar, "`tenure histo` lists the classes")
    )]
    UnknownClass { name: String, similar: Vec<String> },
    #[error("several classes are called {name}; give the package: {}", candidates.join(", "))]
    AmbiguousClass { name: String, candidates: Vec<String> },
    #[error(
        "{name} is an interface, or a class without fields, subclasses or instances, which looks the same: dumps do not record what implements an interface; {}",
        suggest(similar, "name a class that implements it")
    )]
    Interface { name: String, similar: Vec<String> },
    #[error(
        "no object that field(…, '{path}') met has a field {name}, {}; {}",
        met(classes),
        suggest(similar, "`tenure show` lists an object's fields, and has_field() tests for one")
    )]
    UnknownField { path: String, name: String, classes: Vec<String>, similar: Vec<String> },
}

fn suggest(similar: &[String], otherwise: &str) -> String {
    match similar {
        [] => otherwise.to_owned(),
        _ => format!("did you mean {}?", similar.join(", ")),
    }
}

fn met(classes: &[String]) -> String {
    format!("such as those of {}", classes[..classes.len().min(3)].join(", "))
}

/// What one statement has asked for by name.
///
/// A name that the statement computes, such as one from `classes` or `refs`, is not a typing
/// mistake. It is held against the statement only if it is no class at all.
pub struct Names<'a> {
    heap: &'a Heap,
    sql: &'a str,
    index: OnceLock<NameIndex<'a>>,
    resolved: Mutex<HashMap<String, Result<&'a str, NameError>>>,
    /// By path, and then by the name's place in the path.
    fields: Mutex<BTreeMap<String, Vec<FieldUse>>>,
    /// By the name that `class` was compared with.
    comparisons: Mutex<BTreeMap<String, Option<String>>>,
}

struct NameIndex<'a> {
    /// By full name: whether the class is certainly not an interface.
    full: HashMap<&'a str, bool>,
    /// The full names, by the name without its package.
    short: HashMap<&'a str, Vec<&'a str>>,
}

#[derive(Default)]
struct FieldUse {
    is_found: bool,
    missing_in: Vec<FieldOwner>,
}

/// Where `field()` looks for an object's fields.
#[derive(Clone, Copy, PartialEq)]
enum FieldOwner {
    Instance(ClassIndex),
    Statics(ClassIndex),
}

impl<'a> Names<'a> {
    pub fn new(heap: &'a Heap, sql: &'a str) -> Names<'a> {
        let (index, resolved, fields, comparisons) = Default::default();
        Names { heap, sql, index, resolved, fields, comparisons }
    }

    /// The full name of the class that `instances()` or `instance_of()` was given.
    pub fn class(&self, name: &str) -> Result<&'a str, NameError> {
        let mut resolved = lock(&self.resolved);
        if let Some(known) = resolved.get(name) {
            return known.clone();
        }
        resolved.entry(name.to_owned()).or_insert(self.resolve(name)).clone()
    }

    fn resolve(&self, name: &str) -> Result<&'a str, NameError> {
        let index = self.index();
        let exact = index.full.get_key_value(name).map(|(&full, _)| full);
        let full = match (exact, index.short.get(name).map_or(&[][..], Vec::as_slice)) {
            (Some(full), _) | (None, &[full]) => full,
            (None, []) => {
                let similar = self.similar_classes(name);
                return Err(NameError::UnknownClass { name: name.to_owned(), similar });
            }
            (None, several) => {
                let candidates = several.iter().map(|&full| full.to_owned()).collect();
                return Err(NameError::AmbiguousClass { name: name.to_owned(), candidates });
            }
        };
        if !index.full[full] && self.is_written(name) {
            let similar = self.likely_implementations(full);
            return Err(NameError::Interface { name: full.to_owned(), similar });
        }
        Ok(full)
    }

    /// Notes that the `class` column is compared with `name`, which must be a full name to match.
    pub fn note_comparison(&self, name: &str) {
        if !self.is_written(name) {
            return;
        }
        lock(&self.comparisons).entry(name.to_owned()).or_insert_with(|| {
            let error = match self.class(name) {
                Ok(full) if full == name => return None,
                Ok(full) => {
                    NameError::UnknownClass { name: name.to_owned(), similar: vec![full.into()] }
                }
                Err(error) => error,
            };
            Some(format!("class = '{name}' matches nothing: {error}"))
        });
    }

    /// Notes whether `object` has the field at `place` in `path`. It fails if no class has it at all.
    pub fn note_field(
        &self,
        path: &str,
        place: usize,
        object: Object,
        is_found: bool,
    ) -> Result<(), NameError> {
        let mut fields = lock(&self.fields);
        if !fields.contains_key(path) && self.is_written(path) {
            fields.insert(path.to_owned(), path.split('.').map(|_| FieldUse::default()).collect());
        }
        let Some(usage) = fields.get_mut(path).map(|uses| &mut uses[place]) else { return Ok(()) };
        usage.is_found |= is_found;
        if usage.is_found || usage.missing_in.len() == MAX_CLASSES_NOTED {
            return Ok(());
        }
        let owner = match self.heap.as_class(object) {
            Some(class) => FieldOwner::Statics(class),
            None => FieldOwner::Instance(self.heap.class_of(object)),
        };
        let is_first_miss = usage.missing_in.is_empty();
        if !usage.missing_in.contains(&owner) {
            usage.missing_in.push(owner);
        }
        if is_first_miss && !self.is_declared(step(path, place)) {
            return Err(self.unknown_field(path, place, usage));
        }
        Ok(())
    }

    /// A field that was looked for, and that none of the objects had.
    pub fn missing_field(&self) -> Option<NameError> {
        lock(&self.fields).iter().find_map(|(path, uses)| {
            let place = uses.iter().position(|it| !it.is_found && !it.missing_in.is_empty())?;
            Some(self.unknown_field(path, place, &uses[place]))
        })
    }

    pub fn warnings(&self) -> Vec<String> {
        lock(&self.comparisons).values().flatten().cloned().collect()
    }

    /// Whether the statement has this text in quotes.
    fn is_written(&self, text: &str) -> bool {
        const QUOTES: [char; 2] = ['\'', '"'];
        self.sql.match_indices(text).any(|(start, _)| {
            self.sql[..start].ends_with(QUOTES)
                && self.sql[start + text.len()..].starts_with(QUOTES)
        })
    }

    fn is_declared(&self, name: &str) -> bool {
        self.heap.classes().iter().any(|(_, class)| {
            class.static_value(name).is_some() || class.fields.iter().any(|it| it.name == name)
        })
    }

    fn unknown_field(&self, path: &str, place: usize, usage: &FieldUse) -> NameError {
        let (all, name) = (self.heap.classes(), step(path, place));
        let (mut classes, mut known) = (Vec::new(), BTreeSet::new());
        for &owner in &usage.missing_in {
            match owner {
                FieldOwner::Instance(class) => {
                    classes.push(all[class].name.clone());
                    known.extend(all.fields(class).map(|(_, field)| field.name.as_str()));
                }
                FieldOwner::Statics(class) => {
                    classes.push(format!("class {}", all[class].name));
                    let statics = all.lineage(class).flat_map(|class| &class.statics);
                    known.extend(statics.map(|(name, _)| name.as_str()));
                }
            }
        }
        let similar = closest(name, known.into_iter().map(|known| (known, known)));
        NameError::UnknownField { path: path.to_owned(), name: name.to_owned(), classes, similar }
    }

    fn similar_classes(&self, name: &str) -> Vec<String> {
        let full_names = self.index().full.keys();
        closest(simple_name(name), full_names.map(|&full| (simple_name(full), full)))
    }

    /// Classes are often named after their interface, as `HashMap` is. The largest come first.
    fn likely_implementations(&self, interface: &str) -> Vec<String> {
        let mut bytes = HashMap::<&str, u64>::new();
        for (index, class) in self.heap.classes().iter() {
            let name = simple_name(&class.name).trim_end_matches("Impl");
            if name.ends_with(simple_name(interface)) {
                *bytes.entry(&class.name).or_default() += self.heap.class_use(index).live.bytes;
            }
        }
        let mut found: Vec<_> = bytes.into_iter().filter(|&(_, bytes)| bytes > 0).collect();
        found.sort_unstable_by_key(|&(name, bytes)| (std::cmp::Reverse(bytes), name));
        found.into_iter().take(MAX_SUGGESTIONS).map(|(name, _)| name.to_owned()).collect()
    }

    fn index(&self) -> &NameIndex<'a> {
        self.index.get_or_init(|| NameIndex::new(self.heap))
    }
}

impl<'a> NameIndex<'a> {
    /// HPROF has no modifiers. It shows an interface as an empty class that extends `Object`.
    fn new(heap: &'a Heap) -> NameIndex<'a> {
        let (classes, mut full) = (heap.classes(), HashMap::<&str, bool>::new());
        for (index, class) in classes.iter() {
            let is_class = class.kind != ClassKind::Instance
                || !class.fields.is_empty()
                || class.name == "java.lang.Class"
                || class.superclass.is_some_and(|it| classes[it].superclass.is_some())
                || heap.census().instances(index).count > 0;
            *full.entry(&class.name).or_default() |= is_class;
            if let Some(superclass) = class.superclass {
                full.insert(&classes[superclass].name, true);
            }
        }
        let mut short = HashMap::<&str, Vec<&str>>::new();
        for &name in full.keys() {
            short.entry(name.rsplit('.').next().unwrap_or(name)).or_default().push(name);
        }
        short.values_mut().for_each(|names| names.sort_unstable());
        NameIndex { full, short }
    }
}

fn step(path: &str, place: usize) -> &str {
    path.split('.').nth(place).unwrap_or(path)
}

/// A class's name without its package and its outer classes.
fn simple_name(name: &str) -> &str {
    name.rsplit(['.', '$', '/']).find(|part| !part.is_empty()).unwrap_or(name)
}

/// The names that `wanted` may stand for, the likeliest first. Each comes after the word to compare.
fn closest<'n>(wanted: &str, names: impl Iterator<Item = (&'n str, &'n str)>) -> Vec<String> {
    let wanted = wanted.to_lowercase();
    let max_edits = wanted.len().div_ceil(4);
    let rank = |word: String| {
        let is_near = word.len().abs_diff(wanted.len()) <= max_edits;
        let edits = is_near.then(|| strsim::osa_distance(&word, &wanted));
        let contains = !wanted.is_empty() && word.contains(&wanted);
        edits.filter(|&edits| edits <= max_edits).or(contains.then_some(max_edits + 1))
    };
    let mut ranked: Vec<_> = names
        .filter_map(|(word, name)| Some((rank(word.to_lowercase())?, name.len(), name)))
        .collect();
    ranked.sort_unstable();
    ranked.into_iter().take(MAX_SUGGESTIONS).map(|(.., name)| name.to_owned()).collect()
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
