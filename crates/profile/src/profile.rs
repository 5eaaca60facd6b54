//! Stacks with weights, ready for any format.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use rustc_hash::FxHashMap;
use tenure_recording::HoldKind;

use crate::frame::{FrameIndex, Frames};
use crate::recording::{Index, Sample, Weight};
use crate::{Frame, FrameKind, Recording, View};

/// What is shown, and what tells stacks apart.
#[derive(Clone, Copy, Debug)]
pub struct Detail {
    pub lines: bool,
    /// Start each stack with its thread's name.
    pub threads: bool,
    /// None for all that was recorded.
    pub view: Option<View>,
}

impl Default for Detail {
    fn default() -> Self {
        Detail { lines: true, threads: false, view: None }
    }
}

pub struct Profile {
    pub(crate) subtitle: String,
    pub(crate) warnings: Vec<String>,
    pub(crate) live: bool,
    pub(crate) started: SystemTime,
    pub(crate) length: Duration,
    pub(crate) interval: u64,
    pub(crate) frames: Frames,
    /// One at least.
    pub(crate) graphs: Vec<Graph>,
}

pub(crate) struct Graph {
    pub view: View,
    pub title: &'static str,
    /// Sorted by their frames, so those with the same callers are neighbours.
    pub stacks: Vec<Stack>,
}

pub(crate) struct Stack {
    /// Outermost first, what was allocated or held last.
    pub frames: Vec<FrameIndex>,
    pub thread: String,
    /// Its `bytes` are in the unit of the view.
    pub weight: Weight,
}

/// A stack of the recording with its last frame and its thread, which the ledger does not keep.
type Key<'a> = (Index, (&'a str, FrameKind), Option<Index>);

impl Profile {
    /// Takes samples of a heap: the fields that retain each from the top down, its class, and its bytes.
    pub fn of_retained(samples: Vec<(Vec<String>, String, u64)>, interval: u64) -> Profile {
        let (mut frames, mut weights) = (Frames::default(), BTreeMap::<_, Weight>::new());
        for (fields, class, bytes) in samples {
            *weights.entry((fields, class)).or_default() +=
                Weight { bytes, samples: 1, ..Weight::default() };
        }
        let stacks = weights.into_iter().map(|((fields, class), weight)| {
            let named = fields
                .into_iter()
                .map(|it| Frame::named(it, FrameKind::Field))
                .chain([Frame::named(class, FrameKind::Class)]);
            Stack {
                frames: named.map(|frame| frames.add(frame)).collect(),
                thread: String::new(),
                weight,
            }
        });
        Profile {
            subtitle: "by the fields that retain it; the shares are estimates".to_owned(),
            warnings: Vec::new(),
            live: true,
            started: SystemTime::UNIX_EPOCH,
            length: Duration::ZERO,
            interval,
            graphs: vec![Graph { view: View::Alloc, title: "The heap", stacks: stacks.collect() }],
            frames,
        }
    }
}

impl Recording {
    pub fn profile(&self, detail: Detail) -> Profile {
        let mut frames = Frames::default();
        let wanted = |&view: &View| detail.view.map_or(self.has(view), |only| only == view);
        let views = View::ALL.into_iter().filter(wanted);
        let mut graphs: Vec<_> = views.map(|view| self.graph(view, detail, &mut frames)).collect();
        let first = graphs.first().map_or(View::Alloc, |graph| graph.view);
        graphs.retain(|graph| !graph.stacks.is_empty());
        if graphs.is_empty() {
            graphs.push(self.graph(first, detail, &mut frames));
        }
        Profile {
            subtitle: format!(
                "pid {}, {}, {}, {:.1} s",
                self.pid(),
                self.vm(),
                self.collector(),
                self.length().as_secs_f64()
            ),
            warnings: self.warnings(),
            live: self.is_live(),
            started: self.started(),
            length: self.length(),
            interval: self.interval(),
            frames,
            graphs,
        }
    }

    /// What each stack weighs more than in an earlier recording. Lines are left out, since they move between builds.
    pub fn profile_of_growth(&self, earlier: &Recording) -> Profile {
        let detail = Detail { lines: false, ..Detail::default() };
        let (old, mut new) = (earlier.profile(detail), self.profile(detail));
        let key = |frames: &Frames, stack: &Stack| -> Vec<Frame> {
            stack.frames.iter().map(|&frame| frames[frame].clone()).collect()
        };
        for graph in &mut new.graphs {
            let mut before = FxHashMap::<_, u64>::default();
            for stack in
                old.graphs.iter().filter(|it| it.view == graph.view).flat_map(|it| &it.stacks)
            {
                let sum = before.entry(key(&old.frames, stack)).or_default();
                *sum = sum.saturating_add(stack.weight.bytes);
            }
            graph.stacks.retain_mut(|stack| {
                let left = before.entry(key(&new.frames, stack)).or_default();
                let matched = stack.weight.bytes.min(*left);
                (*left, stack.weight.bytes) = (*left - matched, stack.weight.bytes - matched);
                stack.weight.bytes > 0
            });
        }
        let seconds = earlier.length().as_secs_f64();
        new.subtitle =
            format!("only what grew since a recording of {seconds:.1} s; {}", new.subtitle);
        new.warnings.extend(old.warnings);
        new
    }

    fn graph(&self, view: View, detail: Detail, frames: &mut Frames) -> Graph {
        let mut weights = FxHashMap::<_, Weight>::default();
        self.weigh(view, &mut |key, weight| *weights.entry(key).or_default() += weight);
        let mut shown = FxHashMap::default();
        let mut stacks = Vec::with_capacity(weights.len());
        for ((stack, (last, kind), thread), weight) in weights {
            let thread =
                thread.map_or("[any thread]", |it| it.of(&self.threads).as_str()).to_owned();
            let root = detail.threads.then(|| frames.add(Frame::named(&thread, FrameKind::Thread)));
            let leaf = frames.add(Frame::named(last, kind));
            let calls = stack.of(&self.stacks).iter().map(|&index| {
                *shown.entry(index).or_insert_with(|| {
                    let frame = self.frames[index].clone();
                    frames.add(Frame { line: frame.line.filter(|_| detail.lines), ..frame })
                })
            });
            let frames = root.into_iter().chain(calls).chain([leaf]).collect();
            stacks.push(Stack { frames, thread, weight });
        }
        stacks.sort_by(|a, b| {
            let differing = a.frames.iter().zip(&b.frames).find(|(a, b)| a != b);
            differing.map_or_else(|| a.thread.cmp(&b.thread), |(&a, &b)| frames[a].cmp(&frames[b]))
        });
        Graph { view, title: view.title(self.is_live()), stacks }
    }

    fn weigh<'a>(&'a self, view: View, add: &mut dyn FnMut(Key<'a>, Weight)) {
        let mut sample = |sample: &Sample| {
            let kind = match sample.in_tlab {
                _ if view != View::Alloc => FrameKind::Request,
                Some(true) => FrameKind::InTlab,
                Some(false) => FrameKind::OutsideTlab,
                None => FrameKind::Class,
            };
            let leaf = (sample.class.of(&self.classes).as_str(), kind);
            add((sample.stack, leaf, Some(sample.thread)), Weight::of(sample));
        };
        let exact = |bytes, samples| Weight { bytes, samples, ..Weight::default() };
        match view {
            View::Alloc => self.counted().for_each(sample),
            View::Native => self.allocated_blocks().for_each(sample),
            View::NativeLeaks => self.unfreed_blocks.iter().for_each(&mut sample),
            View::References | View::Copies => {
                for (&(kind, stack, class), held) in
                    self.entries.held.iter().filter(|it| it.1.count > 0)
                {
                    let (kind, amount) = match (view, kind) {
                        (View::References, HoldKind::GLOBAL_REF) => (FrameKind::Class, held.count),
                        (View::References, HoldKind::WEAK_GLOBAL_REF) => {
                            (FrameKind::WeaklyHeld, held.count)
                        }
                        (View::Copies, HoldKind::COPY) => (FrameKind::Class, held.bytes),
                        _ => continue,
                    };
                    add(
                        (stack, (class.of(&self.classes).as_str(), kind), None),
                        exact(amount, held.count),
                    );
                }
            }
            View::Pins => {
                let (sections, leaf) =
                    (&self.entries.sections, ("critical section", FrameKind::Request));
                for (stack, sum) in &sections.brief {
                    add((*stack, leaf, None), exact(sum.total.as_nanos() as u64, sum.count));
                }
                for it in sections.long.values() {
                    add(
                        (it.stack, leaf, Some(it.thread)),
                        exact(it.pin.length.as_nanos() as u64, 1),
                    );
                }
            }
        }
    }
}

/// A frame with all that it and its callees weigh.
pub(crate) struct Node {
    pub frame: FrameIndex,
    pub depth: usize,
    /// The weight of all stacks to its left.
    pub offset: u64,
    pub weight: Weight,
}

impl Graph {
    /// The call tree, each node before its children.
    pub(crate) fn tree(&self) -> Vec<Node> {
        let mut nodes = Vec::<Node>::new();
        let mut path = Vec::<usize>::new();
        let mut offset = 0u64;
        for stack in &self.stacks {
            let shared = path
                .iter()
                .zip(&stack.frames)
                .take_while(|&(&node, &frame)| nodes[node].frame == frame);
            path.truncate(shared.count());
            for (depth, &frame) in stack.frames.iter().enumerate().skip(path.len()) {
                path.push(nodes.len());
                nodes.push(Node { frame, depth, offset, weight: Weight::default() });
            }
            path.iter().for_each(|&node| nodes[node].weight += stack.weight);
            offset = offset.saturating_add(stack.weight.bytes);
        }
        nodes
    }
}
