//! Results that come one after another.

use std::fs::File;
use std::io::Write;
use std::time::{Duration, Instant, SystemTime};

use anyhow::Result;
use serde::Serialize;

use crate::output::{self, Caveats};

/// How soon the end of the JVM is noticed.
const GLANCE: Duration = Duration::from_millis(250);

/// In UTC.
pub fn now() -> String {
    humantime::format_rfc3339_millis(SystemTime::now()).to_string()
}

/// A result on one line, in one write, so that a kill leaves no half of it.
pub fn write_line(out: &mut dyn Write, result: &impl Serialize, caveats: &Caveats) -> Result<()> {
    let mut spread = Vec::new();
    output::write_json(&mut spread, result, caveats)?;
    let line = format!("{}\n", serde_json::from_slice::<serde_json::Value>(&spread)?);
    out.write_all(line.as_bytes())?;
    Ok(out.flush()?)
}

/// As `write_line`. A line that a full disk cut short is taken back, since the next would join it.
pub fn append_line(file: &mut File, result: &impl Serialize, caveats: &Caveats) -> Result<()> {
    let length = file.metadata()?.len();
    write_line(file, result, caveats).inspect_err(|_| drop(file.set_len(length)))
}

/// Waits until `interval` has passed since `start`, or the JVM has ended.
pub fn wait(start: Instant, interval: Duration, is_alive: impl Fn() -> bool) {
    while let Some(left) = interval.checked_sub(start.elapsed()).filter(|_| is_alive()) {
        std::thread::sleep(left.min(GLANCE));
    }
}
