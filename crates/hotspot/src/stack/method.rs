//! A method's names, bytecode and line numbers.

use std::ops::Range;

use tenure_vmstructs::{Address, Error, Lines, Memory, Result, Tables};

use crate::memory::{Reader, number};
use crate::vm::offsets;
use crate::{ClassIndex, Heap};

const ACC_STATIC: u16 = 0x8;
const ACC_NATIVE: u16 = 0x100;

offsets!(Offsets {
    constant_part: "Method::_constMethod",
    access: "Method::_access_flags",
    pool: "ConstMethod::_constants",
    words: "ConstMethod::_constMethod_size",
    flags: "ConstMethod::_flags._flags" | "ConstMethod::_flags",
    code_size: "ConstMethod::_code_size",
    name: "ConstMethod::_name_index",
    signature: "ConstMethod::_signature_index",
    locals: "ConstMethod::_max_locals",
    parameters: "ConstMethod::_size_of_parameters",
    holder: "ConstantPool::_pool_holder",
    class_name: "Klass::_name",
    source_file: "ConstantPool::_source_file_name_index" | "InstanceKlass::_source_file_name_index",
});

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Line {
    Number(u32),
    Native,
    Unknown,
}

/// Names are in modified UTF-8.
pub struct Method {
    /// The `Method`.
    pub address: Address,
    pub class: ClassIndex,
    pub name: Box<[u8]>,
    pub signature: Box<[u8]>,
    pub source_file: Option<Box<[u8]>>,
    pub(super) is_static: bool,
    pub(super) is_native: bool,
    pub(super) locals: u16,
    pub(super) parameters: u16,
    pub(super) code: Range<Address>,
    pub(super) handlers: Vec<Handler>,
    lines: Lines,
}

/// A row of the exception table, in bytecode indexes.
pub(super) struct Handler {
    pub covers: Range<usize>,
    pub start: usize,
}

impl Method {
    pub(super) fn line(&self, bci: u32) -> Line {
        if self.is_native {
            return Line::Native;
        }
        self.lines.at(bci).map_or(Line::Unknown, Line::Number)
    }
}

/// The flags that tell which tables follow the bytecode.
struct Optional {
    lines: u16,
    annotations: u16,
    generic_signature: u16,
    parameters: u16,
    checked_exceptions: u16,
    handlers: u16,
}

pub(super) struct MethodLayout {
    offsets: Offsets,
    optional: Optional,
    header: u64,
    source_file_is_in_pool: bool,
}

impl MethodLayout {
    pub fn read(tables: &Tables) -> Result<MethodLayout> {
        let flag = |name: &str| {
            let newer = tables.constant(&format!("ConstMethodFlags::_misc_has_{name}"));
            newer
                .or_else(|_| tables.constant(&format!("ConstMethod::_has_{name}")))
                .map(|bit| bit as u16)
        };
        let annotations = ["method", "parameter", "type", "default"];
        Ok(MethodLayout {
            offsets: Offsets::read(tables)?,
            optional: Optional {
                lines: flag("linenumber_table")?,
                annotations: annotations.into_iter().try_fold(0, |all, kind| {
                    flag(&format!("{kind}_annotations")).map(|bit| all | bit)
                })?,
                generic_signature: flag("generic_signature")?,
                parameters: flag("method_parameters")?,
                checked_exceptions: flag("checked_exceptions")?,
                handlers: flag("exception_table")?,
            },
            header: tables.size("ConstMethod")?,
            source_file_is_in_pool: tables.has("ConstantPool::_source_file_name_index"),
        })
    }

    pub fn method(&self, heap: &Heap, reader: &Reader, address: Address) -> Result<Method> {
        let (vm, at) = (heap.vm, &self.offsets);
        let constant = reader.pointer(address + at.constant_part)?;
        let pool = reader.pointer(constant + at.pool)?;
        let holder = reader.pointer(pool + at.holder)?;
        let symbol = |index: u16| vm.symbol(reader, vm.constants(pool).words(index.into()));
        // A method that was running when its class was redefined has the old version as its holder.
        let class = heap.classes.at(holder).or_else(|| {
            let name = vm.symbol(reader, holder + at.class_name).ok()?;
            heap.classes.named(std::str::from_utf8(&name).ok()?)
        });
        let source_file = if self.source_file_is_in_pool { pool } else { holder } + at.source_file;
        let source_file = Some(reader.u16(source_file)?).filter(|&index| index != 0);
        let access = reader.u16(address + at.access)?;
        let flags = reader.u16(constant + at.flags)?;
        let start = constant + self.header;
        let code = start..start + reader.u16(constant + at.code_size)?.into();
        let has_lines = flags & self.optional.lines != 0;
        Ok(Method {
            address,
            class: class.ok_or(Error::Damaged { what: "method", at: address })?.index,
            name: symbol(reader.u16(constant + at.name)?)?,
            signature: symbol(reader.u16(constant + at.signature)?)?,
            source_file: source_file.map(symbol).transpose()?,
            is_static: access & ACC_STATIC != 0,
            is_native: access & ACC_NATIVE != 0,
            locals: reader.u16(constant + at.locals)?,
            parameters: reader.u16(constant + at.parameters)?,
            lines: if has_lines { vm.stream(reader, code.end).lines()? } else { Lines::default() },
            handlers: self.handlers(reader, constant, flags)?,
            code,
        })
    }

    /// Tables are stacked backwards from the end, each with its length last.
    fn handlers(&self, reader: &Reader, constant: Address, flags: u16) -> Result<Vec<Handler>> {
        let optional = &self.optional;
        let has = |flag: u16| flags & flag != 0;
        if !has(optional.handlers) {
            return Ok(Vec::new());
        }
        let words = reader.u32(constant + self.offsets.words)?;
        let annotations = (flags & optional.annotations).count_ones();
        let mut end = constant.words(i64::from(words) - i64::from(annotations));
        end = end - if has(optional.generic_signature) { 2 } else { 0 };
        let mut length = 0;
        for (flag, row) in
            [(optional.parameters, 4), (optional.checked_exceptions, 2), (optional.handlers, 8)]
        {
            if has(flag) {
                length = row * u64::from(reader.u16(end - 2)?);
                end = end - 2 - length;
            }
        }
        let handler = |row: &[u8]| {
            let [from, to, start] = [0, 2, 4].map(|offset| number::<2>(row, offset) as usize);
            Handler { covers: from..to, start }
        };
        Ok(reader.bytes(end, length)?.chunks_exact(8).map(handler).collect())
    }
}
