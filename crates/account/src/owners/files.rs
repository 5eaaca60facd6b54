//! Mapped files: the program's own, and those that it maps as buffers.

use std::collections::HashSet;
use std::ops::Range;
use std::path::Path;

use object::LittleEndian as LE;
use object::elf::{FileHeader64, PF_W, PT_LOAD};
use object::read::elf::{FileHeader, ProgramHeader};
use tenure_process::Mapping;

use super::Space;
use crate::PartName::{Libraries, MappedBuffers};
use crate::claims::Claims;
use crate::hotspot::HotSpot;
use crate::resident::PAGE;

/// What the JVM and the C library map for themselves, besides code.
const RUNTIME_ENDINGS: [&str; 4] = ["/lib/modules", ".jsa", ".aot", ".jar"];
const RUNTIME_FOLDERS: [&str; 3] = ["/hsperfdata_", "/lib/locale/", "/gconv/"];

pub fn claim(space: &Space, hotspot: &HotSpot, claims: &mut Claims) {
    claims.claim(hotspot.class_archive(), Libraries);
    let programs: HashSet<_> = loaded(space).filter_map(|it| it.path.as_deref()).collect();
    for mapping in space.mappings {
        let Some(path) = mapping.path.as_deref() else { continue };
        let is_library = programs.contains(path) || is_of_runtime(path);
        let owner = if is_library { Libraries } else { MappedBuffers };
        claims.claim(mapping.start..mapping.end, owner);
    }
    // Variables that start as zero lie past the end of the file.
    for segment in loaded(space).flat_map(|library| variables(space, library)) {
        claims.claim(segment, Libraries);
    }
}

/// The first mapping of each program and library.
pub fn loaded<'a>(space: &Space<'a>) -> impl Iterator<Item = &'a Mapping> {
    let files = space.mappings.chunk_by(|left, right| left.path == right.path && right.offset > 0);
    // gcore does not say whether what it leaves out is code, but it keeps a library's data.
    let has_code = |file: &[Mapping]| {
        file.iter().any(|it| it.executable) || file[1..].iter().any(|it| it.writable && is_so(it))
    };
    files.filter(move |file| file[0].path.is_some() && has_code(file)).map(|file| &file[0])
}

fn is_so(mapping: &Mapping) -> bool {
    let name = mapping.path.as_deref().and_then(Path::file_name).unwrap_or_default();
    name.to_string_lossy().split('.').skip(1).any(|extension| extension == "so")
}

/// The writable segments of a loaded library.
pub fn variables(space: &Space, library: &Mapping) -> Vec<Range<u64>> {
    let read = || {
        let mut first_page = [0u64; PAGE as usize / 8];
        let bytes = object::pod::bytes_of_slice_mut(&mut first_page);
        space.image.read(library.start, bytes).ok()?;
        let headers = FileHeader64::<LE>::parse(&*bytes).ok()?.program_headers(LE, &*bytes).ok()?;
        let segments = || headers.iter().filter(|segment| segment.p_type(LE) == PT_LOAD);
        let bias = library.start.wrapping_sub(segments().next()?.p_vaddr(LE) / PAGE * PAGE);
        let writable = segments().filter(|segment| segment.p_flags(LE).contains(PF_W));
        let ranges = writable.map(|segment| {
            let start = bias.wrapping_add(segment.p_vaddr(LE));
            let end = start.checked_add(segment.p_memsz(LE))?.checked_next_multiple_of(PAGE)?;
            Some(start / PAGE * PAGE..end)
        });
        ranges.collect::<Option<Vec<_>>>()
    };
    read().unwrap_or_default()
}

fn is_of_runtime(path: &Path) -> bool {
    let path = path.to_string_lossy();
    RUNTIME_ENDINGS.iter().any(|ending| path.ends_with(ending))
        || RUNTIME_FOLDERS.iter().any(|folder| path.contains(folder))
}
