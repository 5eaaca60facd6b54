//! `.debug_info` cut into units, and decompressed no further than the last unit asked for.
//!
//! The section is by far the largest, and one deflate stream. Taking it unit by unit lets a first
//! answer come early, and lets one core decode while another inflates.

use std::io::{self, Read};
use std::sync::{Mutex, OnceLock, PoisonError};

use gimli::{Endianity, RunTimeEndian};

use crate::Unresolved;
use crate::bytes::{self, Bytes};
use crate::elf::Section;
use crate::table::Table;

/// A unit's length field holds this when a 64-bit length follows.
const LONG_LENGTH: u32 = u32::MAX;

pub struct Unit {
    /// In the section.
    pub offset: u64,
    pub bytes: Bytes,
    pub table: OnceLock<Result<Table, Unresolved>>,
}

pub struct UnitStream {
    units: boxcar::Vec<Unit>,
    rest: Mutex<Rest>,
    damage: OnceLock<Unresolved>,
}

struct Rest {
    section: Section,
    offset: u64,
    endian: RunTimeEndian,
}

impl UnitStream {
    pub fn new(section: Section, endian: RunTimeEndian) -> UnitStream {
        let rest = Mutex::new(Rest { section, offset: 0, endian });
        UnitStream { units: boxcar::Vec::new(), rest, damage: OnceLock::new() }
    }

    /// What ended the stream early, if anything has.
    pub fn damage(&self) -> Option<&Unresolved> {
        self.damage.get()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Unit> + Send {
        (0..).map_while(|number| self.get(number))
    }

    pub fn containing(&self, offset: u64) -> Option<&Unit> {
        let ends_after = |unit: &&Unit| offset < unit.offset + unit.bytes.len() as u64;
        let (mut low, mut high) = (0, self.units.count());
        while low < high {
            let middle = low.midpoint(high);
            match self.units.get(middle).filter(|unit| !ends_after(unit)) {
                Some(_) => low = middle + 1,
                None => high = middle,
            }
        }
        (low..).map_while(|number| self.get(number)).find(ends_after)
    }

    fn get(&self, number: usize) -> Option<&Unit> {
        self.units.get(number).or_else(|| {
            let mut rest = self.rest.lock().unwrap_or_else(PoisonError::into_inner);
            while self.units.count() <= number && self.damage().is_none() {
                let offset = rest.offset;
                match rest.next_unit() {
                    Ok(bytes) => {
                        self.units.push(Unit { offset, bytes: bytes?, table: OnceLock::new() });
                    }
                    Err(error) => {
                        let reason = format!(".debug_info at {offset:#x}: {error}");
                        self.damage.get_or_init(|| Unresolved::Damaged(reason));
                    }
                }
            }
            self.units.get(number)
        })
    }
}

impl Rest {
    fn next_unit(&mut self) -> io::Result<Option<Bytes>> {
        let mut head = Vec::new();
        let unit = match &mut self.section {
            Section::Plain(bytes) if self.offset == bytes.len() as u64 => return Ok(None),
            Section::Plain(bytes) => {
                let mut source = &bytes[self.offset as usize..];
                let length = read_length(&mut source, self.endian, &mut head)?;
                let unit = bytes.part(self.offset, length.saturating_add(head.len() as u64));
                unit.ok_or_else(|| io::Error::other("a unit runs past the section's end"))?
            }
            Section::Compressed { stream, size } if self.offset >= *size => {
                // Reading past the end is what verifies the stream's checksum.
                return io::copy(&mut stream.take(1), &mut io::sink()).map(|_| None);
            }
            Section::Compressed { stream, .. } => {
                let length = read_length(stream, self.endian, &mut head)?;
                bytes::append(&mut head, stream, length)?;
                head.into()
            }
        };
        self.offset += unit.len() as u64;
        Ok(Some(unit))
    }
}

fn read_length(
    source: &mut dyn Read,
    endian: RunTimeEndian,
    head: &mut Vec<u8>,
) -> io::Result<u64> {
    bytes::append(head, source, 4)?;
    match endian.read_u32(head) {
        0 => Err(io::Error::other("a unit has no length")),
        LONG_LENGTH => bytes::append(head, source, 8).map(|()| endian.read_u64(&head[4..])),
        length => Ok(length.into()),
    }
}
