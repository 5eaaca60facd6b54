//! The second pass over the dump: every object's edges and shape, written straight to the index.

use std::collections::BTreeMap;
use std::io;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use rustc_hash::FxHashMap;
use tenure_hprof::read::{Input, Progress, Record, Records, read_id};
use tenure_hprof::{Id, Type};

use super::plan::{ClassPlan, Plan};
use crate::contents::ANCHOR_STRIDE;
use crate::graph::{Node, Wraps};
use crate::heap::Sections;
use crate::store::{IndexWriter, SectionWriter};
use crate::tree::{Shape, ShapeIndex};
use crate::{ClassIndex, Error, Options, Strength};

pub(super) struct Written {
    pub sections: Sections,
    pub shapes: Vec<Shape>,
    pub wraps: Wraps,
    pub edges: u64,
    pub dangling: u64,
}

pub(super) fn write(
    input: &Input,
    plan: &Plan,
    chunks: &[(Node, Range<u64>)],
    nodes: usize,
    index: &IndexWriter,
    options: &Options,
    progress: Progress,
) -> Result<Written, Error> {
    let failed = |error| options.index_error(error);
    let shapes = Mutex::new(Shapes::new(plan));
    let mut sink = Sink::new(index, nodes);
    sink.submit(Worker::new(plan, &shapes).classes()).map_err(failed)?;
    let (sink, next) = (Mutex::new(sink), AtomicUsize::new(0));
    let outcomes = rayon::broadcast(|_| {
        let (mut worker, mut records) =
            (Worker::new(plan, &shapes), Records::new(input, plan.scan.census.id_size));
        while let Some((first, range)) = chunks.get(next.fetch_add(1, Ordering::Relaxed)) {
            progress("Following references", range.start, input.end());
            records.enter(range.clone());
            let batch = worker.chunk(&mut records, *first)?;
            worker.batch = lock(&sink).submit(batch).map_err(failed)?;
        }
        Ok(())
    });
    outcomes.into_iter().collect::<Result<(), Error>>()?;
    let sink = sink.into_inner().unwrap_or_else(PoisonError::into_inner);
    if sink.next.get() != nodes {
        return Err(Error::Changed);
    }
    sink.finish(std::mem::take(&mut lock(&shapes).list)).map_err(failed)
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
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

/// The columns of a run of nodes.
#[derive(Default)]
struct Batch {
    first: Node,
    /// Where each node's edges end, counted from the batch's first.
    ends: Vec<u32>,
    edges: Vec<Node>,
    shapes: Vec<ShapeIndex>,
    anchors: Vec<u64>,
    dangling: u64,
}

struct Worker<'a> {
    plan: &'a Plan<'a>,
    shapes: &'a Mutex<Shapes>,
    known_shapes: FxHashMap<(ClassIndex, u64), ShapeIndex>,
    batch: Batch,
    /// The locals of threads from the next node on.
    locals: &'a [(Node, Id)],
}

impl<'a> Worker<'a> {
    fn new(plan: &'a Plan<'a>, shapes: &'a Mutex<Shapes>) -> Self {
        Worker {
            plan,
            shapes,
            known_shapes: FxHashMap::default(),
            batch: Batch::default(),
            locals: &plan.locals,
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
        self.end_node(shape(0), 0);
        for (_, class) in census.classes.iter() {
            plan.class_references(class, census.classes[class_class].id)
                .for_each(|id| self.edge(id));
            self.end_node(
                shape(if class.recorded { census.sizes.class_object(class) } else { 0 }),
                0,
            );
        }
        self.batch
    }

    fn chunk(&mut self, records: &mut Records, first: Node) -> Result<Batch, Error> {
        let (plan, census) = (self.plan, &self.plan.scan.census);
        self.batch.first = first;
        self.locals = &plan.locals[plan.locals.partition_point(|&(thread, _)| thread < first)..];
        loop {
            let offset = records.offset();
            let shape = match records.next_record()? {
                None => return Ok(std::mem::take(&mut self.batch)),
                Some(Record::Instance { class, fields, .. }) => {
                    self.instance(plan.by_id.get(&class).ok_or(Error::Changed)?, fields)
                }
                Some(Record::ObjectArray { class, length, .. }) => {
                    let class = plan.by_id.get(&class).ok_or(Error::Changed)?;
                    self.batch.edges.extend(class.class_edge);
                    while let piece @ [_, ..] = records.elements()? {
                        piece
                            .chunks_exact(census.id_size.bytes())
                            .for_each(|bytes| self.edge(read_id(bytes, census.id_size)));
                    }
                    self.shape(class.class, census.sizes.array(Type::Object, length.into()))
                }
                Some(Record::PrimitiveArray { element, length, .. }) => {
                    let class = &plan.primitive_arrays[element as usize];
                    self.batch.edges.extend(class.class_edge);
                    self.shape(class.class, census.sizes.array(element, length.into()))
                }
                Some(_) => continue,
            };
            self.end_node(shape, offset);
        }
    }

    #[inline(always)]
    fn instance(&mut self, class: &ClassPlan, fields: &[u8]) -> ShapeIndex {
        let census = &self.plan.scan.census;
        let id_size = census.id_size;
        let id_at = |offset: usize| {
            fields
                .get(offset..offset + id_size.bytes())
                .map_or(Id::NULL, |bytes| read_id(bytes, id_size))
        };
        self.batch.edges.extend(class.class_edge);
        for &offset in &class.strong {
            self.edge(id_at(offset));
        }
        for &(offset, strength) in &class.weak {
            self.marked_edge(id_at(offset), strength);
        }
        if class.is_stack_chunk {
            self.shape(class.class, census.stack_chunk_size(class.class, fields))
        } else {
            ShapeIndex(class.class.0)
        }
    }

    #[inline(always)]
    fn edge(&mut self, id: Id) {
        if id != Id::NULL {
            match self.plan.lookup.find(id) {
                Some(target) => self.batch.edges.push(target),
                None => self.batch.dangling += 1,
            }
        }
    }

    #[inline(never)]
    fn marked_edge(&mut self, id: Id, strength: Strength) {
        let before = self.batch.edges.len();
        self.edge(id);
        if self.batch.edges.len() > before {
            self.batch.edges.insert(before, Node::marker(strength));
        }
    }

    #[inline(always)]
    fn shape(&mut self, class: ClassIndex, size: u64) -> ShapeIndex {
        let shared = || lock(self.shapes).index_of(Shape { class, size, is_class_object: false });
        *self.known_shapes.entry((class, size)).or_insert_with(shared)
    }

    #[inline(always)]
    fn end_node(&mut self, shape: ShapeIndex, offset: u64) {
        let node = self.batch.first.get() + self.batch.ends.len();
        while let [(thread, local), rest @ ..] = self.locals
            && thread.get() == node
        {
            self.marked_edge(*local, Strength::Local);
            self.locals = rest;
        }
        if node.is_multiple_of(ANCHOR_STRIDE) {
            self.batch.anchors.push(offset);
        }
        self.batch.ends.push(self.batch.edges.len() as u32);
        self.batch.shapes.push(shape);
    }
}

/// Writes batches in the order of their nodes, however they arrive.
struct Sink<'a> {
    anchors: SectionWriter<'a>,
    shapes: SectionWriter<'a>,
    starts: SectionWriter<'a>,
    edges: SectionWriter<'a>,
    early: BTreeMap<Node, Batch>,
    next: Node,
    edge_count: u64,
    wraps: Wraps,
    dangling: u64,
}

impl<'a> Sink<'a> {
    fn new(index: &'a IndexWriter, nodes: usize) -> Self {
        Sink {
            anchors: index.reserve(8 * nodes.div_ceil(ANCHOR_STRIDE) as u64),
            shapes: index.reserve(4 * nodes as u64),
            starts: index.reserve(4 * (nodes as u64 + 1)),
            edges: index.reserve(0),
            early: BTreeMap::new(),
            next: Node::ROOT,
            edge_count: 0,
            wraps: Wraps::default(),
            dangling: 0,
        }
    }

    /// Returns an empty batch, with the capacity of a written one if there is one.
    fn submit(&mut self, batch: Batch) -> io::Result<Batch> {
        if batch.first == Node::ROOT {
            self.starts.write(&[0u32])?;
        }
        self.early.insert(batch.first, batch);
        let mut spare = Batch::default();
        while let Some(batch) = self.early.remove(&self.next) {
            spare = batch;
            self.write(&mut spare)?;
        }
        Ok(spare)
    }

    fn write(&mut self, batch: &mut Batch) -> io::Result<()> {
        let base = self.edge_count;
        self.edge_count += batch.edges.len() as u64;
        if base >> 32 != self.edge_count >> 32 {
            let unwrapped =
                batch.ends.partition_point(|&end| (base + u64::from(end)) >> 32 == base >> 32);
            self.wraps.0.push(Node(batch.first.0 + unwrapped as u32 + 1));
        }
        batch.ends.iter_mut().for_each(|end| *end = end.wrapping_add(base as u32));
        self.next.0 += batch.ends.len() as u32;
        self.dangling += std::mem::take(&mut batch.dangling);
        drain(&mut batch.anchors, &mut self.anchors)?;
        drain(&mut batch.shapes, &mut self.shapes)?;
        drain(&mut batch.ends, &mut self.starts)?;
        drain(&mut batch.edges, &mut self.edges)
    }

    fn finish(self, shapes: Vec<Shape>) -> io::Result<Written> {
        let sections = Sections {
            anchors: self.anchors.finish()?,
            shapes: self.shapes.finish()?,
            starts: self.starts.finish()?,
            edges: self.edges.finish()?,
            ..Sections::default()
        };
        Ok(Written {
            sections,
            shapes,
            wraps: self.wraps,
            edges: self.edge_count,
            dangling: self.dangling,
        })
    }
}

fn drain<T: bytemuck::Pod>(items: &mut Vec<T>, column: &mut SectionWriter) -> io::Result<()> {
    column.write(items)?;
    items.clear();
    Ok(())
}
