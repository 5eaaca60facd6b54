//! The native frames of a crash log (`hs_err_pid*.log`) or of `VM.native_memory detail`.
//!
//! Every line is judged by itself, and whatever precedes its known part is ignored. So an excerpt,
//! or a log with a timestamp before each line, reads like the original.

mod frame;
mod maps;

use std::path::PathBuf;

use crate::input::line_ends;

pub use frame::{Location, NativeFrame};
pub use maps::{Library, Maps};

#[derive(Debug, Default)]
pub struct NativeLog {
    pub frames: Vec<NativeFrame>,
    /// From a crash log's "Dynamic libraries".
    pub maps: Maps,
    /// As in `17.0.9+9-LTS`. The JVM's library holds the same text.
    pub vm_release: Option<String>,
    /// Folders of libraries that the log mentions, for one that ends before its mappings.
    pub library_folders: Vec<PathBuf>,
    /// Whether it has a heading of a crash log or of a native memory report.
    pub recognised: bool,
}

const HEADINGS: [&str; 4] = [
    "A fatal error has been detected",
    "There is insufficient memory for the Java Runtime",
    "Native frames:",
    "Native Memory Tracking",
];

impl NativeLog {
    pub fn parse(text: &[u8]) -> NativeLog {
        let mut log = NativeLog::default();
        let mut stacks = frame::Stacks::default();
        let mut start = 0;
        for (index, next_start) in line_ends(text).enumerate() {
            let raw = &text[start..next_start];
            let line = String::from_utf8_lossy(raw);
            let end = start + raw.trim_ascii_end().len();
            match stacks.read(&line, index + 1, end) {
                Some(frame) => log.frames.push(frame),
                None => log.read_other(&line),
            }
            start = next_start;
        }
        log
    }

    fn read_other(&mut self, line: &str) {
        if self.maps.read_line(line) {
            return;
        }
        self.recognised |= HEADINGS.iter().any(|heading| line.contains(heading));
        if self.vm_release.is_none() {
            self.vm_release = vm_release(line).map(str::to_owned);
        }
        for folder in line.split_whitespace().flat_map(library_folders) {
            if !self.library_folders.contains(&folder) && self.library_folders.len() < 100 {
                self.library_folders.push(folder);
            }
        }
    }
}

/// `# Java VM: OpenJDK 64-Bit Server VM (17.0.9+9, mixed mode, …`; JDK 8 has no comma.
fn vm_release(line: &str) -> Option<&str> {
    let (_, rest) = line.split_once("Java VM:").or_else(|| line.split_once("vm_info:"))?;
    let (_, inside) = rest.split_once('(')?;
    let inside = inside.trim_start_matches(|c: char| !c.is_ascii_digit());
    Some(inside.split_once([',', ' ', ')'])?.0)
}

fn library_folders(word: &str) -> Vec<PathBuf> {
    let lists = ["-Djava.library.path=", "LD_LIBRARY_PATH="];
    if let Some(list) = lists.iter().find_map(|prefix| word.strip_prefix(prefix)) {
        return list.split(':').filter(|path| path.starts_with('/')).map(PathBuf::from).collect();
    }
    let library = word.rsplit_once('/').filter(|(_, name)| name.contains(".so"));
    library.filter(|_| word.starts_with('/')).map(|(folder, _)| folder.into()).into_iter().collect()
}

fn hex(text: &str) -> Option<u64> {
    u64::from_str_radix(text, 16).ok()
}
