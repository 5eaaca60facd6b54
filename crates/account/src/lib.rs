//! One account of a JVM's resident memory, and its performance counters.
//!
//! Everything here only reads: no signal is sent, no thread stopped and nothing loaded.
//! The crate is empty on anything but Linux.

#![cfg(target_os = "linux")]

mod account;
mod cgroup;
mod claims;
mod error;
mod hotspot;
mod nmt;
mod owners;
mod part;
mod resident;
mod target;
mod watch;

pub use account::{Account, HeapUse, Malloc};
pub use cgroup::{Cgroup, Neighbour};
pub use error::{Error, Result};
pub use nmt::{Nmt, NmtCategory};
pub use part::{MappedFile, Part, PartName};
pub use target::Target;
pub use watch::{Gauge, Growth, Reason, Sample, Thresholds, Trigger};
