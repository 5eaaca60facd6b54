//! Appends to a journal, and keeps it within its bound.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, BufWriter, Seek, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use tenure_files::Draft;

use super::{Entry, FILE_PREFIX, Header, Line, journals_at};

/// Past this, the older half of a journal is thinned out.
const MAX_BYTES: u64 = 4 << 20;
/// A service that restarts again and again leaves no more journals than these.
const MAX_JOURNALS: usize = 20;

pub struct JournalWriter {
    pub path: PathBuf,
    /// It is locked, which tells a reader that the watch goes on.
    file: File,
    length: u64,
    max_bytes: u64,
}

impl JournalWriter {
    pub fn create(path: PathBuf, header: Header) -> io::Result<JournalWriter> {
        let closed: Vec<_> = journals_at(path.parent().unwrap_or(&path))
            .into_iter()
            .filter(|it| !it.is_open && has_own_name(&it.path))
            .collect();
        for old in closed.iter().rev().skip(MAX_JOURNALS - 1).filter(|it| it.dumps().is_empty()) {
            let _ = fs::remove_file(&old.path);
        }
        let (file, length) =
            publish(&path, |out| writeln!(out, "{}", serde_json::to_string(&header)?))?;
        Ok(JournalWriter { path, file, length, max_bytes: MAX_BYTES })
    }

    /// A line goes out in one write, so a kill loses nothing before it.
    pub fn append(&mut self, unix_ms: u64, entry: Entry) -> io::Result<()> {
        let is_routine = matches!(entry, Entry::Sample(_) | Entry::Account(_));
        let line = serde_json::to_string(&Line { unix_ms, entry })? + "\n";
        // A line that a full disk cut short is taken back, since the next would join it.
        self.file
            .write_all_at(line.as_bytes(), self.length)
            .inspect_err(|_| drop(self.file.set_len(self.length)))?;
        self.length += line.len() as u64;
        if self.length > self.max_bytes {
            self.thin_out()?;
        }
        if is_routine { Ok(()) } else { self.file.sync_data() }
    }

    /// Of the older half, every second sample and account stays, so that the series still starts at its start.
    /// Summaries and stacks stay, the newest first, for as long as they fit in a quarter of the bound.
    fn thin_out(&mut self) -> io::Result<()> {
        let entry = |line: &str| serde_json::from_str(line).map(|line: Line| line.entry);
        self.file.rewind()?;
        let all = BufReader::new(&self.file).lines().map_while(Result::ok);
        let summaries =
            all.filter(|it| matches!(entry(it), Ok(Entry::Growth(_) | Entry::Threads(_))));
        let mut summary_bytes: u64 = summaries.map(|line| line.len() as u64).sum();
        self.file.rewind()?;
        let (mut position, mut samples, mut accounts, mut notes) = (0, 0, 0, 0);
        let is_kept = |count: &mut u32| std::mem::replace(count, *count + 1).is_multiple_of(2);
        let copy = |out: &mut dyn Write| {
            BufReader::new(&self.file).lines().try_for_each(|line| {
                let line = line?;
                position += line.len() as u64 + 1;
                let stays = position > self.length / 2
                    || match entry(&line) {
                        Ok(Entry::Sample(_)) => is_kept(&mut samples),
                        Ok(Entry::Account(_)) => is_kept(&mut accounts),
                        Ok(Entry::Missed(_) | Entry::Incident) => is_kept(&mut notes),
                        Ok(Entry::Growth(_) | Entry::Threads(_)) => {
                            let all_fit = summary_bytes <= self.max_bytes / 4;
                            summary_bytes -= line.len() as u64;
                            all_fit
                        }
                        // The header is no `Line`.
                        Ok(Entry::Dump { .. } | Entry::NativeStacks { .. } | Entry::End(_))
                        | Err(_) => true,
                    };
                if stays { writeln!(out, "{line}") } else { Ok(()) }
            })
        };
        (self.file, self.length) = publish(&self.path, copy)?;
        Ok(())
    }
}

/// A series that the user has renamed is theirs.
fn has_own_name(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(FILE_PREFIX))
}

/// Gives the open file and its length. It replaces an earlier one only when it is whole.
fn publish(
    path: &Path,
    fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<(File, u64)> {
    let mut draft = Draft::private_for(path)?;
    let mut file = draft.file.try_clone()?;
    let mut out = BufWriter::new(&file);
    fill(&mut out).and_then(|()| out.flush())?;
    drop(out);
    // A filesystem without locks still takes the series.
    let _ = file.try_lock();
    draft.publish_and_keep_open(path)?;
    let length = file.stream_position()?;
    Ok((file, length))
}

#[test]
fn a_long_series_stays_within_its_bound_and_keeps_both_ends() {
    use super::{Figures, Journal};
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("series");
    let mut writer =
        JournalWriter::create(path.clone(), Header::new(7, "App".into(), 0, false)).unwrap();
    writer.max_bytes = 20_000;
    writer.append(0, Entry::Threads(Vec::new())).unwrap();
    (0..2000).for_each(|time| writer.append(time, Entry::Sample(Figures::default())).unwrap());
    assert!(journals_at(folder.path())[0].is_open && fs::metadata(&path).unwrap().len() <= 20_000);
    writer.file.write_all_at(b"{\"unix_ms\":20", writer.length).unwrap();
    drop(writer);
    let journal = Journal::read(&path).unwrap();
    let times: Vec<_> = journal.lines.iter().map(|line| line.unix_ms).collect();
    assert!(
        times.is_sorted() && times.starts_with(&[0]) && times.ends_with(&[1998, 1999]),
        "{times:?}"
    );
    assert!(matches!(journal.lines[0].entry, Entry::Threads(_)));
    assert_eq!((journal.damaged_lines, journal.header.pid), (0, 7));
}
