//! An object's header: its class and its size.

use std::ops::Range;

use tenure_vmstructs::{Address, Error, Memory, Result};

use crate::classes::{Classes, Size};
use crate::heap::{Compression, FORWARDED};
use crate::memory::number;
use crate::{Class, Cursor, Shape, Vm};

/// An object that claims more is checked against the end of its space.
const SMALL_OBJECT: u64 = 4096;

#[derive(Clone, Copy)]
pub struct Object<'h> {
    pub address: Address,
    pub class: &'h Class,
    /// The elements of an array, or the words of a stack chunk's stack.
    pub length: u32,
    pub size: u64,
}

/// Why there is no object at an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Flaw {
    Unreadable,
    Invalid,
    /// It came with the CDS archive, and its class, this `Klass`, has not been loaded.
    Dormant(Address),
}

#[derive(Clone, Copy)]
enum ClassPointer {
    Wide,
    Narrow(Compression),
    /// The mark word's bits from this one up.
    InMark(Compression, u32),
}

pub(crate) struct Headers {
    class_pointer: ClassPointer,
    archived_classes: Range<Address>,
    layout_helper: u64,
    // Offsets of the fields that size a mirror and a stack chunk, in words.
    mirror_words: u64,
    chunk_words: u64,
    /// Where a mirror names its `Klass`.
    pub mirror_klass: u64,
}

impl Headers {
    pub fn read(vm: &Vm, classes: &Classes) -> Result<Headers> {
        let tables = &vm.tables;
        let compression = || Compression::read(vm, "CompressedKlassPointers", "_narrow_klass");
        let class_pointer = if vm.is_on("UseCompactObjectHeaders") {
            ClassPointer::InMark(
                compression()?,
                tables.constant("markWord::klass_shift")? as u32 % 64,
            )
        } else if vm.flag("UseCompressedClassPointers").is_err()
            || vm.is_on("UseCompressedClassPointers")
        {
            ClassPointer::Narrow(compression()?)
        } else {
            ClassPointer::Wide
        };
        let archive = |end: &str| {
            let field = |kind| vm.global(&format!("MetaspaceObj::_{kind}_metaspace_{end}"));
            field("aot").or_else(|_| field("shared")).unwrap_or_default()
        };
        let offset = |field| vm.target.u32(tables.address(field)?).map(u64::from);
        let chunk_words = classes.named("jdk/internal/vm/StackChunk").map_or(Ok(0), |chunk| {
            let size = classes.field(chunk, "size").map(|field| field.offset.into());
            size.ok_or_else(|| Error::Missing("StackChunk.size".to_owned()))
        })?;
        Ok(Headers {
            class_pointer,
            archived_classes: archive("base")..archive("top"),
            layout_helper: tables.offset("Klass::_layout_helper")?,
            mirror_words: offset("java_lang_Class::_oop_size_offset")?,
            chunk_words,
            mirror_klass: offset("java_lang_Class::_klass_offset")?,
        })
    }

    #[inline]
    pub fn size(&self) -> u32 {
        match self.class_pointer {
            ClassPointer::Wide => 16,
            ClassPointer::Narrow(_) => 12,
            ClassPointer::InMark(..) => 8,
        }
    }

    #[inline]
    fn klass(&self, header: &[u8]) -> Address {
        match self.class_pointer {
            ClassPointer::Wide => Address(number::<8>(header, 8)),
            ClassPointer::Narrow(compression) => compression.expand(number::<4>(header, 8)),
            ClassPointer::InMark(compression, shift) => {
                compression.expand(number::<8>(header, 0) >> shift)
            }
        }
    }
}

impl<'h> Cursor<'h> {
    /// `None` where the memory does not hold an object of a loaded class.
    #[inline]
    pub fn object(&mut self, at: Address) -> Option<Object<'h>> {
        self.examine(at).ok()
    }

    #[inline(always)]
    pub(crate) fn examine(&mut self, at: Address) -> std::result::Result<Object<'h>, Flaw> {
        let heap = self.heap;
        let header = self.bytes(at, heap.layout.header as usize).ok_or(Flaw::Unreadable)?;
        let klass = heap.headers.klass(header.data);
        let Some(class) = heap.classes.at(klass) else {
            let is_archived = heap.headers.archived_classes.contains(&klass);
            return Err(if is_archived { Flaw::Dormant(klass) } else { Flaw::Invalid });
        };
        let base = u64::from(class.base_size);
        let (length, size) = match class.shape {
            Shape::Instance => return Ok(Object { address: at, class, length: 0, size: base }),
            Shape::ObjectArray | Shape::PrimitiveArray(_) => {
                let length = self.count(at + heap.layout.header.into())?;
                (length, base + (length << class.element_shift))
            }
            Shape::Mirror => (0, base.max(8 * self.count(at + heap.headers.mirror_words)?)),
            Shape::StackChunk => {
                // A bitmap follows the stack, with a bit wherever a reference could be.
                let words = self.count(at + heap.headers.chunk_words)?;
                let bits = 8 * words / u64::from(heap.layout.reference);
                (words, base + 8 * (words + bits.div_ceil(64)))
            }
        };
        if size > SMALL_OBJECT && heap.spaces.holding(at).is_none_or(|space| at + size > space.end)
        {
            return Err(Flaw::Invalid);
        }
        Ok(Object { address: at, class, length: length as u32, size: self.aligned(size) })
    }

    /// Whether a number that may or may not be a reference looks like one.
    pub(crate) fn is_plausible(&mut self, at: Address) -> bool {
        at.0.is_multiple_of(self.heap.layout.alignment.into())
            && self.heap.spaces.holding(at).is_some()
            && self.reader.u64(at).is_ok_and(|mark| mark & FORWARDED != FORWARDED)
            && self.object(at).is_some_and(|object| !object.class.is_filler())
    }

    /// The size of a [`Flaw::Dormant`] object.
    pub(crate) fn dormant_size(&mut self, at: Address, klass: Address) -> Option<u64> {
        let heap = self.heap;
        let layout_helper = self.reader.i32(klass + heap.headers.layout_helper).ok()?;
        let size = Size::decode(layout_helper, heap.layout.reference)?;
        let length = match size.shape {
            Shape::Instance => 0,
            _ => self.count(at + heap.layout.header.into()).ok()?,
        };
        Some(self.aligned(u64::from(size.base) + (length << size.element_shift)))
    }

    #[inline]
    fn count(&mut self, at: Address) -> std::result::Result<u64, Flaw> {
        let count = number::<4>(self.bytes(at, 4).ok_or(Flaw::Unreadable)?.data, 0);
        if count > i32::MAX as u64 { Err(Flaw::Invalid) } else { Ok(count) }
    }

    #[inline]
    pub(crate) fn aligned(&self, size: u64) -> u64 {
        let mask = u64::from(self.heap.layout.alignment) - 1;
        (size + mask) & !mask
    }
}
