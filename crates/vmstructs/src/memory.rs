//! Addresses in a JVM, and the one way to look behind them.

use std::fmt;
use std::ops::{Add, Sub};

use crate::{Error, Result};

/// An address in the JVM. Arithmetic wraps, since a damaged value must fail at the read.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Address(pub u64);

impl Address {
    pub const NULL: Address = Address(0);

    #[inline]
    pub fn is_null(self) -> bool {
        self.0 == 0
    }

    #[inline]
    pub fn non_null(self) -> Option<Address> {
        (!self.is_null()).then_some(self)
    }

    /// The address `count` 8-byte words away.
    #[inline]
    pub fn words(self, count: i64) -> Address {
        Address(self.0.wrapping_add_signed(count.wrapping_mul(8)))
    }

    /// The bytes from `start` to here.
    #[inline]
    pub fn since(self, start: Address) -> u64 {
        self.0.wrapping_sub(start.0)
    }
}

impl Add<u64> for Address {
    type Output = Address;

    #[inline]
    fn add(self, bytes: u64) -> Address {
        Address(self.0.wrapping_add(bytes))
    }
}

impl Sub<u64> for Address {
    type Output = Address;

    #[inline]
    fn sub(self, bytes: u64) -> Address {
        Address(self.0.wrapping_sub(bytes))
    }
}

impl fmt::Display for Address {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{:#x}", self.0)
    }
}

impl fmt::Debug for Address {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}

/// The memory of a 64-bit little-endian JVM.
pub trait Memory {
    /// Fills all of `into`, or fails with [`Error::Unreadable`].
    fn read(&self, at: Address, into: &mut [u8]) -> Result<()>;

    fn u8(&self, at: Address) -> Result<u8> {
        array(self, at).map(u8::from_le_bytes)
    }

    fn u16(&self, at: Address) -> Result<u16> {
        array(self, at).map(u16::from_le_bytes)
    }

    fn u32(&self, at: Address) -> Result<u32> {
        array(self, at).map(u32::from_le_bytes)
    }

    fn i32(&self, at: Address) -> Result<i32> {
        array(self, at).map(i32::from_le_bytes)
    }

    fn u64(&self, at: Address) -> Result<u64> {
        array(self, at).map(u64::from_le_bytes)
    }

    fn pointer(&self, at: Address) -> Result<Address> {
        self.u64(at).map(Address)
    }

    /// A NUL-ended string of at most 4 KiB.
    fn c_string(&self, at: Address) -> Result<String> {
        // An aligned piece never reaches into the next page, which may be unmapped.
        const PIECE: usize = 64;
        let mut text = Vec::new();
        while text.len() < 4096 {
            let next = at + text.len() as u64;
            let piece = &mut [0; PIECE][next.0 as usize % PIECE..];
            self.read(next, piece)?;
            let end = piece.iter().position(|&byte| byte == 0);
            text.extend_from_slice(&piece[..end.unwrap_or(piece.len())]);
            if end.is_some() {
                return Ok(String::from_utf8_lossy(&text).into_owned());
            }
        }
        Err(Error::Damaged { what: "string", at })
    }
}

fn array<const N: usize>(memory: &(impl Memory + ?Sized), at: Address) -> Result<[u8; N]> {
    let mut bytes = [0; N];
    memory.read(at, &mut bytes)?;
    Ok(bytes)
}
