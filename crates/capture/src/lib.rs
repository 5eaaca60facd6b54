//! Gets a heap dump out of a JVM or a core, and guards the target.

mod agent;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod convert;
mod error;
mod job;
mod output;
mod redact;
mod rewrite;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod target;

pub use agent::{AgentLink, Fork, ForkTerms};
pub use error::{Error, Result};
pub use job::{Job, Outcome, SnapshotCost};
pub use output::Output;
pub use rewrite::HprofFile;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
pub use target::{
    AgentCost, CoreDump, Delay, Listed, Method, Running, StackFrame, Stacks, await_ready, list,
};
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
pub use target::{Counters, JvmMemory};
