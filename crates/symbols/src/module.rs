//! A program or library, and all that can be asked about its addresses.

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use crate::demangle::is_mangled;
use crate::dwarf::Dwarf;
use crate::elf::Elf;
use crate::index::{self, Index};
use crate::steps::{self, CodeOffset};
use crate::symtab::{Symbols, SymbolsView};
use crate::{Address, Error, Frame, Search, Symbol, Unresolved};

/// The smallest page; the loader maps a module from a multiple of it.
const PAGE: u64 = 4096;

/// Opening is cheap: debug information is found and decoded only as far as lookups need it.
pub struct Module {
    file: Elf,
    search: Search,
    index: Option<Index>,
    debug_file: OnceLock<(Option<Elf>, Vec<String>)>,
    dwarf: OnceLock<Result<Dwarf, Unresolved>>,
    symbols: OnceLock<Symbols>,
}

impl Module {
    /// With a `build_id`, a file of another build is refused, and a debug file alone will do.
    pub fn open(path: &Path, build_id: Option<&[u8]>, search: &Search) -> Result<Module, Error> {
        let file = search.module(path, build_id)?;
        Ok(Module {
            index: index_path(&file, search).and_then(|path| Index::open(&path, file.code)),
            file,
            search: search.clone(),
            debug_file: OnceLock::new(),
            dwarf: OnceLock::new(),
            symbols: OnceLock::new(),
        })
    }

    /// The file that was opened.
    pub fn path(&self) -> &Path {
        &self.file.path
    }

    pub fn build_id(&self) -> Option<&[u8]> {
        self.file.build_id.as_deref()
    }

    pub fn section_addresses(&self, name: &str) -> Option<Range<u64>> {
        use object::{Object, ObjectSection};
        let object = self.file.object()?;
        let section = object.section_by_name(name)?;
        Some(section.address()..section.address().saturating_add(section.size()))
    }

    pub fn is_64_bit(&self) -> bool {
        self.file.is_64_bit
    }

    /// The address at a distance from the module's lowest mapping, as in `libjvm.so+0x1234`.
    pub fn address_from_base(&self, distance: u64) -> Address {
        let lowest = self.file.segments.iter().map(|segment| segment.addresses.start).min();
        Address((lowest.unwrap_or(0) / PAGE * PAGE).wrapping_add(distance))
    }

    /// Whether this file's executable mapping would end at a distance from its lowest mapping,
    /// with some page size. It tells builds apart where no build id is known.
    pub fn code_could_end_at(&self, distance: u64) -> bool {
        let Address(end) = self.address_from_base(distance);
        self.file.segments.iter().filter(|segment| segment.executable).any(|segment| {
            let rounded = |page| segment.addresses.end.checked_next_multiple_of(page);
            [PAGE, 4 * PAGE, 16 * PAGE].map(rounded).contains(&Some(end))
        })
    }

    /// Whether a string is among the module's constants; `None` if the file does not have them.
    pub fn has_constant(&self, text: &[u8]) -> Option<bool> {
        let constants = self.file.section(".rodata").ok()??.read().ok()?;
        Some(memchr::memmem::find(&constants, text).is_some())
    }

    /// The functions at an address, the innermost inlined one first. Without debug information
    /// it is one frame with only a name. For a return address, ask for the byte before it.
    pub fn frames(&self, address: Address) -> Result<Vec<Frame>, Unresolved> {
        Ok(self.borrowed_frames(address)?.into_iter().map(Frame::from).collect())
    }

    /// The same without copying the names.
    pub fn borrowed_frames(&self, address: Address) -> Result<Vec<Frame<&str>>, Unresolved> {
        let symbol = || self.symbol_table().name_at(address);
        let mut frames = self.debug_frames(address).or_else(|reason| {
            let function = symbol().ok_or(reason)?;
            Ok::<_, Unresolved>(vec![Frame { function: Some(function), ..Frame::default() }])
        })?;
        // DWARF has only the bare name of a C++ function with internal linkage.
        if let Some(Frame { function, .. }) = frames.last_mut()
            && !function.is_some_and(is_mangled)
            && let Some(name) = symbol().filter(|name| function.is_none() || is_mangled(name))
        {
            *function = Some(name);
        }
        Ok(frames)
    }

    /// The reason, for an address whose first frame has no line.
    pub fn why_no_line(&self, address: Address) -> Unresolved {
        self.debug_frames(address).err().unwrap_or(Unresolved::NotCovered)
    }

    /// A function or variable by its mangled name, local ones included.
    pub fn symbol(&self, name: &str) -> Option<Symbol> {
        self.symbol_table().named(name)
    }

    pub fn symbol_at(&self, address: Address) -> Option<Symbol> {
        self.symbol_table().covering(address)
    }

    /// For tests: all symbols, by address.
    pub fn symbols(&self) -> Vec<Symbol> {
        self.symbol_table().all()
    }

    /// What went wrong so far in finding debug files: refusals, failed downloads, missing parts.
    pub fn warnings(&self) -> Vec<String> {
        let search = self.debug_file.get().map(|(_, notes)| notes);
        let dwarf = self.dwarf.get().and_then(|dwarf| Some(&dwarf.as_ref().ok()?.notes));
        let all: BTreeSet<_> = search.into_iter().chain(dwarf).flatten().cloned().collect();
        all.into_iter().collect()
    }

    /// Decodes everything now, on all cores: faster than lookups that would touch most of it.
    pub fn preload(&self) {
        if self.index.is_none()
            && let Ok(dwarf) = self.dwarf()
        {
            dwarf.decode_all();
        }
    }

    /// Leaves an index in the cache, so that the next use starts at once. Returns whether it wrote
    /// one: it needs a cache, a build id, and debug information that is whole.
    pub fn save_index(&self) -> Result<bool, Error> {
        let path = index_path(&self.file, &self.search).filter(|_| self.index.is_none());
        let Some(path) = path else { return Ok(false) };
        let Some(table) = self.dwarf().ok().and_then(Dwarf::merged) else { return Ok(false) };
        Index::write(&path, self.file.code, table.view(), self.symbol_table())
            .map_err(|cause| Error::Write { path, cause })?;
        Ok(true)
    }

    /// For the benchmark: the first step of a lookup, which gives a key of the unit.
    pub fn unit_at(&self, address: Address) -> Option<u32> {
        self.dwarf().ok()?.unit_at(self.file.code.offset(address)?)
    }

    /// For the benchmark: the table that [`Self::unit_at`] searches.
    pub fn unit_ranges(&self) -> Vec<(Range<Address>, u32)> {
        let address = |CodeOffset(offset)| Address(self.file.code.start + u64::from(offset));
        let spans = steps::spans(self.dwarf().map_or(&[], Dwarf::all_ranges));
        spans.map(|(span, unit)| (address(span.start)..address(span.end), unit)).collect()
    }

    fn debug_frames(&self, address: Address) -> Result<Vec<Frame<&str>>, Unresolved> {
        let offset = self.file.code.offset(address).ok_or(Unresolved::OutsideCode)?;
        let frames = match &self.index {
            Some(index) => index.table().frames(offset),
            None => self.dwarf()?.table_at(offset)?.view().frames(offset),
        };
        if frames.is_empty() { Err(Unresolved::NotCovered) } else { Ok(frames) }
    }

    fn debug_file(&self) -> Option<&Elf> {
        let find = || {
            let mut notes = Vec::new();
            (self.search.debug_file(&self.file, &mut notes), notes)
        };
        self.debug_file.get_or_init(find).0.as_ref()
    }

    fn dwarf(&self) -> Result<&Dwarf, Unresolved> {
        let open = || {
            let file = self.debug_file().filter(|file| file.has_dwarf());
            Dwarf::open(file.ok_or(Unresolved::NoDebugInfo)?, self.file.code, &self.search)
        };
        self.dwarf.get_or_init(open).as_ref().map_err(Clone::clone)
    }

    fn symbol_table(&self) -> SymbolsView<'_> {
        match &self.index {
            Some(index) => index.symbols(),
            None => {
                self.symbols.get_or_init(|| Symbols::read(&self.file, self.debug_file())).view()
            }
        }
    }
}

fn index_path(file: &Elf, search: &Search) -> Option<PathBuf> {
    Some(index::path(search.cache.as_ref()?, file.build_id.as_ref()?))
}
