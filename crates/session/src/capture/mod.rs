//! Running JVMs and cores, and the way from any source to an HPROF file.

mod core_file;
mod dump;
#[cfg(target_os = "linux")]
mod linux;
mod resolve;
mod source;
mod stacks;
mod taken;
#[cfg(not(target_os = "linux"))]
mod unsupported;

use schemars::JsonSchema;
use serde::Serialize;
use tenure_analysis::threads::Threads;
use tenure_hprof::facts::Crash;

pub use self::dump::{DumpRequest, WrittenDump};
#[cfg(target_os = "linux")]
use self::linux as platform;
#[cfg(target_os = "linux")]
pub(crate) use self::platform::connect_for_recording;
pub use self::platform::list_jvms;
#[cfg(target_os = "linux")]
pub(crate) use self::platform::{ENDING, dump_pid};
pub(crate) use self::resolve::resolve;
pub use self::source::{CaptureOptions, MethodChoice, SourceVersion};
pub(crate) use self::source::{Resolved, Source, is_pid};
pub use self::stacks::stacks;
pub use self::taken::{Cost, pause_text};
#[cfg(not(target_os = "linux"))]
use self::unsupported as platform;

/// The threads of a process, read without a dump.
#[derive(Serialize, JsonSchema)]
pub struct Stacks {
    #[serde(flatten)]
    pub threads: Threads,
    pub crash: Option<Crash>,
    pub pause_ms: f64,
}

#[derive(Serialize, JsonSchema)]
pub struct Jvms {
    pub jvms: Vec<ListedJvm>,
}

/// What cannot be learned without the right to read a JVM's memory is `None`.
#[derive(Serialize, JsonSchema)]
pub struct ListedJvm {
    pub pid: u32,
    pub main: String,
    pub version: Option<String>,
    pub collector: Option<String>,
    pub heap_used: Option<u64>,
    pub uid: u32,
    pub container_pid: Option<u32>,
}
