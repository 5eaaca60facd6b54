//! The pages that a core's process had in memory, as far as a core can tell.

use std::fs::File;
use std::ops::Range;
use std::path::Path;

use object::LittleEndian as LE;
use object::ReadCache;
use object::elf::{FileHeader64, PT_LOAD};
use object::read::elf::{FileHeader, ProgramHeader};
use rustix::fs::{SeekFrom, seek};
use tenure_process::{Core, Image, Mapping};

use super::{PAGE, Resident};

impl Resident {
    /// Also tells whether pages of zeros had to be taken for untouched ones.
    ///
    /// A file's pages are dumped whether they were resident or not, so only writable mappings count.
    pub fn of_core(core: &Core, path: &Path) -> (Resident, bool) {
        let stored = stored_pages(path);
        let mut resident = Resident::default();
        for mapping in core.mappings().iter().filter(|mapping| mapping.writable) {
            match stored.as_ref().filter(|_| mapping.path.is_none()) {
                Some(stored) => {
                    stored.within(mapping.start..mapping.end).for_each(|run| resident.push(run))
                }
                None => written_pages(core, mapping).for_each(|page| resident.push(page)),
            }
        }
        (resident, stored.is_none())
    }
}

/// The kernel leaves a hole in the file for each untouched page. `None` for a file without holes.
fn stored_pages(path: &Path) -> Option<Resident> {
    let file = File::open(path).ok()?;
    let length = file.metadata().ok()?.len();
    seek(&file, SeekFrom::Hole(0)).ok().filter(|&hole| hole < length)?;
    let bytes = ReadCache::new(&file);
    let segments = FileHeader64::<LE>::parse(&bytes).ok()?.program_headers(LE, &bytes).ok()?;
    let mut stored = Resident::default();
    for segment in segments.iter().filter(|segment| segment.p_type(LE) == PT_LOAD) {
        let (start, size) = segment.file_range(LE);
        // gcore's segments lie askew to the file's blocks, and its holes are only zeros.
        start.is_multiple_of(PAGE).then_some(())?;
        let address = |offset: u64| segment.p_vaddr(LE).saturating_add(offset - start);
        let (mut at, end) = (start, start.saturating_add(size));
        while let Some(data) = seek(&file, SeekFrom::Data(at)).ok().filter(|&data| data < end) {
            at = seek(&file, SeekFrom::Hole(data)).ok()?.min(end);
            stored.push(address(data)..address(at));
        }
    }
    Some(stored)
}

fn written_pages(core: &Core, mapping: &Mapping) -> impl Iterator<Item = Range<u64>> {
    static ZEROS: [u8; PAGE as usize] = [0; PAGE as usize];
    (mapping.start..mapping.end)
        .step_by(PAGE as usize)
        .map_while(|page| Some((page, core.borrow(page)?.first_chunk()?)))
        .filter(|&(_, bytes)| *bytes != ZEROS)
        .map(|(page, _)| page..page.saturating_add(PAGE))
}
