//! Reads the contents of objects.

use std::ops::Range;

use tenure_vmstructs::{Address, Memory};

use crate::heap::References;
use crate::memory::{Reader, Window, number};
use crate::{Class, Field, Heap, Shape};

/// The most that is read of a thread's name.
const MAX_TEXT_LENGTH: u32 = 4096;

/// One thread's access to a heap.
pub struct Cursor<'h> {
    pub(crate) heap: &'h Heap<'h>,
    pub(crate) reader: Reader<'h>,
    window: Window<'h>,
}

/// A part of an object.
pub struct Bytes<'c> {
    pub data: &'c [u8],
    references: &'c References,
    reader: &'c Reader<'c>,
}

impl Bytes<'_> {
    /// The object that the reference at `offset` names, or null.
    #[inline]
    pub fn reference(&self, offset: usize) -> Address {
        self.references.in_object(self.reader, self.data, offset)
    }
}

/// The objects that belong to a class. Each may be null.
pub struct Mirror {
    pub loader: Address,
    pub signers: Address,
    pub protection_domain: Address,
    /// The array of strings, method handles and call sites that its constant pool has resolved.
    pub resolved_references: Address,
    /// Held while the class is initialised.
    pub init_lock: Address,
}

impl<'h> Cursor<'h> {
    pub(crate) fn new(heap: &'h Heap<'h>) -> Cursor<'h> {
        Cursor { heap, reader: heap.vm.reader(), window: Window::default() }
    }

    /// Announces that the next reads fall mostly in a range of at most a few MiB.
    pub fn focus_on(&mut self, range: Range<Address>) {
        self.window.focus_on(range);
    }

    #[inline]
    pub fn bytes(&mut self, at: Address, length: usize) -> Option<Bytes<'_>> {
        let data = self.window.bytes(&self.reader, at, length)?;
        Some(Bytes { data, references: &self.heap.references, reader: &self.reader })
    }

    /// A field's bits; for a reference, the object's address. A static's holder is the mirror.
    pub fn value(&mut self, holder: Address, field: &Field) -> Option<u64> {
        let at = holder + field.offset.into();
        let Some(size) = field.primitive_size() else {
            return Some(self.bytes(at, self.heap.layout.reference as usize)?.reference(0).0);
        };
        let bytes = self.bytes(at, size as usize)?.data;
        Some(bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte)))
    }

    pub fn mirror(&mut self, class: &Class) -> Mirror {
        let owner = self.heap.classes.at(class.bottom).unwrap_or(class).mirror;
        let mut first = |mirror, names: &[&str]| {
            Address(names.iter().find_map(|name| self.get(mirror, name)).unwrap_or(0))
        };
        // Some releases keep the lock where an array class has its component type.
        let lock_names = ["init_lock", "<init_lock>", "componentType"];
        Mirror {
            loader: first(owner, &["classLoader"]),
            signers: first(owner, &["signers", "signers_name"]),
            protection_domain: first(owner, &["protectionDomain", "protection_domain"]),
            init_lock: if class.is_array() { Address::NULL } else { first(owner, &lock_names) },
            resolved_references: self.handle(class.resolved_references),
        }
    }

    /// The objects in the instance fields of a class's `java.lang.Class`, such as its `ClassValue`s.
    pub fn mirror_references(&mut self, class: &Class) -> Vec<(&'h Field, Address)> {
        let Some(mirror) = self.object(class.mirror) else { return Vec::new() };
        let fields = mirror.class.fields.iter();
        fields
            .filter(|field| !field.is_static && field.primitive_size().is_none())
            .filter_map(|field| {
                Some((field, Address(self.value(class.mirror, field)?).non_null()?))
            })
            .collect()
    }

    /// Whether a mirror is that of `int`, `void` or their kin, which have no class.
    pub fn is_primitive_mirror(&self, mirror: Address) -> bool {
        self.reader.u64(mirror + self.heap.headers.mirror_klass) == Ok(0)
    }

    /// The object in a slot outside the heap, or null.
    pub(crate) fn handle(&self, slot: Address) -> Address {
        let reference = slot.non_null().and_then(|slot| self.reader.u64(slot).ok());
        self.heap.references.wide(&self.reader, reference.unwrap_or(0))
    }

    /// The value of a field that the JDK declares.
    pub(crate) fn get(&mut self, object: Address, name: &str) -> Option<u64> {
        let class = self.object(object)?.class;
        self.value(object, self.heap.classes.field(class, name)?)
    }

    pub(crate) fn follow(&mut self, object: Address, name: &str) -> Option<Address> {
        Address(self.get(object, name)?).non_null()
    }

    pub(crate) fn is_instance(&mut self, object: Address, class_name: &str) -> bool {
        self.object(object).is_some_and(|object| {
            self.heap.lineage(object.class).any(|class| *class.name == *class_name.as_bytes())
        })
    }

    /// The text of a `String` or a `char[]`.
    pub(crate) fn text(&mut self, string: Address) -> Option<String> {
        let array = self.follow(string, "value").unwrap_or(string);
        let array = self.object(array)?;
        let Shape::PrimitiveArray(_) = array.class.shape else { return None };
        let is_latin1 = self.get(string, "coder") == Some(0);
        let length = array.length.min(MAX_TEXT_LENGTH) << array.class.element_shift;
        let bytes = self.bytes(array.address + array.class.base_size.into(), length as usize)?.data;
        if is_latin1 {
            return Some(bytes.iter().copied().map(char::from).collect());
        }
        let units: Vec<u16> =
            bytes.chunks_exact(2).map(|unit| number::<2>(unit, 0) as u16).collect();
        Some(String::from_utf16_lossy(&units))
    }
}
