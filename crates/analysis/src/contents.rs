//! A string or a primitive array, as the contents of a file.

use std::io::{self, Write};

use tenure_heap::{ClassKind, Object, Type};

use crate::values::is_string;
use crate::{Inspector, TargetError};

const ELEMENTS_PER_READ: usize = 1 << 20;

/// An object whose contents can be saved.
pub struct Saveable<'a, 'h> {
    inspector: &'a Inspector<'h>,
    object: Object,
    /// It is written as UTF-8. Anything else is written as it is, numbers with their high byte first.
    pub is_text: bool,
}

impl<'h> Inspector<'h> {
    pub fn saveable(&self, target: &str) -> Result<Saveable<'_, 'h>, TargetError> {
        let object = self.object(target)?;
        self.require_values()?;
        let is_text = match self.class(object).kind {
            ClassKind::Array(element) if element != Type::Object => element == Type::Char,
            _ if is_string(&self.class(object).name) => true,
            _ => return Err(TargetError::NoContents(self.label(object))),
        };
        Ok(Saveable { inspector: self, object, is_text })
    }
}

impl Saveable<'_, '_> {
    /// Gives the number of bytes.
    pub fn write(&self, out: &mut dyn Write) -> io::Result<u64> {
        let (inspector, mut written) = (self.inspector, 0);
        let mut put = |bytes: &[u8]| {
            written += bytes.len() as u64;
            out.write_all(bytes)
        };
        match inspector.heap.array(self.object).filter(|_| !self.is_text) {
            Some(array) => {
                let mut starts = (0..array.length as usize).step_by(ELEMENTS_PER_READ);
                starts.try_for_each(|start| put(&array.bytes(start..start + ELEMENTS_PER_READ)))?
            }
            None => {
                put(inspector.text(self.object, i32::MAX as usize).unwrap_or_default().as_bytes())?
            }
        }
        Ok(written)
    }
}
