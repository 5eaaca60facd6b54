//! Which piles are suspects, and in what order.

use std::cmp::Reverse;

use itertools::Itertools;

use tenure_heap::{ClassKind, Object, Type};

use crate::describe::{Described, Origin};
use crate::growth::{Holder, Placed};
use crate::members::MAX_PILES;

use crate::piles::Pile;
use crate::samples::{Chain, Chains, SAMPLES, Samples};
use crate::{Diagnosis, Kind, MemoryKind, Suspect};

/// A suspect has a tenth of the heap.
const MIN_PART: u64 = 10;
/// In a tiny heap the JVM's own tables reach a half, so there it takes this much, or three quarters.
const MIN_BYTES: u64 = 2 << 20;
/// Less than this is nobody's trouble, whatever its share.
const FLOOR: u64 = 4 << 10;
/// A framework's own tables reach this in an idle service, so there it takes this much, or half the heap.
const MIN_BYTES_OF_LIBRARY: u64 = 16 << 20;
/// The same for what a rule knows to be bounded.
const MIN_BYTES_OF_BOUNDED: u64 = 64 << 20;
const MIN_OUTSIDE_HEAP: u64 = 16 << 20;
/// For the order alone: what a platform thread's stack and a class in Metaspace cost, roughly.
const BYTES_PER_THREAD: u64 = 256 << 10;
const BYTES_PER_CLASS: u64 = 4 << 10;

impl<'h> Diagnosis<'_, 'h> {
    /// The most pressing first. Empty when nothing stands out.
    pub fn suspects(&self, failure: Option<MemoryKind>) -> Vec<Suspect> {
        let (total, mut chains) = (self.heap.reachable_total(), Chains::new(self.heap));
        let least = (total / MIN_PART).max(MIN_BYTES.min(total / 4 * 3)).max(FLOOR);
        let least_outside =
            if failure == Some(MemoryKind::Direct) { 1 } else { least.max(MIN_OUTSIDE_HEAP) };
        let buffers = self.inspector.direct_buffers();
        let outside = |objects: &[Object]| {
            let inside =
                buffers.iter().filter(|&&(buffer, _)| self.inspector.is_under(objects, buffer));
            inside.fold(0u64, |sum, &(_, bytes)| sum.saturating_add(bytes))
        };
        let sampled = if outside(&[Object::ROOT]) >= least_outside { &buffers[..] } else { &[] };
        let samples =
            [Samples::of_heap(self.heap, &mut chains), Samples::of_buffers(sampled, &mut chains)];
        let numerous = self.numerous(&mut chains);

        let is_numerous = |pile: &Pile| numerous.iter().any(|(holder, _)| *holder == pile.holder);
        let mut piles = self.leaks(&samples, &numerous, &mut chains);
        let stands_out = |pile: &Pile| {
            is_numerous(pile)
                || self.inspector.retained_by(&pile.objects) >= least
                || outside(&pile.objects) >= least_outside
        };
        piles.retain(|pile| stands_out(pile) && !self.is_filler(pile));
        self.separate(&mut piles);
        piles.retain(|pile| !pile.objects.is_empty() && stands_out(pile));

        let described = piles
            .iter()
            .map(|pile| (pile, self.describe(pile, outside(&pile.objects), least_outside)));
        let kept = described.filter(|(pile, it)| {
            failure.is_some() || is_numerous(pile) || is_unusual(pile, it, total)
        });
        let ordered =
            kept.sorted_by_key(|(pile, it)| Reverse(self.urgency(pile, &it.suspect, failure)));
        ordered.map(|(_, described)| described.suspect).collect()
    }

    /// A pile for each leak that may be a suspect, with its owner and its objects.
    fn leaks<'s>(
        &self,
        [heap, buffers]: &'s [Samples; 2],
        numerous: &'s [(Holder<'h>, Chain)],
        chains: &mut Chains,
    ) -> Vec<Pile<'s, 'h>> {
        let mut piles = self.piles(heap, buffers);
        for (holder, chain) in numerous {
            if !piles.iter().any(|pile| pile.holder == *holder) {
                let sample =
                    self.place(chain, heap).map(|it| Placed { holder: holder.clone(), ..it });
                piles.extend(sample.map(|sample| Pile::new(holder.clone(), vec![sample])));
            }
        }
        self.find_owners(&mut piles);
        let mut piles = self.merge_by_owner(piles);
        piles.retain(|pile| {
            pile.samples.len() as u64 >= SAMPLES / MIN_PART / 3
                || numerous.iter().any(|(holder, _)| *holder == pile.holder)
        });
        piles.truncate(MAX_PILES);
        self.find_members(&mut piles);
        // Each step reads other columns of the index, which together would pass the peak of building it.
        self.heap.release_memory();
        if self.find_sharers(&mut piles, chains) {
            self.find_members(&mut piles);
        }
        self.merge_sharers(piles)
    }

    /// The families that are suspects whether or not a sample came by, with a path to one of each.
    fn numerous(&self, chains: &mut Chains) -> Vec<(Holder<'h>, Chain)> {
        let threads = self.families.all.iter().enumerate();
        let threads = threads.map(|(number, family)| (Holder::Threads(number), family.threads[0]));
        let loaders = self.loaders.families.iter().enumerate().filter(|(_, it)| it.is_numerous());
        let loaders = loaders
            .map(|(number, it)| (Holder::Loaders(number), it.loaders[it.loaders.len() / 2].0));
        threads.chain(loaders).map(|(holder, object)| (holder, chains.to(object))).collect()
    }

    /// In a partial dump, an `int[]` that nothing refers to is most likely the collector's filler.
    fn is_filler(&self, pile: &Pile) -> bool {
        let object = pile.example().chain.objects[0];
        self.inspector.class(object).kind == ClassKind::Array(Type::Int)
            && !self.heap.is_strongly_held(object)
    }

    /// First what explains the error, and then what costs the process most.
    fn urgency(&self, pile: &Pile, suspect: &Suspect, failure: Option<MemoryKind>) -> (bool, u64) {
        let explains = match failure {
            Some(MemoryKind::Metaspace) => suspect.kind == Kind::ClassLoader,
            Some(MemoryKind::Direct) => suspect.kind == Kind::DirectBuffers,
            Some(MemoryKind::Threads) => suspect.kind == Kind::ManyThreads,
            Some(MemoryKind::Heap | MemoryKind::Unknown) => suspect.share >= 0.5,
            _ => false,
        };
        let elsewhere = match pile.holder {
            Holder::Threads(family) if !self.families.all[family].is_virtual => {
                suspect.count * BYTES_PER_THREAD
            }
            _ => suspect.loaders.as_ref().map_or(0, |loaders| loaders.classes * BYTES_PER_CLASS),
        };
        (explains, (suspect.retained + elsewhere).saturating_add(suspect.outside_heap))
    }
}

/// Whether a healthy service would not have it.
fn is_unusual(pile: &Pile, described: &Described, total: u64) -> bool {
    let suspect = &described.suspect;
    // A framework's many small tables add up under the field that holds its context; a leak has one large part.
    let largest_part = (total / SAMPLES + 1) * pile.main_samples().count() as u64;
    match (described.origin, suspect.kind) {
        (Origin::ByDesign, _) => suspect.retained >= MIN_BYTES_OF_BOUNDED,
        (Origin::KnownLeak, _) | (_, Kind::DirectBuffers) => true,
        (Origin::Application, _) if 3 * largest_part >= suspect.retained => true,
        _ => suspect.retained >= MIN_BYTES_OF_LIBRARY || 2 * largest_part >= total,
    }
}
