//! Cuts the gigabyte segments of older JDKs into pieces, so that several threads can read one.
//!
//! Records have no marks between them, so each cut is a guess. The guesses are all right if every
//! piece reads to its end without damage, since the first piece starts at a record.

use std::ops::Range;

use rayon::prelude::*;

use super::{Error, Input, Record, Records};
use crate::format::sub_tag;
use crate::{Id, IdSize};

const PIECE_BYTES: u64 = 16 << 20;
/// Where no instance starts within so many bytes, as in a long array, there is no cut.
const SEARCH_BYTES: usize = 4096;
/// So many records must follow a cut.
const CONFIRMING_RECORDS: usize = 8;

/// The segments, with the long ones in pieces.
pub fn split_segments(
    input: &Input,
    id_size: IdSize,
    segments: &[Range<u64>],
    is_class: impl Fn(Id) -> bool + Sync,
) -> Result<Vec<Range<u64>>, Error> {
    let mut pieces = Vec::new();
    for segment in segments {
        let count = (segment.end - segment.start) / PIECE_BYTES;
        let cuts = (1..count.max(1)).into_par_iter().map(|piece| {
            guess_record(
                input,
                id_size,
                segment.start + piece * PIECE_BYTES..segment.end,
                &is_class,
            )
        });
        let mut start = segment.start;
        for cut in cuts.collect::<Result<Vec<_>, _>>()?.into_iter().flatten().chain([segment.end]) {
            pieces.push(std::mem::replace(&mut start, cut)..cut);
        }
    }
    Ok(pieces)
}

fn guess_record(
    input: &Input,
    id_size: IdSize,
    rest: Range<u64>,
    is_class: impl Fn(Id) -> bool,
) -> Result<Option<u64>, Error> {
    let mut bytes = [0; SEARCH_BYTES];
    input.read_exact_at(rest.start, &mut bytes)?;
    let mut records = Records::new(input, id_size);
    'candidates: for distance in memchr::memchr_iter(sub_tag::INSTANCE, &bytes) {
        let class_at = distance + 1 + id_size.bytes() + 4;
        let Some(class) = bytes.get(class_at..class_at + id_size.bytes()) else { break };
        if !is_class(super::read_id(class, id_size)) {
            continue;
        }
        records.enter(rest.start + distance as u64..rest.end);
        for _ in 0..CONFIRMING_RECORDS {
            match records.next_record()? {
                Some(Record::Instance { class, .. }) if is_class(class) => {}
                Some(Record::ObjectArray { .. } | Record::PrimitiveArray { .. }) => {}
                _ => continue 'candidates,
            }
        }
        return Ok(Some(rest.start + distance as u64));
    }
    Ok(None)
}
