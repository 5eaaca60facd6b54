//! A JVM's tables, classes, stacks and heap. An input is a list of edits to a real core.
//!
//! Few of a core's words are ever read, so a first pass notes which, and only those are edited.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, OnceLock};

use object::LittleEndian as LE;
use object::read::elf::ProgramHeader;
use tenure_capture::{CoreDump, Job, JvmMemory, Output};
use tenure_hotspot::{Heap, Survey, Vm};
use tenure_process::{Core, Image, Mapping, Thread, Unreadable};
use tenure_testkit::stdout_of;

use crate::seeds::{self, Setup};
use crate::{Scratch, Target, no_progress};

const SETUPS: [Setup; 7] = [
    (8, "ConcMarkSweep"),
    (8, "Parallel"),
    (11, "G1"),
    (21, "Shenandoah"),
    (21, "Serial"),
    (25, "G1"),
    (25, "Z"),
];
const EDIT: usize = 12;
const PAGE: usize = 4096;
/// Of a long read, this much is noted.
const MAX_NOTED_LENGTH: usize = 512;

pub fn jvm_memory() -> Option<Target> {
    memory_of(&SETUPS)
}

/// An input's first byte chooses the JVM, and whether garbage is walked too.
pub fn memory_of(setups: &[Setup]) -> Option<Target> {
    let cores = setups.iter().map(|&setup| Some((seeds::core(setup)?, OnceLock::new())));
    let cores: Vec<_> = cores.collect::<Option<_>>()?;
    // A run takes long and most edits are harmless, so an input has many.
    let mut seeds =
        seeds::noise([8, 8, 64, 64, 256, 256].repeat(cores.len()).iter().map(|n| n * EDIT));
    for (number, seed) in seeds.iter_mut().enumerate() {
        seed.insert(0, (number / 6 * 2 + number % 2) as u8);
    }
    Some(Target::new(seeds, move |input| {
        let Some((choice, edits)) = input.split_first() else { return false };
        let (original, copy) = &cores[usize::from(choice / 2) % cores.len()];
        copy.get_or_init(|| Editable::copy_of(original)).check(edits, choice % 2 == 1)
    }))
}

struct Word {
    address: u64,
    /// In the file.
    offset: u64,
    value: u64,
}

struct Editable {
    file: File,
    path: PathBuf,
    /// The words that are read, by mapping: so a stack gets as many edits as the heap.
    read: Vec<Vec<Word>>,
    scratch: Scratch,
}

impl Editable {
    fn copy_of(original: &Path) -> Editable {
        let scratch = Scratch::new();
        let path = scratch.path().join("core");
        stdout_of(Command::new("cp").arg(original).arg(&path));
        let file = File::options().read(true).write(true).open(&path).expect("our own copy");
        let core = Core::open(&path, None, scratch.path()).expect("a core");
        let segments = super::headers(&file).1;
        let mut read = BTreeMap::<_, Vec<_>>::new();
        for address in Spy::addresses_read(&core) {
            let distance = |start| address.wrapping_sub(start);
            let holder = segments.iter().find(|it| distance(it.p_vaddr(LE)) < it.p_filesz(LE));
            let (Some(segment), mut bytes) = (holder, [0; 8]) else { continue };
            let offset = segment.p_offset(LE) + distance(segment.p_vaddr(LE));
            file.read_exact_at(&mut bytes, offset).expect("a whole core");
            let word = Word { address, offset, value: u64::from_le_bytes(bytes) };
            read.entry(segment.p_vaddr(LE)).or_default().push(word);
        }
        Editable { file, path, read: read.into_values().collect(), scratch }
    }

    fn check(&self, edits: &[u8], with_garbage: bool) -> bool {
        let write = |offset, value: u64| {
            self.file.write_all_at(&value.to_le_bytes(), offset).expect("our own copy");
        };
        let edits: Vec<_> = edits.as_chunks().0.iter().map(|edit| self.decode(edit)).collect();
        edits.iter().for_each(|&(word, value)| write(word.offset, value));
        let mut job = Job::new(&no_progress);
        job.all = with_garbage;
        let dumped = CoreDump::open(&self.path, None, self.scratch.path())
            .and_then(|core| core.dump(&job, &mut Output::stream(io::sink())));
        let _ = tenure_account::Account::of_core(&self.path, None, self.scratch.path());
        edits.iter().for_each(|&(word, _)| write(word.offset, word.value));
        dumped.is_ok()
    }

    /// A word, and what it becomes. Other words and addresses make loops and confuse types.
    fn decode(&self, edit: &[u8; EDIT]) -> (&Word, u64) {
        let ([kind, shift, rest @ ..], own, other) = (edit, &edit[2..], &edit[6..]);
        let pick = |bytes: &[u8]| {
            let words = &self.read[usize::from(bytes[0]) % self.read.len()];
            &words[u32::from_le_bytes([bytes[1], bytes[2], bytes[3], 0]) as usize % words.len()]
        };
        let (word, other) = (pick(own), pick(other));
        let part = |width: u32, value: u64| {
            let shift = u32::from(*shift) % (64 / width) * width;
            let mask = (u64::MAX >> (64 - width)) << shift;
            word.value & !mask | value << shift & mask
        };
        let literal = u64::from(u32::from_le_bytes([rest[6], rest[7], rest[8], rest[9]]));
        let value = match kind % 10 {
            0 => other.value,
            1 => other.address,
            2 => word.address - 8 * u64::from(shift % 32),
            3 => word.value.wrapping_add_signed(8 * i64::from(*shift as i8)),
            4 => word.value ^ 1 << (shift % 64),
            5 => part(8, literal),
            6 => part(16, literal),
            7 => part(32, literal),
            8 => part(32, [0, 0x7fff_ffff, 0x8000_0000, 0xffff_ffff][literal as usize % 4]),
            _ => [0, i64::MAX as u64, 1 << 63, u64::MAX - 7, u64::MAX][literal as usize % 5],
        };
        (word, value)
    }
}

thread_local!(static LAST_REQUEST: Cell<(u64, usize)> = Cell::default());

/// Notes the words that are read of a core.
struct Spy<'a> {
    core: &'a Core,
    read: Mutex<BTreeSet<u64>>,
}

impl Spy<'_> {
    fn addresses_read(core: &Core) -> BTreeSet<u64> {
        let spy = Spy { core, read: Mutex::default() };
        let memory = JvmMemory::find(&spy).expect("a JVM");
        let vm = Vm::open(&memory).expect("a JVM");
        let heap = Heap::read(&vm).expect("a heap");
        let survey = Survey::take(&heap, false, &no_progress).expect("a heap");
        survey.unmounted(&heap).for_each(drop);
        spy.read.lock().expect("no panic above").clone()
    }
}

impl Image for Spy<'_> {
    fn read(&self, address: u64, into: &mut [u8]) -> Result<(), Unreadable> {
        // Denied a page for its cache, the reader asks for what it wants, which may be that page.
        let request = (address, into.len());
        if LAST_REQUEST.replace(request) != request && into.len() == PAGE {
            return Err(Unreadable { address });
        }
        self.core.read(address, into)?;
        let end = address + into.len().min(MAX_NOTED_LENGTH) as u64;
        self.read.lock().expect("no panic").extend((address & !7..end).step_by(8));
        Ok(())
    }

    fn mappings(&self) -> &[Mapping] {
        self.core.mappings()
    }

    fn threads(&self) -> &[Thread] {
        self.core.threads()
    }

    fn locate(&self, mapping: &Mapping) -> Option<PathBuf> {
        self.core.locate(mapping)
    }
}
