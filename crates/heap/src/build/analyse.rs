//! Everything that follows from the edges: reachability, dominators, and the tree in its final order.
//!
//! Each step frees what the next one does not need, which keeps the peak low.

use std::io;

use tenure_hprof::RootKind;
use tenure_hprof::read::Progress;

use super::dominators::{self, Dominators};
use super::infer::Background;
use super::mark::{self, Marks};
use super::node_set::NodeSet;
use super::order::{self, Tree};
use super::places::Places;
use super::reduce::{self, Trees};
use super::referrers::Referrers;
use super::search::{Number, Search};
use super::totals;
use super::unrooted::Objects;
use super::weak::{self, WeakEdges};
use crate::ClassUse;
use crate::graph::{Graph, Node};
use crate::heap::Meta;
use crate::store::{Buffer, Column, IndexWriter, Memory, return_freed_memory};
use crate::tree::ShapeIndex;

pub(super) struct Analysis<'a> {
    pub index: &'a IndexWriter,
    /// By node.
    pub shapes: Column<ShapeIndex>,
    /// Sorted.
    pub loaders: Vec<Node>,
    pub memory: &'a Memory,
    pub progress: Progress<'a>,
}

impl Analysis<'_> {
    pub fn run(self, meta: &mut Meta, referrers: Referrers) -> io::Result<()> {
        let (memory, progress) = (self.memory, self.progress);
        let out_of_memory = meta.threads.iter().any(|thread| thread.is_out_of_memory(&meta.frames));
        let Meta { sections, reach, wraps, roots, shapes, census, .. } = meta;
        let starts = Column::<u32>::map(self.index.file(), &sections.starts, memory)?;
        let edges = Column::<Node>::map(self.index.file(), &sections.edges, memory)?;
        let graph = Graph { starts: starts.all(), edges: edges.all(), wraps };

        return_freed_memory();
        progress("Walking unshared objects", 0, 4);
        let Referrers { mut referenced, shared: mut heads, popular } = referrers;
        for root in roots.iter().map(|&(root, _)| root).chain([Node::ROOT]) {
            referenced.insert(root);
            heads.insert(root);
        }
        let release = || (starts.release(), edges.release()).0;
        let (mut trees, reduced) = reduce::run(graph, (&heads, &popular), memory, release)?;

        progress("Finding what holds what", 1, 4);
        let (referenced, loaders) = (&referenced, &self.loaders[..]);
        let background = Background { census, roots, referenced, loaders, out_of_memory };
        let mut mark = || {
            let shape_of = |node: Node| shapes[self.shapes.get(node.get()).0 as usize];
            let objects = Objects { graph, shape_of: &shape_of, classes: &census.classes };
            let marks = mark::run(objects, (&trees, reduced.graph()), &background, reach, memory)?;
            self.shapes.release();
            sections.strong = self.index.column(&marks.strong.0)?;
            sections.inner = self.index.column(&marks.strong.without(&heads).0)?;
            io::Result::Ok(marks)
        };
        let dominate = || strong_dominators(&trees, reduced.graph(), graph.nodes(), roots, memory);
        let (marks, dominated) =
            if memory.is_tight() { (mark(), dominate()) } else { rayon::join(mark, dominate) };
        let (mut marks, (numbers, mut dominators)) = (marks?, dominated?);
        drop(reduced);
        let others = attach_others(graph, &marks, &numbers, &mut dominators, memory)?;
        drop((starts, edges, heads, popular));
        return_freed_memory();

        progress("Ordering objects by holder", 2, 4);
        let places = Places::new(&mut trees, numbers, dominators, memory)?;
        let tree = Tree::new(&trees, &places, &marks.reduced, &others, memory)?;
        drop((trees, places, marks.reduced, others));
        meta.inferred_roots = std::mem::take(&mut marks.inferred_roots);

        progress("Writing the index", 3, 4);
        self.save(meta, tree, &marks.reachable, marks.others.list())
    }

    /// `others` are the nodes that are not strongly held, each with its holder.
    fn save(
        self,
        meta: &mut Meta,
        Tree { nodes, counts, mut holders }: Tree,
        reachable: &NodeSet,
        others: &[[Node; 2]],
    ) -> io::Result<()> {
        let (index, ranked) = (self.index, reachable.ranked());
        let Meta { sections, reach, shapes, class_use, census, .. } = meta;
        // Each write runs beside the work on the next column.
        let node_shapes = self.shapes.all();
        let (saved, objects) = rayon::join(
            || io::Result::Ok((index.column(&nodes)?, index.column(&ranked.words)?)),
            || order::shapes_by_rank(&self.shapes, &ranked, self.memory),
        );
        (sections.nodes, sections.reachable) = saved?;
        let (saved, (objects, kinds)) = {
            let objects = objects?;
            rayon::join(|| index.column(&counts), || order::invert(nodes, objects, &ranked))
        };
        sections.counts = saved?;
        for &[node, holder] in others {
            holders[objects[ranked.rank(node)].get()] = objects[ranked.rank(holder)];
        }

        let save = || {
            let mut column = index.reserve(size_of_val(node_shapes) as u64);
            column.write(&kinds)?;
            column
                .write_each(reachable.others(node_shapes.len()).map(|it| node_shapes[it.get()]))?;
            io::Result::Ok((column.finish()?, index.column(&objects)?, index.column(&holders)?))
        };
        *class_use = vec![ClassUse::default(); census.classes.0.len()];
        let (saved, (sums, ends)) =
            rayon::join(save, || totals::run(&kinds, &counts, shapes, class_use, reach));
        (sections.shapes, sections.objects, sections.holders) = saved?;
        (sections.sums, sections.ends) = (index.column(&sums)?, index.column(&ends)?);
        Ok(())
    }
}

/// The number of each node of the reduced graph, and their dominators, with room for `all_nodes`.
fn strong_dominators(
    trees: &Trees,
    reduced: Graph,
    all_nodes: usize,
    roots: &[(Node, RootKind)],
    memory: &Memory,
) -> io::Result<(Buffer<Number>, Dominators)> {
    let mut numbers = memory.array(reduced.nodes())?;
    let mut search = Search::new(reduced, &mut numbers, all_nodes, roots.len(), memory)?;
    for &(root, _) in roots {
        search.descend(0, trees.reduced_head(root), Node::get, |_, _, _| true);
    }
    let forest = search.into_forest();
    Ok((memory.set_aside(numbers)?, dominators::run(forest, memory)?))
}

/// Adds what is not strongly held to the tree, and returns its nodes in the order of their numbers.
fn attach_others(
    graph: Graph,
    marks: &Marks,
    numbers: &[Number],
    tree: &mut Dominators,
    memory: &Memory,
) -> io::Result<Vec<Node>> {
    let mut added = Vec::new();
    let mut attach = |new: NodeSet, entries, weak| {
        weak::attach(graph, &new, entries, weak, tree, &mut added, memory)
    };
    let inferred = marks.inferred_roots.iter().map(|&(root, _)| (0, root)).collect();
    let new = marks.strong_or_inferred.without(&marks.strong);
    let mut entries = attach(new, inferred, WeakEdges::Defer)?;
    entries.extend(marks.weak_edges.iter().map(|it| (numbers[it.source.get()], it.target)));
    entries.extend(marks.guessed_roots.iter().map(|&root| (0, root)));
    attach(marks.reachable.without(&marks.strong_or_inferred), entries, WeakEdges::Follow)?;
    Ok(added)
}
