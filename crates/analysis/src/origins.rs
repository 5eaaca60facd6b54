//! Who allocated the bytes under an object, and who made a JNI root, from what a dump carries.
//!
//! A holder is seldom sampled itself, so the samples are those of all that it retains.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;
use schemars::JsonSchema;
use serde::Serialize;
use tenure_heap::{ClassIndex, Object, Sample, StackId};
use tenure_profile::{CarriedStacks, Origin, View};

use crate::Inspector;

const MAX_CREATORS: usize = 3;

/// An estimate of who allocated what some objects retain.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Allocated {
    pub matched_by: MatchedBy,
    pub samples: u64,
    /// The mean bytes between samples.
    pub interval: u64,
    /// What the samples stand for, and at most what is retained.
    pub bytes: u64,
    /// From 0 to 1: the rest, as far as the heap was that large when the recording began.
    pub older_share: f64,
    /// From 0 to 1: what is left then. The samples missed it, or were not in the heap yet.
    pub unattributed_share: f64,
    /// Two standard errors of `older_share`, with the known bias of the sampler.
    pub margin: f64,
    /// This JVM's sampler can be far off for a single site.
    pub approximate: bool,
    /// The most bytes first.
    pub sites: Vec<AllocationSite>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum MatchedBy {
    /// The dump carries samples of these very objects.
    Object,
    /// A separate recording has samples of their classes. The bytes are all that its sites allocated
    /// of those, garbage too, and the shares say nothing.
    Class,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct AllocationSite {
    pub bytes: u64,
    pub samples: u64,
    /// The one with the most bytes.
    pub class: String,
    #[serde(flatten)]
    pub origin: Origin,
}

/// A stack that made global references to an object.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Creator {
    pub references: u64,
    #[serde(flatten)]
    pub origin: Origin,
}

pub(crate) struct Origins {
    stacks: CarriedStacks,
    /// Sorted, so that those under an object are neighbours.
    samples: Vec<Sample>,
}

/// The samples of one class from one stack.
#[derive(Default)]
struct Tally {
    samples: u64,
    weight: u64,
}

impl Inspector<'_> {
    fn origins(&self) -> Option<&Origins> {
        let carried = self.heap.carried()?;
        Some(self.settings.origins.get_or_init(|| {
            let mut samples: Vec<_> = self.heap.samples().collect();
            samples.sort_unstable();
            Origins { stacks: CarriedStacks::read(&carried.stacks, &self.settings.search), samples }
        }))
    }

    /// None of the objects may dominate another. None if the dump carries no samples.
    pub fn allocated(&self, objects: &[Object], limit: usize) -> Option<Allocated> {
        let origins = self.origins()?;
        let (heap, recording) = (self.heap, origins.stacks.recording());
        (recording.is_live() && recording.has(View::Alloc)).then_some(())?;
        let mut tallies = FxHashMap::<(StackId, ClassIndex), Tally>::default();
        // One sample's worth more, so that a count of none is uncertain too.
        let mut variance = (recording.interval() as f64).powi(2);
        for sample in objects.iter().flat_map(|&object| self.samples_under(origins, object)) {
            let tally = tallies.entry((sample.stack, heap.class_of(sample.object))).or_default();
            tally.samples += 1;
            tally.weight = tally.weight.saturating_add(sample.weight);
            let unseen = sample.weight.saturating_sub(heap.shallow(sample.object));
            variance += sample.weight as f64 * unseen as f64;
        }
        let (all, retained) = (Tally::sum(tallies.values()), self.retained_by(objects).max(1));
        let scale = (retained as f64 / all.weight.max(1) as f64).min(1.0);
        let tallies = tallies.into_iter().map(|((stack, class), tally)| (stack, (class, tally)));
        let sites = origins.stacks.sites(tallies, |(_, tally)| tally.weight, limit);
        let site = |(origin, tallies): (Origin, Vec<(ClassIndex, Tally)>)| {
            let Tally { samples, weight } = Tally::sum(tallies.iter().map(|(_, tally)| tally));
            let class = heap.classes()[heaviest(&tallies)].name.clone();
            AllocationSite { bytes: (weight as f64 * scale) as u64, samples, class, origin }
        };
        let bytes = all.weight.min(retained);
        let error = (2.0 * variance.sqrt()).hypot(recording.bias() * bytes as f64);
        let most_older = heap.carried()?.used_at_start.unwrap_or(u64::MAX).min(retained);
        let older = (retained - bytes).min(most_older);
        Some(Allocated {
            matched_by: MatchedBy::Object,
            samples: all.samples,
            interval: recording.interval(),
            bytes,
            older_share: older as f64 / retained as f64,
            unattributed_share: (retained - bytes - older) as f64 / retained as f64,
            margin: error.min(most_older as f64) / retained as f64,
            approximate: recording.is_approximate(),
            sites: sites.into_iter().map(site).collect(),
        })
    }

    fn samples_under<'o>(&self, origins: &'o Origins, object: Object) -> &'o [Sample] {
        let from = &origins.samples[origins.samples.partition_point(|it| it.object < object)..];
        &from[..from.partition_point(|sample| self.heap.dominates(object, sample.object))]
    }

    /// The stacks that made most of the global references to some objects. None without a ledger.
    pub fn creators(&self, objects: &[Object]) -> Option<Vec<Creator>> {
        let stacks = &self.origins()?.stacks;
        stacks.recording().has(View::References).then_some(())?;
        let mut all: Vec<_> = objects.iter().flat_map(|&it| self.heap.creators(it)).collect();
        all.sort_unstable();
        let mut groups: Vec<_> = all.chunk_by(PartialEq::eq).collect();
        groups.sort_by_key(|group| Reverse(group.len()));
        let creator = |group: &[StackId]| Creator {
            references: group.len() as u64,
            origin: stacks.creator(group[0]),
        };
        Some(groups.into_iter().take(MAX_CREATORS).map(creator).collect())
    }

    /// Whether an answer so far has drawn on the stacks that the dump carries.
    pub fn has_used_origins(&self) -> bool {
        self.settings.origins.get().is_some()
    }

    /// What the reader of those stacks must know.
    pub fn origin_warnings(&self) -> Vec<String> {
        let (Some(carried), Some(origins)) = (self.heap.carried(), self.origins()) else {
            return Vec::new();
        };
        let missing = |count: u64, what: &str, effect: &str| {
            (count > 0).then(|| format!("the agent had no room for {count} {what}, so {effect}"))
        };
        let unreadable = "the agent's data in this dump is damaged or needs a newer tenure, \
                          so stacks are missing";
        let warnings = [
            missing(carried.missing_samples, "samples", "the share older than it may be too high"),
            missing(carried.missing_references, "JNI references", "their creators are unknown"),
            carried.unreadable.then(|| unreadable.to_owned()),
        ];
        warnings.into_iter().flatten().chain(origins.stacks.notes().iter().cloned()).collect()
    }
}

impl Tally {
    fn sum<'a>(tallies: impl Iterator<Item = &'a Tally>) -> Tally {
        tallies.fold(Tally::default(), |sum, tally| Tally {
            samples: sum.samples + tally.samples,
            weight: sum.weight.saturating_add(tally.weight),
        })
    }
}

fn heaviest(tallies: &[(ClassIndex, Tally)]) -> ClassIndex {
    let mut weights = FxHashMap::<ClassIndex, f64>::default();
    tallies.iter().for_each(|(class, it)| *weights.entry(*class).or_default() += it.weight as f64);
    let heaviest = weights.into_iter().max_by_key(|&(class, weight)| (weight as u64, class));
    heaviest.expect("a site has a sample").0
}
