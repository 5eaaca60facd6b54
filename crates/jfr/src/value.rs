//! A value of any type, decoded when it is asked for. `None` stands for null, absent and damaged alike.

use std::borrow::Cow;

use crate::Chunk;
use crate::cursor::{Cursor, Text};
use crate::metadata::{Encoding, Field, Type, TypeIndex};

/// A text in a pool, in a type that wraps it, in a pool: real files need no more steps than this.
const MAX_TEXT_STEPS: usize = 4;

/// Names a value in one of a chunk's pools.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Constant {
    pub(crate) ty: TypeIndex,
    pub(crate) key: u64,
}

impl Constant {
    pub fn is_null(self) -> bool {
        self.key == 0
    }
}

#[derive(Clone, Copy)]
pub struct Value<'a> {
    chunk: &'a Chunk<'a>,
    ty: TypeIndex,
    bytes: Cursor<'a>,
}

impl<'a> Value<'a> {
    pub(crate) fn new(chunk: &'a Chunk<'a>, ty: TypeIndex, bytes: Cursor<'a>) -> Value<'a> {
        Value { chunk, ty, bytes }
    }

    pub fn get(self, name: &str) -> Option<Value<'a>> {
        let (field, mut bytes) = self.field(name).filter(|(field, _)| !field.is_array)?;
        self.item(field, &mut bytes)
    }

    /// Which constant a field refers to, without looking it up.
    pub fn constant(self, name: &str) -> Option<Constant> {
        let (field, mut bytes) = self.field(name).filter(|(field, _)| field.is_pooled)?;
        Some(Constant { ty: field.ty, key: bytes.number()? })
    }

    /// The elements of an array, up to the first that is missing.
    pub fn elements(self, name: &str) -> impl Iterator<Item = Value<'a>> + use<'a> {
        let array = self.field(name).filter(|(field, _)| field.is_array);
        array.into_iter().flat_map(move |(field, mut bytes)| {
            (0..bytes.count().unwrap_or(0)).map_while(move |_| self.item(field, &mut bytes))
        })
    }

    /// An integer or a boolean. An `int` that is negative must be cast to `i32`.
    pub fn number(self, name: &str) -> Option<u64> {
        let (field, mut bytes) =
            self.field(name).filter(|(it, _)| !it.is_array && !it.is_pooled)?;
        match self.chunk.metadata.types[field.ty.0].encoding {
            Encoding::Number => bytes.number(),
            Encoding::Fixed(1) => bytes.byte().map(u64::from),
            _ => None,
        }
    }

    /// A string, or a type that only wraps one, as symbols and enums do.
    pub fn text(self, name: &str) -> Option<Cow<'a, str>> {
        let mut value = self.get(name)?;
        for _ in 0..MAX_TEXT_STEPS {
            value = match (value.described().encoding, &value.described().fields[..]) {
                (Encoding::Text, _) => match value.bytes.text()? {
                    Text::Inline(text) => return Some(text),
                    Text::Pooled(key) => self.chunk.constant(Constant { ty: value.ty, key })?,
                    Text::Null => return None,
                },
                (Encoding::Fields, [only]) => value.get(&only.name)?,
                _ => return None,
            };
        }
        None
    }

    fn described(self) -> &'a Type {
        &self.chunk.metadata.types[self.ty.0]
    }

    fn field(self, name: &str) -> Option<(&'a Field, Cursor<'a>)> {
        let mut bytes = self.bytes;
        for field in &self.described().fields {
            if field.name == name {
                return Some((field, bytes));
            }
            self.chunk.metadata.skip_field(field, &mut bytes, 0)?;
        }
        None
    }

    /// The field's value or next element, which `bytes` then moves past.
    fn item(self, field: &Field, bytes: &mut Cursor<'a>) -> Option<Value<'a>> {
        if field.is_pooled {
            return self.chunk.constant(Constant { ty: field.ty, key: bytes.number()? });
        }
        let value = Value::new(self.chunk, field.ty, *bytes);
        self.chunk.metadata.skip(field.ty, bytes, 0).map(|()| value)
    }
}
