//! Immediate dominators, by semidominators and nearest common ancestors (Semi-NCA).
//!
//! The usual last step climbs the tree one parent at a time, which is quadratic on a long list that
//! points into shared data. Skew-binary jump pointers make each climb logarithmic.

use std::io;

use bytemuck::{Pod, Zeroable};

use super::search::{Forest, Number};
use crate::processor::prefetch;
use crate::store::{Buffer, Memory};

/// How far ahead among the sources memory is asked for.
const LOOKAHEAD: usize = 8;

/// The immediate dominator of each number that was reached.
pub(super) struct Dominators {
    pub of: Buffer<Number>,
    pub reached: usize,
}

/// A node of the forest of those already handled.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Linked {
    ancestor: Number,
    /// The least semidominator on the way up to `ancestor`, which is left out.
    least: Number,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Jump {
    to: Number,
    depth: u32,
}

pub(super) fn run(forest: Forest, memory: &Memory) -> io::Result<Dominators> {
    let Forest { mut parents, reached, other_edges, other_edge_count } = forest;
    let mut slots = memory.array::<u64>(reached)?;
    let sources = group_by_target(&other_edges[..other_edge_count], &mut slots, memory)?;
    drop(other_edges);
    let mut semidominators = memory.stream(reached)?.prepared();
    find_semidominators(&parents, &sources, &mut slots, &mut semidominators);
    drop(sources);
    climb(&mut parents[..reached], &semidominators, &mut slots.recast());
    Ok(Dominators { of: parents, reached })
}

/// The sources of the edges, sorted by target. Leaves in `starts` where each target's sources start.
fn group_by_target(
    edges: &[[Number; 2]],
    starts: &mut [u64],
    memory: &Memory,
) -> io::Result<Buffer<Number>> {
    edges.iter().for_each(|&[_, target]| starts[target as usize] += 1);
    let mut end = 0;
    for slot in starts.iter_mut() {
        end += *slot;
        *slot = end;
    }
    let mut sources = memory.array(edges.len())?;
    for &[source, target] in edges {
        starts[target as usize] -= 1;
        sources[starts[target as usize] as usize] = source;
    }
    Ok(sources)
}

/// Each slot holds the start of a number's sources until it is handled, and its [`Linked`] afterwards.
fn find_semidominators(
    parents: &[Number],
    sources: &[Number],
    slots: &mut [u64],
    semidominators: &mut [Number],
) {
    let (mut end, mut path) = (sources.len(), Vec::new());
    for number in (1..slots.len()).rev() {
        let start = slots[number] as usize;
        let forest: &mut [Linked] = bytemuck::cast_slice_mut(slots);
        let mut semidominator = parents[number];
        for (place, &source) in (start..end).zip(&sources[start..end]) {
            if semidominator == 0 {
                break;
            }
            // A source's nearest ancestors are numbered just before it.
            let later = sources.get(place + LOOKAHEAD).map_or(0, |&later| later as usize);
            [later, later.wrapping_sub(8)].into_iter().for_each(|number| prefetch(forest, number));
            let handled = source as usize > number;
            semidominator = semidominator.min(if handled {
                least_above(forest, source, number as Number, &mut path)
            } else {
                source
            });
        }
        semidominators[number] = semidominator;
        forest[number] = Linked { ancestor: parents[number], least: semidominator };
        end = start;
    }
}

/// The least semidominator among `start` and its ancestors above `current`, compressing the path.
#[inline(always)]
fn least_above(
    forest: &mut [Linked],
    start: Number,
    current: Number,
    path: &mut Vec<Number>,
) -> Number {
    let (mut number, mut top) = (start, forest[start as usize]);
    while top.ancestor > current {
        path.push(number);
        (number, top) = (top.ancestor, forest[top.ancestor as usize]);
    }
    while let Some(number) = path.pop() {
        top.least = top.least.min(forest[number as usize].least);
        forest[number as usize] = top;
    }
    top.least
}

/// Replaces each parent with the dominator: the parent's nearest dominator that is not past the semidominator.
fn climb(tree: &mut [Number], semidominators: &[Number], jumps: &mut [Jump]) {
    jumps[0] = Jump { to: 0, depth: 0 };
    for number in 1..tree.len() {
        let (limit, mut dominator) = (semidominators[number], tree[number]);
        while dominator > limit {
            let far = jumps[dominator as usize].to;
            dominator = if far >= limit { far } else { tree[dominator as usize] };
        }
        tree[number] = dominator;
        let near = jumps[dominator as usize];
        let far = jumps[near.to as usize];
        let is_even = near.depth - far.depth == far.depth - jumps[far.to as usize].depth;
        jumps[number] =
            Jump { to: if is_even { far.to } else { dominator }, depth: near.depth + 1 };
    }
}
