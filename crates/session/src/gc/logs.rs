//! Reads the files of a GC log.

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use tenure_files::{Archive, Kind};
use tenure_logs::Labels;
use tenure_logs::gc::{GcLog, LogReader, UnknownLine};

use super::GcInput;
use super::words::millis;
use crate::Caveats;
use tenure_words::{counted, printable, shell_word};

/// Enough bytes to tell text from a binary file.
const SNIFFED_BYTES: u64 = 64;
const MAX_JVMS_LISTED: usize = 20;

pub fn read(paths: &[PathBuf], jvm: Option<&str>, progress: &crate::Progress) -> Result<GcInput> {
    let mut reader = LogReader::default();
    let mut caveats = Caveats::default();
    let total = paths.iter().filter_map(|path| Some(path.metadata().ok()?.len())).sum();
    let mut done = 0;
    let mut read = |name: &str, raw: Box<dyn Read + '_>| -> Result<()> {
        let watched = Watched(as_text(raw)?, |read| {
            done += read;
            progress("Reading the log", done.min(total), total);
        });
        if let Err(error) = reader.read(name, watched) {
            caveats.partial = true;
            caveats.warnings.push(format!("{name} was read only in part: {error}"));
        }
        Ok(())
    };
    for path in paths {
        let outcome = match Archive::at(path) {
            Some(archive) => archive
                .each_member(|member| {
                    let name = archive.path.join(&member.name);
                    match member.kind.is_text() {
                        true => read(&name.to_string_lossy(), Box::new(member.contents))
                            .map_err(io::Error::other),
                        false => Ok(()),
                    }
                })
                .map_err(Into::into),
            None => tenure_logs::open_raw(path)
                .map_err(Into::into)
                .and_then(|raw| read(&path.to_string_lossy(), raw)),
        };
        outcome.with_context(|| format!("cannot read {}", path.display()))?;
    }
    let GcLog { timeline, unknown_count, unknown, partial, warnings, .. } =
        choose(reader.finish(), jvm, &paths[0])?;
    caveats.partial |= partial;
    caveats.warnings.extend(warnings);
    if unknown_count > 0 {
        let lines = counted(unknown_count, "line about GC was", "lines about GC were");
        caveats.warnings.push(format!("{lines} not understood"));
    }
    if let [path] = paths {
        caveats.warnings.extend(rotation_hint(path));
    }
    Ok(GcInput {
        paths: paths.to_vec(),
        timeline,
        unknown_count,
        unknown,
        caveats,
        recording: None,
    })
}

/// The log of the one JVM that there is, or of the one whose origin is `wanted`.
fn choose(logs: Vec<GcLog>, wanted: Option<&str>, path: &Path) -> Result<GcLog> {
    let (mut logs, others): (Vec<_>, Vec<_>) = logs.into_iter().partition(GcLog::is_understood);
    if logs.is_empty() {
        return Err(not_understood(&others, path));
    }
    let all = list_jvms(&logs);
    if let Some(wanted) = wanted {
        let is_exact = logs.iter().any(|log| log.origin == wanted);
        logs.retain(
            |log| if is_exact { log.origin == wanted } else { log.origin.contains(wanted) },
        );
    }
    let mut log = match (<[GcLog; 1]>::try_from(logs), wanted) {
        (Ok([log]), _) => log,
        (Err(logs), Some(wanted)) if logs.is_empty() => {
            bail!("no JVM in the log is called {wanted}; it has {all}")
        }
        (Err(logs), _) => bail!(
            "the log has the lines of {} JVMs: {}; choose one, as in: tenure gc {} --jvm {}",
            logs.len(),
            list_jvms(&logs),
            shell_word(&path.to_string_lossy()),
            shell_word(&logs[logs.len() - 1].origin)
        ),
    };
    ensure!(
        !log.is_mixture,
        "the log mixes JVMs that ran at the same time, and its lines do not name them; give one \
         JVM's files, or capture with `kubectl logs --prefix` and choose with --jvm"
    );
    // A line that lost its prefix, or a JSON line that was cut, may be this JVM's.
    for other in others.into_iter().filter(|other| wanted.is_none() || other.origin.is_empty()) {
        log.partial |= other.partial;
        log.unknown_count += other.unknown_count;
        log.unknown.extend(other.unknown);
    }
    Ok(log)
}

fn list_jvms(logs: &[GcLog]) -> String {
    let described = logs.iter().take(MAX_JVMS_LISTED).map(|log| {
        let name = if log.origin.is_empty() { "''".into() } else { printable(&log.origin) };
        let pauses = &log.timeline.pauses;
        let total = millis(pauses.iter().fold(0.0, |sum, pause| sum + pause.ms));
        format!("{name} ({}, {total})", counted(pauses.len() as u64, "pause", "pauses"))
    });
    let more = (logs.len() > MAX_JVMS_LISTED).then(|| "and more".to_owned());
    described.chain(more).collect::<Vec<_>>().join(", ")
}

fn not_understood(logs: &[GcLog], path: &Path) -> anyhow::Error {
    let problem = match logs.iter().find_map(|log| log.unknown.first()) {
        Some(UnknownLine { file, line, text, .. }) => {
            format!("no pause could be read in {file}, whose line {line} is `{}`", printable(text))
        }
        None => format!("{} has no pauses in the format of HotSpot's GC logs", path.display()),
    };
    anyhow!(
        "{problem}; run the JVM with -Xlog:gc*:file=gc.log (JDK 8: -XX:+PrintGCDetails \
         -Xloggc:gc.log). The logs of OpenJ9 and other JVMs cannot be read"
    )
}

fn as_text<'a>(raw: Box<dyn Read + 'a>) -> Result<impl Read + use<'a>> {
    let mut text = tenure_logs::decode(raw, Labels::Kept)?;
    let mut start = Vec::new();
    text.by_ref().take(SNIFFED_BYTES).read_to_end(&mut start)?;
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
