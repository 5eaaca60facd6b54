//! Who allocated a suspect's classes, from a recording that knows nothing of its objects.

use itertools::Itertools;
use tenure_analysis::names::package;
use tenure_analysis::{Allocated, AllocationSite, Application, MatchedBy};
use tenure_profile::{Origin, Recording, Site};

use crate::{Report, Suspect};

const MAX_SITES: usize = 3;
/// A class with less than this part of a suspect's bytes counts only if it is the application's.
const MIN_PART: u64 = 10;

impl Report {
    /// A suspect keeps the sites that its dump carries, which are of its own objects.
    pub fn add_sites_by_class(&mut self, recording: &Recording) {
        let (sites, application) =
            (recording.top_sites(), Application::of_packages(&self.summary.application));
        for suspect in self.suspects.iter_mut().filter(|suspect| suspect.allocated.is_none()) {
            let matching = matching(suspect, &sites, &application);
            let listed = matching.iter().take(MAX_SITES).map(|site| AllocationSite {
                bytes: site.bytes,
                samples: site.samples,
                class: site.class.clone(),
                origin: Origin { frame: site.origin.clone(), stack: site.stack.clone() },
            });
            suspect.allocated = Some(Allocated {
                matched_by: MatchedBy::Class,
                samples: matching.iter().map(|site| site.samples).sum(),
                interval: recording.interval(),
                bytes: matching.iter().map(|site| site.bytes).fold(0, u64::saturating_add),
                older_share: 0.0,
                unattributed_share: 0.0,
                margin: 1.0,
                approximate: true,
                sites: listed.collect(),
            });
        }
    }
}

/// Every program makes many strings and arrays, so a site in the suspect's own code comes before a larger one.
fn matching<'a>(suspect: &Suspect, sites: &'a [Site], application: &Application) -> Vec<&'a Site> {
    let contents = suspect.contents.iter();
    let own = contents.clone().map(|row| &*row.name).chain(suspect.owner.as_deref().map(package));
    let own = own.filter(|class| application.has_class(class)).collect_vec();
    let main = contents
        .filter(|row| row.shallow >= suspect.retained / MIN_PART || own.contains(&&*row.name));
    let main = main.collect_vec();
    let ranked = sites.iter().filter_map(|site| {
        let row = main.iter().find(|row| row.name == site.class)?;
        let is_near = own.contains(&&*site.class)
            || site.stack.iter().any(|it| own.contains(&package(&it.function)));
        Some((std::cmp::Reverse((is_near, site.bytes.min(row.shallow), site.bytes)), site))
    });
    ranked.sorted_by_key(|&(rank, _)| rank).map(|(_, site)| site).collect()
}
