//! Opens files of any kind, each as what its content says it is.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use anyhow::Result;
use tenure_files::Kind;
use tenure_profile::{Detail, Format};
use tenure_words::count;

use crate::archive::{NotInArchive, Wanted};
use crate::gc::GcInput;
use crate::heap::{Dump, HeapOptions};
use crate::post_mortem::is_watched;
use crate::recording::{self, RecordingReport};
use crate::{Caveats, Session};

/// A page can use no more rows of a recording's lists.
const MAX_ROWS: usize = 1000;
const POST_MORTEM_CAUSES: usize = 5;

pub struct OpenFile {
    pub name: String,
    pub caveats: Caveats,
    pub content: Content,
}

/// The pages are whole HTML documents.
pub enum Content {
    Heap(Box<Dump>),
    Recording { source: PathBuf, report: Box<RecordingReport>, flame_page: String, gc_page: String },
    GcLog { page: String },
    PostMortem { page: String },
}

impl Session {
    /// The rotated parts of a GC log become one file. Heaps are indexed.
    pub fn open_all(&self, sources: &[OsString], reading: &HeapOptions) -> Result<Vec<OpenFile>> {
        let logs: Vec<_> = sources
            .iter()
            .map(PathBuf::from)
            .filter(|path| !is_watched(path) && self.is_log(path))
            .collect();
        let mut files = Vec::new();
        for source in sources {
            let path = Path::new(source);
            if is_watched(path) {
                let report = self.post_mortem(path, reading, POST_MORTEM_CAUSES)?;
                let content = Content::PostMortem { page: report.result.page(&report.caveats) };
                files.push(OpenFile {
                    name: distinct_name(source, sources),
                    caveats: Caveats::default(),
                    content,
                });
                // The evidence is opened beside it, to be explored.
                let evidence = report
                    .result
                    .evidence
                    .iter()
                    .filter_map(|it| it.path.as_ref().map(OsString::from));
                for file in evidence {
                    match self.open_all(&[file], reading) {
                        Ok(opened) => files.extend(opened),
                        Err(error) => self.user.warn(&format!("{error:#}")),
                    }
                }
                continue;
            }
            let (content, caveats) = if logs.iter().any(|log| log == path) {
                let mut parts = logs.clone();
                parts.retain(|other| unrotated(other) == unrotated(path));
                if parts[0] != path {
                    continue;
                }
                (Content::GcLog { page: self.gc_page(&parts)? }, Caveats::default())
            } else if self.is_recording(path)? {
                self.recording_pages(path, reading)?
            } else {
                let dump = self.open_heap(source, reading)?;
                // Asking for the warnings on carried stacks puts them among the caveats.
                let opened = dump.inspect(&self.task(), |it| Ok(it.origin_warnings()))?;
                (Content::Heap(Box::new(dump)), opened.caveats)
            };
            files.push(OpenFile { name: distinct_name(source, sources), caveats, content });
        }
        Ok(files)
    }

    fn recording_pages(&self, path: &Path, reading: &HeapOptions) -> Result<(Content, Caveats)> {
        let recording = self.open_recording(path, &reading.debug)?;
        let mut flame_page = Vec::new();
        recording.profile(Detail::default()).write(Format::Html, &mut flame_page)?;
        let mut report = Box::new(RecordingReport::of(&recording, &reading.application));
        let mut caveats = recording::caveats(&recording);
        if report.shorten(MAX_ROWS) {
            let rows = count(MAX_ROWS as u64);
            let warning = format!("lists end after {rows} rows; `tenure report --json` has all");
            caveats.warnings.push(warning);
        }
        let flame_page = String::from_utf8(flame_page)?;
        let gc_page = GcInput::of_recording(recording, &[path.into()]).page(None);
        Ok((Content::Recording { source: path.to_owned(), report, flame_page, gc_page }, caveats))
    }

    fn gc_page(&self, paths: &[PathBuf]) -> Result<String> {
        Ok(GcInput::read(self, paths, None)?.page(None))
    }

    /// An archive counts if it has neither a heap nor a recording.
    fn is_log(&self, path: &Path) -> bool {
        Kind::of(path).is_some_and(Kind::is_text)
            || self.unpack(path, Wanted::Heap).is_err_and(|error| error.is::<NotInArchive>())
    }
}

/// `gc.log` for `gc.log.3`, `gc.log.3.gz` and `gc.log.0.current`.
fn unrotated(path: &Path) -> PathBuf {
    let is_rotation = |end: &str| {
        ["gz", "xz", "bz2", "zst", "current"].contains(&end)
            || end.bytes().all(|b| b.is_ascii_digit())
    };
    match path.extension().and_then(OsStr::to_str) {
        Some(end) if is_rotation(end) => unrotated(&path.with_extension("")),
        _ => path.to_owned(),
    }
}

/// Files of one name are told apart by their paths, as they were given.
fn distinct_name(source: &OsStr, all: &[OsString]) -> String {
    let name = file_name(source);
    let is_shared = all.iter().any(|other| other.as_os_str() != source && file_name(other) == name);
    if is_shared { source.to_string_lossy().into_owned() } else { name }
}

pub fn file_name(source: &OsStr) -> String {
    Path::new(source).file_name().unwrap_or(source).to_string_lossy().into_owned()
}
