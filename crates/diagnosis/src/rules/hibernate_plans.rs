//! Hibernate's cache of query plans, filled by queries that differ only in their values.

use tenure_words::counted;

use super::{Evidence, Rule, Verdict};

const MAX_CHARS: usize = 70;
/// An application may well have so many queries of its own.
const MIN_PLANS: u64 = 200;

pub struct HibernatePlans;

impl Rule for HibernatePlans {
    fn name(&self) -> &'static str {
        "hibernate_plans"
    }

    fn examine(&self, evidence: &Evidence) -> Option<Verdict> {
        let caches =
            ["query.internal.QueryInterpretationCacheStandardImpl", "query.spi.QueryPlanCache"];
        caches.into_iter().find_map(|class| evidence.around(class))?;
        let plans = counted(evidence.suspect.entries?, "query plan", "query plans");
        let key =
            evidence.inspector.entries(evidence.container()).find_map(|entry| entry.key.object());
        let query = key.and_then(|key| {
            let in_key = || {
                ["query", "queryString", "hql"]
                    .into_iter()
                    .find_map(|name| evidence.text(key, name))
            };
            evidence.inspector.heap_text(key, MAX_CHARS).or_else(in_key)
        });
        let example =
            query.as_ref().and_then(|it| it.shown()).map(|it| format!(", such as \"{it}\""));
        let verdict = Verdict::new(
            format!("Each distinct query has its own{}.", example.unwrap_or_default()),
            "Bind values as parameters, and set hibernate.query.in_clause_parameter_padding for IN lists.",
        );
        let verdict =
            verdict.headed(format!("{} has cached {plans} of Hibernate", evidence.subject));
        Some(if evidence.suspect.entries < Some(MIN_PLANS) { verdict.by_design() } else { verdict })
    }
}
