//! Runs a unit's line-number program, once, into steps.

use rustc_hash::FxHashMap;

use super::UnitRef;
use crate::elf::Code;
use crate::steps::{self, Claim, NONE, Step};
use crate::table::{Builder, Place, PlaceId, TextId};

/// A unit's file table. Most of it names headers that hold no code, so paths are made on demand.
pub struct Files<'a, 'b> {
    unit: UnitRef<'a, 'b>,
    paths: FxHashMap<u64, TextId>,
}

impl<'a, 'b> Files<'a, 'b> {
    pub fn new(unit: UnitRef<'a, 'b>) -> Self {
        Files { unit, paths: FxHashMap::default() }
    }

    pub fn place(&mut self, file: u64, line: u64, builder: &mut Builder) -> PlaceId {
        let path = || path_of(self.unit, file).map_or(TextId(NONE), |path| builder.text(&path));
        let file = *self.paths.entry(file).or_insert_with(path);
        builder.place(Place { file, line: u32::try_from(line).unwrap_or(0) })
    }
}

fn path_of(unit: UnitRef<'_, '_>, index: u64) -> Option<Vec<u8>> {
    let header = unit.line_program.as_ref()?.header();
    // Before DWARF 5, file 0 means none.
    let file = header.file(index).filter(|_| index != 0 || header.version() >= 5)?;
    // Folder 0 is the compiler's working folder itself.
    let folder = file.directory(header).filter(|_| file.directory_index() != 0);
    let folder = folder.and_then(|folder| unit.attr_string(folder).ok());
    let name = unit.attr_string(file.path_name()).ok()?;
    let mut path = Vec::new();
    for part in [unit.comp_dir, folder, Some(name)].into_iter().flatten() {
        if part.starts_with(b"/") {
            path.clear();
        } else if path.last().is_some_and(|&last| last != b'/') {
            path.push(b'/');
        }
        path.extend_from_slice(&part);
    }
    Some(path)
}

pub fn decode(
    unit: UnitRef<'_, '_>,
    code: Code,
    files: &mut Files<'_, '_>,
    builder: &mut Builder,
) -> gimli::Result<Vec<Step>> {
    let Some(program) = unit.line_program.clone() else { return Ok(Vec::new()) };
    let mut rows = program.rows();
    let mut claims = Vec::new();
    let mut previous = None;
    let mut discarded = false;
    while let Some((_, row)) = rows.next_row()? {
        match previous {
            // A discarded function counts up from 0, and may reach addresses of real code.
            None => discarded = code.span(row.address(), u64::MAX).is_none(),
            Some((address, file, line)) => {
                if let Some(span) = code.span(address, row.address()).filter(|_| !discarded) {
                    let value = files.place(file, line, builder).0;
                    claims.push(Claim { span, rank: u32::MAX - claims.len() as u32, value });
                }
            }
        }
        let line = row.line().map_or(0, u64::from);
        previous = (!row.end_sequence()).then_some((row.address(), row.file_index(), line));
    }
    Ok(steps::flatten(claims))
}
