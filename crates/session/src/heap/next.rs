//! Commands on a dump, as they must be typed.

use std::ffi::OsStr;
use std::path::Path;

use tenure_files::Archive;
use tenure_words::shell_word;

use super::{Dump, HeapOptions};
use crate::Session;
use crate::capture::{Resolved, is_pid};

pub(super) struct CommandLine {
    source: String,
    /// The options that change the figures.
    flags: String,
    /// The next command takes another dump, with other ids.
    is_retaken: bool,
}

impl CommandLine {
    pub fn new(
        session: &Session,
        source: &OsStr,
        resolved: &Resolved,
        reading: &HeapOptions,
    ) -> Self {
        let is_named_again = resolved.is_temporary() || Archive::at(Path::new(source)).is_some();
        let lasting = if is_named_again { source } else { resolved.path.as_os_str() };
        let folder =
            |folder: &Path| format!(" --cache-dir {}", shell_word(&folder.to_string_lossy()));
        let is_inherited = std::env::var_os("TENURE_CACHE_DIR").is_some();
        let flags = [
            reading.like_mat.then(|| " --like-mat".to_owned()),
            reading.dump_index.map(|number| format!(" --dump-index {number}")),
            reading.layout.map(|layout| format!(" --layout {layout}")),
            session.cache_dir.as_deref().filter(|_| !is_inherited).map(folder),
        ];
        CommandLine {
            source: match lasting == "-" {
                true => "FILE".into(),
                false => shell_word(&lasting.to_string_lossy()).into_owned(),
            },
            flags: flags.into_iter().flatten().collect(),
            is_retaken: resolved.is_temporary() && is_pid(source),
        }
    }
}

impl Dump {
    pub fn command(&self, verb: &str, arguments: &[&str]) -> String {
        let CommandLine { source, flags, is_retaken } = &self.command_line;
        if *is_retaken && arguments.iter().any(|argument| argument.starts_with("0x")) {
            return format!(
                "tenure dump {source} -o heap.hprof    # to look further: ids hold within one dump"
            );
        }
        let arguments: String =
            arguments.iter().map(|argument| format!(" {}", shell_word(argument))).collect();
        format!("tenure {verb} {source}{arguments}{flags}")
    }
}
