//! The resident pages of a running process, from `smaps` and `pagemap`.

use std::fs::{self, File};
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use tenure_process::Pid;

use super::Resident;
use crate::{Error, Result};

// Bits of a pagemap entry.
const PRESENT: u64 = 1 << 63;
const EXCLUSIVE: u64 = 1 << 56;
const ENTRIES_PER_READ: u64 = 1 << 13;

/// Memory of the process that the kernel leaves out of its RSS.
#[derive(Clone, Copy, Default)]
pub struct Elsewhere {
    pub swap: u64,
    pub hugetlb: u64,
}

struct Area {
    range: Range<u64>,
    rss: u64,
}

impl Resident {
    pub fn of_process(pid: Pid) -> Result<(Resident, Elsewhere)> {
        let (smaps, pagemap) = (format!("/proc/{pid}/smaps"), format!("/proc/{pid}/pagemap"));
        let text = fs::read(&smaps).map_err(Error::reading(&smaps))?;
        let (areas, elsewhere) = parse_smaps(&String::from_utf8_lossy(&text));
        let entries = File::open(&pagemap).map_err(Error::reading(&pagemap))?;
        let mut resident = Resident::default();
        for area in areas.iter().filter(|area| area.rss > 0) {
            let pages = area.pages(&entries).map_err(Error::reading(&pagemap))?;
            pages.0.into_iter().for_each(|run| resident.push(run));
        }
        Ok((resident, elsewhere))
    }
}

impl Area {
    fn pages(&self, pagemap: &File) -> io::Result<Resident> {
        let Range { start, end } = self.range;
        let (mut present, mut exclusive) = (Resident::default(), Resident::default());
        if self.rss == end - start {
            present.push(start..end);
            return Ok(present);
        }
        let (mut buffer, size) = (Vec::new(), rustix::param::page_size() as u64);
        for first in (start / size..end / size).step_by(ENTRIES_PER_READ as usize) {
            buffer.resize(8 * ENTRIES_PER_READ.min(end / size - first) as usize, 0);
            pagemap.read_exact_at(&mut buffer, 8 * first)?;
            for (entry, page) in buffer.as_chunks().0.iter().zip(first..) {
                let (entry, page) = (u64::from_le_bytes(*entry), page * size..(page + 1) * size);
                if entry & PRESENT != 0 {
                    present.push(page.clone());
                    if entry & EXCLUSIVE != 0 {
                        exclusive.push(page);
                    }
                }
            }
        }
        // Memory that was only read shows as present, but is the kernel's one page of zeros.
        let error = |pages: &Resident| pages.total().abs_diff(self.rss);
        Ok(if error(&exclusive) < error(&present) { exclusive } else { present })
    }
}

fn parse_smaps(text: &str) -> (Vec<Area>, Elsewhere) {
    let (mut areas, mut elsewhere) = (Vec::<Area>::new(), Elsewhere::default());
    for line in text.lines() {
        let mut words = line.split_ascii_whitespace();
        let key = words.next().unwrap_or_default();
        let mut bytes = || words.next().and_then(|kib| kib.parse::<u64>().ok()).unwrap_or(0) << 10;
        match (key, areas.last_mut()) {
            ("Rss:", Some(area)) => area.rss = bytes(),
            ("Swap:", _) => elsewhere.swap += bytes(),
            ("Shared_Hugetlb:" | "Private_Hugetlb:", _) => elsewhere.hugetlb += bytes(),
            _ => areas.extend(address_range(key).map(|range| Area { range, rss: 0 })),
        }
    }
    (areas, elsewhere)
}

fn address_range(word: &str) -> Option<Range<u64>> {
    let (start, end) = word.split_once('-')?;
    Some(u64::from_str_radix(start, 16).ok()?..u64::from_str_radix(end, 16).ok()?)
}
