//! Puts the second pass's results into the index, in order.

use std::collections::BTreeMap;
use std::io;

use crate::contents::ANCHOR_STRIDE;
use crate::graph::{Node, Wraps};
use crate::heap::Sections;
use crate::store::{IndexWriter, SectionWriter};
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

pub(super) struct Written {
    pub sections: Sections,
    pub shapes: Vec<Shape>,
    pub wraps: Wraps,
    pub edges: u64,
    pub dangling: u64,
}

/// Writes batches in the order of their nodes, however they arrive.
pub(super) struct BatchWriter<'a> {
    anchors: SectionWriter<'a>,
    shapes: SectionWriter<'a>,
    starts: SectionWriter<'a>,
    edges: SectionWriter<'a>,
    early: BTreeMap<Node, Batch>,
    pub next: Node,
    edge_count: u64,
    wraps: Wraps,
    dangling: u64,
}

impl<'a> BatchWriter<'a> {
    pub fn new(index: &'a IndexWriter, nodes: usize) -> Self {
        BatchWriter {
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
    pub fn submit(&mut self, batch: Batch) -> io::Result<Batch> {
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

    pub fn finish(mut self, shapes: Vec<Shape>) -> io::Result<Written> {
        self.starts.write(&[self.edge_count as u32])?;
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
