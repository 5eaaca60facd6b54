//! Gets a heap dump out of a JVM or a core, and guards the target.

mod agent;
mod convert;
mod error;
mod job;
mod output;
mod redact;
mod rewrite;
mod target;

pub use agent::{AgentLink, Fork, ForkTerms};
pub use error::{Error, Result};
pub use job::{Job, Outcome, SnapshotCost};
pub use output::Output;
pub use rewrite::HprofFile;
#[cfg(target_os = "linux")]
pub use target::{
    AgentCost, Counters, Delay, Listed, Method, Running, await_ready, list, main_classes,
};
pub use target::{CoreDump, JvmMemory, StackFrame, Stacks};
