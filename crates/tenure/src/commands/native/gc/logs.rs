//! Reads the files of a GC log.

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use tenure_files::Kind;
use tenure_logs::gc::{GcLog, LogReader};

use super::Input;
use crate::output::Caveats;
use crate::progress::Progress;
use crate::text::{counted, shell_word};

/// Enough bytes to tell text from a binary file.
const SNIFFED: u64 = 64;

pub fn read(paths: &[PathBuf]) -> Result<Input> {
    let mut reader = LogReader::default();
    let mut caveats = Caveats::default();
    let progress = Progress::start();
    let total = paths.iter().filter_map(|path| Some(path.metadata().ok()?.len())).sum();
    let mut done = 0;
    for path in paths {
        let text = open(path).with_context(|| format!("cannot read {}", path.display()))?;
        let watched = Watched(text, |read| {
            done += read;
            progress.update("Reading the log", done.min(total), total);
        });
        if let Err(error) = reader.read(&path.to_string_lossy(), watched) {
            caveats.partial = true;
            caveats.warnings.push(format!("{} was read only in part: {error}", path.display()));
        }
    }
    let GcLog { timeline, gc_lines, unknown_count, unknown, partial, warnings, .. } =
        reader.finish();
    ensure!(
        gc_lines > 0,
        "{} has no lines of a GC log; run the JVM with -Xlog:gc*:file=gc.log \
         (JDK 8: -XX:+PrintGCDetails -Xloggc:gc.log)",
        paths[0].display()
    );
    caveats.partial |= partial;
    caveats.warnings.extend(warnings);
    if unknown_count > 0 {
        let lines = counted(unknown_count, "line about GC was", "lines about GC were");
        caveats.warnings.push(format!("{lines} not understood"));
    }
    if let [path] = paths {
        caveats.warnings.extend(rotation_hint(path));
    }
    Ok(Input { timeline, unknown_count, unknown, caveats, recording: None })
}

fn open(path: &Path) -> Result<impl Read> {
    let mut text = tenure_logs::open(path)?;
    let mut start = Vec::new();
    text.by_ref().take(SNIFFED).read_to_end(&mut start)?;
    if !start.is_empty() && !Kind::of_start(&start).is_text() {
        bail!("it is binary; expected the text of a GC log, or one recording alone");
    }
    Ok(io::Cursor::new(start).chain(text))
}

/// The JVM rotates `gc.log` to `gc.log.0`, or to `gc.log.00` if it keeps more than ten files.
fn rotation_hint(path: &Path) -> Option<String> {
    let path = path.to_str()?;
    let rotated = ["0", "00", "000"].iter().any(|n| Path::new(&format!("{path}.{n}")).exists());
    rotated.then(|| format!("older parts lie beside it; try: tenure gc {}*", shell_word(path)))
}

struct Watched<R, F: FnMut(u64)>(R, F);

impl<R: Read, F: FnMut(u64)> Read for Watched<R, F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|&length| (self.1)(length as u64))
    }
}
