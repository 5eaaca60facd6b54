//! What the compiler recorded about one instruction: the inlined calls, and where their values are.

use tenure_vmstructs::{Address, CompiledLayout, Memory, Part, Result};

use super::oop_map::{OopMap, OopMapLayout, Place, Slot, first_from};
use crate::Vm;
use crate::memory::{Reader, Stream};
use crate::vm::offsets;

const MAX_INLINING_DEPTH: usize = 1024;
const MAX_VALUES: u32 = 1 << 16;

offsets!(Offsets {
    oop_maps: "CodeBlob::_oop_maps",
    original_pc: "nmethod::_orig_pc_offset",
    must_gc_arguments: "RuntimeStub::_caller_must_gc_arguments",
    flags: "PcDesc::_flags",
});

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Value {
    Slot(Slot),
    /// The address of a reference that is part of the code.
    Constant(Address),
}

/// One Java frame within a compiled one.
pub(super) struct Scope {
    pub method: Address,
    pub bci: u32,
    pub references: Vec<Value>,
    pub monitors: Vec<Value>,
}

#[derive(Default)]
pub(super) struct CallSite {
    /// The innermost first. A stub or the wrapper of a native method has none.
    pub scopes: Vec<Scope>,
    pub map: Option<OopMap>,
    pub returns_reference: bool,
}

pub(super) struct CodeLayout {
    at: Offsets,
    maps: OopMapLayout,
    parts: CompiledLayout,
    deoptimizers: Vec<Part>,
    constants: Part,
    return_flag: i64,
    /// The location types of a reference and of a narrow one.
    location_types: [i64; 2],
}

impl CodeLayout {
    pub fn read(vm: &Vm) -> Result<CodeLayout> {
        let part = |forms: &[(&str, &str)]| Part::read(&vm.tables, forms);
        let deoptimizer = |kind: &str| {
            let (begin, offset) =
                (format!("_deopt{kind}_handler_begin"), format!("_deopt{kind}_handler_offset"));
            let (oldest, entry) =
                (format!("_deoptimize{kind}_offset"), format!("_deopt{kind}_handler_entry_offset"));
            part(&[(&begin, ""), ("", &oldest), ("", &offset), ("", &entry)])
        };
        let constant = |name| vm.tables.constant(name);
        Ok(CodeLayout {
            at: Offsets::read(&vm.tables)?,
            maps: OopMapLayout::read(vm)?,
            parts: CompiledLayout::read(&vm.tables)?,
            deoptimizers: deoptimizer("_mh").into_iter().chain([deoptimizer("")?]).collect(),
            constants: part(&[("", "_oops_offset"), ("", "_data_offset")])?,
            return_flag: constant("PcDesc::PCDESC_return_oop")?,
            location_types: [constant("Location::oop")?, constant("Location::narrowoop")?],
        })
    }

    /// A deoptimized frame returns to a handler, and keeps its real pc in a slot.
    pub fn original_pc(
        &self,
        reader: &Reader,
        code: Address,
        pc: Address,
        sp: Address,
    ) -> Result<Address> {
        if self.deoptimizers.iter().any(|handler| handler.of(reader, code) == Ok(pc)) {
            return reader.pointer(sp + reader.u32(code + self.at.original_pc)?.into());
        }
        Ok(pc)
    }

    /// Whether a stub stands between a call and its target, and so holds the arguments.
    pub fn holds_arguments(&self, reader: &Reader, stub: Address) -> bool {
        reader.u8(stub + self.at.must_gc_arguments) == Ok(1)
    }

    pub fn call_site(
        &self,
        vm: &Vm,
        reader: &Reader,
        blob: Address,
        pc: Address,
        is_method: bool,
    ) -> Result<CallSite> {
        let offset = pc.since(self.parts.code.of(reader, blob)?) as i64;
        let mut site = CallSite::default();
        if let Some(set) = reader.pointer(blob + self.at.oop_maps)?.non_null() {
            site.map = self.maps.find(vm, reader, set, offset)?;
        }
        if !is_method {
            return Ok(site);
        }
        let first = self.parts.pcs.of(reader, blob)?;
        let count =
            self.parts.pcs_end.of(reader, blob)?.0.saturating_sub(first.0) / self.parts.pc_size;
        let row = |index| first + index * self.parts.pc_size;
        // Between calls, the next record is the best that there is.
        let found =
            first_from(count, offset, |index| reader.i32(row(index) + self.parts.pc_offset))?;
        if found < count {
            site.returns_reference =
                i64::from(reader.i32(row(found) + self.at.flags)?) & self.return_flag != 0;
            let decoder = Decoder { layout: self, vm, reader, code: blob };
            site.scopes = decoder.scopes(reader.u32(row(found) + self.parts.pc_scope)?)?;
        }
        Ok(site)
    }
}

struct Decoder<'a> {
    layout: &'a CodeLayout,
    vm: &'a Vm<'a>,
    reader: &'a Reader<'a>,
    code: Address,
}

impl<'a> Decoder<'a> {
    fn scopes(&self, mut offset: u32) -> Result<Vec<Scope>> {
        let metadata = self.layout.parts.metadata.of(self.reader, self.code)?;
        let mut scopes = Vec::new();
        while offset != 0 && scopes.len() < MAX_INLINING_DEPTH {
            let mut stream = self.stream(offset)?;
            let mut next = || stream.unsigned();
            offset = next()?;
            let method = self.reader.pointer(metadata.words(i64::from(next()?) - 1))?;
            // Stored plus one, since -1 stands for the entry of a synchronized method.
            let bci = next()?.saturating_sub(1);
            let references = [self.values(next()?, false)?, self.values(next()?, false)?].concat();
            scopes.push(Scope { method, bci, references, monitors: self.values(next()?, true)? });
        }
        Ok(scopes)
    }

    fn stream(&self, offset: u32) -> Result<Stream<'a>> {
        Ok(self.vm.stream(
            self.reader,
            self.layout.parts.scopes.of(self.reader, self.code)? + offset.into(),
        ))
    }

    /// The references in a list, up to a kind of value that is not known. The map has the rest.
    fn values(&self, offset: u32, are_monitors: bool) -> Result<Vec<Value>> {
        const LOCATION: u32 = 0;
        const INT: u32 = 1;
        const CONSTANT: u32 = 2;
        const LONG: u32 = 3;
        const DOUBLE: u32 = 4;
        const NOT_ALLOCATED: u32 = 6;
        let mut values = Vec::new();
        if offset == 0 {
            return Ok(values);
        }
        let constants = self.layout.constants.of(self.reader, self.code)?;
        let mut stream = self.stream(offset)?;
        for _ in 0..stream.unsigned()?.min(MAX_VALUES) {
            if are_monitors {
                let _lock_location = stream.unsigned()?;
            }
            let value = match (stream.unsigned()?, stream.unsigned()?) {
                (LOCATION, location) => self.location(location).map(Value::Slot),
                (CONSTANT, index @ 1..) => {
                    Some(Value::Constant(constants.words(i64::from(index) - 1)))
                }
                (CONSTANT | INT | NOT_ALLOCATED, _) => None,
                (LONG | DOUBLE, _) => stream.unsigned().map(|_| None)?,
                _ => break,
            };
            let is_elided_lock = are_monitors && stream.byte()? != 0;
            values.extend(value.filter(|_| !is_elided_lock));
        }
        Ok(values)
    }

    /// Four bits of type, one for "in a register", and the slot's number.
    fn location(&self, location: u32) -> Option<Slot> {
        let kind =
            self.layout.location_types.iter().position(|&kind| kind == (location & 15).into())?;
        let number = location >> 5;
        let place = if location & 16 == 0 {
            Place::Stack(4 * u64::from(number))
        } else {
            Place::Register(number)
        };
        Some(Slot { place, is_narrow: kind == 1 })
    }
}
