//! The loaded ELF files, and their unwind tables.
#![allow(unsafe_code, reason = "keeps the tables past the loader's lock")]

use std::ops::Range;

use tenure_vmstructs::Address;

use crate::loaded::{self, Loaded};
use crate::processor::{UnwindTables, Unwinder};

/// Linkers write 8 to 32 bytes.
const MAX_BUILD_ID: usize = 64;

pub struct Library {
    pub path: String,
    /// In hex.
    pub build_id: String,
    pub bias: u64,
    pub code: Range<u64>,
}

/// The tables point into the files' memory. Use them only while [`Libraries::is_current`], and only
/// for code on the current stack, which cannot be unloaded.
pub struct Libraries {
    all: Vec<Library>,
    pub unwinder: Unwinder,
    /// How many loads and unloads there had been.
    pub generation: u64,
}

/// What is noted of a file under the loader's lock, where nothing may be allocated.
#[derive(Clone, Copy)]
struct Summary {
    bias: u64,
    code: (u64, u64),
    /// A copy, since the file may be unloaded as soon as the lock is released.
    build_id: [u8; MAX_BUILD_ID],
    build_id_length: usize,
    unwind_tables: Option<UnwindTables>,
}

impl Libraries {
    pub fn scan() -> Libraries {
        let mut found = Libraries { all: Vec::new(), unwinder: Unwinder::default(), generation: 0 };
        let files = loaded::collect(|file| {
            found.generation = file.generation;
            Summary::of(file)
        });
        files.into_iter().for_each(|(path, file)| found.add(&path, file));
        found.all.sort_by_key(|library| library.code.start);
        found
    }

    pub fn is_current(&self) -> bool {
        loaded::generation() == self.generation
    }

    pub fn at(&self, pc: Address) -> Option<&Library> {
        let index = self.all.partition_point(|library| library.code.end <= pc.0);
        self.all.get(index).filter(|library| library.code.contains(&pc.0))
    }

    fn add(&mut self, path: &str, file: Summary) {
        let (bias, code) = (file.bias, file.code.0..file.code.1);
        if let Some(tables) = file.unwind_tables {
            self.unwinder.add(code.clone(), bias, tables);
        }
        let path =
            if path.is_empty() { std::env::current_exe() } else { std::path::absolute(path) };
        let path = path.unwrap_or_default().to_string_lossy().into_owned();
        let build_id = file.build_id[..file.build_id_length].iter();
        let build_id = build_id.map(|byte| format!("{byte:02x}")).collect();
        self.all.push(Library { path, build_id, bias, code });
    }
}

impl Summary {
    /// None for a file without code.
    fn of(file: &Loaded) -> Option<Summary> {
        let code = file.code()?;
        let id = file.build_id().filter(|id| id.len() <= MAX_BUILD_ID).unwrap_or_default();
        let mut build_id = [0; MAX_BUILD_ID];
        build_id[..id.len()].copy_from_slice(id);
        Some(Summary {
            bias: file.bias,
            code: (code.start, code.end),
            build_id,
            build_id_length: id.len(),
            unwind_tables: UnwindTables::of(file),
        })
    }
}

impl UnwindTables {
    fn of(file: &Loaded) -> Option<UnwindTables> {
        let header = file.of_type(libc::PT_GNU_EH_FRAME).next()?;
        let index = file.content(header)?;
        // Version 1, and a pointer of four bytes that counts from itself: what every linker writes.
        let &[1, 0x1b, _, _, a, b, c, d, ..] = index else { return None };
        let distance = i32::from_le_bytes([a, b, c, d]);
        let start = (header.p_vaddr + 4).wrapping_add_signed(distance.into());
        let [index, rules] = [index, file.memory_from(start)?].map(|table| {
            // SAFETY: a file's tables are read only to unwind a frame of its code on the current stack,
            // and a file cannot be unloaded while its code runs.
            unsafe { std::slice::from_raw_parts(table.as_ptr(), table.len()) }
        });
        Some(UnwindTables { index: (header.p_vaddr, index), rules: (start, rules) })
    }
}
