//! What other libraries call in place of the allocator's functions.
#![allow(unsafe_code, reason = "calls the functions that the hooks stand for")]

use std::ffi::{CStr, c_int};
use std::ops::Range;
use std::sync::atomic::AtomicUsize;

use super::mappings::{mapped, remapped, unmapped};
use super::{allocated, freeing, imports, resized};
use crate::processor::{page_size, preceded_by};
use crate::real_function;

#[derive(Clone, Copy, PartialEq)]
pub enum Family {
    /// Hooked only where the library of `malloc` defines it. Any other definition calls `malloc`.
    Allocator,
    Mapping,
    Loader,
}

pub struct Hook {
    pub symbol: &'static CStr,
    pub family: Family,
    pub replacement: usize,
    /// Set before any library is given the replacement.
    pub real: &'static AtomicUsize,
}

/// Each entry names symbols and their signature, then the call of the real function, then the hook.
macro_rules! hooks {
    ($family:ident: $(
        [$($symbol:literal),+] $parameters:tt -> $result:ty, |$real:ident| $body:expr;
    )*) => {
        [$($(hooks!(@one $family $symbol $parameters $result, $real $body),)+)*]
    };
    (@one $family:ident $symbol:literal ($($name:ident: $type:ty),*) $result:ty, $real:ident $body:expr) => {{
        static REAL: AtomicUsize = AtomicUsize::new(0);
        type Function = extern "C-unwind" fn($($type),*) -> $result;
        // `operator new` throws.
        extern "C-unwind" fn replacement($($name: $type),*) -> $result {
            // SAFETY: the symbol has this signature, and the arguments are its caller's.
            let $real = || unsafe { std::mem::transmute::<usize, Function>(real_function(&REAL))($($name),*) };
            $body
        }
        let replacement = replacement as Function as usize;
        Hook { symbol: $symbol, family: Family::$family, replacement, real: &REAL }
    }};
}

pub fn all() -> Vec<Hook> {
    // Arguments that are only passed on all travel as words, and a function ignores a spare one.
    let allocator = hooks! { Allocator:
        [c"malloc"] (size: u64) -> u64, |real| noted("malloc", real(), size);
        [c"calloc"] (count: u64, size: u64) -> u64, |real| noted("calloc", real(), count.saturating_mul(size));
        [c"realloc"] (block: u64, size: u64) -> u64, |real| resized(block, size, real);
        [c"aligned_alloc"] (alignment: u64, size: u64) -> u64, |real| noted("aligned_alloc", real(), size);
        [c"memalign"] (alignment: u64, size: u64) -> u64, |real| noted("memalign", real(), size);
        [c"valloc", c"pvalloc"] (size: u64) -> u64, |real| noted("valloc", real(), size);
        [c"posix_memalign"] (block: *mut u64, alignment: u64, size: u64) -> c_int, |real| {
            let error = real();
            if error == 0 {
                // SAFETY: the allocator has just written there.
                allocated("posix_memalign", unsafe { block.read() }, size);
            }
            error
        };
        [c"_Znwm", c"_Znam", c"_ZnwmRKSt9nothrow_t", c"_ZnamRKSt9nothrow_t",
            c"_ZnwmSt11align_val_t", c"_ZnamSt11align_val_t",
            c"_ZnwmSt11align_val_tRKSt9nothrow_t", c"_ZnamSt11align_val_tRKSt9nothrow_t"]
            (size: u64, second: u64, third: u64) -> u64, |real| noted("operator new", real(), size);
        [c"free", c"free_sized", c"free_aligned_sized", c"dallocx", c"sdallocx",
            c"_ZdlPv", c"_ZdaPv", c"_ZdlPvm", c"_ZdaPvm",
            c"_ZdlPvRKSt9nothrow_t", c"_ZdaPvRKSt9nothrow_t",
            c"_ZdlPvSt11align_val_t", c"_ZdaPvSt11align_val_t",
            c"_ZdlPvmSt11align_val_t", c"_ZdaPvmSt11align_val_t",
            c"_ZdlPvSt11align_val_tRKSt9nothrow_t", c"_ZdaPvSt11align_val_tRKSt9nothrow_t"]
            (block: u64, second: u64, third: u64) -> (), |real| {
                freeing(block);
                real()
            };
    };
    let mapping = hooks! { Mapping:
        [c"mmap", c"mmap64"] (at: u64, size: u64, access: c_int, flags: c_int, file: c_int, offset: u64) -> u64, |real| {
            let Some(pages) = pages(real(), size) else { return FAILED };
            // They replace whatever was there.
            unmapped(pages.clone(), None);
            if flags & libc::MAP_ANONYMOUS != 0 && access != libc::PROT_NONE {
                mapped("mmap", pages.clone());
            }
            pages.start
        };
        [c"munmap"] (at: u64, size: u64) -> c_int, |real| {
            // First: afterwards the place may be another thread's.
            pages(at, size).into_iter().for_each(|pages| unmapped(pages, None));
            real()
        };
        [c"mremap"] (at: u64, size: u64, new_size: u64, flags: c_int, new_at: u64) -> u64, |real| {
            remapped(pages(at, size), || pages(real(), new_size)).map_or(FAILED, |new| new.start)
        };
    };
    let replacement = dlsym as extern "C" fn() as usize;
    let loader = Hook { symbol: c"dlsym", family: Family::Loader, replacement, real: &REAL_DLSYM };
    allocator.into_iter().chain(mapping).chain([loader]).collect()
}

const FAILED: u64 = u64::MAX;

static REAL_DLSYM: AtomicUsize = AtomicUsize::new(0);

// No code of a new library runs before a `dlsym` has found it, but for its constructors. A hook on
// `dlopen` would come no sooner, and would change whose search path applies.
preceded_by!(dlsym => imports::hook_new_libraries, REAL_DLSYM);

#[inline(always)]
fn noted(function: &'static str, address: u64, size: u64) -> u64 {
    allocated(function, address, size);
    address
}

/// None for what the kernel refuses, and for its answer to that.
fn pages(start: u64, size: u64) -> Option<Range<u64>> {
    let end = start.checked_add(size.checked_next_multiple_of(page_size())?)?;
    start.is_multiple_of(page_size()).then_some(start..end)
}
