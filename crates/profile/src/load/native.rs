//! Takes in the records about native memory and JNI.

use tenure_recording::Record;

use super::Loader;
use crate::ledger::Watched;
use crate::pins::Section;
use crate::recording::Sample;

impl Loader {
    /// None if the record uses an id that has no definition.
    pub(super) fn take_native(&mut self, record: Record) -> Option<()> {
        let stack = |id| self.stacks.get(&id).copied();
        let class = |id| self.classes.by_id.get(&id).copied();
        let thread = |id| self.threads.by_id.get(&id).copied();
        let entries = &mut self.recording.entries;
        match record {
            Record::NativeAllocation(block) => {
                let (stack, thread) = (stack(block.stack)?, thread(block.thread)?);
                let place = (stack, self.classes.names.add(block.function), thread);
                let sample = Sample::new(block.at, block.size, block.weight, place);
                self.unfreed_blocks.insert(block.id, (self.recording.blocks.len(), block.size));
                self.recording.blocks.push(sample);
                self.reach(block.at);
            }
            Record::NativeFreed(freed) if freed.left == 0 => {
                self.unfreed_blocks.remove(&freed.block);
            }
            Record::NativeFreed(freed) => {
                self.unfreed_blocks.entry(freed.block).and_modify(|it| it.1 = freed.left.min(it.1));
            }
            Record::Held(held) => {
                let key = (held.kind, stack(held.stack)?, class(held.class)?);
                let balance = entries.held.entry(key).or_default();
                balance.made = balance.made.saturating_add(held.made);
                balance.count =
                    balance.count.saturating_add(held.made).saturating_sub(held.released);
                balance.bytes = balance
                    .bytes
                    .saturating_add(held.bytes_made)
                    .saturating_sub(held.bytes_released);
            }
            Record::OlderReferences(older) => {
                let count = entries.older.entry(class(older.class)?).or_default();
                *count = count.saturating_add(older.count);
            }
            Record::LedgerTotals(totals) => entries.totals = totals,
            Record::Pin(pin) => {
                let (key, end) = ((pin.at, pin.holder), pin.at + pin.length);
                let section =
                    Section { stack: stack(pin.stack)?, thread: thread(pin.thread)?, pin };
                // News of a section that is held can be written after that of its release.
                if entries.sections.long.get(&key).is_none_or(|known| known.pin.release.is_none()) {
                    entries.sections.long.insert(key, section);
                }
                self.reach(end);
            }
            Record::BriefPins(sum) => entries.sections.brief.push((stack(sum.stack)?, sum)),
            Record::Moves(it) => {
                let (stack, class) = (stack(it.stack)?, class(it.class)?);
                let watched =
                    Watched { stack, class, collections: it.collections, moves: it.moves };
                entries.watched.insert(it.id, watched);
            }
            _ => {}
        }
        Some(())
    }

    pub(super) fn keep_unfreed_blocks(&mut self) {
        let unfreed = self.unfreed_blocks.values().map(|&(place, left)| {
            let block = self.recording.blocks[place];
            let (bytes, size) = (block.weight.bytes, block.weight.largest.max(1));
            let bytes = u128::from(bytes) * u128::from(left) / u128::from(size);
            Sample::new(block.at, left, bytes as u64, (block.stack, block.class, block.thread))
        });
        self.recording.unfreed_blocks = unfreed.collect();
    }
}
