//! A Guava cache, with or without a bound.

use std::time::Duration;

use tenure_words::count;

use super::{Evidence, Rule, Verdict};

pub struct Guava;

impl Rule for Guava {
    fn name(&self) -> &'static str {
        "guava"
    }

    fn examine(&self, evidence: &Evidence) -> Option<Verdict> {
        let cache = evidence.around("common.cache.LocalCache")?;
        let lifetimes = ["expireAfterWriteNanos", "expireAfterAccessNanos"];
        let lifetime =
            lifetimes.iter().filter_map(|name| evidence.number(cache, name)).find(|&it| it > 0);
        Some(cache_verdict("Guava", evidence.number(cache, "maxWeight")?.try_into().ok(), lifetime))
    }
}

pub(super) fn cache_verdict(
    library: &str,
    bound: Option<u64>,
    lifetime_nanos: Option<i64>,
) -> Verdict {
    if let Some(bound) = bound {
        let text = format!("This {library} cache is bounded at {}.", count(bound));
        return Verdict::new(
            text,
            "If that takes too much, lower the bound, or weigh the entries.",
        )
        .by_design();
    }
    let expiry = match lifetime_nanos {
        Some(nanos) => {
            let lifetime = humantime::format_duration(Duration::from_nanos(nanos as u64));
            format!("its entries expire only after {lifetime}")
        }
        None => "no fixed expiry".to_owned(),
    };
    Verdict::new(
        format!("This {library} cache has no maximum size, and {expiry}."),
        "Set maximumSize or maximumWeight, and check that equal requests make equal keys.",
    )
}
