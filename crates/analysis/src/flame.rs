//! The heap as a flame graph: each byte under the fields that retain it, and then under its class.

use rustc_hash::FxHashMap;
use tenure_heap::Object;
use tenure_profile::Profile;

use crate::owner::Owners;
use crate::{Inspector, Role, is_builtin_loader};

/// A share is then right within one percentage point, 19 times in 20.
const SAMPLES: u64 = 10_000;
const MAX_DEPTH: usize = 40;

impl Inspector<'_> {
    /// Naming a field reads the dump, so bytes are sampled. The total is exact.
    pub fn retained_profile(&self) -> Profile {
        let (heap, total) = (self.heap, self.heap.reachable_total());
        let bound =
            |sample: u64| (u128::from(total) * u128::from(sample) / u128::from(SAMPLES)) as u64;
        // A pick by chance cannot fall in step with a pattern in the heap. The seed makes it repeat.
        let mut random = fastrand::Rng::with_seed(total);
        let strata =
            (0..SAMPLES).map(|sample| bound(sample)..bound(sample + 1)).filter(|it| !it.is_empty());
        let (objects, weights): (Vec<_>, Vec<_>) =
            strata.map(|it| (heap.object_at(random.u64(it.clone())), it.end - it.start)).unzip();

        // Everything static hangs under a class and a loader, which would only add the same frames to all.
        let is_telling = |object| match self.role(object) {
            Role::Plumbing | Role::Class => false,
            Role::Loader => !is_builtin_loader(&self.class(object).name),
            Role::Thread | Role::Data => true,
        };
        // A class that comes again is a link of a chain or a tree.
        let is_kept = |above: &[Object], object| {
            is_telling(object)
                && above.len() < MAX_DEPTH
                && !above.iter().any(|&it| self.is_same_kind(it, object))
        };
        let (mut owners, mut names, mut weights) =
            (Owners::new(self), FxHashMap::default(), weights.into_iter());
        let mut stacks = Vec::new();
        heap.each_with_dominators(&objects, is_kept, |object, above| {
            let mut fields = Vec::<String>::new();
            for &held in above.iter().chain([&object]) {
                let outermost = owners.outermost(held);
                let name: &String =
                    names.entry(outermost).or_insert_with(|| owners.of(outermost).name);
                fields.extend((!fields.contains(name)).then(|| name.clone()));
            }
            stacks.push((fields, self.class(object).name.clone(), weights.next().unwrap_or(0)));
        });
        Profile::of_retained(stacks, total / SAMPLES)
    }
}
