//! Picks the objects whose paths are followed, so that they stand for all of them.

use fixedbitset::FixedBitSet;
use rayon::prelude::*;
use tenure_heap::{Amount, ClassIndex, Heap, Object, SetSizes};

/// Up to so many instances are all followed. Naming a path's fields reads the dump at random.
const MAX_EXACT: u64 = 10_000;
/// Of more, about so many are followed.
const SAMPLES: f64 = 4096.0;
const OBJECTS_PER_PART: usize = 1 << 18;

pub(super) struct Sample {
    pub object: Object,
    /// What it retains outside the instances that it dominates, so that no byte counts twice.
    pub own_bytes: u64,
    /// The instances that it stands for, itself included. The sum over all samples is exact.
    pub stands_for: Amount,
}

/// Neighbours in the dominator tree, of which one is picked with a chance in proportion to its weight.
#[derive(Default)]
struct Stratum {
    amount: Amount,
    weight: f64,
    /// With its bytes and its weight.
    picked: Option<(Object, u64, f64)>,
}

pub(super) fn of_instances(heap: &Heap, classes: &[ClassIndex]) -> Vec<Sample> {
    let uses = classes.iter().map(|&class| heap.class_use(class));
    let whole = uses.map(|used| Amount { count: used.live.count, bytes: used.retained }).sum();
    let classes = heap.class_set(classes);
    let parts = heap.instances_in_parts(&classes);
    of_strata(&strata(heap, whole, parts, |object| heap.is_instance(object, &classes)))
}

/// The objects are sorted, so any garbage among them comes last. It is left out.
pub(super) fn of_objects(heap: &Heap, objects: &[Object]) -> Vec<Sample> {
    let objects = &objects[..objects.partition_point(|&object| heap.is_reachable(object))];
    let bytes = SetSizes::of(&mut heap.tree_reader(), objects.iter().copied()).retained;
    let mut members = FixedBitSet::with_capacity(heap.object_limit());
    members.extend(objects.iter().map(|object| object.get()));
    let parts = objects.par_chunks(OBJECTS_PER_PART).map(|part| part.iter().copied());
    let whole = Amount { count: objects.len() as u64, bytes };
    of_strata(&strata(heap, whole, parts, |object| members[object.get()]))
}

fn of_strata(strata: &[Stratum]) -> Vec<Sample> {
    let picks = strata.iter().filter_map(|stratum| {
        let (object, bytes, weight) = stratum.picked?;
        Some((object, bytes, stratum.weight / weight - 1.0))
    });
    // Each pick counts exactly for itself. The instances not picked are shared out by estimate.
    let whole: Amount = strata.iter().map(|stratum| stratum.amount).sum();
    let picked: Amount = picks.clone().map(|(_, bytes, _)| Amount::one(bytes)).sum();
    let counts = apportion(whole.count - picked.count, picks.clone().map(|(_, _, others)| others));
    let sizes = picks.clone().map(|(_, bytes, others)| others * bytes as f64);
    let sizes = apportion(whole.bytes - picked.bytes, sizes);
    let sample = |((object, own_bytes, _), (count, bytes)): ((_, u64, _), (u64, u64))| Sample {
        object,
        own_bytes,
        stands_for: Amount { count: count + 1, bytes: bytes + own_bytes },
    };
    picks.zip(counts.zip(sizes)).map(sample).collect()
}

fn strata(
    heap: &Heap,
    Amount { count, bytes }: Amount,
    parts: impl ParallelIterator<Item = impl Iterator<Item = Object>>,
    is_member: impl Fn(Object) -> bool + Sync,
) -> Vec<Stratum> {
    // Half of the weight goes by bytes and half by number, since both are reported.
    let (per_object, per_byte) = (0.5 / count as f64, 0.5 / bytes.max(1) as f64);
    let full_weight = if count <= MAX_EXACT { 0.0 } else { 1.0 / SAMPLES };
    let parts = parts.flat_map_iter(|instances| {
        let mut instances = instances.peekable();
        // A pick by chance cannot fall in step with a pattern in the heap. The seed makes it repeat.
        let mut random = fastrand::Rng::with_seed(instances.peek().map_or(0, |it| it.get() as u64));
        let (mut strata, mut open, mut tree) = (Vec::new(), Stratum::default(), heap.tree_reader());
        for object in instances {
            let mut bytes = tree.retained(object);
            if tree.subtree_end(object) > object.get() + 1 {
                let nested = heap.outermost_under(object, &is_member);
                bytes -= nested.map(|it| heap.retained(it)).sum::<u64>();
            }
            let weight = per_object + per_byte * bytes as f64;
            let picked = Some((object, bytes, weight));
            if weight >= full_weight {
                strata.push(Stratum { amount: Amount::one(bytes), weight, picked });
                continue;
            }
            open.amount += Amount::one(bytes);
            open.weight += weight;
            if random.f64() * open.weight <= weight {
                open.picked = picked;
            }
            if open.weight >= full_weight {
                strata.push(std::mem::take(&mut open));
            }
        }
        strata.push(open);
        strata
    });
    parts.collect()
}

/// Whole numbers in proportion to the weights, which add up to `total`.
fn apportion(total: u64, weights: impl Iterator<Item = f64> + Clone) -> impl Iterator<Item = u64> {
    let all: f64 = weights.clone().sum();
    let (mut passed, mut given) = (0.0, 0);
    weights.map(move |weight| {
        passed += weight;
        let due = if passed < all { (passed / all * total as f64).round() as u64 } else { total };
        due.min(total) - std::mem::replace(&mut given, due.min(total))
    })
}
