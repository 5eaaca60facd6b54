//! The core of a JVM, which is read on any system.

use std::path::Path;

use anyhow::{Result, bail};
use tenure_capture::{CoreDump, Job, Output};

use super::CaptureOptions;
use super::taken::Taken;
use crate::UsageError;

pub fn open_core(path: &Path, options: &CaptureOptions, scratch: &Path) -> Result<CoreDump> {
    if let Some(sysroot) = options.sysroot.as_ref().filter(|sysroot| !sysroot.is_dir()) {
        bail!(UsageError(format!("--sysroot {} is not a folder", sysroot.display())));
    }
    Ok(CoreDump::open(path, options.sysroot.as_deref(), scratch)?)
}

pub fn dump_core(
    path: &Path,
    options: &CaptureOptions,
    scratch: &Path,
    job: &Job,
    out: &mut Output,
) -> Result<Taken> {
    Ok(Taken::from_file("core", open_core(path, options, scratch)?.dump(job, out)?))
}
