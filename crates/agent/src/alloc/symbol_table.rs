//! Finds symbols that libjvm does not export, in its ELF symbol table or that of its debug file.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use tenure_vmstructs::{Address, Memory};

use crate::Result;
use crate::jvm::{Probed, Vm};
use crate::stack::{Libraries, Library};

const SECTION_HEADER: u64 = 64;
const SYMBOL: usize = 24;
const SYMTAB: u64 = 2;
const MAX_SECTION_SIZE: u64 = 64 << 20;
/// The start of a library holds its headers and its build id, and is loaded unchanged.
const IDENTIFYING_BYTES: usize = 1024;

/// The loaded libjvm, with its symbols.
pub struct Libjvm {
    table: Table,
    bias: u64,
    code: Range<u64>,
}

impl Libjvm {
    pub fn open(vm: &Vm) -> Result<Libjvm> {
        let libraries = Libraries::scan();
        let library = libraries.at(Address(vm.landmark)).ok_or("libjvm.so is not loaded")?;
        let (path, java) = (&library.path, vm.java);
        let (folder, rest) = library.build_id.split_at_checked(2).unwrap_or_default();
        let files = [
            format!("/usr/lib/debug/.build-id/{folder}/{rest}.debug"),
            path.clone(),
            format!("/usr/lib/debug{path}.debug"),
            format!("{}.debuginfo", path.trim_end_matches(".so")),
        ];
        // After an upgrade, the files that go by the path have another build's addresses.
        let is_replaced = !is_on_disk(library);
        let files = if is_replaced { &files[..1] } else { &files[..] };
        let table = files.iter().find_map(|file| Table::read(&File::open(file).ok()?));
        let table = table.ok_or_else(|| {
            if is_replaced {
                format!("{path} was replaced after the JVM started; restart the JVM")
            } else {
                format!(
                    "{path} is stripped; install its symbols where the JVM runs (a package such as \
                     openjdk-{java}-dbg, or its -debuginfo), or use a build that keeps them, such as Temurin or Zulu"
                )
            }
        })?;
        Ok(Libjvm { table, bias: library.bias, code: library.code.clone() })
    }

    /// Where a function is loaded, by its mangled name.
    pub fn function(&self, name: &str) -> Option<usize> {
        let address = self.table.find(name)?.address.wrapping_add(self.bias);
        self.code.contains(&address).then_some(address as usize)
    }

    /// Where a static variable of eight bytes is, by its mangled name.
    pub fn word(&self, name: &str) -> Option<usize> {
        let symbol =
            self.table.find(name).filter(|it| it.size == 8 && it.address.is_multiple_of(8))?;
        Some(symbol.address.wrapping_add(self.bias) as usize)
    }

    pub fn code(&self) -> Range<usize> {
        self.code.start as usize..self.code.end as usize
    }
}

/// Whether the file at the library's path is still the one that was loaded.
fn is_on_disk(library: &Library) -> bool {
    let mut loaded = [0; IDENTIFYING_BYTES];
    let stored = File::open(&library.path).ok();
    let stored = stored.and_then(|file| bytes(&file, 0, IDENTIFYING_BYTES as u64));
    Probed::default().read(Address(library.bias), &mut loaded).is_ok()
        && stored.is_some_and(|stored| stored == loaded)
}

struct Table {
    symbols: Vec<u8>,
    names: Vec<u8>,
}

struct Symbol {
    address: u64,
    size: u64,
}

impl Table {
    fn read(file: &File) -> Option<Table> {
        let header = bytes(file, 0, 64)?;
        let (first, count) = (number(&header, 0x28, 8)?, number(&header, 0x3c, 2)?);
        let sections = bytes(file, first, count * SECTION_HEADER)?;
        let mut sections = sections.chunks_exact(SECTION_HEADER as usize);
        let symbols = sections.clone().find(|section| number(section, 4, 4) == Some(SYMTAB))?;
        let names = sections.nth(number(symbols, 0x28, 4)? as usize)?;
        let content = |section| bytes(file, number(section, 0x18, 8)?, number(section, 0x20, 8)?);
        Some(Table { symbols: content(symbols)?, names: content(names)? })
    }

    fn find(&self, name: &str) -> Option<Symbol> {
        self.symbols.chunks_exact(SYMBOL).find_map(|symbol| {
            let text = self.names.get(number(symbol, 0, 4)? as usize..)?;
            text.strip_prefix(name.as_bytes())?.starts_with(&[0]).then_some(())?;
            Some(Symbol { address: number(symbol, 8, 8)?, size: number(symbol, 16, 8)? })
        })
    }
}

fn bytes(file: &File, offset: u64, length: u64) -> Option<Vec<u8>> {
    let mut bytes = (length <= MAX_SECTION_SIZE).then(|| vec![0; length as usize])?;
    file.read_exact_at(&mut bytes, offset).ok().map(|()| bytes)
}

fn number(bytes: &[u8], at: usize, width: usize) -> Option<u64> {
    Some(bytes.get(at..at + width)?.iter().rfold(0, |value, &byte| value << 8 | u64::from(byte)))
}
