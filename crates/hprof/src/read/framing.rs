//! Finds where records start and end when their lengths cannot be trusted.

use std::ops::Range;

use super::cursor::Cursor;
use super::{Error, Input, Records};
use crate::IdSize;
use crate::format::tag;

pub(super) const HEADER: usize = 9;

#[derive(Clone, Copy)]
pub(super) struct Header {
    pub tag: u8,
    pub len: u64,
}

impl Header {
    pub fn parse(bytes: &[u8]) -> Option<Header> {
        let &[tag, _, _, _, _, len @ ..] = bytes.first_chunk::<HEADER>()?;
        Some(Header { tag, len: u32::from_be_bytes(len).into() })
    }

    /// Unknown tags pass, to be skipped by their length; the zeros of a lost block do not.
    pub fn is_plausible(self, room: u64) -> bool {
        self.tag != 0 && self.len <= room
    }

    fn continues_a_heap(self) -> bool {
        self.tag == tag::SEGMENT || (self.tag == tag::END && self.len == 0)
    }

    fn at(input: &Input, rest: &Range<u64>) -> Result<Option<Header>, Error> {
        let mut bytes = [0; HEADER];
        if rest.end - rest.start < HEADER as u64 {
            return Ok(None);
        }
        input.read_exact_at(rest.start, &mut bytes)?;
        Ok(Header::parse(&bytes))
    }
}

/// Where the heap record whose body starts `rest` ends.
///
/// A killed writer leaves the length 0, an old one wraps it at 4 GiB, and a cut file ends before it.
/// In each case no record follows the stated length, and the sub-records tell the truth.
pub(super) fn true_end(
    input: &Input,
    id_size: IdSize,
    stated_len: u64,
    rest: Range<u64>,
) -> Result<u64, Error> {
    let stated_end = rest.start + stated_len;
    let trusted = match stated_len {
        // Roots share their tags with top-level records, so ask for more.
        0 => Header::at(input, &rest)?.is_some_and(Header::continues_a_heap),
        _ => stated_end <= rest.end && record_starts_at(input, stated_end..rest.end)?,
    };
    if trusted {
        return Ok(stated_end);
    }
    let mut records = Records::new(input, id_size);
    records.enter(rest);
    while records.next_record()?.is_some() {}
    Ok(records.offset())
}

/// Whether `rest` is empty, goes on with the heap, or starts with a run of plausible records.
pub(super) fn record_starts_at(input: &Input, mut rest: Range<u64>) -> Result<bool, Error> {
    for _ in 0..4 {
        match Header::at(input, &rest)? {
            None => return Ok(rest.is_empty()),
            Some(header) if header.continues_a_heap() => break,
            Some(header) if header.is_plausible(rest.end - rest.start - HEADER as u64) => {
                rest.start += HEADER as u64 + header.len
            }
            Some(_) => return Ok(false),
        }
    }
    Ok(true)
}

/// The start of the first heap record in `rest` whose length leads to another, or else the end.
pub(super) fn find_heap_record(input: &Input, rest: Range<u64>) -> Result<u64, Error> {
    let mut cursor = Cursor::new(input, 4096);
    cursor.enter(rest.start.min(rest.end)..rest.end);
    while cursor.remaining() >= HEADER as u64 {
        let bytes = cursor.peek(HEADER)?;
        // HotSpot leaves a record's time zero.
        let candidate = Header::parse(bytes).filter(|header| {
            matches!(header.tag, tag::SEGMENT | tag::HEAP) && bytes[1..5] == [0; 4]
        });
        let step = memchr::memchr2(tag::SEGMENT, tag::HEAP, &bytes[1..])
            .map_or(bytes.len(), |distance| distance + 1);
        if let Some(header) = candidate.filter(|header| header.len > 0) {
            let end = cursor.offset() + HEADER as u64 + header.len;
            if end == rest.end || (end < rest.end && leads_on(input, end..rest.end)?) {
                return Ok(cursor.offset());
            }
        }
        cursor.take(step);
    }
    Ok(rest.end)
}

fn leads_on(input: &Input, rest: Range<u64>) -> Result<bool, Error> {
    let mut start = [0; 5];
    let continues = Header::at(input, &rest)?.is_some_and(Header::continues_a_heap);
    Ok(continues && input.read_exact_at(rest.start, &mut start).is_ok() && start[1..] == [0; 4])
}
