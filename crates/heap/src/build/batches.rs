//! Puts the second pass's results into the index, in order.

use std::collections::BTreeMap;
use std::io;
use std::sync::{Mutex, PoisonError, TryLockError};

use super::referrers::{Counter, Referrers};
use crate::graph::{Node, Wraps};
use crate::heap::Sections;
use crate::lock;
use crate::read_ahead::ANCHOR_STRIDE;
use crate::store::{IndexWriter, Section, SectionWriter};
use crate::tree::{Shape, ShapeIndex};

/// The columns of a run of nodes.
#[derive(Default)]
pub(super) struct Batch {
    pub first: Node,
    /// Where each node's edges start, counted from the batch's first.
    pub starts: Vec<u32>,
    pub edges: Vec<Node>,
    pub shapes: Vec<ShapeIndex>,
    pub anchors: Vec<u64>,
    pub dangling: u64,
}

impl Batch {
    /// Takes out the edges that lead to no record, which stand in the list as edges to the root.
    pub fn drop_dangling(&mut self) {
        if self.dangling == 0 {
            return;
        }
        let (mut kept, all) = (0, self.edges.len());
        for node in 0..self.starts.len() {
            let end = self.starts.get(node + 1).map_or(all, |&next| next as usize);
            for place in std::mem::replace(&mut self.starts[node], kept as u32) as usize..end {
                if self.edges[place] != Node::ROOT {
                    self.edges[kept] = self.edges[place];
                    kept += 1;
                } else if kept > 0 && self.edges[kept - 1].as_marker().is_some() {
                    kept -= 1;
                }
            }
        }
        self.edges.truncate(kept);
    }
}

pub(super) struct Written {
    pub sections: Sections,
    pub shapes: Vec<Shape>,
    /// In the scratch file.
    pub node_shapes: Section,
    pub referrers: Referrers,
    pub wraps: Wraps,
    pub edges: u64,
    pub dangling: u64,
}

/// Writes batches in the order of their nodes, however they arrive.
pub(super) struct BatchWriter<'a> {
    nodes: usize,
    referrers: Counter,
    waiting: Mutex<Waiting>,
    columns: Mutex<Columns<'a>>,
}

#[derive(Default)]
struct Waiting {
    filled: BTreeMap<Node, Batch>,
    /// Written ones, whose memory is used again.
    empty: Vec<Batch>,
}

struct Columns<'a> {
    anchors: SectionWriter<'a>,
    shapes: SectionWriter<'a>,
    starts: SectionWriter<'a>,
    edges: SectionWriter<'a>,
    next: Node,
    edge_count: u64,
    wraps: Wraps,
    dangling: u64,
}

impl<'a> BatchWriter<'a> {
    pub fn new(index: &'a IndexWriter, scratch: &'a IndexWriter, nodes: usize) -> Self {
        let columns = Columns {
            anchors: index.reserve(8 * nodes.div_ceil(ANCHOR_STRIDE) as u64),
            shapes: scratch.reserve(4 * nodes as u64),
            starts: index.reserve(4 * (nodes as u64 + 1)),
            edges: index.reserve(0),
            next: Node::ROOT,
            edge_count: 0,
            wraps: Wraps::default(),
            dangling: 0,
        };
        let (referrers, columns) = (Counter::new(nodes), Mutex::new(columns));
        BatchWriter { nodes, referrers, waiting: Mutex::default(), columns }
    }

    /// Returns an empty batch. If another thread is writing, this one goes on at once, unless the
    /// disk has fallen behind.
    pub fn submit(&self, batch: Batch) -> io::Result<Batch> {
        self.referrers.add(batch.first, batch.starts.len(), &batch.edges);
        let backlog = {
            let mut waiting = lock(&self.waiting);
            waiting.filled.insert(batch.first, batch);
            waiting.filled.len()
        };
        match self.columns.try_lock() {
            Ok(mut columns) => self.write_ready(&mut columns)?,
            Err(TryLockError::WouldBlock) if backlog <= 2 * rayon::current_num_threads() => {}
            Err(_) => self.write_ready(&mut lock(&self.columns))?,
        }
        Ok(lock(&self.waiting).empty.pop().unwrap_or_default())
    }

    fn write_ready(&self, columns: &mut Columns) -> io::Result<()> {
        loop {
            let Some(mut batch) = lock(&self.waiting).filled.remove(&columns.next) else {
                return Ok(());
            };
            columns.write(&mut batch)?;
            lock(&self.waiting).empty.push(batch);
        }
    }

    /// `None` if the batches did not have the nodes that the first pass counted.
    pub fn finish(self, shapes: Vec<Shape>) -> io::Result<Option<Written>> {
        self.write_ready(&mut lock(&self.columns))?;
        let mut columns = self.columns.into_inner().unwrap_or_else(PoisonError::into_inner);
        columns.starts.write(&[columns.edge_count as u32])?;
        let sections = Sections {
            anchors: columns.anchors.finish()?,
            starts: columns.starts.finish()?,
            edges: columns.edges.finish()?,
            ..Sections::default()
        };
        let written = Written {
            sections,
            shapes,
            node_shapes: columns.shapes.finish()?,
            referrers: self.referrers.finish(),
            wraps: columns.wraps,
            edges: columns.edge_count,
            dangling: columns.dangling,
        };
        Ok((columns.next.get() == self.nodes).then_some(written))
    }
}

impl Columns<'_> {
    fn write(&mut self, batch: &mut Batch) -> io::Result<()> {
        let base = self.edge_count;
        self.edge_count += batch.edges.len() as u64;
        if base >> 32 != self.edge_count >> 32 {
            let unwrapped = batch
                .starts
                .partition_point(|&start| (base + u64::from(start)) >> 32 == base >> 32);
            self.wraps.0.push(Node(batch.first.0 + unwrapped as u32));
        }
        batch.starts.iter_mut().for_each(|start| *start = start.wrapping_add(base as u32));
        self.next.0 += batch.starts.len() as u32;
        self.dangling += std::mem::take(&mut batch.dangling);
        drain(&mut batch.anchors, &mut self.anchors)?;
        drain(&mut batch.shapes, &mut self.shapes)?;
        drain(&mut batch.starts, &mut self.starts)?;
        drain(&mut batch.edges, &mut self.edges)
    }
}

fn drain<T: bytemuck::Pod>(items: &mut Vec<T>, column: &mut SectionWriter) -> io::Result<()> {
    column.write(items)?;
    items.clear();
    Ok(())
}
