//! The notes of a core: threads, the fatal signal and the mapped files.

use object::LittleEndian;
use object::elf::{self, FileHeader64};
use object::read::elf::NoteIterator;

use crate::{Machine, Mapping, Thread};

/// As Linux numbers it.
const SIGSTOP: i32 = 19;

// Offsets in the kernel's elf_prstatus.
const SIGNAL_AT: usize = 12;
const TID_AT: usize = 32;
const REGISTERS_AT: usize = 112;

/// The signal that ended a process.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Death {
    pub signal: i32,
    /// The thread that took it.
    pub tid: u32,
}

#[derive(Default)]
pub struct Notes {
    pub threads: Vec<Thread>,
    pub death: Option<Death>,
    pub files: Vec<Mapping>,
}

impl Notes {
    /// Takes what is whole of a note segment.
    pub fn add(&mut self, machine: Machine, segment: &[u8]) {
        let Ok(mut notes) =
            NoteIterator::<FileHeader64<LittleEndian>>::new(LittleEndian, 4, segment)
        else {
            return;
        };
        while let Ok(Some(note)) = notes.next() {
            match (note.name(), note.n_type(LittleEndian)) {
                (b"CORE", elf::NT_PRSTATUS) => self.add_thread(machine, note.desc()),
                (b"CORE", elf::NT_FILE) => self.add_files(note.desc()),
                _ => None,
            };
        }
    }

    fn add_thread(&mut self, machine: Machine, status: &[u8]) -> Option<()> {
        let signal = i16::from_le_bytes(*status.get(SIGNAL_AT..)?.first_chunk()?).into();
        let tid = u32::from_le_bytes(*status.get(TID_AT..)?.first_chunk()?);
        let words =
            status.get(REGISTERS_AT..)?.as_chunks().0.get(..machine.kernel().register_words())?;
        let words: Vec<u64> = words.iter().map(|&word| u64::from_le_bytes(word)).collect();
        // The thread that took the signal comes first. A debugger's own stop is no death.
        if self.threads.is_empty() && ![0, SIGSTOP].contains(&signal) {
            self.death = Some(Death { signal, tid });
        }
        self.threads.push(Thread { tid, registers: machine.kernel().registers(&words) });
        Some(())
    }

    /// A count and a page size, then a start, an end and a page number for each file, then their names.
    fn add_files(&mut self, note: &[u8]) -> Option<()> {
        let (head, rest) = note.split_at_checked(16)?;
        let word = |bytes: &[u8], index: usize| u64::from_le_bytes(bytes.as_chunks().0[index]);
        let (ranges, names) = rest.split_at_checked((word(head, 0) as usize).checked_mul(24)?)?;
        for (range, name) in ranges.chunks_exact(24).zip(names.split(|&byte| byte == 0)) {
            let offset = word(range, 2).checked_mul(word(head, 1))?;
            let mut mapping = Mapping {
                start: word(range, 0),
                end: word(range, 1),
                offset,
                ..Mapping::default()
            };
            mapping.name_file(name);
            self.files.extend((mapping.start < mapping.end).then_some(mapping));
        }
        Some(())
    }
}
