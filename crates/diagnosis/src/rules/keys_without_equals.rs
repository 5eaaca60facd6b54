//! Keys with the same contents in one hash table, which shows that they are compared by identity.

use itertools::Itertools;
use tenure_analysis::HeapText;
use tenure_analysis::names::{is_lambda, simple};
use tenure_heap::{Contents, Object};

use super::{Evidence, Rule, Verdict};

const ASKED: usize = 400;
const MAX_LENGTH: usize = 256;

pub struct KeysWithoutEquals;

impl Rule for KeysWithoutEquals {
    fn name(&self) -> &'static str {
        "keys_without_equals"
    }

    fn examine(&self, evidence: &Evidence) -> Option<Verdict> {
        let (table, heap) = (evidence.container(), evidence.inspector.heap);
        let is_any = |classes: &[&str]| classes.iter().any(|class| evidence.is(table, class));
        let is_set = is_any(&["java.util.HashSet", "ConcurrentHashMap$KeySetView"]);
        let is_map = is_any(&[
            "java.util.HashMap",
            "java.util.concurrent.ConcurrentHashMap",
            "java.util.Hashtable",
        ]);
        ((is_set || is_map) && !heap.census().facts.redacted).then_some(())?;
        let entries = evidence.inspector.entries(table).take(ASKED);
        let keys =
            entries.filter_map(|it| if is_set { it.value } else { it.key }.object()).collect_vec();
        let (&first, class) = keys.first().map(|key| (key, evidence.inspector.label(*key)))?;
        // A set of listeners or sessions is meant to tell them apart by identity.
        let is_array = heap.array(first).is_some();
        (is_array || (is_map && evidence.diagnosis.is_own(first) && !is_lambda(&class)))
            .then_some(())?;
        // A key that only the table holds can never be looked up by its identity.
        keys.iter().all(|&key| heap.dominates(table, key)).then_some(())?;
        let contents: Vec<_> =
            keys.iter().map(|&key| contents(evidence, key)).collect::<Option<_>>()?;
        let repeats = keys.len() - contents.iter().unique().count();
        (10 * repeats >= keys.len()).then(|| {
            let (class, asked) = (simple(&class), keys.len());
            let advice = match is_array {
                true => "An array is equal only to itself; wrap it in a List, a String or a ByteBuffer.".to_owned(),
                false => format!("Give {class} equals() and hashCode(), or make it a record."),
            };
            Verdict::new(format!("{repeats} of {asked} sampled keys repeat another {class}, so no lookup finds them."), advice)
        })
    }
}

#[derive(PartialEq, Eq, Hash)]
enum Part {
    Bits(u64),
    Text(HeapText),
}

/// `None` for a key that is too large to compare, or has nothing to compare.
fn contents(evidence: &Evidence, key: Object) -> Option<Vec<Part>> {
    let heap = evidence.inspector.heap;
    let values = match heap.contents(key) {
        Contents::Instance(instance) => instance.fields().map(|(_, value)| value).collect_vec(),
        Contents::Array(array) => array.into_values().take(MAX_LENGTH + 1).collect(),
        Contents::Class(_) => return None,
    };
    let part = |value: &tenure_heap::Value| {
        let text =
            value.as_id().and_then(|id| evidence.inspector.heap_text(heap.find(id)?, MAX_LENGTH));
        text.filter(|it| !it.satisfies(|it| it.ends_with('…')))
            .map_or(Part::Bits(value.bits), Part::Text)
    };
    (1..=MAX_LENGTH).contains(&values.len()).then(|| values.iter().map(part).collect())
}
