//! What still holds when a file of a series ends, and so opens the next.

use std::collections::BTreeMap;
use std::time::Duration;

use tenure_recording::{
    Allocation, BlockId, ClassId, Dropped, Held, HoldKind, LedgerTotals, NativeAllocation,
    NativeFreed, Record, SampleId, StackId, Start, Swept,
};

#[derive(Default)]
pub struct Standing {
    start: Start,
    /// Those that are written once and never change.
    constant: Vec<Record>,
    survivors: BTreeMap<SampleId, Allocation>,
    swept: Option<Swept>,
    blocks: BTreeMap<BlockId, (NativeAllocation, Option<NativeFreed>)>,
    held: BTreeMap<(HoldKind, StackId, ClassId), Held>,
    totals: Option<LedgerTotals>,
    /// The samples that `survivors` and `blocks` may lack.
    dropped: u64,
    has_blocks: bool,
    /// The time of the latest sample.
    pub latest: Duration,
}

impl Standing {
    pub fn take(&mut self, record: Record) {
        match record {
            Record::Start(start) => self.start = start,
            Record::Dropped(it) if self.start.live || self.has_blocks => {
                self.dropped = self.dropped.saturating_add(it.samples);
            }
            Record::Events(_)
            | Record::Sampler(_)
            | Record::Note(_)
            | Record::OlderReferences(_) => {
                self.has_blocks |= matches!(&record, Record::Events(it) if it.nativemem);
                self.constant.push(record);
            }
            Record::Allocation(allocation) => {
                self.latest = self.latest.max(allocation.at);
                if self.start.live {
                    self.survivors.insert(allocation.id, allocation);
                }
            }
            Record::Freed(freed) => drop(self.survivors.remove(&freed.sample)),
            Record::Swept(swept) => {
                self.swept =
                    self.swept.take().into_iter().chain([swept]).max_by_key(|it| it.through);
            }
            Record::NativeAllocation(block) => {
                self.latest = self.latest.max(block.at);
                self.blocks.insert(block.id, (block, None));
            }
            Record::NativeFreed(freed) if freed.left == 0 => drop(self.blocks.remove(&freed.block)),
            Record::NativeFreed(freed) => {
                self.blocks.entry(freed.block).and_modify(|(_, cut)| *cut = Some(freed));
            }
            Record::Held(change) => {
                let key = (change.kind, change.stack, change.class);
                let before = self.held.remove(&key).unwrap_or_default();
                let net =
                    |before: u64, plus, minus| before.saturating_add(plus).saturating_sub(minus);
                let made = net(before.made, change.made, change.released);
                let bytes_made = net(before.bytes_made, change.bytes_made, change.bytes_released);
                let held = Held { made, bytes_made, released: 0, bytes_released: 0, ..change };
                self.held.extend((made > 0).then_some((key, held)));
            }
            Record::LedgerTotals(totals) => self.totals = Some(totals),
            _ => {}
        }
    }

    /// The first records of a file that begins at `from`.
    pub fn into_records(self, from: Duration) -> Vec<Record> {
        let mut records = vec![Start { from, ..self.start }.into()];
        records.extend(self.constant);
        records.extend(self.survivors.into_values().map(Record::from));
        records.extend(self.swept.map(Record::from));
        for (block, cut) in self.blocks.into_values() {
            records.push(block.into());
            records.extend(cut.map(Record::from));
        }
        records.extend(self.held.into_values().map(Record::from));
        records.extend(self.totals.map(Record::from));
        records.extend((self.dropped > 0).then(|| Dropped { samples: self.dropped }.into()));
        records
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_was_dropped_is_missing_from_every_later_file_of_survivors() {
        for live in [false, true] {
            let mut records = vec![Start { live, ..Start::default() }.into()];
            for _ in 0..2 {
                let mut standing = Standing::default();
                records.push(Dropped { samples: 3 }.into());
                records.into_iter().for_each(|record| standing.take(record));
                records = standing.into_records(Duration::ZERO);
            }
            assert_eq!(records.contains(&Dropped { samples: 6 }.into()), live);
        }
    }
}
