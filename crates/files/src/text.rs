//! Tells a log, which cannot be made again, from other text such as an earlier report.

use crate::Kind;

/// A crash can leave any bytes later in a log, so only this many must look like text.
const TEXT_PREFIX: usize = 64;

/// How a line of a JVM's own logs can start.
const JVM_LINE_STARTS: [&str; 14] = [
    "# A fatal error has been detected",
    "# There is insufficient memory",
    "Native frames:",
    "Native Memory Tracking:",
    "Full thread dump",
    "CommandLine flags:",
    "OpenJDK 64-Bit Server VM",
    "Java HotSpot(TM)",
    "{Heap before",
    "[GC",
    "[Full GC",
    "<verbosegc",
    "<AF[",
    "{\"log\":",
];

/// `None` if the bytes are not text.
pub(crate) fn kind(start: &[u8]) -> Option<Kind> {
    let is_control = |byte: &u8| *byte < b' ' && !byte.is_ascii_whitespace() && *byte != 0x1b;
    match start {
        // PowerShell's `>` writes UTF-16, and ruins a dump by doing so.
        _ if start.starts_with(b"\xff\xfeJ\0A\0V\0A\0") => return None,
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => return Some(Kind::Log),
        // logrotate's `copytruncate` leaves a hole before the text of a log.
        [0, ..] => return Some(Kind::Log),
        _ if start.iter().take(TEXT_PREFIX).any(is_control) => return None,
        _ => {}
    }
    let text = String::from_utf8_lossy(start);
    let text = text.trim_start_matches('\u{feff}');
    // A report quotes the heap's strings, which may be lines of a log, but it indents them.
    let lines: Vec<_> = (text.split(['\n', '\r']))
        .filter(|line| line.starts_with(|first: char| !first.is_whitespace()))
        .collect();
    if is_page(text) {
        Some(Kind::Text)
    } else if lines.iter().any(|line| line.starts_with("{\"schema\":")) {
        Some(Kind::Series)
    } else if is_log(&lines) {
        Some(Kind::Log)
    } else {
        (!start.contains(&0)).then_some(Kind::Text)
    }
}

fn is_page(text: &str) -> bool {
    let head = text.chars().take(256).collect::<String>().to_ascii_lowercase();
    head.starts_with('<') && ["<!doctype html", "<html", "<svg"].iter().any(|it| head.contains(it))
}

/// A report has one time in it, whereas a log has one on a good part of its lines.
fn is_log(lines: &[&str]) -> bool {
    let is_from_jvm = |line: &&str| JVM_LINE_STARTS.iter().any(|start| line.starts_with(start));
    let entries = lines.iter().filter(|line| is_log_entry(line)).count();
    lines.iter().any(is_from_jvm) || entries > 0 && entries * 3 >= lines.len()
}

/// Whether a line has a time of day, an uptime, a level or a mark of the JVM's GC logging.
fn is_log_entry(line: &str) -> bool {
    const MARKS: [&str; 12] = [
        "00:00:00", ".000s]", ",000s]", "0ms]", ".000: ", "GC(0", "[gc", "[info", "INFO", "WARN",
        "ERROR", "DEBUG",
    ];
    let zeroed = line.replace(|c: char| c.is_ascii_digit(), "0");
    MARKS.iter().any(|mark| zeroed.contains(mark))
}
