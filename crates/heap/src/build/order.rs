//! Lists the reachable objects in the preorder of the dominator tree.

use std::io;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use rayon::prelude::*;

use super::mark::Reached;
use super::node_set::{RankedSet, nodes_in};
use super::places::{Places, Subtree};
use super::reduce::{Part, Trees};
use crate::Object;
use crate::graph::Node;
use crate::processor::{counting_bits, prefetch};
use crate::store::{Buffer, Column, Memory};
use crate::tree::ShapeIndex;

/// So many objects are one task.
const TASK: usize = 1 << 16;
/// How far ahead among the objects memory is asked for.
const LOOKAHEAD: usize = 128;

/// The columns of the same names.
pub(super) struct Tree {
    pub nodes: Buffer<Node>,
    pub counts: Buffer<u32>,
    /// Those of the objects that are not strongly held are still missing.
    pub holders: Buffer<Object>,
}

/// The same columns, while threads fill them.
#[derive(Clone, Copy)]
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
        const NONE_KEPT: (u32, Node) = (u32::MAX, Node::ROOT);
        // A copy stays in registers, which the original cannot across atomic stores.
        let (rows, mut first_kept) = (*self, 0);
        // Each with the end of its walked subtree in the run, its place, and the place after its subtree.
        let mut ancestors = Vec::<(u32, u32, u32)>::new();
        for run in &part.runs {
            let mut kept = (first_kept..first_kept + run.kept)
                .map(|index| (part.kept[index as usize].offset, Node(part.first.0 + index)));
            let mut next_kept = kept.next().unwrap_or(NONE_KEPT);
            first_kept += run.kept;
            let Some(owner) = places.of(run.owner) else { continue };
            let (mut place, mut parent) = (owner.place + run.distance, (u32::MAX, owner.place, 0));
            let walked = trees.nodes[run.positions()].iter().zip(&trees.counts[run.positions()]);
            for (offset, (&node, &count)) in (0..).zip(walked) {
                while parent.0 == offset {
                    place = parent.2;
                    parent = ancestors.pop().expect("the owner lasts for the whole run");
                }
                let mut subtree = Subtree { place, descendants: u32::from(count) - 1 };
                if offset == next_kept.0 {
                    subtree = places.of(next_kept.1).unwrap_or(subtree);
                    next_kept = kept.next().unwrap_or(NONE_KEPT);
                }
                rows.set(subtree, node);
                rows.holders[place as usize].store(parent.1, Relaxed);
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

/// The shapes of the reachable nodes, by their rank.
pub(super) fn shapes_by_rank(
    by_node: &Column<ShapeIndex>,
    reachable: &RankedSet,
    memory: &Memory,
) -> io::Result<Buffer<u32>> {
    let mut shapes = memory.array::<u32>(reachable.len)?;
    let (slots, all) = (shapes.as_atomic(), by_node.all());
    let words = reachable.words.par_iter().zip(all.par_chunks(64)).with_min_len(TASK / 64);
    words.for_each(|(word, shapes)| {
        let slots = slots[word.before as usize..].iter();
        let store = |(slot, shape): (&AtomicU32, &ShapeIndex)| slot.store(shape.0, Relaxed);
        match word.bits {
            u64::MAX => slots.zip(shapes).for_each(store),
            bits => {
                slots.zip(nodes_in([bits].into_iter()).map(|it| &shapes[it.get()])).for_each(store)
            }
        }
    });
    by_node.release();
    Ok(shapes)
}

/// Turns `nodes` into the objects' shapes, and the shapes by rank into `objects`, the inverse of
/// `nodes`. One exchange costs one access at random, where two passes would cost two.
pub(super) fn invert(
    mut nodes: Buffer<Node>,
    mut by_rank: Buffer<u32>,
    reachable: &RankedSet,
) -> (Buffer<Object>, Buffer<ShapeIndex>) {
    let slots = by_rank.as_atomic();
    nodes.par_chunks_mut(TASK).enumerate().for_each(|(task, nodes)| {
        counting_bits(
            #[inline(always)]
            || {
                for place in 0..nodes.len() {
                    prefetch(
                        &reachable.words,
                        nodes.get(place + LOOKAHEAD).map_or(0, |it| it.get() / 64),
                    );
                    nodes[place].0 = reachable.rank(nodes[place]) as u32;
                }
            },
        );
        for place in 0..nodes.len() {
            prefetch(slots, nodes.get(place + LOOKAHEAD).map_or(0, |rank| rank.get()));
            let slot = &slots[nodes[place].get()];
            nodes[place].0 = slot.load(Relaxed);
            slot.store((task * TASK + place) as u32, Relaxed);
        }
    });
    (by_rank.recast(), nodes.recast())
}
