//! Running JVMs.

mod attach;
mod copy;
mod counters;
mod dumper;
mod estimate;
mod freeze;
mod list;
mod ready;
mod running;
mod snapshot;
mod stall;

pub use attach::AgentCost;
pub use counters::Counters;
pub use list::{Listed, list, main_classes};
pub use ready::{Delay, await_ready};
pub use running::{Method, Running};

use super::{Stacks, memory, reading};
