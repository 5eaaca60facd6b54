//! From an object's id to its node, in a few bits for each object.
//!
//! Ids are mostly dense addresses. A leaf has a bit for each of 64 neighbouring addresses, and the
//! node of the first object among them; the others follow by counting bits. Above the leaves stands a
//! 64-way trie, as tall as the ids are sparse, so memory stays linear for any ids.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};

use bytemuck::{Pod, Zeroable};
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use tenure_hprof::Id;

use crate::graph::Node;
use crate::processor::{counting_bits, prefetch};

/// In a leaf's `first`: its objects are not consecutive in the file, and stand in the side table.
const SCATTERED: u64 = 1 << 63;

/// Addresses are multiples of 8. Rotating keeps other ids distinct too.
#[inline(always)]
fn key(id: Id) -> u64 {
    id.0.rotate_right(3)
}

#[inline(always)]
fn rank(bits: u64, key: u64) -> Option<u64> {
    let bit = 1 << (key & 63);
    (bits & bit != 0).then(|| (bits & (bit - 1)).count_ones().into())
}

/// Ids in the order of the file. A run is those that rise within one leaf.
#[derive(Default)]
pub(crate) struct Runs(Vec<Run>);

struct Run {
    leaf: u64,
    bits: u64,
}

impl Runs {
    #[inline]
    pub fn push(&mut self, id: Id) {
        let (leaf, bit) = (key(id) >> 6, 1 << (key(id) & 63));
        match self.0.last_mut() {
            Some(run) if run.leaf == leaf && bit > run.bits => run.bits |= bit,
            _ => self.0.push(Run { leaf, bits: bit }),
        }
    }

    pub fn shrink(&mut self) {
        self.0.shrink_to_fit();
    }
}

#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Entry {
    bits: u64,
    /// The first child's place among the entries; in a leaf, the first object's node.
    first: u64,
}

/// The top of the trie: a dense table, which is the first of the entries.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Trie {
    lowest: u64,
    width: u64,
    /// Levels above the leaves.
    height: u32,
}

impl Trie {
    #[inline(always)]
    pub fn find(
        &self,
        id: Id,
        entry: impl Fn(usize) -> Entry,
        scattered: impl Fn(usize) -> Node,
    ) -> Option<Node> {
        let leaf = entry(self.leaf_place(key(id) >> 6, &entry)?);
        let place = leaf.first + rank(leaf.bits, key(id))?;
        Some(if place & SCATTERED == 0 {
            Node(place as u32)
        } else {
            scattered((place - SCATTERED) as usize)
        })
    }

    #[inline(always)]
    fn leaf_place(&self, leaf: u64, entry: impl Fn(usize) -> Entry) -> Option<usize> {
        let mut place = Some((leaf >> (6 * self.height)).wrapping_sub(self.lowest))
            .filter(|&place| place < self.width)?;
        for level in (0..self.height).rev() {
            let branch = entry(place as usize);
            place = branch.first + rank(branch.bits, leaf >> (6 * level))?;
        }
        Some(place as usize)
    }
}

pub(crate) struct Lookup {
    pub trie: Trie,
    pub entries: Vec<Entry>,
    pub scattered: Vec<Node>,
    /// Records whose id an earlier one has too.
    pub repeated: u64,
}

impl Lookup {
    /// The most ids that [`Lookup::find_all`] takes.
    pub const BATCH: usize = 256;

    /// Each list of runs comes with the node of its first id.
    pub fn new(lists: &[(Node, Runs)]) -> Lookup {
        let (trie, branches, len) = branches(lists);
        let first_leaf = branches.len();
        let place = |run: &Run| {
            let place = trie.leaf_place(run.leaf, |place| branches[place]);
            place.expect("every leaf was added") - first_leaf
        };
        // As bits and first node, behind room for the branches.
        let shared: Vec<[AtomicU64; 2]> = bytemuck::zeroed_vec(len);
        let leaves = &shared[first_leaf..];
        let add = |(node, run): (u32, &Run)| {
            let [bits, first] = &leaves[place(run)];
            let earlier = bits.fetch_or(run.bits, Relaxed);
            first.fetch_max(if earlier == 0 { node.into() } else { SCATTERED }, Relaxed);
            u64::from((earlier & run.bits).count_ones())
        };
        let add_all = |(first, runs): &(Node, Runs)| numbered(*first, runs).map(add).sum::<u64>();
        let repeated = lists.par_iter().map(add_all).sum();
        let entry = |[bits, first]: [AtomicU64; 2]| Entry {
            bits: bits.into_inner(),
            first: first.into_inner(),
        };
        let mut entries: Vec<Entry> = shared.into_iter().map(entry).collect();
        entries[..first_leaf].copy_from_slice(&branches);

        let mut scattered_len = 0;
        for leaf in entries[first_leaf..].iter_mut().filter(|leaf| leaf.first == SCATTERED) {
            leaf.first += scattered_len;
            scattered_len += u64::from(leaf.bits.count_ones());
        }
        // The nodes are inverted, so that the first record of an id is the greatest and wins.
        let slots: Vec<AtomicU32> = bytemuck::zeroed_vec(scattered_len as usize);
        let scatter = |(mut node, run): (u32, &Run)| {
            let leaf = entries[first_leaf + place(run)];
            let mut bits = if leaf.first & SCATTERED == 0 { 0 } else { run.bits };
            while bits != 0 {
                let rank = rank(leaf.bits, bits.trailing_zeros().into());
                let slot = leaf.first - SCATTERED + rank.expect("a leaf has its runs' bits");
                match repeated {
                    0 => slots[slot as usize].store(!node, Relaxed),
                    _ => _ = slots[slot as usize].fetch_max(!node, Relaxed),
                }
                (node, bits) = (node + 1, bits & (bits - 1));
            }
        };
        lists.par_iter().for_each(|(first, runs)| numbered(*first, runs).for_each(scatter));
        let scattered = slots.into_iter().map(|node| Node(!node.into_inner())).collect();
        Lookup { trie, entries, scattered, repeated }
    }

    #[inline(always)]
    pub fn find(&self, id: Id) -> Option<Node> {
        self.trie.find(id, |place| self.entries[place], |place| self.scattered[place])
    }

    /// Tells `found` the node of each id. It goes down a level at a time, and asks for memory ahead.
    #[inline(always)]
    pub fn find_all(&self, ids: &[Id], mut found: impl FnMut(Option<Node>)) {
        const NONE: u64 = SCATTERED - 1;
        let (entries, places) = (&self.entries[..], &mut [0; Self::BATCH][..ids.len()]);
        counting_bits(
            #[inline(always)]
            || {
                for (place, &id) in places.iter_mut().zip(ids) {
                    let leaf = self.trie.leaf_place(key(id) >> 6, |place| entries[place]);
                    *place = leaf.map_or(NONE, |leaf| leaf as u64);
                    prefetch(entries, leaf.unwrap_or(0));
                }
                for (place, &id) in places.iter_mut().zip(ids) {
                    let leaf = entries.get(*place as usize);
                    *place = leaf
                        .and_then(|it| Some(it.first + rank(it.bits, key(id))?))
                        .unwrap_or(NONE);
                    prefetch(&self.scattered, place.saturating_sub(SCATTERED) as usize);
                }
            },
        );
        for &mut place in places {
            found(match place.checked_sub(SCATTERED) {
                Some(slot) => Some(self.scattered[slot as usize]),
                None => (place != NONE).then_some(Node(place as u32)),
            });
        }
    }
}

fn numbered(first: Node, runs: &Runs) -> impl Iterator<Item = (u32, &Run)> {
    runs.0.iter().scan(first.0, |next, run| {
        Some((std::mem::replace(next, *next + run.bits.count_ones()), run))
    })
}

/// The trie over the runs' leaves: its top, its branches, and the place where the leaves behind those end.
fn branches(lists: &[(Node, Runs)]) -> (Trie, Vec<Entry>, usize) {
    let of_list = |(_, runs): &(Node, Runs)| parents(runs.0.iter().map(|run| run.leaf));
    let mut lowest_level: Vec<_> = lists.par_iter().flat_map_iter(of_list).collect();
    lowest_level.par_sort_unstable();
    lowest_level.dedup_by(|later, earlier| {
        earlier.1 |= if later.0 == earlier.0 { later.1 } else { 0 };
        later.0 == earlier.0
    });
    let mut levels = vec![lowest_level];
    let (lowest, width) = loop {
        let level = levels.last().expect("it starts with one");
        let (Some((lowest, _)), Some((highest, _))) = (level.first(), level.last()) else {
            break (0, 0);
        };
        if highest - lowest < (4 * level.len() as u64).max(1 << 17) {
            break (*lowest, highest - lowest + 1);
        }
        levels.push(parents(level.iter().map(|&(key, _)| key)));
    };
    let mut entries = vec![Entry::default(); width as usize];
    let (mut level_start, mut end) = (0, entries.len());
    for (depth, level) in levels.iter().rev().enumerate() {
        entries.resize(end, Entry::default());
        for (number, &(key, bits)) in level.iter().enumerate() {
            let place = if depth == 0 { (key - lowest) as usize } else { level_start + number };
            entries[place] = Entry { bits, first: end as u64 };
            end += bits.count_ones() as usize;
        }
        level_start = entries.len();
    }
    (Trie { lowest, width, height: levels.len() as u32 }, entries, end)
}

/// The keys one level up, sorted, each with a bit for each child.
fn parents(children: impl Iterator<Item = u64>) -> Vec<(u64, u64)> {
    let mut parents = FxHashMap::<u64, u64>::default();
    children.for_each(|child| *parents.entry(child >> 6).or_default() |= 1 << (child & 63));
    let mut parents: Vec<_> = parents.into_iter().collect();
    parents.sort_unstable();
    parents
}
