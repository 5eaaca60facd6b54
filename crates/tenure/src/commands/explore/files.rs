//! Opens the files to serve, each as what its content says it is.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use anyhow::Result;
use tenure_explorer::About;
use tenure_files::Kind;
use tenure_profile::{Detail, Format, Recording};
use tenure_symbols::Search;

use crate::commands::heap::{Dump, HeapArgs};
use crate::commands::{Global, native, profile};
use crate::output::Caveats;

pub struct File {
    pub source: OsString,
    pub opened: Opened,
}

pub enum Opened {
    Heap(Box<Dump>),
    Recording { report: serde_json::Value, flame_page: String, gc_page: String, caveats: Caveats },
    GcLog { page: String },
}

pub fn open_all(
    sources: &[OsString],
    heap: &HeapArgs,
    search: &Search,
    global: &Global,
) -> Result<Vec<File>> {
    let logs: Vec<_> = sources.iter().map(PathBuf::from).filter(|path| is_log(path)).collect();
    let mut files = Vec::new();
    for source in sources {
        let path = Path::new(source);
        let opened = if profile::is_recording(path) {
            recording(path, search)?
        } else if logs.iter().any(|log| log == path) {
            let mut parts = logs.clone();
            parts.retain(|other| unrotated(other) == unrotated(path));
            if parts[0] != path {
                continue;
            }
            Opened::GcLog { page: native::gc_page(&parts)? }
        } else {
            Opened::Heap(Box::new(heap.open(source, global)?))
        };
        files.push(File { source: source.clone(), opened });
    }
    Ok(files)
}

fn recording(path: &Path, search: &Search) -> Result<Opened> {
    let (recording, mut flame_page) = (Recording::open_with(path, search)?, Vec::new());
    recording.profile(Detail::default()).write(Format::Html, &mut flame_page)?;
    let (report, caveats) = profile::report_value(&recording)?;
    let (flame_page, gc_page) = (String::from_utf8(flame_page)?, native::gc_page(&[path.into()])?);
    Ok(Opened::Recording { report, flame_page, gc_page, caveats })
}

fn is_log(path: &Path) -> bool {
    Kind::of(path).is_some_and(Kind::is_text)
}

/// `gc.log` for `gc.log.3`, `gc.log.3.gz` and `gc.log.0.current`.
fn unrotated(path: &Path) -> PathBuf {
    let is_rotation =
        |end: &str| ["gz", "current"].contains(&end) || end.bytes().all(|b| b.is_ascii_digit());
    match path.extension().and_then(OsStr::to_str) {
        Some(end) if is_rotation(end) => unrotated(&path.with_extension("")),
        _ => path.to_owned(),
    }
}

pub fn file_name(source: &OsStr) -> String {
    Path::new(source).file_name().unwrap_or(source).to_string_lossy().into_owned()
}

pub fn about(source: &OsStr, caveats: &Caveats) -> About {
    About { name: file_name(source), partial: caveats.partial, warnings: caveats.warnings.clone() }
}
