//! Lists the reachable objects in the preorder of the dominator tree.

use std::io;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use rayon::prelude::*;

use super::mark::Reached;
use super::node_set::RankedSet;
use super::places::{Places, Subtree};
use super::reduce::{Part, Trees};
use crate::Object;
use crate::graph::Node;
use crate::processor::{counting_bits, prefetch};
use crate::store::{Buffer, Memory};

/// So many objects are one task.
const TASK: usize = 1 << 16;

/// The columns of the same names.
pub(super) struct Tree {
    pub nodes: Buffer<Node>,
    pub counts: Buffer<u32>,
    /// Those of the objects that are not strongly held are still missing.
    pub holders: Buffer<Object>,
}

/// The same columns, while threads fill them.
struct Rows<'a> {
    nodes: &'a [AtomicU32],
    counts: &'a [AtomicU32],
    holders: &'a [AtomicU32],
}

impl Tree {
    /// `others` are the nodes that are not strongly held, in the order of their numbers.
    pub fn new(
        trees: &Trees,
        places: &Places,
        paths: &Reached,
        others: &[Node],
        memory: &Memory,
    ) -> io::Result<Tree> {
        let column = || memory.array::<u32>(places.subtrees[0].descendants as usize + 1);
        let (mut nodes, mut counts, mut holders) = (column()?, column()?, column()?);
        let rows = Rows {
            nodes: nodes.as_atomic(),
            counts: counts.as_atomic(),
            holders: holders.as_atomic(),
        };
        trees.parts.par_iter().with_max_len(1).for_each(|it| rows.set_inner(trees, it, places));

        let words = trees.heads.words.len();
        (0..words).into_par_iter().step_by(TASK / 64).for_each(|first| {
            for (head, node) in trees.heads.members_in(first..words.min(first + TASK / 64)) {
                places.of(head).inspect(|&subtree| rows.set(subtree, node));
            }
        });
        let heads = paths.list().par_iter().filter(|[node, _]| node.get() < trees.heads.len);
        heads.for_each(|&[head, holder]| {
            if let (Some(head), Some(holder)) = (places.of(head), places.of(holder)) {
                rows.holders[head.place as usize].store(holder.place, Relaxed);
            }
        });
        let subtrees = &places.subtrees[places.subtrees.len() - others.len()..];
        subtrees.par_iter().zip(others).for_each(|(&subtree, &node)| rows.set(subtree, node));
        Ok(Tree { nodes: nodes.recast(), counts, holders: holders.recast() })
    }
}

impl Rows<'_> {
    #[inline(always)]
    fn set(&self, subtree: Subtree, node: Node) {
        self.nodes[subtree.place as usize].store(node.0, Relaxed);
        self.counts[subtree.place as usize].store(subtree.descendants + 1, Relaxed);
    }

    /// A walked node lies where its run does, but for the nodes that were added below kept ones.
    fn set_inner(&self, trees: &Trees, part: &Part, places: &Places) {
        let mut first_kept = 0;
        // Each with the end of its walked subtree in the run, its place, and the place after its subtree.
        let mut ancestors = Vec::<(u32, u32, u32)>::new();
        for run in &part.runs {
            let mut kept = (first_kept..first_kept + run.kept).peekable();
            first_kept += run.kept;
            let Some(owner) = places.of(run.owner) else { continue };
            let (mut place, mut parent) = (owner.place + run.distance, (u32::MAX, owner.place, 0));
            let walked = trees.nodes[run.positions()].iter().zip(&trees.counts[run.positions()]);
            for (offset, (&node, &count)) in (0..).zip(walked) {
                while parent.0 == offset {
                    place = parent.2;
                    parent = ancestors.pop().expect("the owner lasts for the whole run");
                }
                let subtree = kept
                    .next_if(|&index| part.kept[index as usize].offset == offset)
                    .and_then(|index| places.of(Node(part.first.0 + index)))
                    .unwrap_or(Subtree { place, descendants: u32::from(count) - 1 });
                self.set(subtree, node);
                self.holders[place as usize].store(parent.1, Relaxed);
                if subtree.descendants > 0 {
                    ancestors.push(parent);
                    parent = (offset + u32::from(count), place, place + 1 + subtree.descendants);
                }
                place += 1;
            }
            ancestors.clear();
        }
    }
}

/// The column `objects`, which is the inverse of `nodes`.
pub(super) fn objects(
    nodes: &[Node],
    reachable: &RankedSet,
    memory: &Memory,
) -> io::Result<Buffer<Object>> {
    /// How far ahead memory is asked for.
    const LOOKAHEAD: usize = 48;
    let mut objects = memory.array::<u32>(nodes.len())?;
    let slots = objects.as_atomic();
    nodes.par_chunks(TASK).enumerate().for_each(|(task, nodes)| {
        counting_bits(
            #[inline(always)]
            || {
                for (place, &node) in nodes.iter().enumerate() {
                    let later = nodes.get(place + LOOKAHEAD).unwrap_or(&node);
                    prefetch(slots, reachable.rank(*later));
                    slots[reachable.rank(node)].store((task * TASK + place) as u32, Relaxed);
                }
            },
        )
    });
    Ok(objects.recast())
}
