//! The files of a recording: their names, their rotation, and their conversion when finished.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result, bail, ensure};
use tenure_files::{Content, Destination};
use tenure_profile::{Format, Recording, View};
use tenure_recorder::Writer;
use tenure_recording::Record;

use super::RecordRequest;
use crate::output::{self, is_standard_output};
use crate::recording::{self, FORMATS, WrittenProfile, format_of};
use crate::{Answer, UsageError, User};

/// Fails now for what would otherwise fail after the JVM has been touched.
pub fn check(request: &RecordRequest) -> Result<()> {
    let output = &request.output;
    if format_of(output).is_none() && output.extension().is_none_or(|ending| ending != "tenure") {
        bail!(UsageError(format!("the name after -o must end in .tenure, {FORMATS}")));
    }
    let settings = &request.settings;
    let is_recorded = |view: &View| match view {
        View::Alloc => settings.alloc,
        View::Native | View::NativeLeaks => settings.nativemem,
        View::References | View::Copies | View::Pins => settings.jni,
    };
    if let Some(view) = request.detail.view.filter(|view| !is_recorded(view)) {
        bail!(UsageError(format!("--view {} needs -e {}", view.name(), view.event())));
    }
    if is_standard_output(output) {
        ensure!(
            request.rotate.is_none(),
            UsageError("--rotate needs a file's name after -o".into())
        );
        return Ok(());
    }
    let first = request.rotate.map_or(output.clone(), |_| stamped(output, SystemTime::now()));
    destination(&first).map(drop)
}

/// `None` is standard output.
fn destination(path: &Path) -> Result<Option<Destination>> {
    match format_of(path) {
        Some(format) => recording::destination(path, format, &[]),
        None => output::destination(Some(path), Content::Recording, &[]),
    }
}

/// Keeps an earlier recording of that name, and says where.
fn create_recording(user: &dyn User, path: &Path) -> std::io::Result<(File, PathBuf)> {
    let (file, earlier) = tenure_recording::create(path)?;
    if let Some(earlier) = earlier {
        user.tell(&format!("The earlier {} is kept as {}", path.display(), earlier.display()));
    }
    Ok((file, path.to_owned()))
}

/// One output. Its records go to disk as they come, so that they outlast a kill.
struct Part {
    output: PathBuf,
    format: Option<Format>,
    records: PathBuf,
}

pub struct Files<'a> {
    user: &'static dyn User,
    request: &'a RecordRequest,
    writer: Writer<File>,
    current: Part,
    started: (Instant, SystemTime),
    /// When the current file began.
    from: Duration,
    finished: VecDeque<PathBuf>,
}

impl<'a> Files<'a> {
    pub fn create(user: &'static dyn User, request: &'a RecordRequest) -> Result<Files<'a>> {
        let started = (Instant::now(), SystemTime::now());
        let (current, file) = Part::create(user, request, started.1)?;
        let writer = Writer::new(file, request.rotate.is_some());
        Ok(Files {
            user,
            request,
            writer,
            current,
            started,
            from: Duration::ZERO,
            finished: VecDeque::new(),
        })
    }

    pub fn elapsed(&self) -> Duration {
        self.started.0.elapsed()
    }

    pub fn write(&mut self, records: Vec<Record>) -> Result<()> {
        self.writer.write(records).with_context(|| self.current.write_failure())
    }

    pub fn rotate_when_due(&mut self) -> Result<()> {
        let now = self.elapsed();
        if self.request.rotate.is_none_or(|period| now - self.from < period) {
            return Ok(());
        }
        let (next, file) = Part::create(self.user, self.request, self.started.1 + now)?;
        self.writer.rotate(now, file).with_context(|| self.current.write_failure())?;
        self.from = now;
        let done = std::mem::replace(&mut self.current, next);
        let written = done.finish(self.request, &mut self.finished)?;
        written.caveats.warnings.iter().for_each(|warning| self.user.warn(warning));
        self.user.tell(&written.result.sentence());
        Ok(())
    }

    pub fn finish(mut self) -> Result<Answer<WrittenProfile>> {
        self.current.finish(self.request, &mut self.finished)
    }
}

impl Part {
    fn create(
        user: &'static dyn User,
        request: &RecordRequest,
        now: SystemTime,
    ) -> Result<(Part, File)> {
        let format = format_of(&request.output);
        let output = match request.rotate {
            Some(_) => stamped(&request.output, now),
            None => request.output.clone(),
        };
        let (file, records) = match format {
            None => create_recording(user, &output),
            Some(_) => spool_for(&output),
        }
        .with_context(|| format!("cannot write {}", output.display()))?;
        Ok((Part { output, format, records }, file))
    }

    fn write_failure(&self) -> String {
        format!("cannot write {}, which keeps what was recorded until now", self.records.display())
    }

    fn finish(
        &self,
        request: &RecordRequest,
        finished: &mut VecDeque<PathBuf>,
    ) -> Result<Answer<WrittenProfile>> {
        let recording = Recording::open(&self.records)?;
        if let Some(format) = self.format {
            destination(&self.output)
                .and_then(|file| {
                    recording::write(&recording, format, request.detail, file.as_ref())
                })
                .with_context(|| format!("the recording is kept in {}", self.records.display()))?;
            let _ = fs::remove_file(&self.records);
        }
        finished.push_back(self.output.clone());
        if request.keep.is_some_and(|keep| finished.len() > keep.get()) {
            finished.pop_front().map(fs::remove_file);
        }
        Ok(WrittenProfile::of(&recording, &self.output))
    }
}

/// `flame.html` is recorded into `flame.html.XXXXXX.tenure`.
fn spool_for(output: &Path) -> std::io::Result<(File, PathBuf)> {
    let beside = if is_standard_output(output) {
        std::env::temp_dir().join("stacks")
    } else {
        std::path::absolute(output)?
    };
    let mut prefix = beside.file_name().unwrap_or_default().to_owned();
    prefix.push(".");
    let folder = beside.parent().unwrap_or(&beside);
    Ok(tempfile::Builder::new().prefix(&prefix).suffix(".tenure").tempfile_in(folder)?.keep()?)
}

/// `app.tenure` as `app-20300131T120000Z.tenure`.
fn stamped(output: &Path, time: SystemTime) -> PathBuf {
    let name = output.file_name().unwrap_or_default().to_string_lossy();
    let dot = name.strip_suffix(".gz").unwrap_or(&name).rfind('.').unwrap_or(name.len());
    let stamp = humantime::format_rfc3339_seconds(time).to_string().replace(['-', ':'], "");
    output.with_file_name(OsString::from(format!("{}-{stamp}{}", &name[..dot], &name[dot..])))
}
