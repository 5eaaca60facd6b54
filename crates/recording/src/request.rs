//! What the command line asks of the agent: a line of text, a verb and then options.

use std::fmt;
use std::str::FromStr;

use crate::Settings;

/// Ends a recording in good order. A closed connection ends it too.
pub const STOP: &str = "stop\n";

/// Where a loaded agent listens, in the JVM's own view of files and pids.
pub fn socket_path(pid: u32) -> String {
    format!("/tmp/.tenure_pid{pid}")
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Request {
    Record(Settings),
    /// Bring the samples and the ledger in the heap up to date. The connection closes once they are.
    Publish,
}

impl fmt::Display for Request {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Request::Record(settings) => write!(out, "record {settings}"),
            Request::Publish => write!(out, "publish"),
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
            verb => Err(format!("the agent knows no request `{verb}`")),
        }
    }
}
