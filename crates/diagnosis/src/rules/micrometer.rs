//! A Micrometer meter with a tag that has too many values.

use itertools::Itertools;
use rustc_hash::FxHashSet;
use tenure_analysis::HeapText;
use tenure_heap::Object;
use tenure_words::count;

use super::{Evidence, Rule, Verdict};
use crate::commonest;
use crate::wording::extended;

const ASKED: usize = 200;
const MIN_SERIES: usize = 1000;

pub struct Micrometer;

impl Rule for Micrometer {
    fn name(&self) -> &'static str {
        "micrometer"
    }

    fn examine(&self, evidence: &Evidence) -> Option<Verdict> {
        let registry = evidence.around("io.micrometer.core.instrument.MeterRegistry")?;
        let ids = ids(evidence, evidence.field(registry, "meterMap")?);
        let asked = ids.iter().step_by(ids.len().div_ceil(ASKED).max(1));
        let named = asked.filter_map(|&id| Some((evidence.text(id, "name")?, id))).collect_vec();
        let (name, alike) = commonest(named.iter().map(|(name, _)| name))?;
        (ids.len() >= MIN_SERIES && 4 * alike >= named.len()).then_some(())?;
        let alike = named.iter().filter(|it| it.0 == *name).map(|it| it.1).collect_vec();
        let tags = alike.iter().flat_map(|&id| tags(evidence, id)).unique().collect_vec();
        let (tag, values) = commonest(tags.iter().map(|(key, _)| key))?;
        // A literal is one object, which the graph finds in every id without reading them.
        let series = match alike.iter().map(|&id| evidence.field(id, "name")).all_equal_value() {
            Ok(Some(literal)) => {
                let has_name = |&&id: &&Object| {
                    evidence.inspector.heap.references(id).any(|it| it.to == literal)
                };
                count(ids.iter().filter(has_name).count() as u64)
            }
            _ => format!("about {}", count((ids.len() * alike.len() / named.len()) as u64)),
        };
        let meter = name.shown().map_or("one meter".to_owned(), |name| format!("the meter {name}"));
        let tag = tag.shown().map_or("One tag".to_owned(), |tag| format!("The tag {tag}"));
        let verdict = Verdict::new(
            format!(
                "{tag} has {values} values in {} sampled series, and each series stays for good.",
                alike.len()
            ),
            "Drop the tag or bound its values; MeterFilter.maximumAllowableTags enforces a limit.",
        );
        let owner = evidence.pile.owner.as_ref().map(|_| format!(" in {}", evidence.subject));
        Some(verdict.headed(extended(format!("{meter} has {series} series"), [owner])))
    }
}

/// The keys of the registry's map.
fn ids(evidence: &Evidence, map: Object) -> Vec<Object> {
    let (mut pending, mut seen, mut ids) = (vec![map], FxHashSet::default(), Vec::new());
    while let Some(object) = pending.pop() {
        for held in evidence.inspector.heap.references(object).map(|link| link.to) {
            if evidence.inspector.is_plumbing(held) && seen.insert(held) {
                pending.push(held);
            } else if evidence.is(held, "io.micrometer.core.instrument.Meter$Id") {
                ids.push(held);
            }
        }
    }
    ids
}

fn tags(evidence: &Evidence, id: Object) -> Vec<(HeapText, HeapText)> {
    let tags = evidence.field(id, "tags");
    let array = tags.and_then(|tags| {
        ["tags", "sortedSet"].into_iter().find_map(|name| evidence.field(tags, name))
    });
    let tags = array.into_iter().flat_map(|array| evidence.inspector.heap.elements(array));
    tags.filter_map(|tag| Some((evidence.text(tag, "key")?, evidence.text(tag, "value")?)))
        .collect()
}
