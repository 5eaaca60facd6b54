//! Turns a pid or a core into an HPROF file in the cache.

use std::ffi::OsStr;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result};
use tenure_capture::{Job, Output};

use super::super::source::{Cost, Resolved, Source, SourceArgs, Taken, pause_text, work_folder};
use super::stacks::of_pid;
use super::take::{dump_core, dump_pid};
use crate::cache::{CORE_DUMP_PREFIX, Cache};
use crate::commands::Global;
use crate::output;
use crate::progress::Progress;

const KEEPING_RULE: &str = "The first tenure command after a day without use removes it; `tenure cache clear` does so now.";

/// Anything but a pid or a core passes through untouched.
pub fn resolve(source: &OsStr, args: &SourceArgs, global: &Global) -> Result<Resolved> {
    match Source::of(source) {
        Source::Pid(pid) => Ok(from_pid(pid, args, global)?.0),
        Source::Core(path) => from_core(path, args, global),
        Source::Other(path) => Ok(Resolved::at(path)),
    }
}

/// As `resolve`, with the states of the threads where the JVM's own dumper leaves them out.
pub fn resolve_with_states(source: &OsStr, args: &SourceArgs, global: &Global) -> Result<Resolved> {
    let Source::Pid(pid) = Source::of(source) else { return resolve(source, args, global) };
    let (mut resolved, taken) = from_pid(pid, args, global)?;
    if taken.outcome.facts.threads.is_empty() {
        match of_pid(pid) {
            Ok(stacks) => {
                let reason = "its dump lacks the states of threads";
                output::tell(&format!("It also {}", pause_text(stacks.pause, "freeze", reason)));
                resolved.facts = Some(stacks.facts);
            }
            Err(error) => resolved.caveats.warnings.push(format!("no thread states: {error:#}")),
        }
    }
    Ok(resolved)
}

fn from_pid(pid: u32, args: &SourceArgs, global: &Global) -> Result<(Resolved, Taken)> {
    let now = humantime::format_rfc3339_millis(SystemTime::now()).to_string();
    let name = format!("pid{pid}-{}.hprof", now.replace([':', '-'], ""));
    let (resolved, taken) = store(&trimmed_folder(global)?.join(name), global, |job, out| {
        dump_pid(pid, args, job, out)
    })?;
    let reason = taken.reason.as_deref().unwrap_or_default();
    output::tell(&format!("JVM {pid} {}", pause_text(taken.outcome.pause, taken.method, reason)));
    for sentence in taken.outcome.cost.map(Cost::from).iter().flat_map(Cost::sentences) {
        output::tell(&sentence);
    }
    if !resolved.is_temporary() {
        output::tell(&format!(
            "Its dump is kept for at least a day as {}",
            resolved.path.display()
        ));
        output::tell(KEEPING_RULE);
        Cache::locate(global)?.over_limit_warning().inspect(|warning| output::warn(warning));
    }
    Ok((resolved, taken))
}

fn from_core(core: &Path, args: &SourceArgs, global: &Global) -> Result<Resolved> {
    let folder = work_folder(global)?;
    let name = format!("{CORE_DUMP_PREFIX}{:016x}.hprof", fingerprint(core, args)?);
    if !global.no_cache && folder.join(&name).is_file() {
        Cache::locate(global)?.renew(&folder.join(&name));
        return Ok(Resolved::at(folder.join(name)));
    }
    let folder = trimmed_folder(global)?;
    let convert = |job: &Job, out: &mut Output| dump_core(core, args, &folder, job, out);
    let (mut resolved, taken) = store(&folder.join(name), global, convert)?;
    // Not to be found again: by then the missing files may be there.
    if taken.outcome.lacked_files && !resolved.is_temporary() {
        let aside = resolved.path.with_extension("partial.hprof");
        std::fs::rename(std::mem::replace(&mut resolved.path, aside.clone()), aside)?;
    }
    Ok(resolved)
}

/// Where dumps go, once the cache is within its limit.
fn trimmed_folder(global: &Global) -> Result<PathBuf> {
    if !global.no_cache {
        Cache::locate(global)?.trim();
    }
    work_folder(global)
}

/// Changes with whatever could change a core's dump.
fn fingerprint(core: &Path, args: &SourceArgs) -> Result<u64> {
    let file = core.metadata().with_context(|| format!("cannot read {}", core.display()))?;
    let mut hasher = DefaultHasher::new();
    (file.dev(), file.ino(), file.len(), file.ctime(), file.ctime_nsec()).hash(&mut hasher);
    args.sysroot.as_ref().map(|sysroot| sysroot.canonicalize().ok()).hash(&mut hasher);
    env!("CARGO_PKG_VERSION").hash(&mut hasher);
    Ok(hasher.finish())
}

fn store(
    path: &Path,
    global: &Global,
    take: impl FnOnce(&Job, &mut Output) -> Result<Taken>,
) -> Result<(Resolved, Taken)> {
    let (mut resolved, mut out) = if global.no_cache {
        let folder = path.parent().unwrap_or(path);
        let file = tempfile::tempfile_in(folder)
            .with_context(|| format!("cannot write in {}", folder.display()))?;
        let (path, out) = (format!("/proc/self/fd/{}", file.as_raw_fd()), file.try_clone()?);
        (Resolved { nameless: Some(file), ..Resolved::at(path) }, Output::nameless(out, folder))
    } else {
        (Resolved::at(path), Output::file(path, true)?)
    };
    let progress = Progress::start();
    let taken =
        take(&Job::new(&|phase, done, total| progress.update(phase, done, total)), &mut out)?;
    out.finish()?;
    resolved.caveats.warnings.clone_from(&taken.outcome.warnings);
    Ok((resolved, taken))
}
