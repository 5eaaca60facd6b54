//! Renumbers the objects in the preorder of the dominator tree, and sums it up.

use std::io;

use rayon::prelude::*;

use super::dominators::Dominators;
use super::search::Number;
use crate::graph::Node;
use crate::store::{Buffer, Column, Memory};
use crate::tree::{END_STRIDE, SUM_STRIDE, Shape, ShapeIndex, size_before};
use crate::{Amount, ClassUse, Object, Reach};

/// So many objects are one task.
const PART: usize = 1 << 18;
/// The same on any machine, so that every test crosses their borders.
const TOTALS_PARTS: usize = 16;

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
        // Garbage follows what was reached, in the order of the file.
        let garbage =
            numbers[1..].par_chunks(PART).map(|part| part.iter().filter(|&&it| it == 0).count());
        let firsts = garbage
            .collect::<Vec<_>>()
            .into_iter()
            .scan(reached, |next, count| Some(std::mem::replace(next, *next + count) as u32));
        numbers[1..].par_chunks_mut(PART).zip(firsts.collect::<Vec<_>>()).for_each(
            |(part, mut next)| {
                for number in part {
                    let is_garbage = *number == 0;
                    *number = if is_garbage { next } else { places[*number as usize] };
                    next += u32::from(is_garbage);
                }
            },
        );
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
        let strides = kinds.par_chunks_exact(SUM_STRIDE).with_min_len(PART / SUM_STRIDE);
        let mut sums = vec![0];
        sums.par_extend(
            strides.map(|stride| stride.iter().map(|it| size_of[it.0 as usize]).sum::<u64>()),
        );
        (1..sums.len()).for_each(|stride| sums[stride] += sums[stride - 1]);
        let before = |end| size_before(end, |stride| sums[stride], sizes);

        let furthest_end = |(stride, counts): (usize, &[u32])| {
            ((stride * END_STRIDE) as u32..).zip(counts).map(|(object, count)| object + count).max()
        };
        let ends: Vec<_> =
            counts.par_chunks(END_STRIDE).enumerate().filter_map(furthest_end).collect();

        let reached = counts[0] as usize;
        let use_in = |part: std::ops::Range<usize>| {
            let mut usage = vec![ClassUse::default(); class_use.len()];
            // By class, the end of the last instance's subtree: instances before it are nested.
            let (mut counted_until, mut classes) = (vec![0; class_use.len()], Amount::default());
            let strides =
                (0..part.start.div_ceil(END_STRIDE)).filter(|&it| ends[it] as usize > part.start);
            let earlier =
                strides.flat_map(|it| it * END_STRIDE..part.start.min((it + 1) * END_STRIDE));
            for above in earlier.filter(|&it| it + counts[it] as usize > part.start) {
                let shape = shapes[kinds[above].0 as usize];
                let end = if shape.is_class_object { 0 } else { above + counts[above] as usize };
                counted_until[shape.class.get()] = end.max(counted_until[shape.class.get()]);
            }
            for object in part {
                let shape = shapes[kinds[object].0 as usize];
                if shape.is_class_object {
                    classes += Amount::one(shape.size);
                    continue;
                }
                let (usage, until) =
                    (&mut usage[shape.class.get()], &mut counted_until[shape.class.get()]);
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
            (usage, classes)
        };
        let part = reached.div_ceil(TOTALS_PARTS);
        let firsts = (1..reached).into_par_iter().step_by(part);
        for (usage, classes) in
            firsts.map(|it| use_in(it..reached.min(it + part))).collect::<Vec<_>>()
        {
            reach.classes += classes;
            for (whole, part) in class_use.iter_mut().zip(usage) {
                whole.live += part.live;
                whole.retained += part.retained;
            }
        }
        reach.reachable = class_use.iter().map(|usage| usage.live).sum();

        (sums, ends)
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
