//! Follows a JVM through its performance counters, and tells when a dump is due.

mod counters;
mod gauge;
mod trigger;

pub(crate) use self::counters::Occupancy;
pub use self::gauge::{Gauge, Sample};
pub use self::trigger::{Growth, Reason, Thresholds, Trigger};
