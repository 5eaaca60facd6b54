//! What the second pass needs to know about each class, worked out once.

use rustc_hash::FxHashSet;
use tenure_hprof::{Id, RootKind, Type};

use crate::graph::Node;
use crate::id_table::IdTable;
use crate::lookup::Lookup;
use crate::scan::{STACK_CHUNK, Scan};
use crate::{Class, ClassIndex, Classes, Strength, Thread};

pub(super) struct Plan<'a> {
    pub scan: &'a Scan,
    pub lookup: &'a Lookup,
    /// In the order of `class_ids`.
    pub classes: Vec<ClassPlan>,
    pub class_ids: IdTable,
    /// By [`Type`] code.
    pub primitive_arrays: [ClassPlan; 12],
    /// The edges that no field stands for, sorted: from threads to what their stacks hold, and from
    /// loaders to their classes.
    pub implied: Vec<(Node, Id, Strength)>,
    /// The dump leaves the page cache as it is read, because it would push the index out.
    pub drops_pages: bool,
}

pub(super) struct ClassPlan {
    pub class: ClassIndex,
    /// The edge from an object to its class. One to a root changes no dominator, and is left out.
    pub class_edge: Option<Node>,
    /// Where the references lie in an instance's record.
    pub strong: Vec<usize>,
    pub weak: Vec<(usize, Strength)>,
    pub is_stack_chunk: bool,
}

impl<'a> Plan<'a> {
    pub fn new(
        scan: &'a Scan,
        lookup: &'a Lookup,
        threads: &[Thread],
        roots: &[(Node, RootKind)],
        like_mat: bool,
        drops_pages: bool,
    ) -> Plan<'a> {
        let roots: FxHashSet<Node> = roots.iter().map(|&(node, _)| node).collect();
        let plan = |class: ClassIndex| {
            let mut plan = ClassPlan {
                class,
                class_edge: Some(Node::of_class(class))
                    .filter(|node| scan.census.classes[class].recorded && !roots.contains(node)),
                strong: Vec::new(),
                weak: Vec::new(),
                is_stack_chunk: scan.census.classes[class].name == STACK_CHUNK,
            };
            if scan.has_instances(class) {
                plan.find_references(scan, like_mat);
            }
            plan
        };
        let locals = threads.iter().filter_map(|thread| Some((lookup.find(thread.id)?, thread)));
        let locals = locals.flat_map(|(node, thread)| {
            thread.locals.iter().map(move |&(_, id, _)| (node, id, Strength::Local))
        });
        let mut implied: Vec<_> = locals.collect();
        if !like_mat {
            implied.extend(defined_classes(scan, lookup));
        }
        implied.sort_unstable();
        implied.dedup();
        let mut class_ids = IdTable::default();
        scan.class_by_id.keys().for_each(|&id| class_ids.add(id));
        Plan {
            scan,
            lookup,
            classes: scan.class_by_id.values().map(|&class| plan(class)).collect(),
            class_ids,
            primitive_arrays: scan.primitive_arrays.map(plan),
            implied,
            drops_pages,
        }
    }

    /// What a class object refers to.
    pub fn class_references(&self, class: &'a Class, class_class: Id) -> impl Iterator<Item = Id> {
        let superclass = class.superclass.map(|superclass| self.scan.census.classes[superclass].id);
        let statics = class.statics.iter().filter_map(|(_, value)| value.as_id());
        statics.chain(superclass).chain([class.loader, class_class]).filter(|_| class.recorded)
    }
}

/// The JVM keeps a loader's classes alive. The field `ClassLoader.classes` omits hidden classes and
/// array classes, and Android has no such field.
fn defined_classes(scan: &Scan, lookup: &Lookup) -> impl Iterator<Item = (Node, Id, Strength)> {
    let classes = scan.census.classes.iter().filter(|(_, class)| class.loader != Id::NULL);
    let first_object = scan.census.classes.0.len() + 1;
    classes.filter_map(move |(_, class)| {
        let loader = lookup.find(class.loader).filter(|loader| loader.get() >= first_object)?;
        Some((loader, class.id, Strength::Strong))
    })
}

impl ClassPlan {
    fn find_references(&mut self, scan: &Scan, like_mat: bool) {
        let (classes, mut offset) = (&scan.census.classes, 0);
        for (declarer, field) in classes.fields(self.class) {
            if offset >= scan.longest_instance[self.class.get()] {
                break;
            }
            match field.ty {
                Type::Object if declarer.holds_weakly(field) && !like_mat => {
                    self.weak.push((offset, strength(classes, self.class)))
                }
                Type::Object => self.strong.push(offset),
                _ => {}
            }
            offset += field.ty.size(scan.census.id_size);
        }
    }
}

fn strength(classes: &Classes, reference: ClassIndex) -> Strength {
    let kind = |class: &Class| match class.name.strip_prefix("java.lang.ref.")? {
        "SoftReference" => Some(Strength::Soft),
        "FinalReference" | "FinalizerReference" => Some(Strength::Finalizer),
        "PhantomReference" => Some(Strength::Phantom),
        _ => None,
    };
    classes.lineage(reference).find_map(kind).unwrap_or(Strength::Weak)
}
