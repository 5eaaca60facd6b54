//! The transparent huge pages of a JVM, which writes after a fork split into small ones.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use super::Jvm;

/// The bit of an entry in `/proc/PID/pagemap` that says that its page is in memory.
const PRESENT: u64 = 1 << 63;

/// Each mapping that has huge pages, and their bytes, at one moment.
pub struct HugePages(Vec<(Range<u64>, u64)>);

impl HugePages {
    /// The bytes that were in huge pages then, and are not at `later`.
    pub fn lost_by(&self, later: &HugePages) -> u64 {
        self.bytes().saturating_sub(later.bytes())
    }

    pub fn bytes(&self) -> u64 {
        self.0.iter().map(|(_, bytes)| bytes).sum()
    }
}

impl Jvm {
    pub fn huge_pages(&self) -> HugePages {
        let text = self.pid.read("smaps").unwrap_or_default();
        let (mut found, mut range) = (Vec::new(), 0..0);
        for line in String::from_utf8_lossy(&text).lines() {
            let mut words = line.split_whitespace();
            let hex = |digits| u64::from_str_radix(digits, 16).ok();
            match words.next().unwrap_or_default() {
                "AnonHugePages:" => {
                    if let Some(kibibytes @ 1..) =
                        words.next().and_then(|it| it.parse::<u64>().ok())
                    {
                        found.push((range.clone(), kibibytes << 10));
                    }
                }
                first => {
                    let bounds = first.split_once('-').and_then(|(a, b)| Some(hex(a)?..hex(b)?));
                    range = bounds.unwrap_or(range);
                }
            }
        }
        HugePages(found)
    }

    /// The places in those mappings where a huge page would add nothing to the JVM's memory,
    /// because each small page is resident already.
    pub fn full_huge_page_ranges(&self, earlier: &HugePages) -> Vec<Range<u64>> {
        let Ok(pagemap) = File::open(self.pid.entry("pagemap")) else { return Vec::new() };
        // A huge page takes the place of one page of page table entries.
        let page = rustix::param::page_size() as u64;
        let huge_page = page / 8 * page;
        let is_resident = |start: &u64| {
            let mut entries = vec![0; page as usize];
            pagemap.read_exact_at(&mut entries, start / page * 8).is_ok()
                && entries.as_chunks().0.iter().all(|&it| u64::from_ne_bytes(it) & PRESENT != 0)
        };
        let starts = |(range, _): &(Range<u64>, u64)| {
            (range.start.div_ceil(huge_page)..range.end / huge_page)
                .map(|number| number * huge_page)
        };
        let resident = earlier.0.iter().flat_map(starts).filter(is_resident);
        resident.map(|start| start..start + huge_page).collect()
    }
}
