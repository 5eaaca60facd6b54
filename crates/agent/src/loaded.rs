//! The ELF files in this process, as the dynamic loader shows them.
//!
//! The loader holds a lock while it shows them, and nothing may be allocated or freed meanwhile. An
//! allocator that takes stacks, as tcmalloc's heap profiler does, wants the loader's lock while it
//! holds its own, so the two would deadlock. Thread-local storage counts too: the C library
//! allocates it on first use.
#![allow(unsafe_code, reason = "reads the program headers that the dynamic loader shows")]

use std::ffi::{CStr, c_int, c_void};
use std::ops::{ControlFlow, Range};
use std::panic::{AssertUnwindSafe, catch_unwind};

use libc::{Elf64_Phdr, dl_phdr_info};

use crate::forks;

/// What [`collect`] first makes room for.
const EXPECTED_FILES: usize = 64;
const EXPECTED_PATH_BYTES: usize = 128;

/// Its memory stays for the length of the visit. Another thread may still be relocating it.
pub struct Loaded<'a> {
    /// Empty for the program itself.
    path: &'a [u8],
    pub bias: u64,
    /// How many loads and unloads there have been.
    pub generation: u64,
    headers: &'a [Elf64_Phdr],
}

/// What `describe` gives for each file, with the file's path. The program's own path is empty.
///
/// `describe` runs under the loader's lock, so it must not allocate, free or take a lock of ours.
/// It may see a file more than once.
pub fn collect<T: Copy>(mut describe: impl FnMut(&Loaded) -> Option<T>) -> Vec<(String, T)> {
    let mut room = EXPECTED_FILES;
    loop {
        let mut found = Vec::with_capacity(room);
        let mut paths = Vec::with_capacity(room * EXPECTED_PATH_BYTES);
        let mut fits = true;
        each_loaded(|file| {
            fits =
                found.len() < found.capacity() && paths.len() + file.path.len() <= paths.capacity();
            if !fits {
                return ControlFlow::Break(());
            }
            if let Some(description) = describe(file) {
                found.push((paths.len()..paths.len() + file.path.len(), description));
                paths.extend_from_slice(file.path);
            }
            ControlFlow::Continue(())
        });
        if fits {
            let path = |range: Range<usize>| String::from_utf8_lossy(&paths[range]).into_owned();
            return found.into_iter().map(|(range, it)| (path(range), it)).collect();
        }
        room *= 4;
    }
}

/// Holds the loader's lock meanwhile, so no two threads visit at once.
fn each_loaded<F: FnMut(&Loaded) -> ControlFlow<()>>(mut visit: F) {
    extern "C" fn step<F: FnMut(&Loaded) -> ControlFlow<()>>(
        file: *mut dl_phdr_info,
        _size: usize,
        visit: *mut c_void,
    ) -> c_int {
        // SAFETY: the loader passes its description, and the closure given below.
        let visit = || unsafe {
            let file = &*file;
            (*visit.cast::<F>())(&Loaded {
                path: CStr::from_ptr(file.dlpi_name).to_bytes(),
                bias: file.dlpi_addr,
                generation: file.dlpi_adds + file.dlpi_subs,
                headers: std::slice::from_raw_parts(file.dlpi_phdr, file.dlpi_phnum.into()),
            })
        };
        // This does not use `guarded`, which touches thread-local storage.
        let flow = catch_unwind(AssertUnwindSafe(visit)).inspect_err(|_| crate::abandon());
        flow.ok().is_none_or(|flow| flow.is_break()).into()
    }
    // SAFETY: `visit` outlives the call.
    forks::between(|| unsafe { libc::dl_iterate_phdr(Some(step::<F>), (&raw mut visit).cast()) });
}

/// Changes whenever a file is loaded or unloaded.
pub fn generation() -> u64 {
    let mut generation = 0;
    each_loaded(|file| {
        generation = file.generation;
        ControlFlow::Break(())
    });
    generation
}

/// `libc` for `/lib/libc-2.17.so`.
pub fn stem(path: &str) -> &str {
    let name = path.rsplit('/').next().unwrap_or_default();
    name.split(['.', '-']).next().unwrap_or_default()
}

impl Loaded<'_> {
    /// The [`stem`] of its path.
    pub fn stem(&self) -> &str {
        let name = self.path.rsplit(|&byte| byte == b'/').next().unwrap_or_default();
        name.utf8_chunks().next().map_or("", |chunk| stem(chunk.valid()))
    }

    pub fn of_type(&self, kind: u32) -> impl Iterator<Item = &Elf64_Phdr> {
        self.headers.iter().filter(move |header| header.p_type == kind)
    }

    /// The mapped parts that have a permission.
    pub fn segments(&self, permission: u32) -> impl Iterator<Item = Range<u64>> {
        let permitted = self.of_type(libc::PT_LOAD).filter(move |it| it.p_flags & permission != 0);
        permitted.map(|header| self.range(header))
    }

    pub fn code(&self) -> Option<Range<u64>> {
        self.segments(libc::PF_X).reduce(|first, last| first.start..last.end)
    }

    pub fn runs_at(&self, address: u64) -> bool {
        self.code().is_some_and(|code| code.contains(&address))
    }

    pub fn range(&self, header: &Elf64_Phdr) -> Range<u64> {
        let start = self.bias.wrapping_add(header.p_vaddr);
        start..start.wrapping_add(header.p_memsz)
    }

    /// The memory from an address of the file to the end of its segment.
    pub fn memory_from(&self, address: u64) -> Option<&[u8]> {
        let start = self.bias.wrapping_add(address);
        let segment = self.segments(libc::PF_R).find(|range| range.contains(&start))?;
        // SAFETY: the loader has mapped it, and its lock keeps it so while `self` exists.
        Some(unsafe {
            std::slice::from_raw_parts(start as *const u8, (segment.end - start) as usize)
        })
    }

    pub fn content(&self, header: &Elf64_Phdr) -> Option<&[u8]> {
        self.memory_from(header.p_vaddr)?.get(..header.p_memsz as usize)
    }

    pub fn build_id(&self) -> Option<&[u8]> {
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
