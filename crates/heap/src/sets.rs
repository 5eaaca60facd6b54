//! Millions of objects at once: their order, and their neighbours in the graph and in the dominator tree.

use bytemuck::Pod;
use fixedbitset::FixedBitSet;
use rayon::prelude::*;

use crate::graph::Node;
use crate::{Heap, Object};

const NODES_PER_TASK: usize = 1 << 16;
/// A bit for each object sorts faster than comparisons do, if at least one in so many is in the list.
const MIN_DENSITY: usize = 256;

impl Heap {
    /// In ascending order, and each once.
    pub fn sorted(&self, objects: Vec<Object>) -> Vec<Object> {
        self.sorted_numbers(objects)
    }

    /// The order in which the objects' [contents](Heap::contents) are read fastest. Each comes once.
    pub fn in_file_order(&self, objects: &[Object]) -> Vec<Object> {
        let nodes = self.sorted_numbers(objects.par_iter().map(|&it| self.node(it)).collect());
        nodes.into_par_iter().map(|node| self.object(node)).collect()
    }

    /// For objects or nodes.
    fn sorted_numbers<T: Pod>(&self, mut items: Vec<T>) -> Vec<T> {
        let numbers: &mut [u32] = bytemuck::cast_slice_mut(&mut items);
        if numbers.is_sorted_by(|one, next| one < next) {
            return items;
        }
        if numbers.len() < self.object_limit() / MIN_DENSITY {
            numbers.sort_unstable();
            items.dedup_by_key(|item| bytemuck::cast::<T, u32>(*item));
            return items;
        }
        let mut present = FixedBitSet::with_capacity(self.object_limit());
        numbers.iter().for_each(|&number| present.insert(number as usize));
        items.clear();
        items.extend(present.ones().map(|number| bytemuck::cast::<u32, T>(number as u32)));
        items
    }

    /// The reachable objects that refer to any of these, sorted. It reads the whole graph.
    pub fn referrers_of_set(&self, objects: &[Object]) -> Vec<Object> {
        let nodes = self.columns.starts.len() - 1;
        let share = objects.len().div_ceil(rayon::current_num_threads()).max(NODES_PER_TASK);
        let wanted = objects.par_chunks(share).map(|part| {
            let mut wanted = FixedBitSet::with_capacity(nodes);
            part.iter().for_each(|&object| wanted.insert(self.node(object).get()));
            wanted
        });
        let wanted = wanted.reduce_with(|one, other| &one | &other).unwrap_or_default();
        // A marker of strength lies past every node.
        let is_wanted = |node: &Node| wanted.contains(node.get());
        let found = (1..nodes).into_par_iter().step_by(NODES_PER_TASK).map(|first| {
            self.check_cancel();
            let part = first..(first + NODES_PER_TASK).min(nodes);
            let starts = self.columns.starts.slice(part.start..part.end + 1);
            let all = self.edge_range(Node(part.start as u32)).start
                ..self.edge_range(Node(part.end as u32 - 1)).end;
            let mut edges = self.columns.edges.slice(all);
            let referrers = part.zip(starts.windows(2)).filter_map(move |(node, bounds)| {
                let own = edges.split_off(..bounds[1].wrapping_sub(bounds[0]) as usize)?;
                own.iter().any(is_wanted).then(|| self.object(Node(node as u32)))
            });
            referrers.filter(|&object| self.is_reachable(object)).collect::<Vec<_>>()
        });
        self.sorted(found.collect::<Vec<_>>().concat())
    }

    /// Shows each reachable one of the objects, which are sorted, with its dominators from the top down.
    ///
    /// Only the dominators that `is_kept` accepts are shown. It gets those that were kept above.
    pub fn each_with_dominators(
        &self,
        objects: &[Object],
        is_kept: impl Fn(&[Object], Object) -> bool,
        mut visit: impl FnMut(Object, &[Object]),
    ) {
        let (mut tree, mut kept, mut ends, mut next) =
            (self.tree_reader(), Vec::new(), Vec::new(), 1);
        for &object in &objects[..objects.partition_point(|&it| self.is_reachable(it))] {
            self.check_cancel();
            while let Some(end) = ends.pop_if(|end| *end <= object.0) {
                kept.pop();
                next = next.max(end);
            }
            while next < object.0 {
                let end = tree.subtree_end(Object(next)) as u32;
                if end > object.0 && is_kept(&kept, Object(next)) {
                    kept.push(Object(next));
                    ends.push(end);
                }
                next = if end > object.0 { next + 1 } else { end };
            }
            visit(object, &kept);
        }
    }
}
