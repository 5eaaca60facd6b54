//! What a dump has lost, and whether that leaves the graph of objects whole.

use serde::{Deserialize, Serialize};
use tenure_hprof::facts::Facts;
use tenure_hprof::read::{Damage, LossKind};

/// A badly damaged file would otherwise bury the result in warnings.
const MAX_DAMAGE_SHOWN: usize = 20;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Loss {
    pub kind: LossKind,
    /// Where and why, for the user.
    pub what: String,
}

/// The losses that the dumper noted, and then the damage to the file.
pub(super) fn list(mut damage: Vec<Damage>, facts: &Facts) -> Vec<Loss> {
    damage.sort_by_key(|damage| damage.offset);
    let (shown, rest) = damage.split_at(damage.len().min(MAX_DAMAGE_SHOWN));
    let noted = facts.partial.iter().map(|it| Loss { kind: facts.loss_kind(), what: it.clone() });
    let shown = shown.iter().map(|it| Loss { kind: it.kind, what: it.to_string() });
    let rest = rest.first().map(|first| Loss {
        kind: rest.iter().find(|it| it.kind == LossKind::References).unwrap_or(first).kind,
        what: format!("from offset {}: {} more places are damaged", first.offset, rest.len()),
    });
    noted.chain(shown).chain(rest).collect()
}
