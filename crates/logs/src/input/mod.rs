//! A log file as a stream of UTF-8, or of whatever single-byte text it holds.

mod envelopes;

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;

use self::envelopes::Unwrapped;

/// What becomes of the origin and the date that an envelope, such as a JSON line, gives its text.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Labels {
    Dropped,
    /// They precede each line, as in `docker compose logs --timestamps`.
    Kept,
}

/// The text as the JVM wrote it. `-` is standard input.
pub fn open(path: &Path) -> io::Result<impl Read + use<>> {
    decode(open_raw(path)?, Labels::Dropped)
}

pub fn open_raw(path: &Path) -> io::Result<Box<dyn Read>> {
    Ok(if path == Path::new("-") { Box::new(io::stdin()) } else { Box::new(File::open(path)?) })
}

/// Log rotation compresses, and PowerShell's `>` writes UTF-16.
pub fn decode<'a>(source: Box<dyn Read + 'a>, labels: Labels) -> io::Result<impl Read + use<'a>> {
    let source = tenure_files::decompressed(source)?;
    let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(source);
    Ok(Unwrapped::new(text, labels))
}

pub(crate) fn looks_like_date(text: &str) -> bool {
    matches!(text.as_bytes(), [b'1' | b'2', _, _, _, b'-', _, _, b'-', _, _, b'T', ..])
}

/// Where each line ends, its LF, CRLF or CR included.
pub(crate) fn line_ends(text: &[u8]) -> impl Iterator<Item = usize> {
    let breaks = memchr::memchr2_iter(b'\n', b'\r', text);
    let unterminated =
        text.last().filter(|last| !matches!(last, b'\n' | b'\r')).map(|_| text.len());
    breaks.filter(|&at| !text[at..].starts_with(b"\r\n")).map(|at| at + 1).chain(unterminated)
}
