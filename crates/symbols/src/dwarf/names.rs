//! A function's name, which may be several references away, in another unit or another file.

use std::collections::hash_map::Entry;
use std::rc::Rc;

use gimli::{AttributeValue, UnitOffset, constants};
use rustc_hash::FxHashMap;

use super::{Dwarf, Reader, UnitRef};
use crate::steps::NONE;
use crate::table::{Builder, TextId};

/// Real chains have two or three links; a damaged one may be a loop.
const MAX_CHAIN_LENGTH: u32 = 16;

type Attribute<'a> = gimli::Attribute<Reader<'a>>;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Home {
    Main,
    Supplement,
}

pub struct Names<'a, 'b> {
    dwarf: &'a Dwarf,
    sections: &'b gimli::Dwarf<Reader<'a>>,
    other_units: FxHashMap<(Home, u64), Rc<gimli::Unit<Reader<'a>>>>,
    /// Inlined copies of one function share their origin.
    by_origin: FxHashMap<UnitOffset, TextId>,
}

impl<'a, 'b> Names<'a, 'b> {
    pub fn new(dwarf: &'a Dwarf, sections: &'b gimli::Dwarf<Reader<'a>>) -> Self {
        Names { dwarf, sections, other_units: Default::default(), by_origin: Default::default() }
    }

    /// The linkage name if there is one, else the plain name.
    pub fn of(
        &mut self,
        unit: UnitRef<'a, '_>,
        attributes: &[Attribute<'a>],
        builder: &mut Builder,
    ) -> TextId {
        let origin = match Parts::of(unit, attributes) {
            Parts { linkage: None, plain: None, origin: Some(AttributeValue::UnitRef(at)) } => {
                Some(at)
            }
            _ => None,
        };
        if let Some(&known) = origin.and_then(|origin| self.by_origin.get(&origin)) {
            return known;
        }
        let name = self.follow(Home::Main, unit, attributes, MAX_CHAIN_LENGTH);
        let name = name.map_or(TextId(NONE), |name| builder.text(&name));
        self.by_origin.extend(origin.map(|origin| (origin, name)));
        name
    }

    fn follow(
        &mut self,
        home: Home,
        unit: UnitRef<'a, '_>,
        attributes: &[Attribute<'a>],
        links_left: u32,
    ) -> Option<Reader<'a>> {
        let Parts { linkage, plain, origin } = Parts::of(unit, attributes);
        let inherited = || {
            let links_left = links_left.checked_sub(1)?;
            let (home, offset) = match origin? {
                AttributeValue::UnitRef(at) => {
                    return self.follow(home, unit, unit.entry(at).ok()?.attrs(), links_left);
                }
                AttributeValue::DebugInfoRef(offset) => (home, offset),
                AttributeValue::DebugInfoRefSup(offset) => (Home::Supplement, offset),
                _ => return None,
            };
            self.follow_elsewhere(home, offset.0 as u64, links_left)
        };
        linkage.or_else(inherited).or(plain)
    }

    fn follow_elsewhere(&mut self, home: Home, offset: u64, links_left: u32) -> Option<Reader<'a>> {
        let (file, sections) = match home {
            Home::Main => (&self.dwarf.main, self.sections),
            Home::Supplement => (self.dwarf.supplement.as_ref()?, self.sections.sup()?),
        };
        let unit = file.units.containing(offset)?;
        let parsed = match self.other_units.entry((home, unit.offset)) {
            Entry::Occupied(known) => known.get().clone(),
            Entry::Vacant(slot) => slot.insert(Rc::new(file.parse(sections, unit).ok()?)).clone(),
        };
        let entry = parsed.entry(UnitOffset((offset - unit.offset) as usize)).ok()?;
        self.follow(home, parsed.unit_ref(sections), entry.attrs(), links_left)
    }
}

/// What one entry says about its name.
struct Parts<'a> {
    linkage: Option<Reader<'a>>,
    plain: Option<Reader<'a>>,
    origin: Option<AttributeValue<Reader<'a>>>,
}

impl<'a> Parts<'a> {
    fn of(unit: UnitRef<'a, '_>, attributes: &[Attribute<'a>]) -> Self {
        let mut parts = Parts { linkage: None, plain: None, origin: None };
        for attribute in attributes {
            let string = || unit.attr_string(attribute.value()).ok();
            match attribute.name() {
                constants::DW_AT_linkage_name | constants::DW_AT_MIPS_linkage_name => {
                    parts.linkage = string();
                }
                constants::DW_AT_name => parts.plain = string(),
                constants::DW_AT_abstract_origin | constants::DW_AT_specification => {
                    parts.origin = Some(attribute.value());
                }
                _ => {}
            }
        }
        parts
    }
}
