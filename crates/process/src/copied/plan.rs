//! Which pages a copy needs, and where each goes.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use super::MappedFiles;
use crate::{Mapping, Pid, Result};

// Bits of an entry in `/proc/PID/pagemap`.
const PRESENT: u64 = 1 << 63;
const SWAPPED: u64 = 1 << 62;
const OF_FILE: u64 = 1 << 61;
/// Such a page counts as swapped, and cannot be read. glibc 2.42 puts one under each stack.
const GUARD: u64 = 1 << 58;
const ENTRIES_PER_READ: u64 = 1 << 14;

/// What the collector knows better than the kernel.
pub struct HeapRanges {
    pub used: Vec<Range<u64>>,
    /// Of this, only what is `used` is copied.
    pub reserved: Range<u64>,
}

/// Addresses side by side, and their place in the copy.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Run {
    pub start: u64,
    pub end: u64,
    pub offset: u64,
}

/// The heap in use, and every other page that the process has written to.
pub struct CopyPlan(Vec<Run>);

impl CopyPlan {
    pub fn of(
        pid: Pid,
        mappings: &[Mapping],
        files: &MappedFiles,
        heap: HeapRanges,
    ) -> Result<CopyPlan> {
        let failed = |error| pid.explain("pagemap", error);
        let pagemap = File::open(pid.entry("pagemap")).map_err(failed)?;
        let mut ranges = heap.used;
        for mapping in mappings.iter().filter(|it| !it.shared && (it.writable || it.path.is_some()))
        {
            let (start, end) = (mapping.start, mapping.end);
            for part in [start..end.min(heap.reserved.start), start.max(heap.reserved.end)..end] {
                if mapping.writable && mapping.path.is_some() && files.of(mapping).is_none() {
                    ranges.push(part);
                } else {
                    add_written_pages(&pagemap, part, &mut ranges).map_err(failed)?;
                }
            }
        }
        Ok(CopyPlan::of_ranges(ranges, rustix::param::page_size() as u64))
    }

    fn of_ranges(mut ranges: Vec<Range<u64>>, page: u64) -> CopyPlan {
        ranges.retain(|range| !range.is_empty());
        ranges.sort_unstable_by_key(|range| range.start);
        let mut runs = Vec::<Run>::new();
        for range in ranges {
            let (start, end) = (range.start / page * page, range.end.next_multiple_of(page));
            match runs.last_mut() {
                Some(last) if start <= last.end => last.end = last.end.max(end),
                last => {
                    let offset = last.map_or(0, |last| last.end_offset());
                    runs.push(Run { start, end, offset });
                }
            }
        }
        CopyPlan(runs)
    }

    pub fn bytes(&self) -> u64 {
        self.0.last().map_or(0, Run::end_offset)
    }

    /// The run that has this address, or else the next one.
    pub(super) fn run_from(&self, address: u64) -> Option<&Run> {
        self.0.get(self.0.partition_point(|run| run.end <= address))
    }

    /// The addresses whose contents go to this part of the copy, in order.
    pub(super) fn sources(&self, part: Range<u64>) -> impl Iterator<Item = Range<u64>> {
        let runs = &self.0[self.0.partition_point(|run| run.end_offset() <= part.start)..];
        runs.iter().take_while(move |run| run.offset < part.end).map(move |run| {
            let address =
                |offset: u64| run.start + (offset.clamp(run.offset, run.end_offset()) - run.offset);
            address(part.start)..address(part.end)
        })
    }
}

impl Run {
    fn end_offset(&self) -> u64 {
        self.offset + (self.end - self.start)
    }
}

fn add_written_pages(
    pagemap: &File,
    range: Range<u64>,
    ranges: &mut Vec<Range<u64>>,
) -> std::io::Result<()> {
    let (mut entries, size) = (Vec::new(), rustix::param::page_size() as u64);
    for first in (range.start / size..range.end / size).step_by(ENTRIES_PER_READ as usize) {
        entries.resize(8 * ENTRIES_PER_READ.min(range.end / size - first) as usize, 0);
        pagemap.read_exact_at(&mut entries, 8 * first)?;
        for (entry, page) in entries.as_chunks().0.iter().zip(first..) {
            let entry = u64::from_le_bytes(*entry);
            if entry & (PRESENT | SWAPPED) == 0 || entry & (OF_FILE | GUARD) != 0 {
                continue;
            }
            match ranges.last_mut().filter(|last| last.end == page * size) {
                Some(last) => last.end += size,
                None => ranges.push(page * size..(page + 1) * size),
            }
        }
    }
    Ok(())
}

#[test]
fn neighbours_join_and_each_part_of_the_copy_has_its_addresses() {
    let plan = CopyPlan::of_ranges(vec![95..101, 20..30, 5..5, 10..20, 22..24], 10);
    assert_eq!(plan.bytes(), 40);
    assert_eq!(plan.sources(15..25).collect::<Vec<_>>(), [25..30, 90..95]);
    assert_eq!(plan.run_from(30), Some(&Run { start: 90, end: 110, offset: 20 }));
}
