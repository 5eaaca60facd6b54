//! What is needed of a process or a core, and ways to read it with few system calls.

mod reader;
mod window;

use std::ops::Range;

pub(crate) use reader::Reader;
use tenure_vmstructs::{Address, Memory, Processor};
pub(crate) use window::Window;

/// A JVM whose memory stands still: a core, a frozen process or a forked copy.
pub trait Target: Memory + Sync {
    fn processor(&self) -> &'static Processor;

    /// The address of one of libjvm's dynamic symbols.
    fn symbol(&self, name: &str) -> Option<Address>;

    /// libjvm's writable segments, `.bss` included.
    fn library_data(&self) -> Vec<Range<Address>>;

    /// The registers of every thread. A JVM stopped at a safepoint needs none.
    fn registers(&self) -> Vec<Registers>;

    /// The bytes from `at` on, where they can be had without a copy.
    fn mapped(&self, _at: Address) -> Option<&[u8]> {
        None
    }

    /// Says that nothing in this part of the heap will be read again.
    fn discard(&self, _range: Range<Address>) {}
}

#[derive(Clone, Debug)]
pub struct Registers {
    /// The kernel's id of the thread.
    pub thread: u32,
    pub pc: u64,
    pub sp: u64,
    pub fp: u64,
    /// Where a call leaves its return address, if that is a register.
    pub link: Option<u64>,
    /// All general registers, in any order.
    pub general: Vec<u64>,
}

/// The little-endian number of `N` bytes at `offset`, which the caller has checked.
#[inline]
pub(crate) fn number<const N: usize>(bytes: &[u8], offset: usize) -> u64 {
    let mut word = [0; 8];
    word[..N].copy_from_slice(&bytes[offset..offset + N]);
    u64::from_le_bytes(word)
}

pub(crate) type Stream<'a> = tenure_vmstructs::Stream<'a, Reader<'a>>;
