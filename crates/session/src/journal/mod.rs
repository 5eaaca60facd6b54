//! The series that `watch` keeps of one JVM: a header, then a line of JSON for each entry.
//!
//! Users store these files, so a later version must read them. Keys and entries are only ever added.

mod growth;
mod read;
#[cfg(target_os = "linux")]
mod write;

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tenure_analysis::diff::steady::GrowthStep;
use tenure_heap::Frame;

pub use self::growth::{GrownPart, grown_parts};
pub(crate) use self::read::{Journal, journals_at};
#[cfg(target_os = "linux")]
pub(crate) use self::write::JournalWriter;

const VERSION: u32 = 1;
/// The name of each file that a watch writes starts with this.
#[cfg(target_os = "linux")]
pub(crate) const FILE_PREFIX: &str = "watch-";

#[derive(Serialize, Deserialize)]
pub(crate) struct Header {
    /// The format's version. As the first key, it also tells these files from others.
    tenure_watch: u32,
    pub pid: u32,
    pub main: String,
    pub started_unix_ms: u64,
    /// The user asked for a number of dumps, so no later watch may remove them.
    pub keeps_dumps: bool,
}

#[cfg(target_os = "linux")]
impl Header {
    pub fn new(pid: u32, main: String, started_unix_ms: u64, keeps_dumps: bool) -> Header {
        Header { tenure_watch: VERSION, pid, main, started_unix_ms, keeps_dumps }
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Line {
    pub unix_ms: u64,
    pub entry: Entry,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Entry {
    Sample(Figures),
    Account(Parts),
    /// The JVM came near its limit.
    Incident,
    /// The names of files are relative to the journal's folder.
    Dump {
        file: String,
        reason: DumpReason,
    },
    NativeStacks {
        file: String,
    },
    Threads(Vec<LikeThreads>),
    /// What grew by holder since the dump before.
    Growth(GrowthStep),
    /// Why some evidence was not taken.
    Missed(String),
    End(End),
}

/// What costs the JVM nothing to read.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Figures {
    pub heap_used: u64,
    pub heap_committed: u64,
    /// The heap in use without eden, promoted garbage included. Null before the first collection.
    pub after_gc: Option<u64>,
    pub rss: u64,
    /// This and the two pause times count from the sample before.
    pub collections: u64,
    pub paused_ms: f64,
    pub longest_pause_ms: f64,
    pub threads: Option<u64>,
    /// Those that are loaded now.
    pub classes: Option<u64>,
    /// Null unless a cgroup limits the JVM's memory.
    pub cgroup: Option<CgroupFigures>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
pub struct CgroupFigures {
    /// Without cached files, which the kernel drops before it kills.
    pub usage: u64,
    pub limit: u64,
    pub oom_kills: Option<u64>,
    /// Until the limit is reached at the present rate. Null unless usage is rising.
    pub time_left_s: Option<f64>,
}

/// As `tenure rss` names them.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Part {
    JavaHeap,
    Metaspace,
    CodeCache,
    ThreadStacks,
    GcStructures,
    DirectBuffers,
    MappedBuffers,
    MallocInUse,
    MallocFree,
    Libraries,
    Unexplained,
    /// What the cgroup is charged for beyond the JVM's RSS: other processes, tmpfs and the kernel.
    RestOfCgroup,
}

impl Part {
    pub fn label(self) -> &'static str {
        match self {
            Part::JavaHeap => "Java heap",
            Part::Metaspace => "Metaspace",
            Part::CodeCache => "Code cache",
            Part::ThreadStacks => "Thread stacks",
            Part::GcStructures => "GC structures",
            Part::DirectBuffers => "Direct buffers",
            Part::MappedBuffers => "Mapped buffers",
            Part::MallocInUse => "malloc, in use",
            Part::MallocFree => "malloc, free",
            Part::Libraries => "Libraries",
            Part::Unexplained => "Other native memory",
            Part::RestOfCgroup => "Other processes, tmpfs and the kernel",
        }
    }

    /// Whether objects in the heap keep this memory, so that a heap dump tells who does.
    pub fn is_held_by_heap(self) -> bool {
        matches!(self, Part::JavaHeap | Part::Metaspace | Part::DirectBuffers | Part::MappedBuffers)
    }

    pub fn is_native(self) -> bool {
        matches!(self, Part::MallocInUse | Part::Unexplained)
    }
}

/// Resident bytes.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Parts {
    pub bytes: BTreeMap<Part, u64>,
    /// The loaded libraries that belong to neither the JDK nor the system.
    pub own_libraries: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum DumpReason {
    Baseline,
    Growth,
    Pause,
    Incident,
}

#[derive(Serialize, Deserialize)]
pub struct LikeThreads {
    pub count: u64,
    pub name: String,
    pub state: Option<String>,
    pub frames: Vec<Frame>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum End {
    /// The cgroup's count of kills rose as the JVM ended.
    OomKill,
    /// That count stayed as it was, or the JVM had no cgroup.
    Exit,
    /// The cgroup went with the JVM, before its count could be read.
    Vanished,
    WatchEnded,
}

/// In UTC.
pub fn timestamp(unix_ms: u64) -> String {
    /// The formatter ends with the year 9999.
    const LATEST: u64 = 250_000_000_000_000;
    let time = std::time::UNIX_EPOCH + std::time::Duration::from_millis(unix_ms.min(LATEST));
    humantime::format_rfc3339_millis(time).to_string()
}
