//! Running JVMs and their cores. A core is read on any system.

mod core_dump;
mod libjvm;
#[cfg(target_os = "linux")]
mod live;
mod memory;
mod reading;

pub use core_dump::CoreDump;
#[cfg(target_os = "linux")]
pub use live::{
    AgentCost, Counters, Delay, Listed, Method, Running, await_ready, list, main_classes,
};
pub use memory::JvmMemory;
pub use reading::{StackFrame, Stacks};
