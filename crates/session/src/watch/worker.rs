//! Runs a step in a process of its own: the same command, with the step in its environment.

use std::io::{self, Read, Write};
use std::process::{Child, Command, Stdio};
use std::thread::JoinHandle;

use anyhow::Result;

use super::steps::{Failure, Outcome, Step};

const VARIABLE: &str = "TENURE_WATCH_STEP";

/// It is ended when dropped.
pub struct Worker {
    child: Child,
    reply: Option<JoinHandle<io::Result<Vec<u8>>>>,
}

impl Worker {
    pub fn start(mut command: Command, step: &Step) -> Result<Worker, Failure> {
        let step = serde_json::to_string(step).map_err(Failure::other)?;
        let mut child =
            command.env(VARIABLE, step).stdout(Stdio::piped()).spawn().map_err(Failure::other)?;
        let read = |mut out: std::process::ChildStdout| {
            std::thread::spawn(move || {
                let mut bytes = Vec::new();
                out.read_to_end(&mut bytes).map(|_| bytes)
            })
        };
        Ok(Worker { reply: child.stdout.take().map(read), child })
    }

    /// What is resident and belongs to no file.
    pub fn private_bytes(&self) -> Option<u64> {
        let figures = std::fs::read_to_string(format!("/proc/{}/statm", self.child.id())).ok()?;
        let mut pages = figures.split(' ').skip(1).flat_map(str::parse::<u64>);
        let (resident, shared) = (pages.next()?, pages.next()?);
        Some(resident.saturating_sub(shared) * rustix::param::page_size() as u64)
    }

    pub fn is_done(&self) -> bool {
        self.reply.as_ref().is_none_or(JoinHandle::is_finished)
    }

    pub fn finish(mut self) -> Result<Outcome, Failure> {
        let reply =
            self.reply.take().and_then(|reader| reader.join().ok()?.ok()).unwrap_or_default();
        let status = self.child.wait().map_err(Failure::other)?;
        serde_json::from_slice(&reply)
            .unwrap_or_else(|_| Err(Failure::other(format!("its process ended with {status}"))))
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

/// The step that this process was started for, if any.
pub fn requested_step() -> Result<Option<Step>> {
    Ok(std::env::var(VARIABLE).ok().map(|text| serde_json::from_str(&text)).transpose()?)
}

pub fn reply(outcome: &Result<Outcome, Failure>) -> Result<()> {
    Ok(writeln!(io::stdout(), "{}", serde_json::to_string(outcome)?)?)
}
