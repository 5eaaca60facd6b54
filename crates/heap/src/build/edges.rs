//! The second pass over the dump: every object's edges and shape, written straight to the index.

use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use rustc_hash::FxHashMap;
use tenure_hprof::read::{Input, Progress, Record, Records, Sink, id_at};
use tenure_hprof::{Id, Type};

use super::batches::{Batch, BatchWriter, Written};
use super::plan::{ClassPlan, Plan};
use crate::graph::Node;
use crate::id_table::IdTable;
use crate::lookup::Lookup;
use crate::read_ahead::ANCHOR_STRIDE;
use crate::tree::{Shape, ShapeIndex};
use crate::{ClassIndex, Error, Options, Strength, lock};

const RECENT_ARRAYS: usize = 1024;

pub(super) fn write(
    input: &Input,
    plan: &Plan,
    chunks: &[(Node, Range<u64>)],
    writer: BatchWriter,
    options: &Options,
    progress: Progress,
) -> Result<Written, Error> {
    let failed = |error| options.index_error(error);
    let shapes = Mutex::new(Shapes::new(plan));
    writer.submit(Worker::new(plan, &shapes).classes()).map_err(failed)?;
    let next = AtomicUsize::new(0);
    let outcomes = rayon::broadcast(|_| {
        let (mut worker, mut records) =
            (Worker::new(plan, &shapes), Records::new(input, plan.scan.census.id_size));
        while let Some((first, range)) = chunks.get(next.fetch_add(1, Ordering::Relaxed)) {
            progress("Following references", range.start, input.end());
            records.enter(range.clone());
            let batch = worker.chunk(&mut records, *first)?;
            if plan.drops_pages {
                input.drop_cached_pages(range.clone());
            }
            worker.batch = writer.submit(batch).map_err(failed)?;
        }
        Ok(())
    });
    outcomes.into_iter().collect::<Result<(), Error>>()?;
    writer.finish(std::mem::take(&mut lock(&shapes).list)).map_err(failed)?.ok_or(Error::Changed)
}

/// The distinct shapes. The first are those of each class's instances, in the order of the classes.
struct Shapes {
    list: Vec<Shape>,
    others: FxHashMap<Shape, ShapeIndex>,
}

impl Shapes {
    fn new(plan: &Plan) -> Shapes {
        let census = &plan.scan.census;
        let list = census.classes.iter().map(|(class, _)| Shape {
            class,
            size: census.sizes.instance(class),
            is_class_object: false,
        });
        Shapes { list: list.collect(), others: FxHashMap::default() }
    }

    fn index_of(&mut self, shape: Shape) -> ShapeIndex {
        *self.others.entry(shape).or_insert_with(|| {
            self.list.push(shape);
            ShapeIndex(self.list.len() as u32 - 1)
        })
    }
}

/// Turns records into batches.
struct Worker<'a> {
    plan: &'a Plan<'a>,
    shapes: &'a Mutex<Shapes>,
    class_ids: IdTable,
    known_shapes: FxHashMap<(ClassIndex, u64), ShapeIndex>,
    /// By a hash of the class and the length of an array.
    recent_arrays: Box<[(ClassIndex, u32, ShapeIndex); RECENT_ARRAYS]>,
    batch: Batch,
    /// The ids that are still to be looked up, and the places of their edges.
    unresolved: (Vec<Id>, Vec<u32>),
    /// The implied edges from the next node on.
    implied: &'a [(Node, Id, Strength)],
    skips_elements: bool,
}

impl<'a> Worker<'a> {
    fn new(plan: &'a Plan<'a>, shapes: &'a Mutex<Shapes>) -> Self {
        Worker {
            plan,
            shapes,
            class_ids: plan.class_ids.clone(),
            known_shapes: FxHashMap::default(),
            recent_arrays: Box::new([(ClassIndex(u32::MAX), 0, ShapeIndex(0)); RECENT_ARRAYS]),
            batch: Batch::default(),
            unresolved: Default::default(),
            implied: &plan.implied,
            skips_elements: false,
        }
    }

    /// The root above all roots, whose edges are kept apart, and the class objects.
    fn classes(mut self) -> Batch {
        let (plan, shapes) = (self.plan, self.shapes);
        let census = &plan.scan.census;
        let class_class =
            census.classes.named("java.lang.Class").next().expect("the class table adds it");
        let shape =
            |size| lock(shapes).index_of(Shape { class: class_class, size, is_class_object: true });
        self.node(0, shape(0), None);
        for (_, class) in census.classes.iter() {
            self.node(
                0,
                shape(if class.recorded { census.sizes.class_object(class) } else { 0 }),
                None,
            );
            plan.class_references(class, census.classes[class_class].id)
                .for_each(|id| self.edge(id));
        }
        self.take_batch()
    }

    fn chunk(&mut self, records: &mut Records, first: Node) -> Result<Batch, Error> {
        self.batch.first = first;
        let implied = &self.plan.implied;
        self.implied = &implied[implied.partition_point(|&(holder, ..)| holder < first)..];
        records.feed(u64::MAX, self)?;
        Ok(self.take_batch())
    }

    fn take_batch(&mut self) -> Batch {
        self.resolve();
        self.batch.drop_dangling();
        std::mem::take(&mut self.batch)
    }

    /// Looks up many ids at once, so that their cache misses overlap.
    #[inline(never)]
    fn resolve(&mut self) {
        let (Batch { edges, dangling, .. }, (ids, places)) =
            (&mut self.batch, &mut self.unresolved);
        let mut places_left = places.iter();
        self.plan.lookup.find_all(ids, |target| {
            let place = places_left.next().expect("each id has its place");
            edges[*place as usize] = target.unwrap_or(Node::ROOT);
            *dangling += u64::from(target.is_none());
        });
        ids.clear();
        places.clear();
    }

    #[inline(always)]
    fn class_plan(&mut self, class: Id) -> Option<&'a ClassPlan> {
        Some(&self.plan.classes[self.class_ids.get(class)?])
    }

    /// Starts the next node.
    #[inline(always)]
    fn node(&mut self, offset: u64, shape: ShapeIndex, class_edge: Option<Node>) {
        let node = self.batch.first.get() + self.batch.starts.len();
        if node.is_multiple_of(ANCHOR_STRIDE) {
            self.batch.anchors.push(offset);
        }
        self.batch.starts.push(self.batch.edges.len() as u32);
        self.batch.shapes.push(shape);
        if let Some(class) = class_edge {
            self.batch.edges.push(class);
        }
        while let [(holder, target, strength), rest @ ..] = self.implied
            && holder.get() == node
        {
            self.marked_edge(*target, *strength);
            self.implied = rest;
        }
    }

    #[inline(always)]
    fn array(&mut self, offset: u64, id: Id, class: &ClassPlan, element: Type, length: u32) {
        let length = self.plan.scan.census.facts.array_length(id, length);
        let slot = length.wrapping_add(class.class.0.wrapping_mul(97)) as usize % RECENT_ARRAYS;
        let (recent_class, recent_length, mut shape) = self.recent_arrays[slot];
        if (recent_class, recent_length) != (class.class, length) {
            let size = self.plan.scan.census.sizes.array(element, length.into());
            shape = self.shape(class.class, size);
            self.recent_arrays[slot] = (class.class, length, shape);
        }
        self.node(offset, shape, class.class_edge);
    }

    #[inline(always)]
    fn edge(&mut self, id: Id) {
        if id != Id::NULL {
            self.unresolved.0.push(id);
            self.unresolved.1.push(self.batch.edges.len() as u32);
            self.batch.edges.push(Node::ROOT);
            if self.unresolved.0.len() == Lookup::BATCH {
                self.resolve();
            }
        }
    }

    #[inline(never)]
    fn marked_edge(&mut self, id: Id, strength: Strength) {
        if strength != Strength::Strong && id != Id::NULL {
            self.batch.edges.push(Node::marker(strength));
        }
        self.edge(id);
    }

    #[inline(always)]
    fn shape(&mut self, class: ClassIndex, size: u64) -> ShapeIndex {
        self.known_shapes
            .get(&(class, size))
            .copied()
            .unwrap_or_else(|| self.new_shape(class, size))
    }

    #[cold]
    fn new_shape(&mut self, class: ClassIndex, size: u64) -> ShapeIndex {
        let shape = lock(self.shapes).index_of(Shape { class, size, is_class_object: false });
        self.known_shapes.insert((class, size), shape);
        shape
    }
}

/// An object of an unknown class is left out. It is our agent's, or else the dump has changed since the
/// first pass, and the count will tell.
impl Sink for Worker<'_> {
    #[inline(always)]
    fn instance<const WIDTH: usize>(&mut self, offset: u64, _: Id, class: Id, fields: &[u8]) {
        let plan = self.plan;
        let Some(class) = self.class_plan(class) else { return };
        let shape = match class.is_stack_chunk {
            true => self.shape(class.class, plan.scan.census.stack_chunk_size(class.class, fields)),
            false => ShapeIndex(class.class.0),
        };
        self.node(offset, shape, class.class_edge);
        let field =
            |offset: usize| fields.get(offset..).and_then(id_at::<WIDTH>).unwrap_or(Id::NULL);
        for &offset in &class.strong {
            self.edge(field(offset));
        }
        for &(offset, strength) in &class.weak {
            self.marked_edge(field(offset), strength);
        }
    }

    #[inline(always)]
    fn object_array(&mut self, offset: u64, id: Id, class: Id, length: u32) {
        let class = self.class_plan(class);
        self.skips_elements = class.is_none();
        if let Some(class) = class {
            self.array(offset, id, class, Type::Object, length);
        }
    }

    #[inline(always)]
    fn elements<const WIDTH: usize>(&mut self, ids: &[u8]) {
        if self.skips_elements {
            return;
        }
        for bytes in ids.chunks_exact(WIDTH) {
            self.edge(id_at::<WIDTH>(bytes).unwrap_or(Id::NULL));
        }
    }

    fn wants_elements(&self) -> bool {
        true
    }

    #[inline(always)]
    fn primitive_array(&mut self, offset: u64, id: Id, element: Type, length: u32) {
        self.array(offset, id, &self.plan.primitive_arrays[element as usize], element, length);
    }

    fn other(&mut self, _: u64, _: Record) {}
}
