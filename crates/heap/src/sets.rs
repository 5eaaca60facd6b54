//! From many objects at once to their neighbours in the graph and in the dominator tree.

use rayon::prelude::*;

use crate::graph::Node;
use crate::{Heap, Object};

const NODES_PER_TASK: usize = 1 << 16;

impl Heap {
    /// The reachable objects that refer to any of these, sorted. It reads the whole graph.
    pub fn referrers_of_set(&self, objects: &[Object]) -> Vec<Object> {
        let nodes = self.columns.starts.len() - 1;
        let mut wanted = vec![0u64; nodes.div_ceil(64)];
        for node in objects.iter().map(|&object| self.node(object).get()) {
            wanted[node / 64] |= 1 << (node % 64);
        }
        // A marker of strength lies past every node.
        let is_wanted = |node: &Node| {
            wanted.get(node.get() / 64).is_some_and(|word| word >> (node.0 % 64) & 1 != 0)
        };
        let found = (1..nodes).into_par_iter().step_by(NODES_PER_TASK).flat_map_iter(|first| {
            self.check_cancel();
            let part = first..(first + NODES_PER_TASK).min(nodes);
            let starts = self.columns.starts.slice(part.start..part.end + 1);
            let all = self.edge_range(Node(part.start as u32)).start
                ..self.edge_range(Node(part.end as u32 - 1)).end;
            let mut edges = self.columns.edges.slice(all);
            part.zip(starts.windows(2)).filter_map(move |(node, bounds)| {
                let own = edges.split_off(..bounds[1].wrapping_sub(bounds[0]) as usize)?;
                own.iter().any(is_wanted).then(|| self.object(Node(node as u32)))
            })
        });
        let mut found: Vec<_> = found.filter(|&object| self.is_reachable(object)).collect();
        found.par_sort_unstable();
        found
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
        let (mut kept, mut next) = (Vec::<Object>::new(), 1);
        for &object in objects.iter().take_while(|&&object| self.is_reachable(object)) {
            self.check_cancel();
            while let Some(left) = kept.pop_if(|above| !self.dominates(*above, object)) {
                next = next.max(self.subtree(left).end);
            }
            while next < object.get() {
                let (candidate, end) = (Object(next as u32), self.subtree(Object(next as u32)).end);
                if end > object.get() && is_kept(&kept, candidate) {
                    kept.push(candidate);
                }
                next = if end > object.get() { next + 1 } else { end };
            }
            visit(object, &kept);
        }
    }
}
