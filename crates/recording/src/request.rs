//! What the command line asks of the agent: a line of text, a verb and then options.

use std::ffi::CStr;
use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use crate::Settings;

/// What `Agent_OnAttach` returns in a JVM that has not finished starting.
pub const TOO_EARLY_TO_ATTACH: i32 = 2;

/// Ends a recording in good order. A closed connection ends it too.
pub const STOP: &str = "stop\n";

/// Where a loaded agent listens, in the JVM's own view of files and pids.
pub fn socket_path(pid: u32) -> String {
    format!("/tmp/.tenure_pid{pid}")
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Request {
    Record(Settings),
    /// Bring the samples and the ledger in the heap up to date. The connection closes once they are.
    Publish,
    /// Fork at a safepoint, and answer with [`SnapshotReply`]s. The copy lives while [`Lease`]s
    /// keep coming, and the connection closes once it is gone.
    Snapshot {
        /// Whether the kernel should kill the copy before any other process.
        is_killed_first: bool,
    },
    /// Make a huge page of each range that follows: an address and a length of 8 bytes each, in
    /// the machine's order. The connection closes after the last.
    Collapse,
}

impl fmt::Display for Request {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Request::Record(settings) => write!(out, "record {settings}"),
            Request::Publish => write!(out, "publish"),
            Request::Snapshot { is_killed_first: true } => write!(out, "snapshot"),
            Request::Snapshot { is_killed_first: false } => write!(out, "snapshot keep-score"),
            Request::Collapse => write!(out, "collapse"),
        }
    }
}

impl FromStr for Request {
    type Err = String;

    fn from_str(line: &str) -> Result<Request, String> {
        let mut words = line.split_whitespace();
        match words.next().unwrap_or_default() {
            "record" => {
                let mut settings = Settings::default();
                words.try_for_each(|option| settings.set(option))?;
                Ok(Request::Record(settings))
            }
            "publish" => Ok(Request::Publish),
            "snapshot" => {
                Ok(Request::Snapshot { is_killed_first: words.next() != Some("keep-score") })
            }
            "collapse" => Ok(Request::Collapse),
            verb => Err(format!("the agent knows no request `{verb}`")),
        }
    }
}

/// The process name of the JVM's copy.
pub const SNAPSHOT_NAME: &CStr = c"tenure-snapshot";

/// A line of the answer to [`Request::Snapshot`]. The first two come in either order.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SnapshotReply {
    /// With how long the JVM stood still.
    Forked(Duration),
    /// From the copy itself, with three descriptors: its memory, its maps, and a pipe that takes
    /// ranges to unmap, each an address and a length of 8 bytes in the machine's order.
    Memory,
    /// Another client has had the one copy for some seconds.
    Busy,
    /// Why there is no copy, or is none any more.
    Failed(String),
}

impl SnapshotReply {
    pub const MEMORY_LINE: &str = "memory\n";

    pub fn line(&self) -> String {
        match self {
            SnapshotReply::Forked(pause) => format!("forked {}\n", pause.as_micros()),
            SnapshotReply::Memory => SnapshotReply::MEMORY_LINE.to_owned(),
            SnapshotReply::Busy => "busy\n".to_owned(),
            SnapshotReply::Failed(reason) => format!("failed {}\n", reason.replace('\n', " ")),
        }
    }

    pub fn parse(line: &str) -> Option<SnapshotReply> {
        match line.split_once(' ').unwrap_or((line, "")) {
            ("forked", micros) => micros.parse().ok().map(Duration::from_micros).map(Self::Forked),
            ("memory", _) => Some(SnapshotReply::Memory),
            ("busy", _) => Some(SnapshotReply::Busy),
            ("failed", reason) => Some(SnapshotReply::Failed(reason.to_owned())),
            _ => None,
        }
    }
}

/// A byte from the command line: the tenths of a second that the copy may live without another.
#[derive(Clone, Copy, Debug)]
pub struct Lease(pub u8);

impl Lease {
    pub fn of(time: Duration) -> Lease {
        Lease(time.as_millis().div_ceil(100).try_into().unwrap_or(u8::MAX))
    }

    pub fn time(self) -> Duration {
        Duration::from_millis(100) * self.0.into()
    }
}
