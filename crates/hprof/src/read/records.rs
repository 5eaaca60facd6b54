//! The sub-records of a heap segment.

use std::ops::Range;

use super::cursor::Cursor;
use super::{Damage, Error, Input, LossKind, id_at};
use crate::format::sub_tag;
use crate::{Class, Field, Id, IdSize, Root, RootKind, StaticField, Type, Value};

const ANDROID_UNREACHABLE: u8 = 0x90;
const ANDROID_EMPTY_ARRAY: u8 = 0xc3;
const ANDROID_HEAP_INFO: u8 = 0xfe;

/// The longest fixed part of an instance, array or root record.
const MAX_HEADER_LENGTH: usize = 25;
/// Beyond any real class or instance record: a class has at most 65,535 fields.
const MAX_WHOLE_RECORD_LENGTH: usize = 16 << 20;

#[derive(Debug)]
pub enum Record<'a> {
    Root(Root),
    Class(Box<Class>),
    Instance {
        id: Id,
        class: Id,
        fields: &'a [u8],
    },
    /// [`Records::elements`] gives the contents.
    ObjectArray {
        id: Id,
        class: Id,
        length: u32,
    },
    /// [`Records::elements`] gives the contents, big-endian; Android may leave them out.
    PrimitiveArray {
        id: Id,
        element: Type,
        length: u32,
    },
    /// A marker of Android's that describes no object.
    Other,
}

/// Reads the records in a range of the input, up to the first that is damaged.
pub struct Records<'a> {
    pub(super) cursor: Cursor<'a>,
    pub(super) id_size: IdSize,
    /// The unread contents of the last array.
    pending: u64,
    damage: Option<Damage>,
}

/// Reads an id from the start of `bytes`, which must be long enough.
#[inline(always)]
pub fn read_id(bytes: &[u8], id_size: IdSize) -> Id {
    let id = match id_size {
        IdSize::Eight => id_at::<8>(bytes),
        IdSize::Four => id_at::<4>(bytes),
    };
    id.expect("the caller checks the length")
}

/// Reads a value from the start of `bytes`, if it is long enough.
#[inline]
pub fn read_value(bytes: &[u8], ty: Type, id_size: IdSize) -> Option<Value> {
    let bits = match ty.size(id_size) {
        8 => id_at::<8>(bytes)?.0,
        size => bytes.get(..size)?.iter().fold(0, |bits, &byte| bits << 8 | u64::from(byte)),
    };
    Some(Value { ty, bits })
}

#[inline(always)]
fn read_u32(bytes: &[u8]) -> u32 {
    u32::from_be_bytes(*bytes.first_chunk().expect("the caller checks the length"))
}

impl<'a> Records<'a> {
    pub fn new(input: &'a Input, id_size: IdSize) -> Self {
        Records { cursor: Cursor::new(input, 4096), id_size, pending: 0, damage: None }
    }

    /// Moves to a range that starts at a record, such as a segment.
    pub fn enter(&mut self, range: Range<u64>) {
        self.cursor.enter(range);
        (self.pending, self.damage) = (0, None);
    }

    /// Where the next record starts.
    #[inline]
    pub fn offset(&self) -> u64 {
        self.cursor.offset() + self.pending
    }

    /// Where the unread contents of the last array lie.
    pub fn elements_range(&self) -> Range<u64> {
        self.cursor.offset()..self.offset()
    }

    /// Why the records ended before their range did.
    pub fn take_damage(&mut self) -> Option<Damage> {
        self.damage.take()
    }

    /// The bytes from the next record on that are read already.
    pub(super) fn at_hand(&mut self) -> Result<&[u8], Error> {
        self.cursor.skip(std::mem::take(&mut self.pending));
        self.cursor.peek(MAX_HEADER_LENGTH)
    }

    #[inline]
    pub fn next_record(&mut self) -> Result<Option<Record<'_>>, Error> {
        self.cursor.skip(std::mem::take(&mut self.pending));
        let (id_size, width) = (self.id_size, self.id_size.bytes());
        let bytes = self.cursor.peek(MAX_HEADER_LENGTH)?;
        let Some(&tag) = bytes.first() else { return Ok(None) };
        // Each of these starts with its tag, its id and a trace serial.
        let body = 1 + width + 4;
        match tag {
            sub_tag::INSTANCE if bytes.len() >= body + width + 4 => {
                let (id, class) = (read_id(&bytes[1..], id_size), read_id(&bytes[body..], id_size));
                let (header, len) = (body + width + 4, read_u32(&bytes[body + width..]) as usize);
                if len > MAX_WHOLE_RECORD_LENGTH
                    || self.cursor.peek(header + len)?.len() < header + len
                {
                    return Ok(self.stop("an instance record runs past the end"));
                }
                Ok(Some(Record::Instance {
                    id,
                    class,
                    fields: &self.cursor.take(header + len)[header..],
                }))
            }
            sub_tag::OBJECT_ARRAY if bytes.len() >= body + 4 + width => {
                let (id, length) = (read_id(&bytes[1..], id_size), read_u32(&bytes[body..]));
                let record =
                    Record::ObjectArray { id, class: read_id(&bytes[body + 4..], id_size), length };
                Ok(self.array(record, body + 4 + width, u64::from(length) * width as u64))
            }
            sub_tag::PRIMITIVE_ARRAY | ANDROID_EMPTY_ARRAY if bytes.len() >= body + 5 => {
                let (id, length) = (read_id(&bytes[1..], id_size), read_u32(&bytes[body..]));
                let Some(element) =
                    Type::from_code(bytes[body + 4]).filter(|&ty| ty != Type::Object)
                else {
                    return Ok(self.stop("an array record has an unknown element type"));
                };
                let len = if tag == ANDROID_EMPTY_ARRAY {
                    0
                } else {
                    u64::from(length) * element.size(id_size) as u64
                };
                Ok(self.array(Record::PrimitiveArray { id, element, length }, body + 5, len))
            }
            _ => self.rare_record(tag),
        }
    }

    /// The next piece of the last array's contents, in whole elements. Empty at their end.
    #[inline]
    pub fn elements(&mut self) -> Result<&[u8], Error> {
        let at_hand = self.cursor.peek(self.pending.min(8) as usize)?.len();
        let len = if at_hand as u64 >= self.pending { self.pending as usize } else { at_hand & !7 };
        self.pending -= len as u64;
        Ok(self.cursor.take(len))
    }

    #[inline(always)]
    fn array(
        &mut self,
        record: Record<'static>,
        header: usize,
        contents: u64,
    ) -> Option<Record<'static>> {
        if header as u64 + contents > self.cursor.remaining() {
            return self.stop("an array record runs past the end");
        }
        self.cursor.take(header);
        self.pending = contents;
        Some(record)
    }

    #[cold]
    fn rare_record(&mut self, tag: u8) -> Result<Option<Record<'static>>, Error> {
        // A class record has no length: try with more bytes until it fits.
        let mut wanted = MAX_HEADER_LENGTH;
        loop {
            let bytes = self.cursor.peek(wanted)?;
            let mut fields = Fields { rest: &bytes[1..], id_size: self.id_size };
            let (parsed, at_hand) = (fields.rare_record(tag), bytes.len());
            let used = at_hand - fields.rest.len();
            match parsed {
                Ok(record) => {
                    self.cursor.take(used);
                    return Ok(Some(record));
                }
                Err(Fault::Short) if at_hand >= wanted && wanted < MAX_WHOLE_RECORD_LENGTH => {
                    wanted = at_hand * 2
                }
                Err(Fault::Short) => return Ok(self.stop("a record runs past the end")),
                Err(Fault::UnknownType) => {
                    return Ok(self.stop("a class record has an unknown field type"));
                }
                Err(Fault::UnknownTag) => {
                    return Ok(self.stop(&format!("unknown sub-record tag {tag:#04x}")));
                }
            }
        }
    }

    #[cold]
    fn stop(&mut self, why: &str) -> Option<Record<'static>> {
        let (offset, lost) = (self.cursor.offset(), self.cursor.remaining());
        self.damage = Some(Damage {
            offset,
            kind: LossKind::References,
            what: format!("{why}; the last {lost} bytes of its segment are lost"),
        });
        self.cursor.enter(offset..offset);
        None
    }
}

pub(super) enum Fault {
    Short,
    UnknownTag,
    UnknownType,
}

/// Takes the parts of a record from a slice.
pub(super) struct Fields<'a> {
    pub rest: &'a [u8],
    pub id_size: IdSize,
}

impl Fields<'_> {
    fn value(&mut self, ty: Type) -> Result<Value, Fault> {
        let value = read_value(self.rest, ty, self.id_size).ok_or(Fault::Short)?;
        self.rest = &self.rest[ty.size(self.id_size)..];
        Ok(value)
    }

    pub fn id(&mut self) -> Result<Id, Fault> {
        Ok(Id(self.value(Type::Object)?.bits))
    }

    pub fn u32(&mut self) -> Result<u32, Fault> {
        Ok(self.value(Type::Int)?.bits as u32)
    }

    fn ty(&mut self) -> Result<Type, Fault> {
        Type::from_code(self.value(Type::Byte)?.bits as u8).ok_or(Fault::UnknownType)
    }

    fn typed_value(&mut self) -> Result<Value, Fault> {
        let ty = self.ty()?;
        self.value(ty)
    }

    fn list<T>(&mut self, item: impl Fn(&mut Self) -> Result<T, Fault>) -> Result<Vec<T>, Fault> {
        (0..self.value(Type::Char)?.bits).map(|_| item(self)).collect()
    }

    fn rare_record(&mut self, tag: u8) -> Result<Record<'static>, Fault> {
        match tag {
            sub_tag::CLASS => Ok(Record::Class(Box::new(self.class()?))),
            ANDROID_UNREACHABLE => self.id().map(|_| Record::Other),
            ANDROID_HEAP_INFO => self.u32().and_then(|_| self.id()).map(|_| Record::Other),
            sub_tag::INSTANCE
            | sub_tag::OBJECT_ARRAY
            | sub_tag::PRIMITIVE_ARRAY
            | ANDROID_EMPTY_ARRAY => Err(Fault::Short),
            _ => self.root(RootKind::from_tag(tag).ok_or(Fault::UnknownTag)?).map(Record::Root),
        }
    }

    fn root(&mut self, kind: RootKind) -> Result<Root, Fault> {
        let mut root = Root::new(kind, self.id()?);
        if kind == RootKind::JniGlobal {
            root.handle = self.id()?;
        }
        for number in [&mut root.thread, &mut root.position].into_iter().take(kind.numbers()) {
            *number = self.u32()?;
        }
        Ok(root)
    }

    fn class(&mut self) -> Result<Class, Fault> {
        let (id, _trace) = (self.id()?, self.u32()?);
        let (superclass, loader, signers, protection_domain) =
            (self.id()?, self.id()?, self.id()?, self.id()?);
        let _reserved = (self.id()?, self.id()?);
        let instance_bytes = self.u32()?;
        let _constant_pool =
            self.list(|entry| entry.value(Type::Char).and_then(|_| entry.typed_value()))?;
        let statics =
            self.list(|field| Ok(StaticField { name: field.id()?, value: field.typed_value()? }))?;
        let fields = self.list(|field| Ok(Field { name: field.id()?, ty: field.ty()? }))?;
        Ok(Class {
            id,
            superclass,
            loader,
            signers,
            protection_domain,
            instance_bytes,
            statics,
            fields,
        })
    }
}
