//! Names the files that people take for heap dumps.

use tenure_files::{Compression, Kind};

pub(super) const MAGIC: &[u8] = b"JAVA PROFILE 1.0";

/// What a file that starts so is instead of a dump, and what to do about it.
pub(super) fn describe(start: &[u8]) -> &'static str {
    match Kind::of_start(start) {
        Kind::Empty => {
            "it is empty; the JVM may have been killed, or out of disk space, before it wrote anything"
        }
        Kind::Zip | Kind::Tar => {
            "it is an archive; give it by its path, and not through a pipe or in another archive"
        }
        _ if start.starts_with(b"7z\xbc\xaf") => {
            "it is a 7-Zip archive; unpack it and give the dump inside"
        }
        _ if Compression::of(start).is_some() => "it is compressed twice; decompress it once",
        Kind::Phd => {
            "it is an OpenJ9 portable heap dump (PHD); Eclipse MAT opens those with IBM's DTFJ plug-in"
        }
        Kind::Jfr | Kind::Recording => {
            "it is a recording, which has no heap; `report`, `gc`, `diff`, `export` and `serve` read one by its path"
        }
        Kind::Core | Kind::Elf => "it is an ELF file; a core is read by its path, not from a pipe",
        _ if start.starts_with(b"\xff\xfeJ\0A\0V\0A\0") => {
            "it is a dump re-encoded as UTF-16 text, as PowerShell's `>` does; copy it again as binary"
        }
        _ if start.starts_with(b"JAVA PROFILE 1.0.1, created") => {
            "it is the hprof agent's text format; dump again with format=b"
        }
        _ if start.starts_with(MAGIC) || MAGIC.starts_with(start) => {
            "it is cut short or damaged inside its header"
        }
        // A file that starts with zeros can be a log with a hole, but here it is more likely a dump.
        kind if kind.is_text() && start[0] != 0 => {
            "it is text; take a dump with `tenure dump PID -o FILE`, or read a log with `tenure gc` or `tenure symbolize`"
        }
        _ => "it does not start with \"JAVA PROFILE\"",
    }
}
