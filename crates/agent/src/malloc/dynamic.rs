//! The slots into which the loader has put the addresses of other libraries' functions.
#![allow(unsafe_code, reason = "writes into other libraries' tables")]

use std::ffi::CStr;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use crate::loaded::Loaded;
use crate::processor::{FOR_PLT, IN_DATA, IN_GOT, page_of, page_size};

// Tags of the dynamic section.
const PLT_RELOCATIONS_SIZE: u64 = 2;
const STRINGS: u64 = 5;
const SYMBOLS: u64 = 6;
const RELOCATIONS: u64 = 7;
const RELOCATIONS_SIZE: u64 = 8;
const PLT_RELOCATIONS: u64 = 23;
/// How many relocations at the start name no symbol.
const RELATIVE_COUNT: u64 = 0x6fff_fff9;

const RELOCATION_SIZE: usize = 24;
const SYMBOL_SIZE: usize = 24;

/// Lives no longer than the visit of its file.
pub struct Slot<'a> {
    pub symbol: &'a CStr,
    /// The file defines the symbol too.
    pub is_own: bool,
    pub kind: u32,
    cell: &'a AtomicUsize,
    read_only: bool,
}

impl Slot<'_> {
    pub fn value(&self) -> usize {
        self.cell.load(SeqCst)
    }

    /// Does nothing if the value is no longer `old`. The loader must have finished with the file.
    pub fn replace(&self, old: usize, new: usize) {
        let page = page_of(self.cell.as_ptr() as usize);
        // Other profilers open the page once, and count on it staying so.
        let is_locked = self.read_only && !self.is_writable();
        // SAFETY: the page holds no code, and the loader's lock keeps our other threads away from it.
        let allow = |access| !is_locked || unsafe { libc::mprotect(page, 1, access) } == 0;
        if allow(libc::PROT_READ | libc::PROT_WRITE) {
            let _ = self.cell.compare_exchange(old, new, SeqCst, SeqCst);
            allow(libc::PROT_READ);
        }
    }

    /// Has the kernel add zero to the slot.
    fn is_writable(&self) -> bool {
        let request = libc::FUTEX_WAKE_OP | libc::FUTEX_PRIVATE_FLAG;
        let add_zero = libc::FUTEX_OP(libc::FUTEX_OP_ADD, 0, libc::FUTEX_OP_CMP_EQ, 0);
        let word = self.cell.as_ptr();
        // SAFETY: the addition is atomic and changes nothing, and nobody waits on the slot.
        unsafe { libc::syscall(libc::SYS_futex, word, request, 0u64, 0u64, word, add_zero) >= 0 }
    }
}

pub fn slots<'a>(file: &'a Loaded) -> Option<impl Iterator<Item = Slot<'a>>> {
    let entries = file.content(file.of_type(libc::PT_DYNAMIC).next()?)?.as_chunks::<16>().0;
    let value = |tag| {
        let mut entries = entries.iter().take_while(|entry| word(*entry, 0) != 0);
        entries.find(|entry| word(*entry, 0) == tag).map(|entry| word(entry, 1))
    };
    // glibc adds the bias to these addresses, unless the section is read-only.
    let table =
        |tag| value(tag).and_then(|at| file.memory_from(at.checked_sub(file.bias).unwrap_or(at)));
    let relocations = |tag, size| {
        let bytes = table(tag).zip(value(size)).and_then(|(all, size)| all.get(..size as usize));
        bytes.unwrap_or_default().as_chunks::<RELOCATION_SIZE>().0.iter()
    };
    let (symbols, strings) = (table(SYMBOLS)?.as_chunks::<SYMBOL_SIZE>().0, table(STRINGS)?);
    let protected = file.of_type(libc::PT_GNU_RELRO).next().map(|header| file.range(header));
    let page = page_size();
    let protected = protected.map_or(0..0, |range| range.start / page..range.end / page);
    let all = relocations(RELOCATIONS, RELOCATIONS_SIZE)
        .skip(value(RELATIVE_COUNT).unwrap_or(0) as usize)
        .chain(relocations(PLT_RELOCATIONS, PLT_RELOCATIONS_SIZE));
    Some(all.filter_map(move |relocation| {
        let [offset, info, addend] = [0, 1, 2].map(|index| word(relocation, index));
        let (at, kind) = (file.bias.wrapping_add(offset), info as u32);
        let plain = matches!(kind, IN_DATA | IN_GOT | FOR_PLT) && addend == 0;
        (plain && at.is_multiple_of(8)).then_some(())?;
        file.segments(libc::PF_W).find(|segment| segment.contains(&at))?;
        let symbol = word(symbols.get((info >> 32) as usize)?, 0);
        let (name, section) = (symbol as u32, symbol >> 48);
        Some(Slot {
            symbol: CStr::from_bytes_until_nul(strings.get(name as usize..)?).ok()?,
            is_own: section != 0,
            kind,
            // SAFETY: an aligned word in a mapped segment.
            cell: unsafe { AtomicUsize::from_ptr(at as *mut usize) },
            read_only: protected.contains(&(at / page)),
        })
    }))
}

fn word(entry: &[u8], index: usize) -> u64 {
    entry.as_chunks().0.get(index).map_or(0, |&bytes| u64::from_ne_bytes(bytes))
}
