//! Builds the index: numbers the objects, writes their edges, and has those analysed.

mod analyse;
mod batches;
mod dominators;
mod edges;
mod infer;
mod mark;
mod node_set;
mod order;
mod places;
mod plan;
mod reduce;
mod referrers;
mod search;
mod totals;
mod unrooted;
mod weak;

use std::path::Path;

use tenure_hprof::read::{Input, LossKind, Progress};
use tenure_hprof::{Id, RootKind};

use crate::graph::Node;
use crate::heap::Meta;
use crate::lookup::{Lookup, Runs};
use crate::scan::{Purpose, Scan};
use crate::store::{
    Column, Fingerprint, IndexWriter, Memory, available_memory, return_freed_memory,
};
use crate::{Carried, ClassKind, Error, Loss, MAX_OBJECTS, Options, Reach};
use analyse::Analysis;
use batches::BatchWriter;
use plan::Plan;

/// The index's size for each object, with a typical number of edges.
const INDEX_BYTES_PER_OBJECT: u64 = 33;
/// The most that the work takes in memory, for each object and each edge.
const WORK_BYTES: (u64, u64) = (24, 12);

const MANY_ARRAYS: u64 = 200_000;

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

    progress("Numbering objects", 0, 1);
    let (lookup, chunks) = number(&mut scan);
    return_freed_memory();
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
    let roots = resolve_roots(&scan, &lookup, &roots, options.like_mat);
    let needed = input.end() + (INDEX_BYTES_PER_OBJECT + WORK_BYTES.0) * nodes;
    let drops_pages = needed > available_memory();
    let plan = Plan::new(&scan, &lookup, &threads, &roots, options.like_mat, drops_pages);
    // The index has the shapes in another order, so these go to a file of their own.
    let scratch = IndexWriter::new(&options.folder).map_err(failed)?;
    let writer = BatchWriter::new(&index, &scratch, nodes as usize);
    let written = edges::write(input, &plan, &chunks, writer, options, progress)?;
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
    let shapes = Column::map(scratch.file(), &written.node_shapes, memory).map_err(failed)?;
    let analysis = Analysis { index: &index, shapes, loaders, memory, progress };
    analysis.run(&mut meta, written.referrers).map_err(failed)?;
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
    like_mat: bool,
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
    // The JVM never unloads these, though it writes no root for them. As roots, they need no edge
    // from each array, which would be a fifth of all edges. The rare ones stay as the dump has them.
    for (index, class) in scan.census.classes.iter().filter(|_| !like_mat) {
        let is_boot_array = class.loader == Id::NULL && class.kind != ClassKind::Instance;
        if is_boot_array && class.recorded && scan.census.instances(index).count >= MANY_ARRAYS {
            roots.push((Node::of_class(index), RootKind::StickyClass));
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
