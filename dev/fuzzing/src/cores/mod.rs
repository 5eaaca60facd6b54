//! Core files, what is read from a JVM's memory, and its performance counters.

mod memory;

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use object::LittleEndian as LE;
use object::ReadCache;
use object::elf::{self, FileHeader64, ProgramHeader64};
use object::read::elf::{FileHeader, ProgramHeader};
use tenure_capture::{CoreDump, Counters, Job, Output};
use tenure_process::{Core, Image};

pub use self::memory::{jvm_memory, memory_of};
use crate::seeds::{self, gzip};
use crate::{Scratch, Target, no_progress};

const HEADER: usize = size_of::<FileHeader64<LE>>();
const NOTE_BYTES: u64 = 3000;

pub fn core_file() -> Option<Target> {
    let core = File::open(seeds::core((25, "G1"))?).ok()?;
    let plain = miniature(&core);
    let seeds = vec![gzip(&plain, 1), zstd::encode_all(&plain[..], 1).ok()?, plain];
    Some(Target::new(seeds, check_core))
}

fn check_core(input: &[u8]) -> bool {
    let scratch = Scratch::new();
    let (path, root) = (scratch.file("core", input), scratch.path().join("root"));
    tenure_files::Kind::of(&path);
    let Ok(core) = Core::open(&path, Some(&root), scratch.path()) else { return false };
    for mapping in core.mappings().iter().take(100) {
        for address in [mapping.start, mapping.end.wrapping_sub(8)] {
            let _ = core.read(address, &mut [0; 64]);
        }
    }
    let _ = (core.fault(), core.cut(), core.lacking());
    let dump = CoreDump::open(&path, Some(&root), scratch.path()).expect("opened above");
    let _ = dump.dump(&Job::new(&no_progress), &mut Output::stream(io::sink()));
    true
}

/// A real core's header, its first notes and its last, and the start of two libraries.
fn miniature(core: &File) -> Vec<u8> {
    let (mut header, all) = headers(core);
    let notes = all.iter().filter(|it| it.p_type(LE) == elf::PT_NOTE);
    let is_library = |it: &&ProgramHeader64<LE>| start_of(core, it, 4) == elf::ELFMAG;
    let mut parts: Vec<_> = (notes.clone().map(|it| (*it, start_of(core, it, NOTE_BYTES))))
        .chain(notes.map(|it| (*it, file_note(&start_of(core, it, u64::MAX)))))
        .chain(all.iter().filter(is_library).take(2).map(|it| (*it, start_of(core, it, 1024))))
        .collect();
    header.e_phoff.set(LE, HEADER as u64);
    header.e_phnum.set(LE, parts.len() as u16);
    let mut file = object::bytes_of(&header).to_vec();
    let mut offset = (HEADER + parts.len() * size_of::<ProgramHeader64<LE>>()) as u64;
    for (segment, bytes) in &mut parts {
        segment.p_offset.set(LE, offset);
        segment.p_filesz.set(LE, bytes.len() as u64);
        offset += bytes.len() as u64;
        file.extend(object::bytes_of(segment));
    }
    file.extend(parts.into_iter().flat_map(|(_, bytes)| bytes));
    file
}

/// The note of mapped files: two lengths, then the type and the name by which it is found.
fn file_note(notes: &[u8]) -> Vec<u8> {
    let at = notes.windows(8).position(|bytes| bytes == b"ELIFCORE").expect("a note of files");
    let length = u32::from_le_bytes(notes[at - 4..at].try_into().expect("four bytes")) as usize;
    notes[at - 8..at + 12 + length.next_multiple_of(4)].to_vec()
}

fn headers(core: &File) -> (FileHeader64<LE>, Vec<ProgramHeader64<LE>>) {
    let core = ReadCache::new(core);
    let header = FileHeader64::<LE>::parse(&core).expect("a core");
    (*header, header.program_headers(LE, &core).expect("a core").to_vec())
}

fn start_of(core: &File, segment: &ProgramHeader64<LE>, most: u64) -> Vec<u8> {
    let mut bytes = vec![0; most.min(segment.p_filesz(LE)) as usize];
    core.read_exact_at(&mut bytes, segment.p_offset(LE)).expect("a whole core");
    bytes
}

pub fn counters() -> Option<Target> {
    let mut file = seeds::counters((25, "G1"))?;
    file.truncate(file.iter().rposition(|&byte| byte != 0)? + 16);
    Some(Target::new(vec![file], |input| {
        let counters = Counters::from(input.to_vec());
        assert_eq!(counters.number("no.such\0counter"), None);
        counters.text("sun.rt.javaCommand");
        counters.number("sun.os.hrt.frequency").is_some()
    }))
}
