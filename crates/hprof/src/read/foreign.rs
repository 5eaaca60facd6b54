//! Names the files that people take for heap dumps.

use tenure_files::{Compression, Kind};

pub(super) const MAGIC: &[u8] = b"JAVA PROFILE 1.0";

/// What a file that starts so is instead of a dump, and what to do about it.
pub(super) fn describe(start: &[u8]) -> &'static str {
    let is_compressed = matches!(Compression::of(start), Some(Compression::Xz | Compression::Lz4))
        || start.starts_with(b"BZh")
        || start.starts_with(b"7z\xbc\xaf");
    match Kind::of_start(start) {
        Kind::Empty => {
            "it is empty; the JVM may have been killed, or out of disk space, before it wrote anything"
        }
        Kind::Zip => "it is a zip archive; unzip it and give the dump inside",
        Kind::Tar => "it is a tar archive; unpack it and give the dump inside",
        _ if is_compressed => {
            "it is compressed with xz, bzip2, 7-Zip or lz4; decompress it, or pipe it to `-` (gzip and zstd are read directly)"
        }
        Kind::Phd => {
            "it is an OpenJ9 portable heap dump (PHD); Eclipse MAT opens those with IBM's DTFJ plug-in"
        }
        Kind::Jfr => {
            "it is a Java Flight Recorder (JFR) recording; open it with `jfr print` or JDK Mission Control"
        }
        Kind::Recording => {
            "it is a tenure recording; `report`, `export`, `diff`, `gc` and `serve` read one by its path, uncompressed"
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
