//! Critical sections, and the collections that seem to have waited for them.

use std::collections::BTreeMap;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Serialize;
use tenure_recording::{BriefPins, Pin};

use crate::recording::Index;
use crate::{Frame, Recording};

/// The longest from a release to a pause that may have waited for it.
const PROMPTLY: Duration = Duration::from_millis(20);

#[derive(Default)]
pub(crate) struct Sections {
    /// By their start and their holder.
    pub long: BTreeMap<(Duration, u64), Section>,
    pub brief: Vec<(Index, BriefPins)>,
}

pub(crate) struct Section {
    pub stack: Index,
    pub thread: Index,
    pub pin: Pin,
}

/// The critical sections of one stack.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct PinSite {
    /// The longest one.
    pub held_ms: f64,
    pub total_ms: f64,
    pub count: u64,
    /// Not released when the recording ended.
    pub still_held: u64,
    /// Pauses that began right at a release, and so seem to have waited for it.
    pub collections_delayed: u64,
    /// Innermost first.
    pub stack: Vec<Frame>,
}

impl Recording {
    /// The longest first.
    pub(crate) fn pin_sites(&self) -> Vec<PinSite> {
        let mut sites = BTreeMap::<_, PinSite>::new();
        let mut add = |stack: Index, count: u64, total: Duration, longest: Duration| {
            let site = sites.entry(stack.of(&self.stacks)).or_default();
            site.count = site.count.saturating_add(count);
            site.total_ms += total.as_secs_f64() * 1e3;
            site.held_ms = site.held_ms.max(longest.as_secs_f64() * 1e3);
        };
        let Sections { long, brief } = &self.entries.sections;
        brief.iter().for_each(|(stack, sum)| add(*stack, sum.count, sum.total, sum.longest));
        long.values().for_each(|it| add(it.stack, 1, it.pin.length, it.pin.length));
        for section in long.values().filter(|section| section.pin.release.is_none()) {
            sites.entry(section.stack.of(&self.stacks)).or_default().still_held += 1;
        }
        for section in self.awaited() {
            sites.entry(section.stack.of(&self.stacks)).or_default().collections_delayed += 1;
        }
        let sites = sites.into_iter();
        let mut sites: Vec<_> = sites
            .map(|(stack, site)| PinSite { stack: self.innermost_first(stack), ..site })
            .collect();
        sites.sort_by(|a, b| b.held_ms.total_cmp(&a.held_ms));
        sites
    }

    /// The sections whose release was the last before a pause that followed at once.
    fn awaited(&self) -> Vec<&Section> {
        // These pin a region and go on collecting.
        if self.collector() == "Shenandoah" || self.collector() == "G1" && self.java() >= 22 {
            return Vec::new();
        }
        let sections = self.entries.sections.long.values();
        let mut by_end: BTreeMap<_, _> = sections
            .filter(|section| section.pin.release.is_some())
            .map(|section| (section.pin.at + section.pin.length, section))
            .collect();
        let awaited = self.pauses.iter().filter_map(|pause| {
            let (&end, &section) = by_end.range(..=pause.at).next_back()?;
            // After a gap longer than the section, chance explains it better.
            let timeout = section.pin.release? + section.pin.length.min(PROMPTLY);
            (pause.at - end <= timeout).then(|| by_end.remove(&end))?
        });
        awaited.collect()
    }
}
