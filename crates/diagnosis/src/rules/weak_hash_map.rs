//! A `WeakHashMap` whose values hold their own keys.

use tenure_analysis::Role;
use tenure_analysis::names::simple_member;
use tenure_heap::Object;

use super::{Evidence, Rule, Verdict};
use crate::commonest;

const ASKED: usize = 20;
const MAX_VISITED: usize = 200;

pub struct WeakHashMap;

impl Rule for WeakHashMap {
    fn name(&self) -> &'static str {
        "weak_hash_map"
    }

    fn examine(&self, evidence: &Evidence) -> Option<Verdict> {
        let map = evidence.around("java.util.WeakHashMap")?;
        let entries = evidence.inspector.entries(map).take(ASKED);
        let pairs: Vec<_> =
            entries.filter_map(|it| it.key.object().zip(it.value.object())).collect();
        let fields = pairs.iter().filter_map(|&(key, value)| {
            let holder = holder_of(evidence, key, value)?;
            Some(evidence.diagnosis.field(holder, key))
        });
        let (field, _) = commonest(fields).filter(|&(_, alike)| 2 * alike > pairs.len())?;
        let by =
            field.map(|it| format!(", in {}", simple_member(&it.to_string()))).unwrap_or_default();
        Some(Verdict::new(
            format!(
                "The values of this WeakHashMap hold their own keys{by}, so no entry is ever removed."
            ),
            "Let the value hold its key through a WeakReference, or not at all.",
        ))
    }
}

/// The object by which the value strongly holds the key.
fn holder_of(evidence: &Evidence, key: Object, value: Object) -> Option<Object> {
    let (mut reached, mut place) = (vec![value], 0);
    while let Some(&object) = reached.get(place) {
        let links = evidence.inspector.heap.references(object).take(MAX_VISITED);
        for held in links.filter(|link| !link.strength.is_weak()).map(|link| link.to) {
            if held == key {
                return Some(object);
            }
            let is_plain = matches!(evidence.inspector.role(held), Role::Data | Role::Plumbing);
            reached.extend(
                (is_plain && reached.len() < MAX_VISITED && !reached.contains(&held))
                    .then_some(held),
            );
        }
        place += 1;
    }
    (key == value).then_some(value)
}
