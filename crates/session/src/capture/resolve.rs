//! Turns a pid or a core into an HPROF file in the cache.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result};
use tenure_capture::{Job, Output};
use tenure_files::Draft;

use super::core_file::dump_core;
use super::platform::{dump_pid, stacks_of_frozen};
use crate::Session;
use crate::archive::Wanted;
use crate::cache::{CORE_DUMP_PREFIX, Cache, fingerprint};
use crate::capture::taken::{Cost, Taken, pause_text};
use crate::capture::{CaptureOptions, Resolved, Source};

const KEEPING_RULE: &str = "The first tenure command after a day without use removes it; `tenure cache clear` does so now.";

/// Anything but a pid, a core or an archive passes through untouched. The JVM's own dumper leaves out the
/// states of threads, so a brief freeze follows it where they are needed.
pub fn resolve(
    session: &Session,
    source: &OsStr,
    options: &CaptureOptions,
    needs_thread_states: bool,
) -> Result<Resolved> {
    let source = session.unpack(Path::new(source), Wanted::Heap)?;
    let pid = match Source::of(source.as_os_str()) {
        Source::Pid(pid) => pid,
        Source::Core(path) => return from_core(path, options, session),
        Source::Other(path) => return Ok(Resolved::at(path)),
    };
    let (mut resolved, taken) = from_pid(pid, options, session)?;
    if needs_thread_states && taken.outcome.facts.threads.is_empty() {
        match stacks_of_frozen(session, pid, options) {
            Ok(stacks) => {
                let reason = "its dump lacks the states of threads";
                session
                    .user
                    .tell(&format!("It also {}", pause_text(stacks.pause, "freeze", reason)));
                resolved.facts = Some(stacks.facts);
            }
            Err(error) => resolved.caveats.warnings.push(format!("no thread states: {error:#}")),
        }
    }
    Ok(resolved)
}

fn from_pid(pid: u32, options: &CaptureOptions, session: &Session) -> Result<(Resolved, Taken)> {
    let now = humantime::format_rfc3339_millis(SystemTime::now()).to_string();
    let name = format!("pid{pid}-{}.hprof", now.replace([':', '-'], ""));
    let (resolved, taken) = store(&trimmed_folder(session)?.join(name), session, |job, out| {
        dump_pid(session, pid, options, job, out)
    })?;
    let reason = taken.reason.as_deref().unwrap_or_default();
    session
        .user
        .tell(&format!("JVM {pid} {}", pause_text(taken.outcome.pause, taken.method, reason)));
    for sentence in taken.outcome.cost.map(Cost::from).iter().flat_map(Cost::sentences) {
        session.user.tell(&sentence);
    }
    if !resolved.is_temporary() {
        session
            .user
            .tell(&format!("Its dump is kept for at least a day as {}", resolved.path.display()));
        session.user.tell(KEEPING_RULE);
        Cache::locate(session)?.over_limit_warning().inspect(|warning| session.user.warn(warning));
    }
    Ok((resolved, taken))
}

fn from_core(core: &Path, options: &CaptureOptions, session: &Session) -> Result<Resolved> {
    let folder = session.work_folder()?;
    let sysroot = options.sysroot.as_ref().map(|sysroot| sysroot.canonicalize().ok());
    let name = format!("{CORE_DUMP_PREFIX}{:016x}.hprof", fingerprint(core, sysroot)?);
    if !session.no_cache && folder.join(&name).is_file() {
        Cache::locate(session)?.renew(&folder.join(&name));
        return Ok(Resolved::at(folder.join(name)));
    }
    let folder = trimmed_folder(session)?;
    let convert = |job: &Job, out: &mut Output| dump_core(core, options, &folder, job, out);
    let (mut resolved, taken) = store(&folder.join(name), session, convert)?;
    // Not to be found again: by then the missing files may be there.
    if taken.outcome.lacked_files && !resolved.is_temporary() {
        let aside = resolved.path.with_extension("partial.hprof");
        std::fs::rename(std::mem::replace(&mut resolved.path, aside.clone()), aside)?;
    }
    Ok(resolved)
}

/// Where dumps go, once the cache is within its limit.
fn trimmed_folder(session: &Session) -> Result<PathBuf> {
    if !session.no_cache {
        Cache::locate(session)?.trim();
    }
    session.work_folder()
}

fn store(
    path: &Path,
    session: &Session,
    take: impl FnOnce(&Job, &mut Output) -> Result<Taken>,
) -> Result<(Resolved, Taken)> {
    let (mut resolved, mut out) = if session.no_cache {
        let folder = path.parent().unwrap_or(path);
        let draft = Draft::private_for(path)
            .with_context(|| format!("cannot write in {}", folder.display()))?;
        let (path, out) = (draft.path_for_reading(), draft.file.try_clone()?);
        (Resolved { draft: Some(draft), ..Resolved::at(path) }, Output::nameless(out, folder))
    } else {
        (Resolved::at(path), Output::file(path, true)?)
    };
    let taken = take(&Job::new(&session.user.progress()), &mut out)?;
    out.finish()?;
    resolved.caveats.warnings.clone_from(&taken.outcome.warnings);
    Ok((resolved, taken))
}
