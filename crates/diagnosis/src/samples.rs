//! Bytes taken evenly from a heap, each with its shortest path from a root.

use std::rc::Rc;

use rustc_hash::FxHashMap;
use tenure_heap::{Heap, Object};

/// A tenth of the heap then has about a hundred samples.
pub const SAMPLES: u64 = 1024;
/// Of a longer path, which runs through a linked structure, only the two ends are kept.
const HEAD: usize = 96;
const TAIL: usize = 32;
/// Every so many objects of a long path remember its head, which keeps later walks short.
const MEMO_STRIDE: usize = 256;

/// Objects of which each holds the next.
#[derive(Clone)]
pub struct Chain {
    pub objects: Vec<Object>,
    /// Objects are left out before this place.
    pub gap: Option<usize>,
}

impl Chain {
    pub fn last(&self) -> Object {
        self.objects[self.objects.len() - 1]
    }

    /// The object that holds the one at this place.
    pub fn holder(&self, place: usize) -> Option<Object> {
        (place > 0 && self.gap != Some(place)).then(|| self.objects[place - 1])
    }
}

pub struct Chains<'h> {
    heap: &'h Heap,
    heads: FxHashMap<Object, Rc<[Object]>>,
}

impl<'h> Chains<'h> {
    pub fn new(heap: &'h Heap) -> Self {
        Chains { heap, heads: FxHashMap::default() }
    }

    pub fn to(&mut self, object: Object) -> Chain {
        let (mut way, mut known) = (Vec::new(), None);
        for passed in std::iter::successors(Some(object), |&it| self.heap.holder(it)) {
            way.push(passed);
            known = self.heads.get(&passed).filter(|_| way.len() > TAIL).cloned();
            if known.is_some() {
                break;
            }
        }
        if known.is_none() && way.len() <= HEAD + TAIL {
            way.reverse();
            return Chain { objects: way, gap: None };
        }
        let head = known.unwrap_or_else(|| way.drain(way.len() - HEAD..).rev().collect());
        self.heads.extend(way.iter().step_by(MEMO_STRIDE).map(|&passed| (passed, head.clone())));
        let objects = head.iter().chain(way[..TAIL].iter().rev()).copied().collect();
        Chain { objects, gap: Some(HEAD) }
    }
}

/// Samples of one kind of memory.
pub struct Samples {
    pub chains: Vec<Chain>,
    hits: FxHashMap<Object, usize>,
}

impl Samples {
    pub fn of_heap(heap: &Heap, chains: &mut Chains) -> Samples {
        let objects = offsets(heap.reachable_total()).map(|offset| heap.object_at(offset));
        Samples::new(objects.filter(|&object| object != Object::ROOT), chains)
    }

    /// Of the memory outside the heap, which these buffers own.
    pub fn of_buffers(buffers: &[(Object, u64)], chains: &mut Chains) -> Samples {
        let add = |sum: &mut u64, &(_, bytes): &(Object, u64)| {
            *sum = sum.saturating_add(bytes);
            Some(*sum)
        };
        let ends: Vec<_> = buffers.iter().scan(0, add).collect();
        let offsets = offsets(ends.last().copied().unwrap_or(0));
        Samples::new(offsets.map(|at| buffers[ends.partition_point(|&end| end <= at)].0), chains)
    }

    fn new(objects: impl Iterator<Item = Object>, chains: &mut Chains) -> Samples {
        let chains: Vec<_> = objects.map(|object| chains.to(object)).collect();
        let mut hits = FxHashMap::default();
        chains.iter().flat_map(|it| &it.objects).for_each(|&it| *hits.entry(it).or_default() += 1);
        Samples { chains, hits }
    }

    /// How many samples' paths pass the object.
    pub fn hits(&self, object: Object) -> usize {
        self.hits.get(&object).copied().unwrap_or(0)
    }
}

/// One in each equal part of the bytes. Its place there varies, or it could keep step with the entries.
fn offsets(total: u64) -> impl Iterator<Item = u64> {
    let parts = if total == 0 { 0 } else { SAMPLES };
    (0..parts).map(move |part| {
        let fraction = u128::from((part as u32).wrapping_mul(0x9e37_79b9));
        ((((u128::from(part) << 32) + fraction) * u128::from(total) / u128::from(SAMPLES)) >> 32)
            as u64
    })
}
