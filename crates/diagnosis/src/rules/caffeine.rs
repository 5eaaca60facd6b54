//! A Caffeine cache, with or without a bound.

use super::guava::cache_verdict;
use super::{Evidence, Rule, Verdict};

pub struct Caffeine;

impl Rule for Caffeine {
    fn name(&self) -> &'static str {
        "caffeine"
    }

    fn examine(&self, evidence: &Evidence) -> Option<Verdict> {
        if evidence.around("caffeine.cache.UnboundedLocalCache").is_some() {
            return Some(cache_verdict("Caffeine", None, None));
        }
        // Caffeine generates a class for each set of options, which has only their fields.
        let cache = evidence.around("caffeine.cache.BoundedLocalCache")?;
        let is_bounded = evidence.inspector.field_value(cache, "maximum").is_some();
        let bound = if is_bounded {
            Some(evidence.number(cache, "maximum")?.try_into().ok()?)
        } else {
            None
        };
        let lifetimes = ["expiresAfterWriteNanos", "expiresAfterAccessNanos"];
        Some(cache_verdict(
            "Caffeine",
            bound,
            lifetimes.iter().find_map(|name| evidence.number(cache, name)),
        ))
    }
}
