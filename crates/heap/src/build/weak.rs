//! Dominators for what only references, or inferred or guessed roots, hold.
//!
//! Edges from these objects into the strong set do not count, so that a weak reference never hides
//! the real owner. The strong set's dominators are therefore final, and its tree can stand in for it:
//! the same algorithm runs again on the branches that lead to references, and on what hangs from those.

use std::io;

use super::dominators::{self, Dominators};
use super::node_set::NodeSet;
use super::search::{Number, Search};
use crate::graph::{Graph, Node};
use crate::store::Memory;

/// What to do at a `Reference`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum WeakEdges {
    Follow,
    /// They are returned, as entries for a later call.
    Defer,
}

/// Adds the `new` nodes to `tree`, and appends them to `added` in the order of their numbers.
///
/// `entries` are edges from the strong set, or from the root above all.
pub(super) fn attach(
    graph: Graph,
    new: &NodeSet,
    mut entries: Vec<(Number, Node)>,
    weak_edges: WeakEdges,
    tree: &mut Dominators,
    added: &mut Vec<Node>,
    memory: &Memory,
) -> io::Result<Vec<(Number, Node)>> {
    let mut deferred = Vec::new();
    entries.retain(|&(_, target)| new.contains(target));
    if entries.is_empty() {
        return Ok(deferred);
    }
    entries.sort_unstable();
    let branches = branches_to(&entries, tree);
    // By this search's number, the number in the strong set's tree, for those that come from there.
    let mut stand_ins = Vec::new();
    let new = new.ranked();
    let mut numbers = memory.array(new.len)?;
    let nodes = 1 + branches.len() + new.len;
    let mut search = Search::new(graph, &mut numbers, nodes, entries.len(), memory)?;
    let mut pending = vec![(0, None)];
    while let Some((original, parent)) = pending.pop() {
        let number = parent.map_or(0, |parent| search.add_child(parent));
        stand_ins.push((number, original));
        for target in paired_with(&entries, original) {
            search.descend(
                number,
                target,
                |node| new.rank(node),
                |source, target, is_weak| {
                    if is_weak && weak_edges == WeakEdges::Defer {
                        deferred.push((source, target));
                        return false;
                    }
                    new.contains(target)
                },
            );
        }
        pending.extend(paired_with(&branches, original).map(|child| (child, Some(number))));
    }
    let found = dominators::run(search.into_forest(), memory)?;

    let (first, before) = (tree.reached, added.len());
    let mut renumbered = memory.stream::<Number>(found.reached)?;
    stand_ins.iter().for_each(|&(number, original)| renumbered[number as usize] = original);
    for number in 1..found.reached {
        if renumbered[number] == 0 {
            renumbered[number] = tree.reached as Number;
            tree.of[tree.reached] = renumbered[found.of[number] as usize];
            tree.reached += 1;
        }
    }
    added.resize(before + new.len, Node::ROOT);
    for (node, &number) in new.members().zip(numbers.iter()) {
        added[before + renumbered[number as usize] as usize - first] = node;
    }
    deferred.iter_mut().for_each(|(source, _)| *source = renumbered[*source as usize]);
    Ok(deferred)
}

/// The edges of the tree on the way to the entries' sources, as parent and child, sorted.
fn branches_to(entries: &[(Number, Node)], tree: &Dominators) -> Vec<(Number, Number)> {
    let (mut branches, mut seen) = (Vec::new(), vec![false; tree.reached]);
    for &(mut child, _) in entries {
        while child != 0 && !std::mem::replace(&mut seen[child as usize], true) {
            branches.push((tree.of[child as usize], child));
            child = tree.of[child as usize];
        }
    }
    branches.sort_unstable();
    branches
}

fn paired_with<T: Copy>(sorted: &[(Number, T)], key: Number) -> impl Iterator<Item = T> {
    let rest = &sorted[sorted.partition_point(|&(other, _)| other < key)..];
    rest.iter().take_while(move |&&(other, _)| other == key).map(|&(_, item)| item)
}
