//! The symbols of `.symtab`, `.gnu_debugdata` and `.dynsym`, sorted by address.

use bytemuck::{Pod, Zeroable};
use object::{Object, ObjectSection, ObjectSymbol, SymbolKind};

use crate::elf::Elf;
use crate::table::{TextId, push_text, text_at};
use crate::{Address, Symbol};

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Row {
    address: u64,
    size: u64,
    name: TextId,
    /// Among aliases, the highest is shown.
    rank: u32,
}

#[derive(Default)]
pub struct Symbols {
    rows: Vec<Row>,
    names: Vec<u8>,
}

#[derive(Clone, Copy)]
pub struct SymbolsView<'a> {
    pub rows: &'a [Row],
    pub names: &'a [u8],
}

impl Symbols {
    pub fn read(file: &Elf, debug_file: Option<&Elf>) -> Symbols {
        let mut symbols = Symbols::default();
        let mut with_symtab = debug_file.into_iter().chain([file]).filter_map(Elf::object);
        if let Some(object) = with_symtab.find(|object| object.symbols().next().is_some()) {
            symbols.add(&object, object.symbols());
            symbols.sort();
            symbols.extend_unsized(&object);
            return symbols;
        }
        // The embedded table leaves out what .dynsym has.
        let embedded = embedded_file(file);
        if let Some(object) = embedded.as_ref().and_then(Elf::object) {
            symbols.add(&object, object.symbols());
        }
        if let Some(object) = file.object() {
            symbols.add(&object, object.dynamic_symbols());
        }
        symbols.sort();
        symbols
    }

    pub fn view(&self) -> SymbolsView<'_> {
        SymbolsView { rows: &self.rows, names: &self.names }
    }

    fn add(&mut self, object: &object::File<'_>, symbols: object::SymbolIterator<'_, '_>) {
        for symbol in symbols.filter(|symbol| symbol.address() != 0) {
            let Some(section) = symbol.section_index() else { continue };
            // `$x` and the like mark runs of code and data on Arm.
            let name = symbol.name_bytes().ok().filter(|name| !matches!(name, [] | [b'$', ..]));
            let wanted = matches!(
                symbol.kind(),
                SymbolKind::Text | SymbolKind::Data | SymbolKind::Label | SymbolKind::Unknown
            ) && object.section_by_index(section).is_ok_and(|s| s.address() != 0);
            let Some(name) = name.filter(|_| wanted) else { continue };
            let rank = 4 * u32::from(symbol.size() > 0)
                + 2 * u32::from(symbol.is_global())
                + u32::from(!name.starts_with(b"__"));
            let (address, size) = (symbol.address(), symbol.size());
            self.rows.push(Row { address, size, name: push_text(&mut self.names, name), rank });
        }
    }

    fn sort(&mut self) {
        self.rows.sort_by_key(|row| (row.address, row.rank));
    }

    /// Assembly often gives no sizes. In a full table such a symbol reaches to the next one.
    fn extend_unsized(&mut self, object: &object::File<'_>) {
        let Some(text) = object.section_by_name(".text") else { return };
        let text = text.address()..text.address().saturating_add(text.size());
        let mut next = text.end;
        for aliases in self.rows.chunk_by_mut(|a, b| a.address == b.address).rev() {
            let Some(shown) = aliases.last_mut().filter(|row| text.contains(&row.address)) else {
                continue;
            };
            if shown.size == 0 {
                shown.size = next - shown.address;
            }
            next = shown.address;
        }
    }
}

/// Fedora's "MiniDebugInfo": an xz-compressed ELF file that holds only function symbols.
fn embedded_file(file: &Elf) -> Option<Elf> {
    let compressed = file.section(".gnu_debugdata").ok()??.read().ok()?;
    let mut plain = Vec::new();
    std::io::copy(&mut lzma_rust2::XzReader::new(&*compressed, true), &mut plain).ok()?;
    Elf::parse(&file.path, plain.into()).ok()
}

impl<'a> SymbolsView<'a> {
    pub fn covering(&self, address: Address) -> Option<Symbol> {
        self.row_at(address).map(|row| self.symbol(row))
    }

    pub fn name_at(&self, address: Address) -> Option<&'a str> {
        text_at(self.names, self.row_at(address)?.name)
    }

    /// Never merely the nearest: in a stripped file, that is some unrelated function.
    fn row_at(&self, Address(address): Address) -> Option<&'a Row> {
        let row = self.rows[..self.rows.partition_point(|row| row.address <= address)].last()?;
        (address.wrapping_sub(row.address) < row.size.max(1)).then_some(row)
    }

    pub fn named(&self, name: &str) -> Option<Symbol> {
        let matches = |row: &&Row| text_at(self.names, row.name) == Some(name);
        self.rows.iter().find(matches).map(|row| self.symbol(row))
    }

    pub fn all(&self) -> Vec<Symbol> {
        self.rows.iter().map(|row| self.symbol(row)).collect()
    }

    fn symbol(&self, row: &Row) -> Symbol {
        let name = text_at(self.names, row.name).unwrap_or_default();
        Symbol { name: name.to_owned(), address: Address(row.address), size: row.size }
    }
}
