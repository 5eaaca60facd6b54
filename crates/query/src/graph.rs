//! The large tables: the reachable objects, their references, and the entries of collections.

use tenure_analysis::Reference;
use tenure_analysis::{Entry, Inspector, Item};
use tenure_heap::{Class, ClassIndex, Heap, Id, Object};

use crate::Value;
use crate::sqlite::matches;
use crate::table::Test::{Equal, Glob, Like};
use crate::table::{Access, Argument, Columns, Kind, Row, Scan, Test, Virtual, scan_of};

pub const OBJECT_COLUMNS: Columns = &[
    ("id", Kind::Id),
    ("class", Kind::Name),
    ("shallow", Kind::Number),
    ("retained", Kind::Number),
    ("dominator", Kind::Id),
    ("class_id", Kind::Name),
];

pub const REFERENCE_COLUMNS: Columns = &[
    ("source", Kind::Id),
    ("target", Kind::Id),
    ("field", Kind::Name),
    ("position", Kind::Number),
    ("strength", Kind::Name),
];

pub static TABLES: [Virtual; 4] = [
    Virtual {
        name: "objects",
        columns: OBJECT_COLUMNS,
        class_column: Some(1),
        argument: None,
        accesses: &[
            Access { key: Some((0, Equal)), cost: 1.0, rows: 1, scan: by_id },
            Access { key: Some((4, Equal)), cost: 20.0, rows: 10, scan: by_dominator },
            Access { key: Some((5, Equal)), cost: 1e5, rows: 10_000, scan: by_class_id },
            Access { key: Some((1, Equal)), cost: 1e5, rows: 10_000, scan: by_class },
            Access { key: Some((1, Like)), cost: 2e5, rows: 50_000, scan: by_like },
            Access { key: Some((1, Glob)), cost: 2e5, rows: 50_000, scan: by_glob },
            Access { key: None, cost: 1e7, rows: 10_000_000, scan: all_objects },
        ],
    },
    Virtual {
        name: "instances",
        columns: OBJECT_COLUMNS,
        class_column: Some(1),
        argument: Some(Argument { name: "superclass", is_class_name: true }),
        accesses: &[Access { key: Some((6, Equal)), cost: 1e5, rows: 10_000, scan: by_ancestor }],
    },
    Virtual {
        name: "refs",
        columns: REFERENCE_COLUMNS,
        class_column: None,
        argument: None,
        accesses: &[
            Access { key: Some((0, Equal)), cost: 5.0, rows: 3, scan: by_source },
            // The index has no reverse edges: each search reads the whole graph.
            Access { key: Some((1, Equal)), cost: 1e5, rows: 3, scan: by_target },
            Access { key: None, cost: 3e7, rows: 30_000_000, scan: all_references },
        ],
    },
    Virtual {
        name: "entries",
        columns: &[("position", Kind::Number), ("key", Kind::Id), ("value", Kind::Id)],
        class_column: None,
        argument: Some(Argument { name: "collection", is_class_name: false }),
        accesses: &[Access { key: Some((3, Equal)), cost: 20.0, rows: 10, scan: entries }],
    },
];

pub struct ObjectRow {
    object: Object,
    /// Known to some scans, and costly to find otherwise.
    dominator: Option<Object>,
}

impl ObjectRow {
    pub fn cell_with(&self, heap: &Heap, column: usize, id: impl Fn(Object) -> Id) -> Value {
        let class = || &heap.classes()[heap.class_of(self.object)];
        match column {
            0 => id(self.object).into(),
            1 => class().name.as_str().into(),
            2 => heap.shallow(self.object).into(),
            3 => heap.retained(self.object).into(),
            4 => {
                let dominator = self.dominator.or_else(|| heap.dominator(self.object));
                dominator.filter(|&dominator| dominator != Object::ROOT).map(id).into()
            }
            _ => class().id.into(),
        }
    }
}

impl Row for ObjectRow {
    fn cell(&self, inspector: &Inspector, column: usize) -> Value {
        self.cell_with(inspector.heap, column, |object| inspector.heap.id(object))
    }

    fn number(&self) -> u64 {
        self.object.get() as u64
    }
}

/// Every reachable object. They come in the preorder of the tree, so a stack has their dominators.
pub fn object_rows(heap: &Heap) -> impl Iterator<Item = ObjectRow> {
    let mut above = vec![Object::ROOT];
    heap.reachable().map(move |object| {
        while above.pop_if(|last| !heap.dominates(*last, object)).is_some() {}
        let dominator = above.last().copied();
        above.push(object);
        ObjectRow { object, dominator }
    })
}

fn all_objects<'a>(inspector: &'a Inspector<'a>, _: &[Value]) -> Scan<'a> {
    scan_of(object_rows(inspector.heap))
}

/// The reachable objects with these ids, each once.
fn found(heap: &Heap, ids: &[Value]) -> Vec<Object> {
    let mut objects: Vec<_> = ids.iter().filter_map(|id| heap.find(id.as_id()?)).collect();
    objects.retain(|&object| heap.is_reachable(object));
    objects.sort_unstable();
    objects.dedup();
    objects
}

fn rows_of<'a>(objects: impl IntoIterator<Item = Object> + 'a) -> Scan<'a> {
    scan_of(objects.into_iter().map(|object| ObjectRow { object, dominator: None }))
}

fn by_id<'a>(inspector: &'a Inspector<'a>, ids: &[Value]) -> Scan<'a> {
    rows_of(found(inspector.heap, ids))
}

fn by_dominator<'a>(inspector: &'a Inspector<'a>, ids: &[Value]) -> Scan<'a> {
    let heap = inspector.heap;
    scan_of(found(heap, ids).into_iter().flat_map(move |parent| {
        heap.children(parent).map(move |object| ObjectRow { object, dominator: Some(parent) })
    }))
}

fn of_classes<'a>(heap: &'a Heap, is_wanted: impl Fn(ClassIndex, &Class) -> bool) -> Scan<'a> {
    let wanted = heap.classes().iter().filter(|&(index, class)| is_wanted(index, class));
    let mut wanted: Vec<_> = wanted.map(|(index, _)| index).collect();
    let class_objects = heap.classes().iter().map(|(class, _)| heap.class_object(class));
    let mut objects = Vec::new();
    if wanted.iter().any(|&class| heap.classes()[class].name == "java.lang.Class") {
        objects.extend(class_objects.filter(|&object| heap.is_reachable(object)));
    }
    wanted.retain(|&class| heap.class_use(class).live.count > 0);
    let instances = (!wanted.is_empty()).then(|| heap.each_instance(&wanted));
    rows_of(objects.into_iter().chain(instances.into_iter().flatten()))
}

fn by_class<'a>(inspector: &'a Inspector<'a>, names: &[Value]) -> Scan<'a> {
    let names: std::collections::HashSet<_> = names.iter().filter_map(Value::as_text).collect();
    of_classes(inspector.heap, |_, class| names.contains(class.name.as_str()))
}

fn by_class_id<'a>(inspector: &'a Inspector<'a>, ids: &[Value]) -> Scan<'a> {
    let ids: std::collections::HashSet<_> = ids.iter().filter_map(Value::as_id).collect();
    of_classes(inspector.heap, |_, class| ids.contains(&class.id))
}

fn by_pattern<'a>(heap: &'a Heap, test: Test, patterns: &[Value]) -> Scan<'a> {
    let patterns: Vec<_> = patterns.iter().map(Value::to_string).collect();
    of_classes(heap, |_, class| patterns.iter().any(|pattern| matches(test, pattern, &class.name)))
}

fn by_like<'a>(inspector: &'a Inspector<'a>, patterns: &[Value]) -> Scan<'a> {
    by_pattern(inspector.heap, Like, patterns)
}

fn by_glob<'a>(inspector: &'a Inspector<'a>, patterns: &[Value]) -> Scan<'a> {
    by_pattern(inspector.heap, Glob, patterns)
}

fn by_ancestor<'a>(inspector: &'a Inspector<'a>, names: &[Value]) -> Scan<'a> {
    // A superclass comes before its subclasses.
    let mut is_wanted: Vec<bool> = Vec::new();
    for (_, class) in inspector.heap.classes().iter() {
        let is_named = names.iter().any(|name| name.as_text() == Some(&class.name));
        is_wanted.push(is_named || class.superclass.is_some_and(|it| is_wanted[it.get()]));
    }
    of_classes(inspector.heap, |class, _| is_wanted[class.get()])
}

pub struct ReferenceRow<'a> {
    number: u64,
    source: Id,
    reference: Reference<'a>,
}

impl<'a> ReferenceRow<'a> {
    pub fn all(
        object: Object,
        source: Id,
        references: impl IntoIterator<Item = Reference<'a>>,
    ) -> impl Iterator<Item = ReferenceRow<'a>> {
        let numbered = (first_number(object)..).zip(references);
        numbered.map(move |(number, reference)| ReferenceRow { number, source, reference })
    }
}

/// Rows that belong to an object are numbered on from here.
fn first_number(object: Object) -> u64 {
    (object.get() as u64) << 32
}

impl Row for ReferenceRow<'_> {
    fn cell(&self, _: &Inspector, column: usize) -> Value {
        let ReferenceRow { source, reference, .. } = self;
        match column {
            0 => (*source).into(),
            1 => reference.target_id.into(),
            2 => reference.field.into(),
            3 => reference.index.map(u64::from).into(),
            _ if reference.strength.is_weak() => Value::word(reference.strength),
            _ => "strong".into(),
        }
    }

    fn number(&self) -> u64 {
        self.number
    }
}

pub fn reference_rows<'h>(
    inspector: &Inspector<'h>,
    sources: impl Iterator<Item = Object>,
) -> impl Iterator<Item = ReferenceRow<'h>> {
    let heap = inspector.heap;
    sources
        .filter(|&source| heap.references(source).next().is_some())
        .flat_map(|source| ReferenceRow::all(source, heap.id(source), inspector.references(source)))
}

fn all_references<'a>(inspector: &'a Inspector<'a>, _: &[Value]) -> Scan<'a> {
    scan_of(reference_rows(inspector, inspector.heap.reachable()))
}

fn by_source<'a>(inspector: &'a Inspector<'a>, ids: &[Value]) -> Scan<'a> {
    scan_of(reference_rows(inspector, found(inspector.heap, ids).into_iter()))
}

fn by_target<'a>(inspector: &'a Inspector<'a>, ids: &[Value]) -> Scan<'a> {
    let (heap, targets) = (inspector.heap, found(inspector.heap, ids));
    let links = if targets.is_empty() { Vec::new() } else { heap.referrers(&targets) };
    let mut sources: Vec<_> = links.into_iter().map(|link| link.from).collect();
    sources.retain(|&source| heap.is_reachable(source));
    sources.dedup();
    let rows = reference_rows(inspector, sources.into_iter());
    scan_of(rows.filter(move |row| targets.binary_search(&row.reference.target).is_ok()))
}

struct EntryRow {
    collection: Object,
    position: u64,
    pair: Entry,
}

impl Row for EntryRow {
    fn cell(&self, inspector: &Inspector, column: usize) -> Value {
        let cell = |item| match item {
            Item::Null => Value::Null,
            Item::Object(object) => inspector.heap.id(object).into(),
            Item::Primitive(value) => inspector.primitive_value(value).into(),
        };
        match column {
            0 => self.position.into(),
            1 => cell(self.pair.key),
            _ => cell(self.pair.value),
        }
    }

    fn number(&self) -> u64 {
        first_number(self.collection) + self.position
    }
}

fn entries<'a>(inspector: &'a Inspector<'a>, ids: &[Value]) -> Scan<'a> {
    scan_of(found(inspector.heap, ids).into_iter().flat_map(|collection| {
        let pairs = (0..).zip(inspector.pairs(collection));
        pairs.map(move |(position, pair)| EntryRow { collection, position, pair })
    }))
}
