//! Stacks with weights, ready for any format.

use std::time::{Duration, SystemTime};

use rustc_hash::FxHashMap;

use crate::frame::{FrameIndex, Frames};
use crate::recording::Weight;
use crate::{Frame, FrameKind, Recording};

/// What tells stacks apart.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Detail {
    pub lines: bool,
    /// Start each stack with its thread's name.
    pub threads: bool,
}

impl Default for Detail {
    fn default() -> Self {
        Detail { lines: true, threads: false }
    }
}

pub struct Profile {
    pub(crate) title: &'static str,
    pub(crate) subtitle: String,
    pub(crate) warnings: Vec<String>,
    pub(crate) live: bool,
    pub(crate) started: SystemTime,
    pub(crate) length: Duration,
    pub(crate) interval: u64,
    pub(crate) frames: Frames,
    /// Sorted by their frames, so those with the same callers are neighbours.
    pub(crate) stacks: Vec<Stack>,
}

pub(crate) struct Stack {
    /// Outermost first, the allocated class last.
    pub frames: Vec<FrameIndex>,
    pub thread: String,
    pub weight: Weight,
}

impl Recording {
    pub fn profile(&self, detail: Detail) -> Profile {
        let mut weights = FxHashMap::<_, Weight>::default();
        for sample in self.counted() {
            let key = (sample.stack, sample.class, sample.thread, sample.in_tlab);
            *weights.entry(key).or_default() += Weight::of(sample);
        }
        let mut frames = Frames::default();
        let mut shown = FxHashMap::default();
        let mut stacks = Vec::with_capacity(weights.len());
        for ((stack, class, thread, in_tlab), weight) in weights {
            let thread = thread.of(&self.threads).clone();
            let root = detail.threads.then(|| frames.add(Frame::named(&thread, FrameKind::Thread)));
            let kind = match in_tlab {
                Some(true) => FrameKind::InTlab,
                Some(false) => FrameKind::OutsideTlab,
                None => FrameKind::Class,
            };
            let leaf = frames.add(Frame::named(class.of(&self.classes), kind));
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
        Profile {
            title: if self.is_live() { "Surviving allocations" } else { "Allocations" },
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
            stacks,
        }
    }
}

/// A frame with all that was allocated in it and in its callees.
pub(crate) struct Node {
    pub frame: FrameIndex,
    pub depth: usize,
    /// The bytes of all stacks to its left.
    pub offset: u64,
    pub weight: Weight,
}

impl Profile {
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
