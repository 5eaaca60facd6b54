//! Sums up the dominator tree, by class and for the sizes of its subtrees.

use rayon::prelude::*;

use crate::tree::{END_STRIDE, SUM_STRIDE, Shape, ShapeIndex, size_before};
use crate::{Amount, ClassUse, Reach};

/// So many objects are one task.
const PART: usize = 1 << 18;
/// The running sum of so many objects' sizes fits the first cache, and most subtrees end within it.
const BATCH: usize = 2048;
/// The same on any machine, so that every test crosses their borders.
const TOTALS_PARTS: usize = 16;

/// Fills in the classes' and the heap's totals, and returns the columns `sums` and `ends`.
pub(super) fn run(
    kinds: &[ShapeIndex],
    counts: &[u32],
    shapes: &[Shape],
    class_use: &mut [ClassUse],
    reach: &mut Reach,
) -> (Vec<u64>, Vec<u32>) {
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
    let ends: Vec<_> = counts.par_chunks(END_STRIDE).enumerate().filter_map(furthest_end).collect();

    let reached = counts.len();
    let use_in = |part: std::ops::Range<usize>| {
        let mut usage = vec![ClassUse::default(); class_use.len()];
        // By class, the end of the last instance's subtree: instances before it are nested.
        let (mut counted_until, mut classes) = (vec![0; class_use.len()], Amount::default());
        let strides =
            (0..part.start.div_ceil(END_STRIDE)).filter(|&it| ends[it] as usize > part.start);
        let earlier = strides.flat_map(|it| it * END_STRIDE..part.start.min((it + 1) * END_STRIDE));
        for above in earlier.filter(|&it| it + counts[it] as usize > part.start) {
            let shape = shapes[kinds[above].0 as usize];
            let end = if shape.is_class_object { 0 } else { above + counts[above] as usize };
            counted_until[shape.class.get()] = end.max(counted_until[shape.class.get()]);
        }
        let (mut by_shape, mut running) = (vec![0; shapes.len()], [0; BATCH + 1]);
        for first in part.clone().step_by(BATCH) {
            let batch = first..part.end.min(first + BATCH);
            let mut sum = 0;
            for (so_far, kind) in running[1..].iter_mut().zip(&kinds[batch.clone()]) {
                sum += size_of[kind.0 as usize];
                *so_far = sum;
            }
            let running = &running[..=batch.len()];
            for (object, (kind, &count)) in
                (first..).zip(kinds[batch.clone()].iter().zip(&counts[batch]))
            {
                by_shape[kind.0 as usize] += 1;
                let Shape { class, is_class_object, .. } = shapes[kind.0 as usize];
                let (until, end) = (&mut counted_until[class.get()], object + count as usize);
                if object >= *until && !is_class_object {
                    *until = end;
                    usage[class.get()].retained += match running.get(end - first) {
                        Some(sum) => sum - running[object - first],
                        None => before(end) - before(object),
                    };
                }
            }
        }
        for (shape, count) in shapes.iter().zip(by_shape) {
            let total = if shape.is_class_object {
                &mut classes
            } else {
                &mut usage[shape.class.get()].live
            };
            *total += Amount { count, bytes: count * shape.size };
        }
        (usage, classes)
    };
    let part = reached.div_ceil(TOTALS_PARTS);
    let firsts = (1..reached).into_par_iter().step_by(part);
    for (usage, classes) in firsts.map(|it| use_in(it..reached.min(it + part))).collect::<Vec<_>>()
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
