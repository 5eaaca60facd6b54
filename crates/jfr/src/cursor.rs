//! JFR's encodings of numbers and strings. `None` means that the bytes end early or make no sense.

use std::borrow::Cow;

#[derive(Clone, Copy)]
pub(crate) struct Cursor<'a>(pub &'a [u8]);

pub(crate) enum Text<'a> {
    Null,
    Inline(Cow<'a, str>),
    /// A key in the pool of strings.
    Pooled(u64),
}

impl<'a> Cursor<'a> {
    #[inline]
    pub fn byte(&mut self) -> Option<u8> {
        self.0.split_off_first().copied()
    }

    #[inline]
    pub fn bytes(&mut self, count: usize) -> Option<&'a [u8]> {
        self.0.split_off(..count)
    }

    /// Seven bits to a byte, the lowest first. A ninth byte has eight.
    #[inline]
    pub fn number(&mut self) -> Option<u64> {
        let mut number = 0;
        for shift in (0..56).step_by(7) {
            let byte = self.byte()?;
            number |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some(number);
            }
        }
        Some(number | u64::from(self.byte()?) << 56)
    }

    /// How many items follow. Each takes a byte at least.
    #[inline]
    pub fn count(&mut self) -> Option<usize> {
        usize::try_from(self.number()?).ok().filter(|&count| count <= self.0.len())
    }

    pub fn text(&mut self) -> Option<Text<'a>> {
        Some(Text::Inline(match self.byte()? {
            0 => return Some(Text::Null),
            1 => "".into(),
            2 => return self.number().map(Text::Pooled),
            3 => String::from_utf8_lossy(self.counted_bytes()?),
            4 => {
                let units = (0..self.count()?).map(|_| self.number().map(|unit| unit as u16));
                String::from_utf16_lossy(&units.collect::<Option<Vec<_>>>()?).into()
            }
            5 => self.counted_bytes()?.iter().map(|&latin1| char::from(latin1)).collect(),
            _ => return None,
        }))
    }

    pub fn skip_text(&mut self) -> Option<()> {
        match self.byte()? {
            0 | 1 => Some(()),
            2 => self.number().map(drop),
            3 | 5 => self.counted_bytes().map(drop),
            4 => (0..self.count()?).try_for_each(|_| self.number().map(drop)),
            _ => None,
        }
    }

    fn counted_bytes(&mut self) -> Option<&'a [u8]> {
        let count = self.count()?;
        self.bytes(count)
    }
}

#[test]
fn a_number_takes_up_to_nine_bytes() {
    assert_eq!(Cursor(&[0x85, 0x80, 0x80, 0x00]).number(), Some(5));
    assert_eq!(Cursor(&[0xff; 9]).number(), Some(u64::MAX));
    assert_eq!(Cursor(&[0xff; 8]).number(), None);
}
