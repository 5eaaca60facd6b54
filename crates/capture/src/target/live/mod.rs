//! Running JVMs.

mod attach;
mod counters;
mod dumper;
mod freeze;
mod list;
mod ready;
mod running;
mod snapshot;
mod stall;

pub use attach::AgentCost;
pub use counters::Counters;
pub use list::{Listed, list};
pub use ready::{Delay, await_ready};
pub use running::{Method, Running};

use super::{Stacks, memory, reading};
