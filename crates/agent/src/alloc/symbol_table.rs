//! Finds functions that libjvm does not export, in its ELF symbol table or that of its debug file.

use std::fs::File;
use std::os::unix::fs::FileExt;

use crate::Result;
use crate::stack::Library;

const SECTION_HEADER: u64 = 64;
const SYMBOL: usize = 24;
const SYMTAB: u64 = 2;
const LARGEST_SECTION: u64 = 64 << 20;

/// The addresses of `names` as the file counts them.
pub fn find<const N: usize>(library: &Library, names: [&str; N]) -> Result<[u64; N]> {
    let path = &library.path;
    let (folder, rest) = library.build_id.split_at_checked(2).unwrap_or_default();
    let files = [
        path.clone(),
        format!("/usr/lib/debug/.build-id/{folder}/{rest}.debug"),
        format!("/usr/lib/debug{path}.debug"),
        format!("{}.debuginfo", path.trim_end_matches(".so")),
    ];
    let table = files.iter().find_map(|file| Table::read(&File::open(file).ok()?));
    let table = table.ok_or_else(|| {
        format!(
            "{path} is stripped, and JDK 8 can only be recorded with its symbols; install them where \
             the JVM runs (openjdk-8-dbg, java-1.8.0-openjdk-debuginfo), or use a build that keeps \
             them, such as Temurin or Zulu"
        )
    })?;
    let found = names.map(|name| table.address(name));
    if found.contains(&None) {
        return Err("this JDK 8 lacks the functions that tenure hooks; use 8u262 or later".into());
    }
    Ok(found.map(Option::unwrap_or_default))
}

struct Table {
    symbols: Vec<u8>,
    names: Vec<u8>,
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

    fn address(&self, name: &str) -> Option<u64> {
        self.symbols.chunks_exact(SYMBOL).find_map(|symbol| {
            let text = self.names.get(number(symbol, 0, 4)? as usize..)?;
            text.strip_prefix(name.as_bytes())?.starts_with(&[0]).then(|| number(symbol, 8, 8))?
        })
    }
}

fn bytes(file: &File, offset: u64, length: u64) -> Option<Vec<u8>> {
    let mut bytes = (length <= LARGEST_SECTION).then(|| vec![0; length as usize])?;
    file.read_exact_at(&mut bytes, offset).ok().map(|()| bytes)
}

fn number(bytes: &[u8], at: usize, width: usize) -> Option<u64> {
    Some(bytes.get(at..at + width)?.iter().rfold(0, |value, &byte| value << 8 | u64::from(byte)))
}
