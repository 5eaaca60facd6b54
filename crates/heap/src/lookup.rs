//! From an object's id to its node, in a few bits for each object.
//!
//! Ids are mostly dense addresses. A leaf has a bit for each of 64 neighbouring addresses, and the
//! node of the first object among them; the others follow by counting bits. Above the leaves stands a
//! 64-way trie, as tall as the ids are sparse, so memory stays linear for any ids.

use bytemuck::{Pod, Zeroable};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use tenure_hprof::Id;

use crate::graph::Node;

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
    /// Each list of runs comes with the node of its first id.
    pub fn new(lists: &[(Node, Runs)]) -> Lookup {
        let runs = || lists.iter().flat_map(|(first, runs)| numbered(*first, runs));
        let (trie, mut entries, first_leaf) = branches(runs().map(|(_, run)| run.leaf));
        let place = |entries: &[Entry], run: &Run| {
            trie.leaf_place(run.leaf, |place| entries[place]).expect("every leaf was added")
        };

        let mut repeated = 0;
        for (node, run) in runs() {
            let place = place(&entries, run);
            let leaf = &mut entries[place];
            repeated += u64::from((leaf.bits & run.bits).count_ones());
            *leaf = Entry {
                first: if leaf.bits == 0 { node.into() } else { SCATTERED },
                bits: leaf.bits | run.bits,
            };
        }
        let mut scattered_len = 0;
        for leaf in entries[first_leaf..].iter_mut().filter(|leaf| leaf.first == SCATTERED) {
            leaf.first += scattered_len;
            scattered_len += u64::from(leaf.bits.count_ones());
        }
        let mut scattered = vec![Node::ROOT; scattered_len as usize];
        for (mut node, run) in runs() {
            let leaf = entries[place(&entries, run)];
            let mut bits = if leaf.first & SCATTERED == 0 { 0 } else { run.bits };
            while bits != 0 {
                let rank = rank(leaf.bits, bits.trailing_zeros().into())
                    .expect("a leaf has its runs' bits");
                let slot = &mut scattered[(leaf.first - SCATTERED + rank) as usize];
                *slot = if *slot == Node::ROOT { Node(node) } else { *slot };
                (node, bits) = (node + 1, bits & (bits - 1));
            }
        }
        Lookup { trie, entries, scattered, repeated }
    }

    #[inline(always)]
    pub fn find(&self, id: Id) -> Option<Node> {
        self.trie.find(id, |place| self.entries[place], |place| self.scattered[place])
    }
}

fn numbered(first: Node, runs: &Runs) -> impl Iterator<Item = (u32, &Run)> {
    runs.0.iter().scan(first.0, |next, run| {
        Some((std::mem::replace(next, *next + run.bits.count_ones()), run))
    })
}

/// The trie over these leaves, which are left empty, and the place of the first leaf.
fn branches(leaves: impl Iterator<Item = u64>) -> (Trie, Vec<Entry>, usize) {
    let mut levels = vec![parents(leaves)];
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
    let mut level_start = 0;
    for (depth, level) in levels.iter().rev().enumerate() {
        let children_start = entries.len();
        for (number, &(key, bits)) in level.iter().enumerate() {
            let place = if depth == 0 { (key - lowest) as usize } else { level_start + number };
            entries[place] = Entry { bits, first: entries.len() as u64 };
            entries.resize(entries.len() + bits.count_ones() as usize, Entry::default());
        }
        level_start = children_start;
    }
    (Trie { lowest, width, height: levels.len() as u32 }, entries, level_start)
}

/// The keys one level up, sorted, each with a bit for each child.
fn parents(children: impl Iterator<Item = u64>) -> Vec<(u64, u64)> {
    let mut parents = FxHashMap::<u64, u64>::default();
    children.for_each(|child| *parents.entry(child >> 6).or_default() |= 1 << (child & 63));
    let mut parents: Vec<_> = parents.into_iter().collect();
    parents.sort_unstable();
    parents
}
