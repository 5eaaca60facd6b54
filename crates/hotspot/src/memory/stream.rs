//! HotSpot's streams of compressed numbers, in the UNSIGNED5 code of Pack200.

use tenure_vmstructs::{Address, Memory, Result};

use super::Reader;

pub(crate) struct Stream<'a> {
    reader: &'a Reader<'a>,
    at: Address,
    /// Added to every byte of a number, by releases that keep zero out of their streams.
    bias: u8,
}

impl<'a> Stream<'a> {
    pub fn new(reader: &'a Reader<'a>, at: Address, bias: u8) -> Stream<'a> {
        Stream { reader, at, bias }
    }

    pub fn byte(&mut self) -> Result<u8> {
        self.at = self.at + 1;
        self.reader.u8(self.at - 1)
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

    pub fn signed(&mut self) -> Result<i32> {
        let zigzag = self.unsigned()?;
        Ok((zigzag >> 1) as i32 ^ -((zigzag & 1) as i32))
    }
}
