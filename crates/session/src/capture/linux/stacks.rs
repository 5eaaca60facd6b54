//! The threads of a running JVM, without a dump.

use anyhow::Result;
use tenure_capture::{Job, Method};

use super::agent::Link;
use super::method::{find_running, max_pause};
use super::signals::SUSPENDING;
use crate::Session;
use crate::capture::CaptureOptions;

pub fn stacks_of_frozen(
    session: &Session,
    pid: u32,
    options: &CaptureOptions,
) -> Result<tenure_capture::Stacks> {
    let jvm = find_running(session, pid)?;
    Ok(SUSPENDING.hold_during(|_| jvm.stacks(max_pause(options)))?)
}

pub fn stacks_of_copy(
    session: &Session,
    pid: u32,
    options: &CaptureOptions,
) -> Result<tenure_capture::Stacks> {
    let (jvm, link) = (find_running(session, pid)?, Link::new(session, pid, options)?);
    jvm.check(Method::Snapshot)?;
    link.prepare(&jvm)?;
    Ok(jvm.stacks_of_copy(&Job { agent: Some(&link), ..Job::new(&|_, _, _| {}) })?)
}
