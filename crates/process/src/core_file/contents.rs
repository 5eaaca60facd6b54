//! What a core's headers say: which addresses it has, and where.

use std::collections::BTreeMap;

use object::LittleEndian as LE;
use object::elf::{self, FileHeader64};
use object::read::elf::{FileHeader, ProgramHeader};

use super::notes::Notes;
use crate::{Machine, Mapping};

/// Where the bytes of one mapping are.
#[derive(Clone, Copy, Default)]
pub struct Stored {
    /// Their position in the core.
    pub offset: u64,
    /// How many were dumped. The rest were left out on purpose.
    pub dumped: u64,
    /// How many of those the file still has.
    pub present: u64,
}

pub struct Contents {
    pub machine: Machine,
    pub notes: Notes,
    pub mappings: Vec<Mapping>,
    /// Parallel to `mappings`.
    pub stored: Vec<Stored>,
    /// The length that the file should have.
    pub full_length: u64,
}

impl Contents {
    pub fn parse(core: &[u8]) -> Result<Contents, &'static str> {
        let (header, machine) = FileHeader64::<LE>::parse(core)
            .ok()
            .filter(|header| header.endian().is_ok()).and_then(|header| Some((header, Machine::of_elf(header.e_machine(LE))?)))
            .ok_or("this is not the core of an x86-64 or AArch64 process, the only kinds that are read")?;
        let segments = header
            .program_headers(LE, core)
            .map_err(|_| "the core is cut or damaged within its headers; nothing can be read")?;
        let mut notes = Notes::default();
        let mut by_address = BTreeMap::new();
        let mut full_length = 0;
        for segment in segments {
            let (offset, dumped) = segment.file_range(LE);
            let rest = core.get(offset as usize..).unwrap_or_default();
            let present = dumped.min(rest.len() as u64);
            full_length = full_length.max(offset.saturating_add(dumped));
            match segment.p_type(LE) {
                elf::PT_NOTE => notes.add(machine, &rest[..present as usize]),
                elf::PT_LOAD => {
                    let start = segment.p_vaddr(LE);
                    let mapping = Mapping {
                        start,
                        end: start.saturating_add(segment.p_memsz(LE)),
                        writable: segment.p_flags(LE).contains(elf::PF_W),
                        executable: segment.p_flags(LE).contains(elf::PF_X),
                        ..Mapping::default()
                    };
                    by_address.insert(start, (mapping, Stored { offset, dumped, present }));
                }
                _ => {}
            }
        }
        for file in std::mem::take(&mut notes.files) {
            name_mapping(&mut by_address, file);
        }
        let (mappings, stored) = by_address.into_values().unzip();
        Ok(Contents { machine, notes, mappings, stored, full_length })
    }
}

/// gcore gives no segment to what it leaves out, and a short one to a library's first page.
fn name_mapping(by_address: &mut BTreeMap<u64, (Mapping, Stored)>, file: Mapping) {
    let (mapping, _) = by_address.entry(file.start).or_default();
    *mapping = Mapping { writable: mapping.writable, executable: mapping.executable, ..file };
}
