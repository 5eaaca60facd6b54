//! HotSpot's streams of compressed numbers, in the UNSIGNED5 code of Pack200.

use crate::{Address, Memory, Result};

pub struct Stream<'a, M: ?Sized> {
    memory: &'a M,
    at: Address,
    /// Added to every byte of a number, by releases that keep zero out of their streams.
    bias: u8,
}

impl<'a, M: Memory + ?Sized> Stream<'a, M> {
    /// Streams are biased from JDK 20 on.
    pub fn new(memory: &'a M, at: Address, is_biased: bool) -> Self {
        Stream { memory, at, bias: is_biased.into() }
    }

    pub fn byte(&mut self) -> Result<u8> {
        self.at = self.at + 1;
        self.memory.u8(self.at - 1)
    }

    pub fn unsigned(&mut self) -> Result<u32> {
        let mut sum = 0u32;
        for position in 0..5 {
            let byte = self.byte()?;
            sum = sum.wrapping_add(u32::from(byte.wrapping_sub(self.bias)) << (6 * position));
            if byte < 192 {
                break;
            }
        }
        Ok(sum)
    }

    fn signed(&mut self) -> Result<i32> {
        let zigzag = self.unsigned()?;
        Ok((zigzag >> 1) as i32 ^ -((zigzag & 1) as i32))
    }

    /// Reads the table that follows a method's bytecode: steps of index and line, both in one byte
    /// or after 0xff.
    pub fn lines(mut self) -> Result<Lines> {
        let (mut rows, mut index, mut line) = (Vec::new(), 0u32, 0u32);
        while rows.len() <= u16::MAX.into() {
            let (index_step, line_step) = match self.byte()? {
                0 => break,
                0xff => (self.signed()?, self.signed()?),
                both => ((both >> 3).into(), (both & 7).into()),
            };
            index = index.wrapping_add_signed(index_step);
            line = line.wrapping_add_signed(line_step);
            rows.push((index, line));
        }
        Ok(Lines(rows))
    }
}

/// The bytecode index at which each line of a method starts.
#[derive(Default)]
pub struct Lines(Vec<(u32, u32)>);

impl Lines {
    pub fn at(&self, index: u32) -> Option<u32> {
        let exact = self.0.iter().find(|(start, _)| *start == index);
        let earlier = || self.0.iter().filter(|(start, _)| *start < index).max_by_key(|row| row.0);
        exact.or_else(earlier).map(|&(_, line)| line)
    }
}
