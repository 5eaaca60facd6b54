//! The verdict on `--max-growth`, for heaps and recordings alike.

use anyhow::{Result, ensure};
use tenure_words::bytes;

use crate::Caveats;

pub enum Verdict {
    Within,
    /// With the sentence that says so.
    Over(String),
}

/// Fails where a partial input cannot show that the growth is within the budget.
pub fn check_growth(growth: i64, budget: Option<u64>, caveats: &Caveats) -> Result<Verdict> {
    let Some(budget) = budget else { return Ok(Verdict::Within) };
    if let Some(growth) = u64::try_from(growth).ok().filter(|&growth| growth > budget) {
        let (growth, budget) = (bytes(growth), bytes(budget));
        return Ok(Verdict::Over(format!(
            "The growth of {growth} is over the budget of {budget}."
        )));
    }
    ensure!(
        !caveats.partial,
        "an input is partial, so it cannot show that the growth is within --max-growth; take it again"
    );
    Ok(Verdict::Within)
}
