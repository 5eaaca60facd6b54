//! Garbage collection over time: logs are read into a [`Timeline`], and all else is computed
//! from that, wherever it came from.

mod levels;
mod live;
mod read;
mod shifts;
mod summary;
mod timeline;

pub use live::{LiveSize, Point};
pub use read::{GcLog, LogReader, UnknownLine};
pub use shifts::{LiveShift, PauseShift, PhaseChange};
pub use summary::{PauseStats, Summary};
pub use timeline::{Clock, HeapSample, Pause, Phase, Reach, Timeline};

/// Reorders `values`. NaN if there are none.
fn median(values: &mut [f64]) -> f64 {
    if values.is_empty() {
        return f64::NAN;
    }
    *values.select_nth_unstable_by(values.len() / 2, f64::total_cmp).1
}
