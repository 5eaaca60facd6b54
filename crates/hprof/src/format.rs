//! The vocabulary of HPROF, shared by the reader and the writer.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Tags of top-level records.
pub(crate) mod tag {
    pub const STRING: u8 = 0x01;
    pub const LOAD_CLASS: u8 = 0x02;
    pub const FRAME: u8 = 0x04;
    pub const TRACE: u8 = 0x05;
    pub const HEAP: u8 = 0x0c;
    pub const SEGMENT: u8 = 0x1c;
    pub const END: u8 = 0x2c;
}

/// Tags of the sub-records in a heap segment, roots apart.
pub(crate) mod sub_tag {
    pub const CLASS: u8 = 0x20;
    pub const INSTANCE: u8 = 0x21;
    pub const OBJECT_ARRAY: u8 = 0x22;
    pub const PRIMITIVE_ARRAY: u8 = 0x23;
}

/// Names an object, a class, a string or a frame in one dump. HotSpot uses addresses.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Id(pub u64);

impl Id {
    pub const NULL: Id = Id(0);
}

impl fmt::Display for Id {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{:#x}", self.0)
    }
}

impl std::str::FromStr for Id {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Id, Self::Err> {
        let digits = text.strip_prefix("0x").or_else(|| text.strip_prefix("0X"));
        digits
            .and_then(|digits| u64::from_str_radix(digits, 16).ok())
            .map(Id)
            .ok_or("an id is 0x and up to 16 hex digits")
    }
}

impl schemars::JsonSchema for Id {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Id".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({ "type": "string", "pattern": "^0x[0-9a-f]+$" })
    }
}

impl Serialize for Id {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Id {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Id, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum IdSize {
    Four = 4,
    Eight = 8,
}

impl IdSize {
    #[inline]
    pub fn bytes(self) -> usize {
        self as usize
    }
}

/// The type of a field or of an array's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[repr(u8)]
pub enum Type {
    Object = 2,
    Boolean = 4,
    Char = 5,
    Float = 6,
    Double = 7,
    Byte = 8,
    Short = 9,
    Int = 10,
    Long = 11,
}

impl Type {
    pub const PRIMITIVES: [Type; 8] = [
        Type::Boolean,
        Type::Char,
        Type::Float,
        Type::Double,
        Type::Byte,
        Type::Short,
        Type::Int,
        Type::Long,
    ];

    /// From HPROF's code, which for primitives is also HotSpot's `BasicType`.
    #[inline]
    pub fn from_code(code: u8) -> Option<Type> {
        if code == 2 {
            Some(Type::Object)
        } else {
            Type::PRIMITIVES.get(usize::from(code).wrapping_sub(4)).copied()
        }
    }

    /// From the first letter of a JVM type descriptor.
    pub fn from_descriptor(letter: u8) -> Option<Type> {
        match letter {
            b'L' | b'[' => Some(Type::Object),
            _ => b"ZCFDBSIJ"
                .iter()
                .position(|&known| known == letter)
                .map(|position| Type::PRIMITIVES[position]),
        }
    }

    /// The bytes that a value takes in the file.
    #[inline]
    pub fn size(self, id_size: IdSize) -> usize {
        // A primitive's code ends in the logarithm of its size.
        if self == Type::Object { id_size.bytes() } else { 1 << (self as u8 & 3) }
    }

    /// The name in Java source.
    pub fn name(self) -> &'static str {
        match self {
            Type::Object => "java.lang.Object",
            Type::Boolean => "boolean",
            Type::Char => "char",
            Type::Float => "float",
            Type::Double => "double",
            Type::Byte => "byte",
            Type::Short => "short",
            Type::Int => "int",
            Type::Long => "long",
        }
    }
}

/// A field's value: its type, and its bits extended with zeros.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Value {
    pub ty: Type,
    pub bits: u64,
}

impl Value {
    pub fn object(id: Id) -> Value {
        Value { ty: Type::Object, bits: id.0 }
    }

    pub fn as_id(self) -> Option<Id> {
        (self.ty == Type::Object).then_some(Id(self.bits))
    }

    /// The value of any integral type, boolean and char included.
    pub fn as_integer(self) -> Option<i64> {
        match self.ty {
            Type::Byte => Some((self.bits as i8).into()),
            Type::Short => Some((self.bits as i16).into()),
            Type::Int => Some((self.bits as i32).into()),
            Type::Boolean | Type::Char | Type::Long => Some(self.bits as i64),
            Type::Object | Type::Float | Type::Double => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Field {
    /// The id of a string record.
    pub name: Id,
    pub ty: Type,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StaticField {
    /// The id of a string record.
    pub name: Id,
    pub value: Value,
}

/// A class record. Its id is that of its `java.lang.Class` object.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Class {
    pub id: Id,
    pub superclass: Id,
    pub loader: Id,
    pub signers: Id,
    pub protection_domain: Id,
    /// The length of an instance record's field data, which is not its size in the JVM.
    pub instance_bytes: u32,
    pub statics: Vec<StaticField>,
    /// The class's own instance fields, in the order of their values in an instance record.
    pub fields: Vec<Field>,
}

/// Why an object is a GC root. The value is the sub-record's tag.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
#[repr(u8)]
pub enum RootKind {
    JniGlobal = 0x01,
    JniLocal = 0x02,
    JavaFrame = 0x03,
    NativeStack = 0x04,
    StickyClass = 0x05,
    ThreadBlock = 0x06,
    MonitorUsed = 0x07,
    ThreadObject = 0x08,
    // Android's own.
    InternedString = 0x89,
    Finalizing = 0x8a,
    Debugger = 0x8b,
    ReferenceCleanup = 0x8c,
    VmInternal = 0x8d,
    JniMonitor = 0x8e,
    Unknown = 0xff,
}

/// A root record. Parts that its kind does not have are zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Root {
    pub kind: RootKind,
    pub object: Id,
    /// A JNI global's handle.
    pub handle: Id,
    /// The thread's serial number.
    pub thread: u32,
    /// A local's frame number (`u32::MAX` for none), or a thread object's trace serial.
    pub position: u32,
}

impl Root {
    pub fn new(kind: RootKind, object: Id) -> Root {
        Root { kind, object, handle: Id::NULL, thread: 0, position: 0 }
    }
}

impl RootKind {
    pub(crate) fn from_tag(tag: u8) -> Option<RootKind> {
        use RootKind::*;
        let hotspot = [
            JniGlobal,
            JniLocal,
            JavaFrame,
            NativeStack,
            StickyClass,
            ThreadBlock,
            MonitorUsed,
            ThreadObject,
            Unknown,
        ];
        let android =
            [InternedString, Finalizing, Debugger, ReferenceCleanup, VmInternal, JniMonitor];
        hotspot.into_iter().chain(android).find(|&kind| kind as u8 == tag)
    }

    /// How many of `thread` and `position` follow the object's id.
    pub(crate) fn numbers(self) -> usize {
        match self {
            RootKind::JniLocal
            | RootKind::JavaFrame
            | RootKind::ThreadObject
            | RootKind::JniMonitor => 2,
            RootKind::NativeStack | RootKind::ThreadBlock => 1,
            _ => 0,
        }
    }
}

/// A stack frame record. Names are ids of string records.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Frame {
    pub id: Id,
    pub method: Id,
    pub signature: Id,
    pub source_file: Id,
    pub class_serial: u32,
    /// Positive, or else -1 for unknown, -2 for compiled and -3 for native.
    pub line: i32,
}

/// A stack trace record, the innermost frame first.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Trace {
    pub serial: u32,
    pub thread: u32,
    pub frames: Vec<Id>,
}

impl std::fmt::Display for RootKind {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str(match self {
            RootKind::JniGlobal => "a JNI global reference",
            RootKind::JniLocal => "a JNI local reference",
            RootKind::JavaFrame => "a local variable",
            RootKind::NativeStack | RootKind::ThreadBlock => "a native stack",
            RootKind::StickyClass => "a class of the JDK",
            RootKind::MonitorUsed | RootKind::JniMonitor => "a held lock",
            RootKind::ThreadObject => "a thread",
            RootKind::InternedString => "the table of interned strings",
            RootKind::Finalizing | RootKind::ReferenceCleanup => "the finalizer",
            RootKind::Debugger => "the debugger",
            RootKind::VmInternal => "the VM",
            RootKind::Unknown => "an unknown root",
        })
    }
}
