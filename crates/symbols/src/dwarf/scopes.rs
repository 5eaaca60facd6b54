//! Walks a unit's entries once, for the code of its functions and of what they inline.

use gimli::{AttributeValue, DW_TAG_inlined_subroutine, DW_TAG_subprogram, constants};

use super::lines::Files;
use super::names::Names;
use super::{Reader, UnitRef};
use crate::elf::Code;
use crate::steps::{self, Claim, NONE, Span, Step};
use crate::table::{Builder, PlaceId, Scope, ScopeId};

/// Compilers stay far below this; it bounds the work that a damaged file can cause.
const MAX_INLINING_DEPTH: usize = 1000;

type Attribute<'a> = gimli::Attribute<Reader<'a>>;

pub fn decode<'a>(
    unit: UnitRef<'a, '_>,
    code: Code,
    mut files: Files<'a, '_>,
    mut names: Names<'a, '_>,
    builder: &mut Builder,
) -> gimli::Result<Vec<Step>> {
    let mut entries = unit.entries_raw(None)?;
    let mut claims = Vec::new();
    // The scopes around the current entry, each with its depth in the tree.
    let mut open: Vec<(isize, ScopeId)> = Vec::new();
    let (mut attributes, mut spans) = (Vec::new(), Vec::new());
    while !entries.is_empty() {
        let depth = entries.next_depth();
        let Some(form) = entries.read_abbreviation()? else { continue };
        while open.pop_if(|(open_depth, _)| *open_depth >= depth).is_some() {}
        let caller = match (form.tag(), open.last()) {
            (tag, _) if tag == DW_TAG_subprogram && has_code(form) => Some(ScopeId(NONE)),
            (tag, Some(&(_, caller))) if tag == DW_TAG_inlined_subroutine => Some(caller),
            _ => None,
        };
        let Some(caller) = caller.filter(|_| open.len() < MAX_INLINING_DEPTH) else {
            entries.skip_attributes(form.attributes())?;
            continue;
        };
        entries.read_attributes(form.attributes(), &mut attributes)?;
        read_spans(unit, code, &attributes, &mut spans)?;
        if spans.is_empty() && caller.0 == NONE {
            continue;
        }
        let name = names.of(unit, &attributes, builder);
        let call = call_of(&attributes, &mut files, builder);
        let scope = builder.scope(Scope { name, caller, call });
        open.push((depth, scope));
        let rank = open.len() as u32;
        claims.extend(spans.drain(..).map(|span| Claim { span, rank, value: scope.0 }));
    }
    Ok(steps::flatten(claims))
}

/// Most subprogram entries are only declarations.
fn has_code(form: &gimli::Abbreviation) -> bool {
    let mut names = form.attributes().iter().map(|attribute| attribute.name());
    names.any(|name| name == constants::DW_AT_low_pc || name == constants::DW_AT_ranges)
}

fn find<'a>(attributes: &[Attribute<'a>], name: gimli::DwAt) -> Option<AttributeValue<Reader<'a>>> {
    attributes.iter().find(|attribute| attribute.name() == name).map(Attribute::value)
}

fn read_spans<'a>(
    unit: UnitRef<'a, '_>,
    code: Code,
    attributes: &[Attribute<'a>],
    spans: &mut Vec<Span>,
) -> gimli::Result<()> {
    let value = |name| find(attributes, name);
    if let Some(list) = value(constants::DW_AT_ranges) {
        let Some(mut ranges) = unit.attr_ranges(list)? else { return Ok(()) };
        while let Some(range) = ranges.next()? {
            spans.extend(code.span(range.begin, range.end));
        }
    } else if let Some((low, high)) =
        value(constants::DW_AT_low_pc).zip(value(constants::DW_AT_high_pc))
        && let Some(begin) = unit.attr_address(low)?
    {
        let end = match high {
            AttributeValue::Udata(size) => begin.checked_add(size),
            address => unit.attr_address(address)?,
        };
        spans.extend(end.and_then(|end| code.span(begin, end)));
    }
    Ok(())
}

fn call_of(
    attributes: &[Attribute<'_>],
    files: &mut Files<'_, '_>,
    builder: &mut Builder,
) -> PlaceId {
    let Some(AttributeValue::FileIndex(file)) = find(attributes, constants::DW_AT_call_file) else {
        return PlaceId(NONE);
    };
    let line = find(attributes, constants::DW_AT_call_line).and_then(|line| line.udata_value());
    files.place(file, line.unwrap_or(0), builder)
}
