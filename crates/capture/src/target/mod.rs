//! Running JVMs and their cores.

mod attach;
mod core_dump;
mod counters;
mod dumper;
mod freeze;
mod libjvm;
mod list;
mod memory;
mod reading;
mod ready;
mod running;
mod snapshot;
mod stall;

pub use attach::AgentCost;
pub use core_dump::CoreDump;
pub use counters::Counters;
pub use list::{Listed, list};
pub use memory::JvmMemory;
pub use reading::{StackFrame, Stacks};
pub use ready::{Delay, await_ready};
pub use running::{Method, Running};
