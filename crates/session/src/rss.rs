//! Where the resident memory of a JVM is, once or as a series.

use std::ffi::OsString;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use schemars::JsonSchema;
use serde::Serialize;
use tenure_account::{Account, Target};
use tenure_files::{Content, Destination};

use crate::capture::Source;
use crate::watch::{now, wait};
use crate::{Answer, Caveats, Session, UsageError, output};

/// A JVM that fails to be read this often in a row will not be read again.
const MAX_FAILURES: u32 = 5;

pub struct RssRequest {
    /// A pid or a core.
    pub source: OsString,
    /// Bounds the lists of files and of processes.
    pub limit: usize,
    pub sysroot: Option<PathBuf>,
}

#[derive(Serialize, JsonSchema)]
pub struct ResidentMemory {
    /// Neither is known for a core.
    pub time: Option<String>,
    pub pid: Option<u32>,
    #[serde(flatten)]
    pub account: Account,
}

impl RssRequest {
    pub fn once(&self, session: &Session) -> Result<Answer<ResidentMemory>> {
        match Source::of(&self.source) {
            Source::Pid(pid) => Ok(self.answer(Some(pid), Target::find(pid)?.account()?)),
            Source::Core(path) => {
                let scratch = session.scratch_folder();
                Ok(self.answer(None, Account::of_core(path, self.sysroot.as_deref(), &scratch)?))
            }
            Source::Other(path) => {
                File::open(path).with_context(|| format!("cannot read {}", path.display()))?;
                bail!("{} is not a core file; name a pid, or a core of the JVM", path.display())
            }
        }
    }

    /// Appends a line of JSON to `output`, or else to standard output, until the JVM ends.
    pub fn follow(
        &self,
        session: &Session,
        interval: Duration,
        output: Option<&Path>,
    ) -> Result<()> {
        let Source::Pid(pid) = Source::of(&self.source) else {
            bail!(UsageError("--every is for a running JVM, and SOURCE is a file".into()))
        };
        let destination = output::destination(output, Content::Series, &[])?;
        let target = Target::find(pid)?;
        let file = destination.as_ref().map(Destination::append).transpose()?;
        let mut failures_left = 0;
        loop {
            let start = Instant::now();
            let account = target.account();
            // An account that the JVM's end cut short would be the last line, and wrong.
            if !target.is_alive() {
                session.user.tell(&format!("JVM {pid} has ended."));
                return Ok(());
            }
            match account.map(|account| self.answer(Some(pid), account)) {
                Ok(answer) => {
                    match &file {
                        Some(file) => append_line(file, &answer)?,
                        None => answer.write_json_line(std::io::stdout())?,
                    }
                    failures_left = MAX_FAILURES - 1;
                }
                Err(error) if failures_left == 0 => return Err(error.into()),
                Err(error) => {
                    session
                        .user
                        .warn(&format!("a line is left out: {:#}", anyhow::Error::from(error)));
                    failures_left -= 1;
                }
            }
            wait(start, interval, || target.is_alive());
        }
    }

    fn answer(&self, pid: Option<u32>, mut account: Account) -> Answer<ResidentMemory> {
        account.parts.iter_mut().for_each(|part| part.files.truncate(self.limit));
        account.cgroup.iter_mut().for_each(|cgroup| cgroup.other_processes.truncate(self.limit));
        let caveats = Caveats { partial: account.partial, warnings: account.warnings.clone() };
        Answer::new(ResidentMemory { time: pid.map(|_| now()), pid, account }, caveats)
    }
}

/// A line that a full disk cut short is taken back, since the next would join it.
fn append_line(file: &File, answer: &Answer<ResidentMemory>) -> std::io::Result<()> {
    let length = file.metadata()?.len();
    answer.write_json_line(file).inspect_err(|_| drop(file.set_len(length)))
}
