//! Strings, boxes, enums, dates and primitives as values.
//!
//! An inspector without values gets none from here, except from the functions named `unfiltered_…`.
//! What those return may be compared, and must not go into an answer. Other crates cannot call them, and
//! have [`HeapText`] in their place.

mod formatted;
mod heap_text;
mod preview;

use schemars::JsonSchema;
use serde::Serialize;
use tenure_heap::{Array, ClassKind, Instance, Object, Type, Value};

pub use self::heap_text::HeapText;
use crate::Inspector;

/// A value that needs no further explanation.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum Scalar {
    Boolean(bool),
    Integer(i64),
    Number(f64),
    Text(String),
    /// An enum constant, a number that JSON lacks, or a value such as a date or a UUID.
    Word(String),
}

impl Scalar {
    /// `None` for a reference.
    pub(crate) fn of(value: Value) -> Option<Scalar> {
        let number = |number: f64| {
            if number.is_finite() {
                Scalar::Number(number)
            } else {
                Scalar::Word(number.to_string())
            }
        };
        Some(match value.ty {
            Type::Boolean => Scalar::Boolean(value.bits != 0),
            Type::Char => Scalar::Text(String::from_utf16_lossy(&[value.bits as u16])),
            // By way of its shortest digits, or 0.1f would read 0.10000000149011612.
            Type::Float => number(f32::from_bits(value.bits as u32).to_string().parse().ok()?),
            Type::Double => number(f64::from_bits(value.bits)),
            _ => Scalar::Integer(value.as_integer()?),
        })
    }
}

/// Text is in quotes.
impl std::fmt::Display for Scalar {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Scalar::Boolean(value) => write!(out, "{value}"),
            Scalar::Integer(value) => write!(out, "{value}"),
            Scalar::Number(value) => write!(out, "{value:?}"),
            Scalar::Text(text) => write!(out, "\"{text}\""),
            Scalar::Word(word) => write!(out, "{word}"),
        }
    }
}

pub(crate) fn is_box(class: &str) -> bool {
    let boxes = ["Boolean", "Byte", "Character", "Double", "Float", "Integer", "Long", "Short"];
    class.strip_prefix("java.lang.").is_some_and(|name| boxes.contains(&name))
}

pub(crate) fn is_string(class: &str) -> bool {
    matches!(class, "java.lang.String" | "java.lang.StringBuilder" | "java.lang.StringBuffer")
}

impl Inspector<'_> {
    /// The value of a string, a box, an enum or one of the JDK's value classes. Longer text ends in an ellipsis.
    pub(crate) fn scalar(&self, object: Object, most_chars: usize) -> Option<Scalar> {
        let name = self.class(object).name.as_str();
        let is_atomic = name
            .strip_prefix("java.util.concurrent.atomic.Atomic")
            .is_some_and(|name| ["Integer", "Long"].contains(&name));
        if is_box(name) || is_atomic {
            self.primitive_value(self.heap.instance(object)?.field("value")?)
        } else if !self.shows_values() {
            None
        } else if let Some(name) = self.enum_name(object) {
            self.text(name, most_chars).map(Scalar::Word)
        } else {
            let formatted = || self.formatted(object, most_chars).map(Scalar::Word);
            self.text(object, most_chars).map(Scalar::Text).or_else(formatted)
        }
    }

    fn enum_name(&self, object: Object) -> Option<Object> {
        let is_enum = self.heap.classes().extends(self.heap.class_of(object), "java.lang.Enum");
        is_enum.then(|| self.field(object, "name"))?
    }

    /// `None` for a reference.
    pub fn primitive_value(&self, value: Value) -> Option<Scalar> {
        Scalar::of(value).filter(|_| self.shows_values())
    }

    /// The text of a `String`, a builder, a `char[]`, or a `byte[]` that holds text.
    pub(crate) fn text(&self, object: Object, most_chars: usize) -> Option<String> {
        self.shows_values().then(|| self.unfiltered_text(object, most_chars))?
    }

    pub(crate) fn unfiltered_text(&self, object: Object, most_chars: usize) -> Option<String> {
        let class = self.class(object);
        if class.kind == ClassKind::Array(Type::Char) {
            return Some(self.decode(&self.heap.array(object)?, None, most_chars));
        }
        if class.kind == ClassKind::Array(Type::Byte) {
            return utf8(&self.heap.array(object)?, most_chars);
        }
        if !is_string(&class.name) {
            return None;
        }
        let string = self.heap.instance(object)?;
        Some(self.decode(&self.heap.array(string.object("value")?)?, Some(&string), most_chars))
    }

    fn decode(&self, array: &Array, string: Option<&Instance>, most_chars: usize) -> String {
        let number = |name| string.and_then(|string| usize::try_from(string.integer(name)?).ok());
        let is_utf16_in_bytes = array.element == Type::Byte && number("coder") == Some(1);
        let elements_per_char = if is_utf16_in_bytes { 2 } else { 1 };
        let start = number("offset").unwrap_or(0);
        let chars =
            number("count").unwrap_or(usize::MAX).min(array.length as usize / elements_per_char);
        let bytes =
            array.bytes(start..start.saturating_add(chars.min(most_chars) * elements_per_char));
        let units = |unit: fn([u8; 2]) -> u16| {
            bytes.as_chunks().0.iter().map(|&pair| unit(pair)).collect::<Vec<_>>()
        };
        let mut text = match array.element {
            Type::Byte if !is_utf16_in_bytes => {
                bytes.iter().map(|&latin1| char::from(latin1)).collect()
            }
            Type::Byte if !self.is_big_endian() => {
                String::from_utf16_lossy(&units(u16::from_le_bytes))
            }
            _ => String::from_utf16_lossy(&units(u16::from_be_bytes)),
        };
        text.extend((chars > most_chars).then_some('…'));
        text
    }

    /// UTF-16 in a `byte[]` is in the byte order of the JVM's machine.
    fn is_big_endian(&self) -> bool {
        let constant =
            |class, field| self.heap.classes().system(class)?.static_value(field)?.as_integer();
        constant("java.lang.StringUTF16", "HI_BYTE_SHIFT")
            .or_else(|| constant("jdk.internal.misc.UnsafeConstants", "BIG_ENDIAN"))
            > Some(0)
    }

    /// Without values, a thread goes by its id.
    pub(crate) fn thread_name(&self, thread: Object) -> String {
        match self.shows_values() {
            true => self.unfiltered_thread_name(thread),
            false => self.heap.id(thread).to_string(),
        }
    }

    pub(crate) fn unfiltered_thread_name(&self, thread: Object) -> String {
        let name = self
            .field(thread, "name")
            .and_then(|name| self.unfiltered_text(name, 200))
            .filter(|name| !name.is_empty());
        let number = || Some(format!("#{}", self.heap.instance(thread)?.integer("tid")?));
        name.or_else(number).unwrap_or_else(|| self.heap.id(thread).to_string())
    }
}

/// `None` unless the bytes that are read are printable UTF-8.
fn utf8(array: &Array, most_chars: usize) -> Option<String> {
    const FIRST_LOOK: usize = 64;
    let printable = |most_bytes: usize| {
        let bytes = array.bytes(0..most_bytes);
        let chunk = bytes.utf8_chunks().next()?;
        let is_cut = bytes.len() < array.length as usize;
        let is_whole = chunk.valid().len() + if is_cut { 3 } else { 0 } >= bytes.len();
        let is_binary = |c: char| c.is_control() && !c.is_ascii_whitespace();
        (is_whole && !chunk.valid().contains(is_binary)).then(|| (chunk.valid().to_owned(), is_cut))
    };
    // Most large arrays are binary, which their start shows without reading the rest.
    if array.length as usize > FIRST_LOOK {
        printable(FIRST_LOOK)?;
    }
    let (text, is_cut) = printable(most_chars.saturating_mul(4).max(FIRST_LOOK))?;
    Some(match text.char_indices().nth(most_chars) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None if is_cut => format!("{text}…"),
        None => text,
    })
}
