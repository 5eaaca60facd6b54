//! Which addresses are in memory.

mod core_file;
mod running;

use std::ops::Range;

pub use self::running::Elsewhere;

/// The least size of a page. Larger ones are looked at in pieces of this size.
pub const PAGE: u64 = 4096;

/// Runs of resident addresses, in order and apart.
#[derive(Default)]
pub struct Resident(Vec<Range<u64>>);

impl Resident {
    /// Runs must come in address order. Whatever repeats an earlier one is dropped.
    fn push(&mut self, run: Range<u64>) {
        match self.0.last_mut() {
            Some(last) if run.start <= last.end => last.end = last.end.max(run.end),
            _ if run.is_empty() => {}
            _ => self.0.push(run),
        }
    }

    pub fn within(&self, range: Range<u64>) -> impl Iterator<Item = Range<u64>> {
        let first = self.0.partition_point(|run| run.end <= range.start);
        let clip = move |run: &Range<u64>| run.start.max(range.start)..run.end.min(range.end);
        self.0[first..].iter().map(clip).take_while(|run| !run.is_empty())
    }

    /// The start of each resident page of a page-aligned range.
    pub fn pages(&self, range: Range<u64>) -> impl Iterator<Item = u64> {
        self.within(range).flat_map(|run| run.step_by(PAGE as usize))
    }

    pub fn bytes_in(&self, range: Range<u64>) -> u64 {
        self.within(range).map(|run| run.end - run.start).sum()
    }

    pub fn total(&self) -> u64 {
        self.bytes_in(0..u64::MAX)
    }
}
