//! Names and lines of Java frames, read straight from JDK 8's metadata, where JVMTI cannot be asked.

use tenure_recording::JavaFrame;
use tenure_vmstructs::{Address, Memory, Result, Tables};

use super::MOST_FRAMES;
use super::walk::Physical;
use crate::jvm::{Own, text};

const HAS_LINE_NUMBERS: u16 = 1;

pub struct Metadata {
    const_method: u64,
    constants: u64,
    name_index: u64,
    flags: u64,
    code_size: u64,
    bytecodes: u64,
    pool_holder: u64,
    pool_entries: u64,
    klass_name: u64,
    klass_constants: u64,
    source_file_index: u64,
    symbol_length: u64,
    symbol_body: u64,
    code_method: u64,
    /// Fields of compiled code that hold offsets into it.
    code_metadata: u64,
    code_scopes: u64,
    code_pcs: u64,
    code_pcs_end: u64,
    code_instructions: u64,
    pc_size: u64,
    pc_offset: u64,
    pc_scope: u64,
}

impl Metadata {
    pub fn read(tables: &Tables) -> Result<Metadata> {
        Ok(Metadata {
            const_method: tables.offset("Method::_constMethod")?,
            constants: tables.offset("ConstMethod::_constants")?,
            name_index: tables.offset("ConstMethod::_name_index")?,
            flags: tables.offset("ConstMethod::_flags")?,
            code_size: tables.offset("ConstMethod::_code_size")?,
            bytecodes: tables.size("ConstMethod")?,
            pool_holder: tables.offset("ConstantPool::_pool_holder")?,
            pool_entries: tables.size("ConstantPool")?,
            klass_name: tables.offset("Klass::_name")?,
            klass_constants: tables.offset("InstanceKlass::_constants")?,
            source_file_index: tables.offset("InstanceKlass::_source_file_name_index")?,
            symbol_length: tables.offset("Symbol::_length")?,
            symbol_body: tables.offset("Symbol::_body")?,
            code_method: tables.offset("nmethod::_method")?,
            code_metadata: tables.offset("nmethod::_metadata_offset")?,
            code_scopes: tables.offset("nmethod::_scopes_data_offset")?,
            code_pcs: tables.offset("nmethod::_scopes_pcs_offset")?,
            code_pcs_end: tables.offset("nmethod::_dependencies_offset")?,
            code_instructions: tables.offset("CodeBlob::_code_offset")?,
            pc_size: tables.size("PcDesc")?,
            pc_offset: tables.offset("PcDesc::_pc_offset")?,
            pc_scope: tables.offset("PcDesc::_scope_decode_offset")?,
        })
    }

    pub fn class_signature(&self, klass: Address) -> Result<Vec<u8>> {
        let name = self.symbol(Own.pointer(klass + self.klass_name)?)?;
        Ok(if name.starts_with(b"[") { name } else { [b"L", &name[..], b";"].concat() })
    }

    /// The records of a Java frame, without ids: innermost first where methods were inlined.
    pub fn describe(&self, frame: Physical) -> Result<Vec<JavaFrame>> {
        let places = match frame {
            Physical::NativeMethod { method } => vec![(method, None)],
            Physical::Interpreted { method, bytecode } => {
                let first = Own.pointer(method + self.const_method)? + self.bytecodes;
                vec![(method, u32::try_from(bytecode.since(first)).ok())]
            }
            Physical::Compiled { code, pc, .. } => self.scopes(code, pc)?,
            Physical::C { .. } | Physical::Gap => Vec::new(),
        };
        places.into_iter().map(|(method, index)| self.frame(method, index)).collect()
    }

    /// The methods and bytecode indexes that the compiler noted for a call.
    fn scopes(&self, code: Address, pc: Address) -> Result<Vec<(Address, Option<u32>)>> {
        let part = |field| Own.u32(code + field).map(|offset| code + offset.into());
        let offset = pc.since(part(self.code_instructions)?);
        let notes =
            (part(self.code_pcs)?.0..part(self.code_pcs_end)?.0).step_by(self.pc_size as usize);
        let mut notes = notes.map(Address);
        let note =
            notes.find(|&note| Own.u32(note + self.pc_offset).is_ok_and(|at| offset == at.into()));
        let mut scope = note.map_or(Ok(0), |note| Own.u32(note + self.pc_scope))?;
        let mut places = Vec::new();
        while scope != 0 && places.len() < MOST_FRAMES {
            let mut stream = Stream(part(self.code_scopes)? + scope.into());
            scope = stream.unsigned()?;
            // Methods count from 1, and indexes from the entry, which is before the first bytecode.
            let (method, index) = (stream.unsigned()?, stream.unsigned()?);
            let method = Own.pointer(part(self.code_metadata)?.words(i64::from(method) - 1))?;
            places.push((method, Some(index.saturating_sub(1))));
        }
        if places.is_empty() {
            places.push((Own.pointer(code + self.code_method)?, None));
        }
        Ok(places)
    }

    fn frame(&self, method: Address, index: Option<u32>) -> Result<JavaFrame> {
        let method = Own.pointer(method + self.const_method)?;
        let pool = Own.pointer(method + self.constants)?;
        let klass = Own.pointer(pool + self.pool_holder)?;
        // The class's index is into its current pool, which a redefined method no longer has.
        let constant = |pool: Address, index: u16| {
            let symbol = Own.pointer((pool + self.pool_entries).words(index.into()))?;
            self.symbol(symbol).map(|bytes| text(&bytes))
        };
        let file = Own.u16(klass + self.source_file_index)?;
        let current_pool = Own.pointer(klass + self.klass_constants)?;
        Ok(JavaFrame {
            id: Default::default(),
            class: text(&self.symbol(Own.pointer(klass + self.klass_name)?)?),
            method: constant(pool, Own.u16(method + self.name_index)?)?,
            file: (file != 0).then(|| constant(current_pool, file)).transpose()?,
            line: index.map_or(Ok(None), |index| self.line(method, index))?,
        })
    }

    /// The table follows the bytecodes, as steps of index and line: both in one byte, or after 0xff.
    fn line(&self, method: Address, index: u32) -> Result<Option<u32>> {
        if Own.u16(method + self.flags)? & HAS_LINE_NUMBERS == 0 {
            return Ok(None);
        }
        let mut stream = Stream(method + self.bytecodes + Own.u16(method + self.code_size)?.into());
        let (mut start, mut line, mut best) = (0u32, 0u32, None);
        loop {
            let (index_step, line_step) = match stream.byte()? {
                0 => return Ok(best.map(|(_, line)| line)),
                0xff => (stream.signed()?, stream.signed()?),
                both => (i32::from(both >> 3), i32::from(both & 7)),
            };
            start = start.wrapping_add_signed(index_step);
            line = line.wrapping_add_signed(line_step);
            if start <= index && best.is_none_or(|(best, _)| best <= start) {
                best = Some((start, line));
            }
        }
    }

    fn symbol(&self, symbol: Address) -> Result<Vec<u8>> {
        let mut bytes = vec![0; Own.u16(symbol + self.symbol_length)?.into()];
        Own.read(symbol + self.symbol_body, &mut bytes).map(|()| bytes)
    }
}

/// Numbers in the UNSIGNED5 code of Pack200.
struct Stream(Address);

impl Stream {
    fn byte(&mut self) -> Result<u8> {
        self.0 = self.0 + 1;
        Own.u8(self.0 - 1)
    }

    fn unsigned(&mut self) -> Result<u32> {
        let mut value = 0u32;
        for shift in [0, 6, 12, 18, 24] {
            let byte = self.byte()?;
            value = value.wrapping_add(u32::from(byte) << shift);
            if byte < 192 {
                break;
            }
        }
        Ok(value)
    }

    fn signed(&mut self) -> Result<i32> {
        self.unsigned().map(|value| (value >> 1) as i32 ^ -((value & 1) as i32))
    }
}
