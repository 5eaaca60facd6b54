//! What a file holds, judged by its first bytes and never by its name.

use std::fmt;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use crate::{Compression, text};

/// Enough to get past the banner of a log.
const SAMPLE_BYTES: u64 = 16 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Empty,
    /// HPROF.
    Dump,
    Core,
    /// A recording by tenure's agent.
    Recording,
    /// A recording by the JDK's Flight Recorder.
    Jfr,
    /// A GC log, a crash log, a native memory report, a thread dump, or a program's own log.
    Log,
    /// The JSON lines that `tenure rss --every` writes.
    Series,
    /// Any other text, such as a report.
    Text,
    /// An ELF program, library or debug file.
    Elf,
    Parquet,
    Pprof,
    Zip,
    Tar,
    /// OpenJ9's portable heap dump.
    Phd,
    Unknown,
}

impl Kind {
    /// Looks through compression. `None` for anything but a regular file that can be read: a pipe
    /// is left alone, since its bytes can be read only once.
    pub fn of(path: &Path) -> Option<Kind> {
        if !path.is_file() {
            return None;
        }
        File::open(path).and_then(Kind::of_stream).ok()
    }

    pub(crate) fn of_stream(stream: impl Read) -> io::Result<Kind> {
        let (mut input, mut start) = (BufReader::new(stream), Vec::new());
        let Some(compression) = Compression::of(input.fill_buf()?) else {
            input.take(SAMPLE_BYTES).read_to_end(&mut start)?;
            return Ok(Kind::of_start(&start));
        };
        // A cut or damaged file is judged by what comes before the damage.
        let _ = compression.decoder(input)?.take(SAMPLE_BYTES).read_to_end(&mut start);
        Ok(match Kind::of_start(&start) {
            Kind::Empty => Kind::Unknown,
            // tenure compresses no text, so this is taken for a log that was rotated.
            Kind::Text | Kind::Series => Kind::Log,
            Kind::Unknown if compression == Compression::Gzip && is_pprof(&start) => Kind::Pprof,
            kind => kind,
        })
    }

    /// The kind of an uncompressed file that starts with these bytes.
    pub fn of_start(start: &[u8]) -> Kind {
        // An ELF file's type is at offset 16, in either byte order, and 4 means a core.
        let is_core = matches!(start.get(16..18), Some([4, 0] | [0, 4]));
        let has = |offset: usize, magic: &[u8]| {
            start.get(offset..).is_some_and(|rest| rest.starts_with(magic))
        };
        match start {
            [] => Kind::Empty,
            _ if has(0, b"JAVA PROFILE 1.0") => Kind::Dump,
            _ if has(0, b"\x89TENURE\r\n\n") => Kind::Recording,
            _ if has(0, b"FLR\0") => Kind::Jfr,
            _ if has(0, b"\x7fELF") && is_core => Kind::Core,
            _ if has(0, b"\x7fELF") => Kind::Elf,
            _ if has(0, b"PAR1") => Kind::Parquet,
            _ if has(0, b"PK\x03\x04") || has(0, b"PK\x05\x06") => Kind::Zip,
            _ if has(257, b"ustar") && start[..257].contains(&0) => Kind::Tar,
            _ if has(2, b"portable heap dump") => Kind::Phd,
            _ => text::kind(start).unwrap_or(Kind::Unknown),
        }
    }

    /// Whether a reader of logs should try it.
    pub fn is_text(self) -> bool {
        matches!(self, Kind::Log | Kind::Series | Kind::Text)
    }
}

/// pprof has no magic number. It starts with a field of the `Profile` message, whose key holds a
/// number from 1 to 15 and the wire type 0 (a number) or 2 (a length).
fn is_pprof(start: &[u8]) -> bool {
    start.first().is_some_and(|key| (1..=15).contains(&(key >> 3)) && matches!(key & 7, 0 | 2))
}

impl fmt::Display for Kind {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Kind::Empty => "an empty file",
            Kind::Dump => "a heap dump",
            Kind::Core => "a core file",
            Kind::Recording => "a recording",
            Kind::Jfr => "a JFR recording",
            Kind::Log => "a log",
            Kind::Series => "a series from `tenure rss`",
            Kind::Text => "text",
            Kind::Elf => "a program or a library",
            Kind::Parquet => "a Parquet table",
            Kind::Pprof => "a pprof profile",
            Kind::Zip | Kind::Tar => "an archive",
            Kind::Phd => "a portable heap dump",
            Kind::Unknown => "a file of an unknown kind",
        })
    }
}
