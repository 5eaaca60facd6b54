//! Builds the index: edges, reachability, dominators, and the tree in its final order.
//!
//! Each step writes its columns as soon as they are final and frees them, which keeps the peak low.

mod batches;
mod dominators;
mod edges;
mod infer;
mod mark;
mod node_set;
mod order;
mod plan;
mod search;
mod unrooted;
mod weak;

use std::io;
use std::path::Path;

use tenure_hprof::read::{Input, LossKind, Progress};
use tenure_hprof::{Id, RootKind};

use crate::graph::{Graph, Node};
use crate::heap::{Meta, Sections};
use crate::lookup::{Lookup, Runs};
use crate::scan::{Purpose, Scan};
use crate::store::{Buffer, Column, Fingerprint, IndexWriter, Memory};
use crate::tree::{Shape, ShapeIndex};
use crate::{Carried, ClassKind, ClassUse, Error, Loss, MAX_OBJECTS, Options, Reach};
use infer::Background;
use plan::Plan;
use search::{Forest, Number, Search};
use unrooted::Objects;
use weak::WeakEdges;

/// The index's size for each object, with a typical number of edges.
const INDEX_BYTES_PER_OBJECT: u64 = 34;
/// The most that the work takes in memory, for each object and each edge.
const WORK_BYTES: (u64, u64) = (24, 12);

pub(crate) fn index(
    input: &Input,
    path: &Path,
    options: &Options,
    memory: &mut Memory,
    progress: Progress,
) -> Result<(IndexWriter, Meta), Error> {
    let mut scan = Scan::run(input, path, options, Purpose::Index, progress)?;
    let nodes = 1
        + scan.census.classes.0.len() as u64
        + scan.chunks.iter().map(|chunk| u64::from(chunk.objects)).sum::<u64>();
    if nodes > MAX_OBJECTS {
        return Err(Error::TooManyObjects);
    }
    check_space(nodes, options, memory)?;
    options.on_census.iter().for_each(|listener| listener(&scan.census));
    let failed = |error| options.index_error(error);
    let index = IndexWriter::new(&options.folder).map_err(failed)?;

    let (lookup, chunks) = number(&mut scan);
    if lookup.repeated > 0 {
        let what = format!(
            "{} records repeat the id of an earlier one, and count as unreachable",
            lookup.repeated
        );
        scan.census.losses.push(Loss { kind: LossKind::Surplus, what });
    }
    let carried = Carried::read(&scan, &lookup);
    let (threads, frames, roots) = scan.threads_and_roots(|id| lookup.find(id).is_some());
    let roots_guessed = roots.is_empty() || scan.census.has_lost_references();
    let roots = resolve_roots(&scan, &lookup, &roots);
    let plan = Plan::new(&scan, &lookup, &threads, &roots, options.like_mat);
    let written = edges::write(input, &plan, &chunks, nodes as usize, &index, options, progress)?;
    let mut sections = written.sections;
    sections.entries = index.column(&lookup.entries).map_err(failed)?;
    sections.scattered = index.column(&lookup.scattered).map_err(failed)?;

    let loaders = loaders(&scan, &lookup);
    let trie = lookup.trie;
    let Scan { census, .. } = scan;
    drop(lookup);
    let mut meta = Meta {
        fingerprint: Fingerprint::default(),
        shortcuts: input.shortcuts(),
        census,
        reach: Reach { roots_guessed, dangling: written.dangling, ..Reach::default() },
        class_use: Vec::new(),
        shapes: written.shapes,
        chunks,
        roots,
        inferred_roots: Vec::new(),
        threads,
        frames,
        carried,
        trie,
        wraps: written.wraps,
        sections,
    };
    memory.expect(WORK_BYTES.0 * nodes + WORK_BYTES.1 * written.edges);
    analyse(&mut meta, &loaders, &index, memory, progress).map_err(failed)?;
    Ok((index, meta))
}

fn check_space(nodes: u64, options: &Options, memory: &Memory) -> Result<(), Error> {
    let work = (WORK_BYTES.0 + 2 * WORK_BYTES.1) * nodes;
    let needed = INDEX_BYTES_PER_OBJECT * nodes + if memory.fits(work) { 0 } else { work };
    let free = tenure_files::DiskReserve::on(&options.folder).spare_bytes();
    if free < needed {
        Err(Error::NoSpace { folder: options.folder.clone(), needed, free })
    } else {
        Ok(())
    }
}

/// Gives every class and object its node.
fn number(scan: &mut Scan) -> (Lookup, Vec<(Node, std::ops::Range<u64>)>) {
    let mut lists = Vec::new();
    for (index, class) in scan.census.classes.iter().filter(|(_, class)| class.recorded) {
        let mut runs = Runs::default();
        runs.push(class.id);
        lists.push((Node::of_class(index), runs));
    }
    let (mut chunks, mut next) = (Vec::new(), 1 + scan.census.classes.0.len() as u32);
    for chunk in std::mem::take(&mut scan.chunks) {
        chunks.push((Node(next), chunk.range));
        lists.push((Node(next), chunk.ids));
        next += chunk.objects;
    }
    (Lookup::new(&lists), chunks)
}

/// The roots that have a record. Without sticky classes the boot classes stand in, and without any roots all classes.
fn resolve_roots(
    scan: &Scan,
    lookup: &Lookup,
    records: &[(RootKind, Id)],
) -> Vec<(Node, RootKind)> {
    let mut roots: Vec<_> =
        records.iter().filter_map(|&(kind, id)| Some((lookup.find(id)?, kind))).collect();
    if !records.iter().any(|&(kind, _)| kind == RootKind::StickyClass) {
        let roots_are_lost = records.is_empty() || scan.census.has_lost_references();
        for (index, class) in scan.census.classes.iter().filter(|(_, class)| class.recorded) {
            if class.loader == Id::NULL && class.kind == ClassKind::Instance {
                roots.push((Node::of_class(index), RootKind::StickyClass));
            } else if roots_are_lost {
                roots.push((Node::of_class(index), RootKind::Unknown));
            }
        }
    }
    roots.sort_unstable();
    roots.dedup();
    roots
}

/// The nodes of the class loaders, sorted.
fn loaders(scan: &Scan, lookup: &Lookup) -> Vec<Node> {
    let ids = scan.census.classes.iter().map(|(_, class)| class.loader);
    let mut loaders: Vec<_> =
        ids.filter(|&id| id != Id::NULL).filter_map(|id| lookup.find(id)).collect();
    loaders.sort_unstable();
    loaders.dedup();
    loaders
}

/// Everything that follows from the edges.
fn analyse(
    meta: &mut Meta,
    loaders: &[Node],
    index: &IndexWriter,
    memory: &Memory,
    progress: Progress,
) -> io::Result<()> {
    let step = |number| progress("Finding what holds what", number, 10);
    let out_of_memory = meta.threads.iter().any(|thread| thread.is_out_of_memory(&meta.frames));
    let Meta { sections, reach, wraps, roots, inferred_roots, shapes, class_use, census, .. } =
        meta;
    let background = Background { census, roots, loaders, out_of_memory };
    let node_shapes = Column::<ShapeIndex>::map(index.file(), &sections.shapes, memory)?;
    let starts = Column::<u32>::map(index.file(), &sections.starts, memory)?;
    let edges = Column::<Node>::map(index.file(), &sections.edges, memory)?;
    let graph = Graph { starts: starts.all(), edges: edges.all(), wraps };
    step(0);
    let mut mark = || {
        let shape_of = |node: Node| shapes[node_shapes.get(node.get()).0 as usize];
        let objects = Objects { graph, shape_of: &shape_of, classes: &census.classes };
        let marks = mark::run(objects, &background, reach, memory)?;
        node_shapes.release();
        (sections.holders, sections.strong) =
            (index.column(&marks.holders)?, index.column(marks.strong.words())?);
        *inferred_roots = marks.inferred_roots;
        io::Result::Ok((marks.strong, marks.strong_or_inferred, marks.guessed_roots))
    };
    let search = || search_strong_edges(graph, roots, memory);
    let (marked, searched) =
        if memory.is_tight() { (mark(), search()) } else { rayon::join(mark, search) };
    let ((strong, strong_or_inferred, guessed_roots), Searched { numbers, forest, mut weak_edges }) =
        (marked?, searched?);
    starts.release();
    edges.release();
    let mut numbers = memory.set_aside(numbers)?;

    step(4);
    let mut dominators = dominators::run(forest, memory)?;
    let mut attach = |held, entries, weak| {
        weak::attach(graph, held, entries, weak, &mut numbers, &mut dominators, memory)
    };
    let inferred = inferred_roots.iter().map(|&(root, _)| (0, root)).collect();
    weak_edges.extend(attach(&strong, inferred, WeakEdges::Defer)?);
    weak_edges.extend(guessed_roots.into_iter().map(|root| (0, root)));
    attach(&strong_or_inferred, weak_edges, WeakEdges::Follow)?;
    drop((starts, edges));
    step(8);
    *class_use = vec![ClassUse::default(); census.classes.0.len()];
    let tree = order::Tree::new(numbers, dominators, node_shapes, memory)?;
    finish_tree(&tree, shapes, class_use, reach, sections, index)
}

struct Searched {
    numbers: Buffer<Number>,
    forest: Forest,
    weak_edges: Vec<(Number, Node)>,
}

fn search_strong_edges(
    graph: Graph,
    roots: &[(Node, RootKind)],
    memory: &Memory,
) -> io::Result<Searched> {
    let (mut numbers, mut weak_edges) = (memory.array(graph.nodes())?, Vec::new());
    let mut search = Search::new(graph, &mut numbers, roots.len(), memory)?;
    for &(root, _) in roots {
        search.descend(0, root, |source, target, is_weak| {
            if is_weak {
                weak_edges.push((source, target));
            }
            !is_weak
        });
    }
    Ok(Searched { forest: search.forest, numbers, weak_edges })
}

fn finish_tree(
    tree: &order::Tree,
    shapes: &[Shape],
    class_use: &mut [ClassUse],
    reach: &mut Reach,
    sections: &mut Sections,
    index: &IndexWriter,
) -> io::Result<()> {
    let save = || {
        sections.objects = index.column(&tree.objects)?;
        sections.nodes = index.column(&tree.nodes)?;
        sections.counts = index.column(&tree.counts)?;
        sections.shapes = index.replace(&sections.shapes, &tree.shapes)?;
        io::Result::Ok(())
    };
    let ((sums, ends), saved) = rayon::join(|| tree.totals(shapes, class_use, reach), save);
    saved?;
    sections.sums = index.column(&sums)?;
    sections.ends = index.column(&ends)?;
    Ok(())
}
