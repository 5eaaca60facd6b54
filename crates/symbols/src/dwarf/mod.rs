//! From an address to its unit, and from a unit to its table.

mod lines;
mod names;
mod scopes;
mod stream;

use std::sync::OnceLock;

use gimli::{DwarfSections, EndianSlice, RunTimeEndian, SectionId};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use self::names::Names;
use self::stream::{Unit, UnitStream};
use crate::bytes::Bytes;
use crate::elf::{Code, Elf, Section};
use crate::steps::{self, Claim, CodeOffset, NONE, Span, Step};
use crate::table::{Builder, Source, Table};
use crate::{Search, Unresolved};

type Reader<'a> = EndianSlice<'a, RunTimeEndian>;
type UnitRef<'a, 'b> = gimli::UnitRef<'b, Reader<'a>>;

pub struct Dwarf {
    main: File,
    supplement: Option<File>,
    code: Code,
    /// To the offset of a unit, by `.debug_aranges`.
    declared_ranges: Vec<Step>,
    /// The same with the gaps filled from the units themselves, which means reading them all.
    all_ranges: OnceLock<Vec<Step>>,
    first_damaged_unit: OnceLock<Unresolved>,
    /// What is missing.
    pub notes: Vec<String>,
}

struct File {
    sections: DwarfSections<Bytes>,
    units: UnitStream,
    endian: RunTimeEndian,
}

impl File {
    fn open(elf: &Elf) -> Result<File, Unresolved> {
        use SectionId::*;
        let damaged = |id: SectionId, error| {
            Unresolved::Damaged(format!("{} of {}: {error}", id.name(), elf.path.display()))
        };
        let section = |id: SectionId| -> Result<Section, Unresolved> {
            let found = elf.section(id.name()).map_err(|error| damaged(id, error))?;
            Ok(found.unwrap_or(Section::Plain(Bytes::default())))
        };
        let sections = DwarfSections::load(|id| match id {
            DebugAbbrev | DebugAddr | DebugAranges | DebugLine | DebugLineStr | DebugRanges
            | DebugRngLists | DebugStr | DebugStrOffsets => {
                section(id)?.read().map_err(|error| damaged(id, error))
            }
            _ => Ok(Bytes::default()),
        })?;
        let endian = if elf.little_endian { RunTimeEndian::Little } else { RunTimeEndian::Big };
        Ok(File { sections, units: UnitStream::new(section(DebugInfo)?, endian), endian })
    }

    fn borrow<'a>(&'a self, supplement: Option<&'a File>) -> gimli::Dwarf<Reader<'a>> {
        let supplement = supplement.map(|file| &file.sections);
        self.sections.borrow_with_sup(supplement, |bytes| EndianSlice::new(bytes, self.endian))
    }

    fn parse<'a>(
        &self,
        sections: &gimli::Dwarf<Reader<'a>>,
        unit: &'a Unit,
    ) -> gimli::Result<gimli::Unit<Reader<'a>>> {
        let alone = gimli::DebugInfo::new(&unit.bytes, self.endian);
        sections.unit(alone.header_from_offset(gimli::DebugInfoOffset(0))?)
    }
}

impl Dwarf {
    pub fn open(elf: &Elf, code: Code, search: &Search) -> Result<Dwarf, Unresolved> {
        let mut notes = Vec::new();
        let supplement = search.supplement(elf, &mut notes).as_ref().map(File::open).transpose()?;
        if let (None, Some((link, _))) = (&supplement, &elf.supplement_link) {
            notes.push(format!(
                "some names are missing: {} needs its dwz supplement {}; add its folder with --debug-dir",
                elf.path.display(),
                link.display()
            ));
        }
        let main = File::open(elf)?;
        let declared_ranges = steps::flatten(aranges(&main, code));
        Ok(Dwarf {
            main,
            supplement,
            code,
            declared_ranges,
            all_ranges: OnceLock::new(),
            first_damaged_unit: OnceLock::new(),
            notes,
        })
    }

    /// The offset of the unit that has the code.
    pub fn unit_at(&self, offset: CodeOffset) -> Option<u32> {
        let find = |ranges| Some(steps::value_at(ranges, offset)).filter(|&unit| unit != NONE);
        find(&self.declared_ranges).or_else(|| find(self.all_ranges()))
    }

    pub fn table_at(&self, offset: CodeOffset) -> Result<&Table, Unresolved> {
        let missing = || self.damage().cloned().unwrap_or(Unresolved::NotCovered);
        self.table_of(self.unit_at(offset).ok_or_else(missing)?)
    }

    pub fn decode_all(&self) {
        self.main.units.iter().par_bridge().for_each(|unit| drop(self.table(unit)));
    }

    /// One table for all the code, unless something is damaged or missing.
    pub fn merged(&self) -> Option<Table> {
        self.notes.is_empty().then(|| self.decode_all())?;
        let mut merged = Builder::default();
        let mut sources = FxHashMap::default();
        for (span, unit) in steps::spans(self.all_ranges()) {
            let view = self.table_of(unit).ok()?.view();
            merged.append(sources.entry(unit).or_insert_with(|| Source::new(view)), span);
        }
        self.damage().is_none().then_some(merged.table)
    }

    pub fn all_ranges(&self) -> &[Step] {
        self.all_ranges.get_or_init(|| {
            let declared = steps::spans(&self.declared_ranges);
            let mut claims: Vec<_> =
                declared.map(|(span, value)| Claim { span, rank: u32::MAX, value }).collect();
            for unit in self.main.units.iter() {
                let own = self.own_spans(unit).into_iter();
                claims.extend(own.filter_map(|span| claim(span, unit.offset)));
            }
            steps::flatten(claims)
        })
    }

    /// The first damage met so far, which may be why an address has no unit.
    fn damage(&self) -> Option<&Unresolved> {
        self.main.units.damage().or(self.first_damaged_unit.get())
    }

    /// What a unit says that it covers, or else what it has lines for.
    fn own_spans(&self, unit: &Unit) -> Vec<Span> {
        let declared = || -> gimli::Result<Vec<Span>> {
            let sections = self.main.borrow(self.supplement.as_ref());
            let mut ranges = sections.unit_ranges(&self.main.parse(&sections, unit)?)?;
            let mut spans = Vec::new();
            while let Some(range) = ranges.next()? {
                spans.extend(self.code.span(range.begin, range.end));
            }
            Ok(spans)
        };
        declared().ok().filter(|spans| !spans.is_empty()).unwrap_or_else(|| {
            let lines = self.table(unit).map_or(&[][..], |table| &table.place_steps);
            steps::spans(lines).map(|(span, _)| span).collect()
        })
    }

    fn table_of(&self, unit_offset: u32) -> Result<&Table, Unresolved> {
        let units = &self.main.units;
        let unit = units.containing(unit_offset.into()).filter(|u| u.offset == unit_offset.into());
        self.table(unit.ok_or_else(|| {
            let no_unit = Unresolved::Damaged(format!("no unit starts at {unit_offset:#x}"));
            units.damage().cloned().unwrap_or(no_unit)
        })?)
    }

    fn table<'a>(&self, unit: &'a Unit) -> Result<&'a Table, Unresolved> {
        let located = |error| {
            let damage = Unresolved::Damaged(format!("unit at {:#x}: {error}", unit.offset));
            self.first_damaged_unit.get_or_init(|| damage.clone());
            damage
        };
        unit.table.get_or_init(|| self.decode(unit).map_err(located)).as_ref().map_err(Clone::clone)
    }

    fn decode(&self, unit: &Unit) -> gimli::Result<Table> {
        let sections = self.main.borrow(self.supplement.as_ref());
        let parsed = self.main.parse(&sections, unit)?;
        let parsed = parsed.unit_ref(&sections);
        // These have no code, but borrow the line program of a unit that has, for its file names.
        let root = parsed.entries_raw(None)?.read_abbreviation()?.map(gimli::Abbreviation::tag);
        if matches!(root, Some(gimli::DW_TAG_partial_unit | gimli::DW_TAG_type_unit)) {
            return Ok(Table::default());
        }
        let mut builder = Builder::default();
        let mut files = lines::Files::new(parsed);
        builder.table.place_steps = lines::decode(parsed, self.code, &mut files, &mut builder)?;
        let names = Names::new(self, &sections);
        builder.table.scope_steps = scopes::decode(parsed, self.code, files, names, &mut builder)?;
        Ok(builder.table)
    }
}

/// Several units describe an inline function that the linker kept once; it keeps the first.
fn claim(span: Span, unit_offset: u64) -> Option<Claim> {
    let value = u32::try_from(unit_offset).ok().filter(|&value| value != NONE)?;
    Some(Claim { span, rank: u32::MAX - 1 - value, value })
}

/// What `.debug_aranges` has up to any damage; the units make up for the rest.
fn aranges(file: &File, code: Code) -> Vec<Claim> {
    let mut claims = Vec::new();
    let mut headers = file.borrow(None).debug_aranges.headers();
    while let Ok(Some(header)) = headers.next() {
        let mut entries = header.entries();
        while let Ok(Some(entry)) = entries.next() {
            let span = code.span(entry.range().begin, entry.range().end);
            claims.extend(span.and_then(|span| claim(span, header.debug_info_offset().0 as u64)));
        }
    }
    claims
}
