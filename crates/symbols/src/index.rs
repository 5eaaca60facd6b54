//! The index in the cache: a header, then a module's tables as they lie in memory.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use bytemuck::{Pod, Zeroable, cast_slice};

use crate::bytes::Bytes;
use crate::elf::Code;
use crate::hex;
use crate::symtab::SymbolsView;
use crate::table::TableView;

/// In native byte order, so that an index from another kind of machine is rebuilt too.
const MAGIC_AND_VERSION: u64 = u64::from_be_bytes(*b"tenSYM01");
const PARTS: usize = 7;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Header {
    magic: u64,
    code_start: u64,
    code_length: u32,
    checksum: u32,
    /// In bytes. The parts follow without padding, the most strictly aligned first.
    lengths: [u64; PARTS],
}

pub struct Index {
    parts: [Bytes; PARTS],
}

pub fn path(cache: &Path, build_id: &[u8]) -> PathBuf {
    cache.join(format!("{}.index", hex(build_id)))
}

impl Index {
    /// `None` for an index that is missing, damaged, of another version or for other code.
    pub fn open(path: &Path, code: Code) -> Option<Index> {
        let bytes = Bytes::map(path).ok()?;
        let header: &Header = bytemuck::try_from_bytes(bytes.get(..size_of::<Header>())?).ok()?;
        let expected = (MAGIC_AND_VERSION, code.start, code.length);
        if (header.magic, header.code_start, header.code_length) != expected {
            return None;
        }
        let mut offset = size_of::<Header>() as u64;
        let mut parts: [Bytes; PARTS] = Default::default();
        for (part, length) in parts.iter_mut().zip(header.lengths) {
            *part = bytes.part(offset, length)?;
            offset += length;
        }
        (checksum(parts.each_ref().map(|part| &**part)) == header.checksum)
            .then_some(Index { parts })
    }

    pub fn write(
        path: &Path,
        code: Code,
        table: TableView<'_>,
        symbols: SymbolsView<'_>,
    ) -> io::Result<()> {
        let parts: [&[u8]; PARTS] = [
            cast_slice(symbols.rows),
            cast_slice(table.place_steps),
            cast_slice(table.scope_steps),
            cast_slice(table.places),
            cast_slice(table.scopes),
            table.text,
            symbols.names,
        ];
        let header = Header {
            magic: MAGIC_AND_VERSION,
            code_start: code.start,
            code_length: code.length,
            checksum: checksum(parts),
            lengths: parts.map(|part| part.len() as u64),
        };
        let mut draft = tenure_files::Draft::private_for(path)?;
        draft.file.write_all(bytemuck::bytes_of(&header))?;
        parts.iter().try_for_each(|part| draft.file.write_all(part))?;
        draft.publish(path)
    }

    pub fn symbols(&self) -> SymbolsView<'_> {
        SymbolsView { rows: self.part(0), names: self.part(6) }
    }

    pub fn table(&self) -> TableView<'_> {
        TableView {
            place_steps: self.part(1),
            scope_steps: self.part(2),
            places: self.part(3),
            scopes: self.part(4),
            text: self.part(5),
        }
    }

    fn part<T: Pod>(&self, number: usize) -> &[T] {
        bytemuck::try_cast_slice(&self.parts[number]).unwrap_or_default()
    }
}

fn checksum(parts: [&[u8]; PARTS]) -> u32 {
    let mut crc = flate2::Crc::new();
    for part in parts {
        crc.update(&part.len().to_le_bytes());
        crc.update(part);
    }
    crc.sum()
}
