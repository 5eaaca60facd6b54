//! Names the files that people take for heap dumps.

pub(super) const MAGIC: &[u8] = b"JAVA PROFILE 1.0";

/// What a file that starts so is instead of a dump, and what to do about it.
pub(super) fn describe(start: &[u8]) -> &'static str {
    let has = |offset: usize, magic: &[u8]| {
        start.get(offset..).is_some_and(|rest| rest.starts_with(magic))
    };
    let is_text =
        start.iter().all(|&byte| byte >= b' ' || byte.is_ascii_whitespace() || byte == 0x1b);
    if start.is_empty() {
        "it is empty; the JVM may have been killed, or out of disk space, before it wrote anything"
    } else if has(0, b"PK\x03\x04") || has(0, b"PK\x05\x06") {
        "it is a zip archive; unzip it and give the dump inside"
    } else if has(257, b"ustar") {
        "it is a tar archive; unpack it and give the dump inside"
    } else if has(0, b"\xfd7zXZ\0")
        || has(0, b"BZh")
        || has(0, b"7z\xbc\xaf")
        || has(0, b"\x04\x22\x4d\x18")
    {
        "it is compressed with xz, bzip2, 7-Zip or lz4; decompress it, or pipe it to `-` (gzip and zstd are read directly)"
    } else if has(2, b"portable heap dump") {
        "it is an OpenJ9 portable heap dump (PHD); Eclipse MAT opens those with IBM's DTFJ plug-in"
    } else if has(0, b"FLR\0") {
        "it is a Java Flight Recorder (JFR) recording; open it with `jfr print` or JDK Mission Control"
    } else if has(0, b"\x89TENURE") {
        "it is a tenure recording; `report`, `export`, `diff`, `gc` and `serve` read one by its path, uncompressed"
    } else if has(0, b"\x7fELF") {
        "it is an ELF file; a core is read by its path, not from a pipe"
    } else if has(0, b"\xff\xfeJ\0A\0V\0A\0") {
        "it is a dump re-encoded as UTF-16 text, as PowerShell's `>` does; copy it again as binary"
    } else if has(0, b"JAVA PROFILE 1.0.1, created") {
        "it is the hprof agent's text format; dump again with format=b"
    } else if has(0, MAGIC) || MAGIC.starts_with(start) {
        "it is cut short or damaged inside its header"
    } else if is_text || has(0, b"\xff\xfe") || has(0, b"\xfe\xff") {
        "it is text; take a dump with `tenure dump PID -o FILE`, or read a log with `tenure gc` or `tenure symbolize`"
    } else {
        "it does not start with \"JAVA PROFILE\""
    }
}
