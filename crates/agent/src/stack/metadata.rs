//! Names and lines of Java frames, read straight from the JVM's metadata, where JVMTI cannot be asked.

use tenure_recording::JavaFrame;
use tenure_vmstructs::{Address, CompiledLayout, Memory, Result, Stream};

use super::MAX_FRAMES;
use super::walk::Physical;
use crate::jvm::{Probed, Vm, text};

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
    source_file: SourceFile,
    symbol_length: u64,
    symbol_body: u64,
    code_method: u64,
    /// None for a release whose compiled code we cannot read: its inlined methods go unnamed.
    scopes: Option<CompiledLayout>,
    has_biased_streams: bool,
}

/// Where the index of a source file's name is.
enum SourceFile {
    InPool { index: u64 },
    InClass { index: u64, pool: u64 },
}

/// Where the innermost scope of the call that returns to `pc` begins; 0 if it has none.
fn innermost(layout: &CompiledLayout, memory: &Probed, code: Address, pc: Address) -> Result<u32> {
    let wanted = pc.since(layout.code.of(memory, code)?) as i64;
    let first = layout.pcs.of(memory, code)?;
    let mut notes = 0..layout.pcs_end.of(memory, code)?.0.saturating_sub(first.0) / layout.pc_size;
    while !notes.is_empty() {
        let middle = notes.start.midpoint(notes.end);
        let note = first + middle * layout.pc_size;
        match i64::from(memory.i32(note + layout.pc_offset)?) - wanted {
            0 => return memory.u32(note + layout.pc_scope),
            ..0 => notes.start = middle + 1,
            _ => notes.end = middle,
        }
    }
    Ok(0)
}

impl Metadata {
    pub fn read(vm: &Vm) -> Result<Metadata> {
        let tables = &vm.tables;
        Ok(Metadata {
            const_method: tables.offset("Method::_constMethod")?,
            constants: tables.offset("ConstMethod::_constants")?,
            name_index: tables.offset("ConstMethod::_name_index")?,
            flags: tables.offset_of_any(&["ConstMethod::_flags._flags", "ConstMethod::_flags"])?,
            code_size: tables.offset("ConstMethod::_code_size")?,
            bytecodes: tables.size("ConstMethod")?,
            pool_holder: tables.offset("ConstantPool::_pool_holder")?,
            pool_entries: tables.size("ConstantPool")?,
            klass_name: tables.offset("Klass::_name")?,
            source_file: match tables.offset("ConstantPool::_source_file_name_index") {
                Ok(index) => SourceFile::InPool { index },
                Err(_) => SourceFile::InClass {
                    index: tables.offset("InstanceKlass::_source_file_name_index")?,
                    pool: tables.offset("InstanceKlass::_constants")?,
                },
            },
            symbol_length: tables.offset("Symbol::_length")?,
            symbol_body: tables.offset("Symbol::_body")?,
            code_method: tables.offset("nmethod::_method")?,
            // These two keep the methods of their scopes in a way of their own.
            scopes: CompiledLayout::read(tables).ok().filter(|_| !matches!(vm.java, 23 | 24)),
            has_biased_streams: vm.java >= 20,
        })
    }

    pub fn class_signature(&self, klass: Address) -> Result<Vec<u8>> {
        let name = self.symbol(&Probed::default(), klass + self.klass_name)?;
        Ok(if name.starts_with(b"[") { name } else { [b"L", &name[..], b";"].concat() })
    }

    /// The records of a Java frame, without ids: innermost first where methods were inlined.
    pub fn describe(&self, memory: &Probed, frame: Physical) -> Result<Vec<JavaFrame>> {
        let places = match frame {
            Physical::NativeMethod { method } => vec![(method, None)],
            Physical::Interpreted { method, bytecode } => {
                let first = memory.pointer(method + self.const_method)? + self.bytecodes;
                vec![(method, u32::try_from(bytecode.since(first)).ok())]
            }
            Physical::Compiled { code, pc, .. } => self.inlined(memory, code, pc)?,
            Physical::C { .. } | Physical::Gap => Vec::new(),
        };
        places.into_iter().map(|(method, index)| self.frame(memory, method, index)).collect()
    }

    /// The methods and bytecode indexes that the compiler noted for a call.
    fn inlined(
        &self,
        memory: &Probed,
        code: Address,
        pc: Address,
    ) -> Result<Vec<(Address, Option<u32>)>> {
        let mut places = Vec::new();
        if let Some(layout) = &self.scopes {
            let mut scope = innermost(layout, memory, code, pc)?;
            while scope != 0 && places.len() < MAX_FRAMES {
                let mut stream =
                    self.stream(memory, layout.scopes.of(memory, code)? + scope.into());
                scope = stream.unsigned()?;
                // Methods count from 1, and indexes from the entry, which is before the first bytecode.
                let (method, index) = (stream.unsigned()?, stream.unsigned()?);
                let method = layout.metadata.of(memory, code)?.words(i64::from(method) - 1);
                places.push((memory.pointer(method)?, Some(index.saturating_sub(1))));
            }
        }
        if places.is_empty() {
            places.push((memory.pointer(code + self.code_method)?, None));
        }
        Ok(places)
    }

    fn frame(&self, memory: &Probed, method: Address, index: Option<u32>) -> Result<JavaFrame> {
        let method = memory.pointer(method + self.const_method)?;
        let pool = memory.pointer(method + self.constants)?;
        let klass = memory.pointer(pool + self.pool_holder)?;
        let constant = |pool: Address, index: u16| {
            self.symbol(memory, (pool + self.pool_entries).words(index.into())).map(|it| text(&it))
        };
        let (file_pool, file) = match self.source_file {
            SourceFile::InPool { index } => (pool, memory.u16(pool + index)?),
            // The class's index is into its current pool, which a redefined method no longer has.
            SourceFile::InClass { index, pool } => {
                (memory.pointer(klass + pool)?, memory.u16(klass + index)?)
            }
        };
        Ok(JavaFrame {
            id: Default::default(),
            class: text(&self.symbol(memory, klass + self.klass_name)?),
            method: constant(pool, memory.u16(method + self.name_index)?)?,
            file: (file != 0).then(|| constant(file_pool, file)).transpose()?,
            line: index.map_or(Ok(None), |index| self.line(memory, method, index))?,
        })
    }

    fn line(&self, memory: &Probed, method: Address, index: u32) -> Result<Option<u32>> {
        if memory.u16(method + self.flags)? & HAS_LINE_NUMBERS == 0 {
            return Ok(None);
        }
        let table = method + self.bytecodes + memory.u16(method + self.code_size)?.into();
        Ok(self.stream(memory, table).lines()?.at(index))
    }

    /// The text of the `Symbol` that `slot` points to.
    fn symbol(&self, memory: &impl Memory, slot: Address) -> Result<Vec<u8>> {
        let symbol = memory.pointer(slot)?;
        let mut bytes = vec![0; memory.u16(symbol + self.symbol_length)?.into()];
        memory.read(symbol + self.symbol_body, &mut bytes).map(|()| bytes)
    }

    fn stream<'a>(&self, memory: &'a Probed, at: Address) -> Stream<'a, Probed> {
        Stream::new(memory, at, self.has_biased_streams)
    }
}
