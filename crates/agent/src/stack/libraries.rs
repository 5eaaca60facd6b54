//! The loaded ELF files, and their unwind tables.
#![allow(unsafe_code, reason = "reads the program headers that the dynamic loader shows")]

use std::ffi::{CStr, c_int, c_void};
use std::ops::{ControlFlow, Range};

use framehop::{ExplicitModuleSectionInfo, Module, Unwinder as _};
use libc::{Elf64_Phdr, dl_phdr_info};
use tenure_vmstructs::Address;

use crate::guarded;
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
            found.generation = generation(file);
            found.add(file);
            ControlFlow::Continue(())
        });
        found.all.sort_by_key(|library| library.code.start);
        found
    }

    pub fn is_current(&self) -> bool {
        let mut current = false;
        each_loaded(|file| {
            current = generation(file) == self.generation;
            ControlFlow::Break(())
        });
        current
    }

    pub fn at(&self, pc: Address) -> Option<&Library> {
        let index = self.all.partition_point(|library| library.code.end <= pc.0);
        self.all.get(index).filter(|library| library.code.contains(&pc.0))
    }

    fn add(&mut self, file: &dl_phdr_info) {
        // SAFETY: the loader keeps its headers and its name for the length of the callback.
        let (headers, name) = unsafe {
            let headers = std::slice::from_raw_parts(file.dlpi_phdr, file.dlpi_phnum.into());
            (headers, CStr::from_ptr(file.dlpi_name).to_string_lossy())
        };
        let file = Loaded { bias: file.dlpi_addr, headers };
        let executable =
            file.of_type(libc::PT_LOAD).filter(|header| header.p_flags & libc::PF_X != 0);
        let Some(code) = executable.map(|header| file.range(header)).reduce(|a, b| a.start..b.end)
        else {
            return;
        };
        if let Some(sections) = file.unwind_sections() {
            self.unwinder.add_module(Module::new(String::new(), code.clone(), file.bias, sections));
        }
        let path =
            if name.is_empty() { std::env::current_exe() } else { std::path::absolute(&*name) };
        let path = path.unwrap_or_default().to_string_lossy().into_owned();
        let build_id = file.build_id().unwrap_or_default().iter().map(|byte| format!("{byte:02x}"));
        self.all.push(Library { path, build_id: build_id.collect(), bias: file.bias, code });
    }
}

fn generation(file: &dl_phdr_info) -> u64 {
    file.dlpi_adds + file.dlpi_subs
}

fn each_loaded<F: FnMut(&dl_phdr_info) -> ControlFlow<()>>(mut visit: F) {
    extern "C" fn step<F: FnMut(&dl_phdr_info) -> ControlFlow<()>>(
        file: *mut dl_phdr_info,
        _size: usize,
        visit: *mut c_void,
    ) -> c_int {
        // SAFETY: the loader passes its description, and the closure given below.
        let flow = guarded(|| unsafe { (*visit.cast::<F>())(&*file) });
        flow.is_none_or(|flow| flow.is_break()).into()
    }
    // SAFETY: `visit` outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(step::<F>), (&raw mut visit).cast()) };
}

struct Loaded<'a> {
    bias: u64,
    headers: &'a [Elf64_Phdr],
}

impl Loaded<'_> {
    fn of_type(&self, kind: u32) -> impl Iterator<Item = &Elf64_Phdr> {
        self.headers.iter().filter(move |header| header.p_type == kind)
    }

    fn range(&self, header: &Elf64_Phdr) -> Range<u64> {
        let start = self.bias.wrapping_add(header.p_vaddr);
        start..start.wrapping_add(header.p_memsz)
    }

    /// The memory from an address of the file to the end of its segment.
    fn from(&self, address: u64) -> Option<&'static [u8]> {
        let start = self.bias.wrapping_add(address);
        let readable =
            self.of_type(libc::PT_LOAD).filter(|header| header.p_flags & libc::PF_R != 0);
        let segment =
            readable.map(|header| self.range(header)).find(|range| range.contains(&start))?;
        // SAFETY: the loader has mapped it; for how long, see `Libraries`.
        Some(unsafe {
            std::slice::from_raw_parts(start as *const u8, (segment.end - start) as usize)
        })
    }

    fn content(&self, header: &Elf64_Phdr) -> Option<&'static [u8]> {
        self.from(header.p_vaddr)?.get(..header.p_memsz as usize)
    }

    fn unwind_sections(&self) -> Option<ExplicitModuleSectionInfo<&'static [u8]>> {
        let header = self.of_type(libc::PT_GNU_EH_FRAME).next()?;
        let index = self.content(header)?;
        // Version 1, and a pointer of four bytes that counts from itself: what every linker writes.
        let &[1, 0x1b, _, _, a, b, c, d, ..] = index else { return None };
        let start =
            (header.p_vaddr + 4).wrapping_add_signed(i32::from_le_bytes([a, b, c, d]).into());
        let rules = self.from(start)?;
        Some(ExplicitModuleSectionInfo {
            eh_frame_hdr_svma: Some(header.p_vaddr..header.p_vaddr + header.p_memsz),
            eh_frame_hdr: Some(index),
            eh_frame_svma: Some(start..start + rules.len() as u64),
            eh_frame: Some(rules),
            ..Default::default()
        })
    }

    fn build_id(&self) -> Option<&'static [u8]> {
        const GNU_BUILD_ID: usize = 3;
        self.of_type(libc::PT_NOTE).find_map(|header| {
            let mut notes = self.content(header)?;
            loop {
                let mut word =
                    || Some(u32::from_le_bytes(notes.split_off(..4)?.try_into().ok()?) as usize);
                let (name_size, size, kind) = (word()?, word()?, word()?);
                let name = notes.split_off(..name_size.next_multiple_of(4))?;
                let content = notes.split_off(..size.next_multiple_of(4))?;
                if kind == GNU_BUILD_ID && name == b"GNU\0" {
                    return content.get(..size);
                }
            }
        })
    }
}
