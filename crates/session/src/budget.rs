//! The verdict on budgets, for heaps and recordings alike.

use anyhow::{Result, ensure};
use tenure_analysis::budgets::Budget;

use crate::Caveats;

pub enum Verdict {
    Within,
    /// With the sentences that say so.
    Over(Vec<String>),
}

/// Fails where a partial input cannot show that the budgets are kept.
pub fn verdict(budgets: &[Budget], caveats: &Caveats) -> Result<Verdict> {
    let over: Vec<_> = budgets.iter().filter(|it| !it.passed).map(Budget::sentence).collect();
    if !over.is_empty() {
        return Ok(Verdict::Over(over));
    }
    ensure!(
        budgets.is_empty() || !caveats.partial,
        "an input is partial, so it cannot show that the budget is kept; take it again"
    );
    Ok(Verdict::Within)
}
