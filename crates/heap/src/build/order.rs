//! Renumbers the objects in the preorder of the dominator tree, and sums it up.

use std::io;

use super::dominators::Dominators;
use super::search::Number;
use crate::graph::Node;
use crate::store::{Buffer, Column, Memory};
use crate::tree::{END_STRIDE, SUM_STRIDE, Shape, ShapeIndex, size_before};
use crate::{Amount, ClassUse, Object, Reach};

/// The columns of the same names.
pub(super) struct Tree {
    pub objects: Buffer<Object>,
    pub nodes: Buffer<Node>,
    pub shapes: Buffer<ShapeIndex>,
    pub counts: Buffer<u32>,
}

impl Tree {
    pub fn new(
        mut numbers: Buffer<Number>,
        dominators: Dominators,
        node_shapes: Column<ShapeIndex>,
        memory: &Memory,
    ) -> io::Result<Tree> {
        let reached = dominators.reached;
        let (places, counts) = preorder(dominators, numbers.len(), memory)?;
        let mut next_garbage = reached as u32;
        for number in &mut numbers[1..] {
            let is_garbage = *number == 0;
            *number = if is_garbage { next_garbage } else { places[*number as usize] };
            next_garbage += u32::from(is_garbage);
        }
        drop(places);
        let objects: Buffer<Object> = numbers.recast();
        let (nodes, shapes) = rayon::join(
            || by_object(&objects, (0..).map(Node), memory),
            || by_object(&objects, node_shapes.all().iter().copied(), memory),
        );
        Ok(Tree { nodes: nodes?, shapes: shapes?, objects, counts })
    }

    /// Fills in the classes' and the heap's totals, and returns the columns `sums` and `ends`.
    pub fn totals(
        &self,
        shapes: &[Shape],
        class_use: &mut [ClassUse],
        reach: &mut Reach,
    ) -> (Vec<u64>, Vec<u32>) {
        let (kinds, counts) = (&self.shapes[..], &self.counts[..]);
        let size_of: Vec<u64> = shapes.iter().map(|shape| shape.size).collect();
        let sizes = |range: std::ops::Range<usize>| {
            kinds[range].iter().map(|shape| size_of[shape.0 as usize]).sum::<u64>()
        };
        let mut sums = vec![0];
        for stride in 0..kinds.len() / SUM_STRIDE {
            sums.push(sums[stride] + sizes(stride * SUM_STRIDE..(stride + 1) * SUM_STRIDE));
        }
        let before = |end| size_before(end, |stride| sums[stride], sizes);

        // By class, the end of the last instance's subtree: instances before it are nested.
        let mut counted_until = vec![0; class_use.len()];
        for object in 1..counts[0] as usize {
            let shape = shapes[kinds[object].0 as usize];
            if shape.is_class_object {
                reach.classes += Amount::one(shape.size);
                continue;
            }
            let (usage, until) =
                (&mut class_use[shape.class.get()], &mut counted_until[shape.class.get()]);
            usage.live += Amount::one(shape.size);
            if object >= *until {
                *until = object + counts[object] as usize;
                usage.retained += if *until - object <= SUM_STRIDE {
                    sizes(object..*until)
                } else {
                    before(*until) - before(object)
                };
            }
        }
        reach.reachable = class_use.iter().map(|usage| usage.live).sum();

        let furthest_end = |(first, counts): (u32, &[u32])| {
            (first..).zip(counts).map(|(object, count)| object + count).max()
        };
        (
            sums,
            (0..)
                .step_by(END_STRIDE)
                .zip(counts.chunks(END_STRIDE))
                .filter_map(furthest_end)
                .collect(),
        )
    }
}

/// The place of each number, and by place the size of its subtree.
fn preorder(
    dominators: Dominators,
    nodes: usize,
    memory: &Memory,
) -> io::Result<(Buffer<u32>, Buffer<u32>)> {
    let Dominators { of: mut places, reached } = dominators;
    // First the descendants of each number; once it is placed, where its next child goes.
    let mut room = memory.array::<u32>(reached)?;
    for number in (1..reached).rev() {
        room[places[number] as usize] += room[number] + 1;
    }
    let mut counts = memory.array(nodes)?;
    counts[reached..].fill(1);
    (counts[0], room[0]) = (reached as u32, 1);
    for number in 1..reached {
        let (dominator, count) = (places[number] as usize, room[number] + 1);
        let place = room[dominator];
        (room[dominator], room[number]) = (place + count, place + 1);
        (places[number], counts[place as usize]) = (place, count);
    }
    Ok((places, counts))
}

fn by_object<T: bytemuck::Pod>(
    objects: &[Object],
    by_node: impl Iterator<Item = T>,
    memory: &Memory,
) -> io::Result<Buffer<T>> {
    let mut column = memory.array(objects.len())?;
    objects.iter().zip(by_node).for_each(|(object, item)| column[object.get()] = item);
    Ok(column)
}
