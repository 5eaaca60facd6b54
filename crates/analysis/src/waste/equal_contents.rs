//! Finds the arrays or instances with equal contents among millions, by their hashes.

use fixedbitset::FixedBitSet;
use rayon::prelude::*;
use tenure_heap::Object;

const BUCKETS: usize = 64;
/// With so many bits for each object, few that have no equal pass the filter.
const FILTER_BITS_PER_OBJECT: usize = 16;

/// Objects after a hash of their type and contents, in buckets that threads can compare apart.
pub(super) struct HashedObjects([Vec<Hashed>; BUCKETS]);

#[derive(Clone, Copy)]
#[repr(Rust, packed(4))]
struct Hashed {
    hash: u64,
    object: Object,
}

impl Default for HashedObjects {
    fn default() -> Self {
        HashedObjects([const { Vec::new() }; BUCKETS])
    }
}

impl HashedObjects {
    #[inline]
    pub fn add(&mut self, hash: u64, object: Object) {
        self.0[hash as usize % BUCKETS].push(Hashed { hash, object });
    }
}

/// The objects that have an equal or are `wanted`, each after its hash. Equal ones are neighbours, in order.
pub(super) fn repeated(parts: &[HashedObjects], wanted: &FixedBitSet) -> Vec<(u64, Object)> {
    let has_wanted = !wanted.is_clear();
    let is_wanted = |object: Object| has_wanted && wanted[object.get()];
    let in_bucket = |bucket: usize| {
        let all =
            || parts.iter().flat_map(move |part| &part.0[bucket]).map(|it| (it.hash, it.object));
        let bits = (FILTER_BITS_PER_OBJECT * all().count()).next_power_of_two();
        let bit = |hash: u64| (hash / BUCKETS as u64) as usize & (bits - 1);
        let [mut once, mut twice] = [(); 2].map(|()| FixedBitSet::with_capacity(bits));
        twice.extend(all().map(|(hash, _)| bit(hash)).filter(|&bit| once.put(bit)));
        let mut likely: Vec<_> =
            all().filter(|&(hash, it)| twice[bit(hash)] || is_wanted(it)).collect();
        likely.sort_unstable();
        let equals = likely.chunk_by(|one, other| one.0 == other.0);
        equals
            .filter(|it| it.len() > 1 || is_wanted(it[0].1))
            .flatten()
            .copied()
            .collect::<Vec<_>>()
    };
    (0..BUCKETS).into_par_iter().flat_map_iter(in_bucket).collect()
}
