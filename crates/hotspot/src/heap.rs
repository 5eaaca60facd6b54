//! A heap that stands still: its spaces, its classes, and how its references are stored.

use std::ops::Range;

use tenure_vmstructs::{Address, Error, Memory, Result};

use crate::classes::Classes;
use crate::collector::z::Colour;
use crate::collector::{Movement, Spaces};
use crate::memory::{Reader, number};
use crate::object::Headers;
use crate::{Class, Cursor, Vm};

/// The low bits of a mark word that holds the address of a copy.
pub(crate) const FORWARDED: u64 = 0b11;

/// How objects are laid out, in bytes.
#[derive(Clone, Copy, Debug)]
pub struct ObjectLayout {
    pub header: u32,
    pub reference: u32,
    pub alignment: u32,
}

/// How an address is made from 32 bits or fewer.
#[derive(Clone, Copy)]
pub(crate) struct Compression {
    base: Address,
    shift: u32,
}

impl Compression {
    /// From the statics of `holder`, which were once `Universe`'s `field`.
    pub fn read(vm: &Vm, holder: &str, field: &str) -> Result<Compression> {
        let address = |part| {
            vm.tables.address_of_any(&[
                &format!("{holder}::{part}"),
                &format!("{holder}::{field}.{part}"),
                &format!("Universe::{field}.{part}"),
            ])
        };
        let (base, shift) = (address("_base")?, address("_shift")?);
        Ok(Compression { base: vm.target.pointer(base)?, shift: vm.target.u32(shift)? % 32 })
    }

    #[inline]
    pub fn expand(self, narrow: u64) -> Address {
        self.base + (narrow << self.shift)
    }
}

/// Turns stored references into the present addresses of their objects.
pub(crate) struct References {
    pub compression: Option<Compression>,
    pub movement: Movement,
    hull: Range<Address>,
}

impl References {
    /// The reference at `offset` in an object's bytes.
    #[inline]
    pub fn in_object(&self, reader: &Reader, bytes: &[u8], offset: usize) -> Address {
        match self.compression {
            Some(_) => self.narrow(reader, number::<4>(bytes, offset) as u32),
            None => self.wide(reader, number::<8>(bytes, offset)),
        }
    }

    #[inline]
    pub fn narrow(&self, reader: &Reader, reference: u32) -> Address {
        match self.compression {
            Some(compression) if reference != 0 => {
                self.wide(reader, compression.expand(reference.into()).0)
            }
            _ => Address::NULL,
        }
    }

    #[inline]
    pub fn wide(&self, reader: &Reader, reference: u64) -> Address {
        match &self.movement {
            Movement::None => Address(reference),
            Movement::Coloured(colours) => colours.resolve(reader, reference),
            Movement::Forwarded(moving) => {
                self.copy_of(reader, moving, Address(reference)).unwrap_or(Address(reference))
            }
        }
    }

    /// A full-width reference that a thread holds.
    pub fn on_stack(&self, reader: &Reader, reference: u64, colour: Colour) -> Address {
        match &self.movement {
            Movement::Coloured(colours) => colours.resolve_on_stack(reader, reference, colour),
            _ => self.wide(reader, reference),
        }
    }

    fn copy_of(&self, reader: &Reader, moving: &[Range<Address>], at: Address) -> Option<Address> {
        moving.get(moving.partition_point(|range| range.end <= at)).filter(|r| r.contains(&at))?;
        let mark = reader.u64(at).ok().filter(|mark| mark & FORWARDED == FORWARDED)?;
        let copy = Some(Address(mark & !7)).filter(|copy| self.hull.contains(copy))?;
        // A compaction marks every live object, and names places where they are not yet.
        reader.u64(copy).is_ok_and(|mark| mark & FORWARDED != FORWARDED).then_some(copy)
    }
}

pub struct Heap<'a> {
    pub(crate) vm: &'a Vm<'a>,
    pub(crate) spaces: Spaces,
    pub(crate) references: References,
    pub(crate) classes: Classes,
    pub(crate) headers: Headers,
    pub(crate) layout: ObjectLayout,
}

impl<'a> Heap<'a> {
    pub fn read(vm: &'a Vm<'a>) -> Result<Heap<'a>> {
        let reader = &vm.reader();
        let spaces = vm.collector.spaces(vm, reader)?;
        let compression = vm.is_on("UseCompressedOops").then_some("CompressedOops");
        let references = References {
            compression: compression
                .map(|of| Compression::read(vm, of, "_narrow_oop"))
                .transpose()?,
            movement: vm.collector.movement(vm, reader, &spaces)?,
            hull: spaces.hull(),
        };
        let classes = Classes::read(vm, reader, &|reference| references.wide(reader, reference))?;
        let headers = Headers::read(vm, &classes)?;
        let layout = ObjectLayout {
            header: headers.size(),
            reference: if references.compression.is_some() { 4 } else { 8 },
            alignment: reader.u32(vm.flag("ObjectAlignmentInBytes")?)?,
        };
        if !layout.alignment.is_power_of_two() || !(8..=256).contains(&layout.alignment) {
            return Err(Error::Damaged { what: "object alignment", at: vm.heap });
        }
        Ok(Heap { vm, spaces, references, classes, headers, layout })
    }

    /// Whether the memory is still there. It goes when its process ends.
    pub fn is_present(&self) -> bool {
        self.vm.global("Universe::_collectedHeap").is_ok()
    }

    /// Tells the target that no object below `end` will be read again.
    pub fn discard_below(&self, end: Address) {
        // Else a reference is resolved by reading the object that it names.
        if matches!(self.references.movement, Movement::None) {
            self.vm.target.discard(self.spaces.reserved.start..end);
        }
    }

    pub fn layout(&self) -> ObjectLayout {
        self.layout
    }

    /// Every loaded class, each after its superclass.
    pub fn classes(&self) -> &[Class] {
        &self.classes.list
    }

    /// A class and its superclasses.
    pub fn lineage<'h>(&'h self, class: &'h Class) -> impl Iterator<Item = &'h Class> {
        self.classes.lineage(class)
    }

    /// Why what is read from this heap may fall short.
    pub(crate) fn doubts(&self) -> impl Iterator<Item = &'static str> {
        let paused = "the JVM was in the middle of a garbage collection, so objects may be missing, doubled or wrong";
        let lost = "some classes could not be read, and their objects are missing";
        self.vm
            .in_gc_pause()
            .then_some(paused)
            .into_iter()
            .chain((self.classes.lost > 0).then_some(lost))
    }

    /// Reads objects, for one thread.
    pub fn cursor(&self) -> Cursor<'_> {
        Cursor::new(self)
    }
}
