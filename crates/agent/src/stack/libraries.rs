//! The loaded ELF files, and their unwind tables.

use std::ops::{ControlFlow, Range};

use framehop::{ExplicitModuleSectionInfo, Module, Unwinder as _};
use tenure_vmstructs::Address;

use crate::loaded::{self, Loaded, each_loaded};
use crate::x86_64::Unwinder;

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

impl Libraries {
    pub fn scan() -> Libraries {
        let mut found = Libraries { all: Vec::new(), unwinder: Unwinder::new(), generation: 0 };
        each_loaded(|file| {
            found.generation = file.generation;
            found.add(file);
            ControlFlow::Continue(())
        });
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

    fn add(&mut self, file: &Loaded) {
        let Some(code) = file.code() else { return };
        let name = &file.path;
        if let Some(sections) = unwind_sections(file) {
            self.unwinder.add_module(Module::new(String::new(), code.clone(), file.bias, sections));
        }
        let path =
            if name.is_empty() { std::env::current_exe() } else { std::path::absolute(&**name) };
        let path = path.unwrap_or_default().to_string_lossy().into_owned();
        let build_id = file.build_id().unwrap_or_default().iter().map(|byte| format!("{byte:02x}"));
        self.all.push(Library { path, build_id: build_id.collect(), bias: file.bias, code });
    }
}

fn unwind_sections(file: &Loaded) -> Option<ExplicitModuleSectionInfo<&'static [u8]>> {
    let header = file.of_type(libc::PT_GNU_EH_FRAME).next()?;
    let index = file.content(header)?;
    // Version 1, and a pointer of four bytes that counts from itself: what every linker writes.
    let &[1, 0x1b, _, _, a, b, c, d, ..] = index else { return None };
    let start = (header.p_vaddr + 4).wrapping_add_signed(i32::from_le_bytes([a, b, c, d]).into());
    let rules = file.from(start)?;
    Some(ExplicitModuleSectionInfo {
        eh_frame_hdr_svma: Some(header.p_vaddr..header.p_vaddr + header.p_memsz),
        eh_frame_hdr: Some(index),
        eh_frame_svma: Some(start..start + rules.len() as u64),
        eh_frame: Some(rules),
        ..Default::default()
    })
}
