//! The JVM's performance counters, which can be read without any right to its memory.

use std::io::Read;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use rustix::fs::OFlags;
use tenure_process::{Jvm, Mapping};

const MAGIC: [u8; 4] = [0xca, 0xfe, 0xc0, 0xc0];
/// The largest `-XX:PerfDataMemorySize`.
const MAX_BYTES: u64 = 2 << 20;
// Offsets in the file's prologue, then in an entry.
const FIRST_ENTRY_AT: usize = 24;
const NAME_AT: usize = 4;
const DATA_AT: usize = 16;

/// How the counters begin the name of each collector's first part.
const COLLECTORS: [(&str, &str); 8] = [
    ("G1", "G1"),
    ("Copy", "Serial"),
    ("Serial", "Serial"),
    ("PScavenge", "Parallel"),
    ("Parallel", "Parallel"),
    ("PCopy", "CMS"),
    ("Shenandoah", "Shenandoah"),
    ("Z", "ZGC"),
];

/// Empty under `-XX:-UsePerfData` and `-XX:+PerfDisableSharedMem`.
pub struct Counters(Vec<u8>);

impl Counters {
    pub fn of(jvm: &Jvm, mappings: &[Mapping]) -> Counters {
        let is_ours = |path: &&Path| {
            path.ends_with(jvm.inner_pid().to_string())
                && path.to_string_lossy().contains("/hsperfdata_")
        };
        let read = |path: &Path| {
            let flags = (OFlags::NOFOLLOW | OFlags::NONBLOCK).bits() as i32;
            let file =
                std::fs::File::options().read(true).custom_flags(flags).open(jvm.outside(path));
            let mut bytes = Vec::new();
            file.ok()?.take(MAX_BYTES).read_to_end(&mut bytes).ok()?;
            bytes.starts_with(&MAGIC).then_some(bytes)
        };
        let path = mappings.iter().filter_map(|mapping| mapping.path.as_deref()).find(is_ours);
        Counters(path.and_then(read).unwrap_or_default())
    }

    pub fn text(&self, name: &str) -> Option<String> {
        Some(String::from_utf8_lossy(c_string(self.entry(name)?, DATA_AT)?).into_owned())
    }

    pub fn number(&self, name: &str) -> Option<i64> {
        let entry = self.entry(name)?;
        Some(i64::from_le_bytes(*entry.get(number(entry, DATA_AT)?..)?.first_chunk()?))
    }

    /// Such as `G1`.
    pub fn collector(&self) -> Option<&'static str> {
        // ZGC with one generation has only the third part.
        let name =
            [0, 2].iter().find_map(|part| self.text(&format!("sun.gc.collector.{part}.name")))?;
        COLLECTORS.iter().find(|(start, _)| name.starts_with(start)).map(|it| it.1)
    }

    /// The bytes from the start of a counter's entry.
    fn entry(&self, name: &str) -> Option<&[u8]> {
        let mut entry = self.0.get(number(&self.0, FIRST_ENTRY_AT)?..)?;
        while c_string(entry, NAME_AT)? != name.as_bytes() {
            entry = entry.get(number(entry, 0).filter(|&length| length > 0)?..)?;
        }
        Some(entry)
    }
}

impl From<Vec<u8>> for Counters {
    fn from(bytes: Vec<u8>) -> Counters {
        Counters(bytes)
    }
}

fn number(bytes: &[u8], at: usize) -> Option<usize> {
    Some(u32::from_le_bytes(*bytes.get(at..)?.first_chunk()?) as usize)
}

/// The string whose offset in the entry is stored at `offset_at`.
fn c_string(entry: &[u8], offset_at: usize) -> Option<&[u8]> {
    entry.get(number(entry, offset_at)?..)?.split(|&byte| byte == 0).next()
}
