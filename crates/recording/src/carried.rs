//! How samples and the JNI ledger are laid out in the Java heap, for a dump to carry them.
//!
//! The agent defines two classes, whose primitive fields are all `long`. `docs/recording-format.md` describes them.
//! A change that an older reader would misread takes a new package beside `v1`.

use crate::field::Field;
use crate::{Reader, Record, StackId};

/// Every class in here is the agent's, whatever its version.
pub const PACKAGE: &str = "tenure.carried.";
/// A `java.lang.ref.Reference` to a sampled object.
pub const SAMPLE: &str = "tenure.carried.v1.Sample";
/// A piece of a [`Buffer`].
pub const PAGE: &str = "tenure.carried.v1.Page";

/// Tells the objects of the running recording from the garbage of earlier ones.
pub const SERIES: &str = "series";
pub const SAMPLE_FIELDS: [&str; 3] = [SERIES, "stack", "weight"];
/// A further field of a sample, which tenure 0.1.0 did not have. If the referent is null, this is the
/// address of the object, and so its id in a dump.
pub const SAMPLE_ADDRESS: &str = "address";
/// [`page_words`] follow these.
pub const PAGE_FIELDS: [&str; 3] = [SERIES, "volume", "number"];
/// The series (0 while nothing is recorded), the [`Extent`] of each buffer, how many samples and
/// references could not be carried, and the bytes in use when the recording began.
pub const PAGE_STATICS: [&str; 6] =
    ["running", "stacks", "ledger", "missingSamples", "missingReferences", "usedAtStart"];
pub const PAGE_BYTES: usize = 512;

/// The fields that hold a page's bytes, big-endian.
pub fn page_words() -> impl Iterator<Item = String> {
    (0..PAGE_BYTES / 8).map(|word| format!("w{word}"))
}

/// A string of bytes. Each has two sides, so that one is whole while the other is rewritten.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Buffer {
    /// A recording that holds only its `Start`, its `Events` and definitions.
    Stacks,
    /// [`Run`]s of global references.
    Ledger,
}

impl Buffer {
    /// What the pages of one of its sides have in their field `half`.
    pub fn half(self, side: bool) -> u64 {
        2 * self as u64 + u64::from(side)
    }
}

/// Which bytes of a buffer count. It is one word, so that a dump sees a change whole or not at all.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Extent {
    pub side: bool,
    pub length: u64,
}

impl Extent {
    pub fn to_word(self) -> u64 {
        self.length << 1 | u64::from(self.side)
    }

    pub fn from_word(word: u64) -> Extent {
        Extent { side: word & 1 != 0, length: word >> 1 }
    }
}

/// Global references from one stack whose handles are neighbours.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Run {
    /// The first handle's address in words, which drops the tag in its low bits.
    first: u64,
    count: u64,
    stack: StackId,
}

/// The global references that were not deleted, in the order of their handles.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CarriedLedger(Vec<Run>);

impl CarriedLedger {
    /// Takes each `jobject` as JNI returned it.
    pub fn new(mut references: Vec<(u64, StackId)>) -> CarriedLedger {
        references.sort_unstable();
        let runs = references.chunk_by(|one, next| one.1 == next.1 && one.0 / 8 + 1 == next.0 / 8);
        let run = |run: &[(u64, StackId)]| Run {
            first: run[0].0 / 8,
            count: run.len() as u64,
            stack: run[0].1,
        };
        CarriedLedger(runs.map(run).collect())
    }

    /// Reads up to the first run that is damaged.
    pub fn parse(mut bytes: &[u8]) -> CarriedLedger {
        let mut end = 0u64;
        let runs = std::iter::from_fn(|| {
            let first = end.checked_add(u64::take(&mut bytes)?)?;
            let (count, stack) = (u64::take(&mut bytes)?, StackId::take(&mut bytes)?);
            end = first.checked_add(count)?;
            Some(Run { first, count, stack })
        });
        CarriedLedger(runs.collect())
    }

    /// The runs that fit in `most` bytes, and how many references are left out.
    pub fn encode(&self, most: usize) -> (Vec<u8>, u64) {
        let (mut bytes, mut end) = (Vec::new(), 0);
        for (place, run) in self.0.iter().enumerate() {
            let before = bytes.len();
            let numbers = [run.first.saturating_sub(end), run.count, run.stack.0];
            numbers.iter().for_each(|number| number.put(&mut bytes));
            if bytes.len() > most {
                bytes.truncate(before);
                return (bytes, self.0[place..].iter().map(|run| run.count).sum());
            }
            end = run.first + run.count;
        }
        (bytes, 0)
    }

    pub fn references(&self) -> u64 {
        self.0.iter().fold(0, |sum, run| run.count.saturating_add(sum))
    }

    /// With repeats.
    pub fn stacks(&self) -> impl Iterator<Item = StackId> {
        self.0.iter().map(|run| run.stack)
    }

    /// `handle` is the second id of a dump's JNI-global root.
    pub fn creator(&self, handle: u64) -> Option<StackId> {
        let word = handle / 8;
        let run = self.0[..self.0.partition_point(|run| run.first <= word)].last()?;
        (word - run.first < run.count).then_some(run.stack)
    }
}

/// The ids that the encoded definition of a stack or a frame refers to.
pub fn ids_used_by(definition: &[u8]) -> Vec<u64> {
    let mut header = Vec::new();
    crate::write_header(&mut header);
    let file = std::io::Read::chain(&header[..], definition);
    match Reader::new(file).and_then(|mut reader| reader.read()) {
        Ok(Some(Record::Stack(stack))) => stack.frames.iter().map(|frame| frame.0).collect(),
        Ok(Some(Record::NativeFrame(frame))) => vec![frame.module.0],
        _ => Vec::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ledger() -> CarriedLedger {
        let handles = [(0x7f12, 1), (0x7f02, 1), (0x7f0a, 1), (0x7f1a, 2), (0x9002, 2)];
        CarriedLedger::new(handles.map(|(handle, stack)| (handle, StackId(stack))).to_vec())
    }

    #[test]
    fn a_handle_is_found_without_its_tag() {
        let read = CarriedLedger::parse(&ledger().encode(usize::MAX).0);
        let found = [0x7ef8, 0x7f00, 0x7f10, 0x7f18, 0x7f20, 0x9000, 0x9008]
            .map(|handle| read.creator(handle).map_or(0, |stack| stack.0));
        assert_eq!(found, [0, 1, 1, 2, 0, 2, 0]);
    }

    #[test]
    fn what_does_not_fit_is_counted() {
        let (bytes, left_out) = ledger().encode(6);
        assert_eq!((CarriedLedger::parse(&bytes).0.len(), left_out), (1, 2));
    }
}
