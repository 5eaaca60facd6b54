//! Finds the roots that a dump leaves out, among the orphans: the objects that nothing refers to.

use tenure_hprof::{Id, RootKind};

use super::node_set::NodeSet;
use super::unrooted::Objects;
use crate::graph::{Node, targets};
use crate::{Census, Class, InferredRoot};

/// After a full collection, the JVM's own unlisted references leave about so many orphans, and one
/// more for every second class. A dump with more than that has garbage.
const EXPECTED_ORPHANS: u64 = 100;
/// Frozen frames have at most one orphan for so many bytes, which is the size of a small frame.
const FRAME_BYTES_PER_ORPHAN: u64 = 64;

/// What an orphan of some class tells.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Clue {
    /// Only a `java.lang.Class` refers to these.
    ClassField,
    /// A class holds these through a `SoftReference`.
    ReflectionData,
    SoftReference,
    /// Healthy dumps have any number: the names of classes, and interned strings.
    String,
    /// One is dropped each time that a virtual thread has run, and no parked thread holds one.
    FinishedTask,
    Other,
}

impl Clue {
    fn of(class: &Class) -> Clue {
        match class.name.as_str() {
            _ if class.loader != Id::NULL => Clue::Other,
            "java.lang.ClassValue$ClassValueMap"
            | "java.lang.Class$AnnotationData"
            | "sun.reflect.annotation.AnnotationType"
            | "sun.reflect.generics.repository.ClassRepository" => Clue::ClassField,
            "java.lang.Class$ReflectionData" => Clue::ReflectionData,
            "java.lang.ref.SoftReference" => Clue::SoftReference,
            "java.lang.String" => Clue::String,
            "java.util.concurrent.ForkJoinTask$RunnableExecuteAction" => Clue::FinishedTask,
            _ => Clue::Other,
        }
    }
}

/// What the first pass knows that bears on missing roots.
pub(super) struct Background<'a> {
    pub census: &'a Census,
    pub roots: &'a [(Node, RootKind)],
    /// The nodes that any edge leads to, and the roots.
    pub referenced: &'a NodeSet,
    /// The class loaders, sorted.
    pub loaders: &'a [Node],
    /// The JVM wrote the dump for an `OutOfMemoryError`.
    pub out_of_memory: bool,
}

#[derive(Default)]
pub(super) struct Inference {
    pub roots: Vec<(Node, InferredRoot)>,
    /// As far as the dump shows, it followed a full collection.
    pub is_collected: bool,
    /// Virtual threads have frames in the heap, and the dump has no roots for them.
    pub lacks_virtual_threads: bool,
}

#[derive(Default)]
struct Orphans {
    /// Those that belong to a class.
    of_classes: Vec<(Node, InferredRoot)>,
    unexplained: u64,
    has_finished_task: bool,
}

/// `strong` is what the dump's roots hold strongly, and `referents` what references in there lead to.
pub(super) fn run(
    objects: Objects,
    background: &Background,
    strong: &NodeSet,
    referents: &[Node],
) -> Inference {
    let census = background.census;
    let orphans = orphans(objects, strong, background.referenced);
    let lacks_virtual_threads =
        census.frozen_frames.count > 0 && !has_virtual_thread_root(objects, background.roots);
    let expected = EXPECTED_ORPHANS
        + census.classes.0.len() as u64 / 2
        + if lacks_virtual_threads {
            census.frozen_frames.bytes / FRAME_BYTES_PER_ORPHAN
        } else {
            0
        };
    // tenure's own dumps, which alone have a layout, do not wait for a collection. Other threads run
    // on between the collection that failed and the dump for an `OutOfMemoryError`.
    let is_collected = census.facts.layout.is_none()
        && orphans.unexplained <= expected
        && (background.out_of_memory || !orphans.has_finished_task);

    let mut roots = orphans.of_classes;
    if census.facts.class_object_fields {
        roots.retain(|&(_, reason)| reason != InferredRoot::ClassField);
    }
    if !is_collected {
        drop_holders_of_dead_loaders(objects, background.loaders, strong, &mut roots);
    }
    if is_collected && lacks_virtual_threads {
        let mut reached = strong.clone();
        for start in referents.iter().copied().chain(roots.iter().map(|&(node, _)| node)) {
            reached.insert_reachable(objects.graph, start, |_| {});
        }
        let heads = objects.heads(&reached).into_iter();
        let locals = heads.filter(|&head| !(objects.shape_of)(head).is_class_object);
        roots.extend(locals.map(|local| (local, InferredRoot::VirtualThread)));
    }
    Inference { roots, is_collected, lacks_virtual_threads }
}

fn orphans(objects: Objects, strong: &NodeSet, referenced: &NodeSet) -> Orphans {
    let Objects { graph, shape_of, classes } = objects;
    let held_by = |node| targets(&graph.edges[graph.range(node)]).map(|(target, _)| target);
    let clues: Vec<Clue> = classes.iter().map(|(_, class)| Clue::of(class)).collect();
    let clue = |node: Node| clues[shape_of(node).class.get()];

    let mut orphans = Orphans::default();
    for node in referenced.others(graph.nodes()).filter(|node| node.get() > classes.0.len()) {
        match clue(node) {
            Clue::ClassField => orphans.of_classes.push((node, InferredRoot::ClassField)),
            Clue::SoftReference if held_by(node).any(|it| clue(it) == Clue::ReflectionData) => {
                orphans.of_classes.push((node, InferredRoot::ClassField));
            }
            Clue::FinishedTask => orphans.has_finished_task = true,
            Clue::String => {}
            _ => orphans.unexplained += u64::from(!objects.may_be_filler(node)),
        }
    }
    // The JVM holds the classes of method handles through a field that it does not dump.
    let hidden = classes.iter().filter(|(_, class)| class.loader == Id::NULL && class.is_hidden());
    let hidden = hidden.map(|(index, _)| Node::of_class(index));
    let unheld = hidden.filter(|&node| !strong.contains(node));
    orphans.of_classes.extend(unheld.map(|node| (node, InferredRoot::HiddenClass)));
    orphans
}

/// The JVM writes roots for virtual threads from JDK 22 on.
fn has_virtual_thread_root(objects: Objects, roots: &[(Node, RootKind)]) -> bool {
    let threads = roots.iter().filter(|&&(_, kind)| kind == RootKind::ThreadObject);
    threads
        .map(|&(thread, _)| &objects.classes[(objects.shape_of)(thread).class])
        .any(|class| class.name == "java.lang.VirtualThread")
}

/// In a dump with garbage, a root that leads to an unreachable loader most likely belongs to one of
/// that loader's classes. Keeping it would turn a dead application into a leak.
fn drop_holders_of_dead_loaders(
    objects: Objects,
    loaders: &[Node],
    strong: &NodeSet,
    roots: &mut Vec<(Node, InferredRoot)>,
) {
    let graph = objects.graph;
    let (mut seen, mut dead) = (strong.clone(), NodeSet::new(graph.nodes()));
    for &loader in loaders.iter().filter(|&&loader| !strong.contains(loader)) {
        seen.insert(loader);
        dead.insert(loader);
    }
    roots.retain(|&(root, _)| {
        let mut found = Vec::new();
        seen.insert_reachable(graph, root, |node| found.push(node));
        let mut held = found.iter().flat_map(|&node| targets(&graph.edges[graph.range(node)]));
        let is_dead = dead.contains(root) || held.any(|(target, _)| dead.contains(target));
        if is_dead {
            found.into_iter().for_each(|node| _ = dead.insert(node));
        }
        !is_dead
    });
}
