//! Where libraries were loaded, from lines in the form of `/proc/PID/maps`.

use std::ops::Range;
use std::path::{Path, PathBuf};

use super::hex;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Library {
    pub path: PathBuf,
    /// The start of its lowest mapping.
    pub base: u64,
    /// From its first executable mapping to the end of the last; empty if none is listed.
    pub code: Range<u64>,
    /// The file was removed or replaced after it was loaded.
    pub deleted: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Maps {
    libraries: Vec<Library>,
}

impl Maps {
    /// Takes the mappings out of any text: a maps file, `VM.dynlibs`, or a crash log.
    pub fn parse(text: &[u8]) -> Maps {
        let mut maps = Maps::default();
        for line in String::from_utf8_lossy(text).split(['\n', '\r']) {
            maps.read_line(line);
        }
        maps
    }

    pub fn is_empty(&self) -> bool {
        self.libraries.is_empty()
    }

    pub fn containing(&self, address: u64) -> Option<&Library> {
        self.libraries.iter().find(|library| library.code.contains(&address))
    }

    /// The libraries that a frame may mean. A frame has the name that the loader was given,
    /// often a link: `libz.so.1` for `libz.so.1.2.13`, or `libc.so.6` for `libc-2.17.so`.
    pub fn named(&self, name: &str) -> Vec<&Library> {
        let having = |test: &dyn Fn(&str) -> bool| -> Vec<&Library> {
            let file = |library: &Library| library.path.file_name()?.to_str().map(test);
            self.libraries.iter().filter(|library| file(library) == Some(true)).collect()
        };
        let exact = having(&|file| file == name);
        let Some((stem, _)) = name.split_once(".so").filter(|_| exact.is_empty()) else {
            return exact;
        };
        let stem = if stem.starts_with("ld-linux") { "ld" } else { stem };
        having(&|file| {
            let version = (file.strip_prefix(name).and_then(|rest| rest.strip_prefix('.')))
                .or_else(|| file.strip_prefix(stem)?.strip_prefix('-'));
            version.is_some_and(|version| version.starts_with(|c: char| c.is_ascii_digit()))
        })
    }

    /// Returns whether the line is a mapping of a file.
    pub(super) fn read_line(&mut self, line: &str) -> bool {
        let Some(mapping) = Mapping::parse(line) else { return false };
        let deleted = mapping.path.strip_suffix(" (deleted)");
        let path = Path::new(deleted.unwrap_or(mapping.path));
        // A small library maps its first page several times: for its header, code and data.
        let continues = |last: &Library| {
            last.path == path
                && (mapping.offset != 0 || mapping.addresses.start - last.base < 1 << 22)
        };
        let last = self.libraries.last().filter(|last| last.base <= mapping.addresses.start);
        if mapping.offset == 0 && !last.is_some_and(continues) {
            let (base, deleted) = (mapping.addresses.start, deleted.is_some());
            self.libraries.push(Library { path: path.to_owned(), base, code: 0..0, deleted });
        }
        let library = self.libraries.last_mut().filter(|last| last.path == path);
        if let Some(Library { code, .. }) = library.filter(|_| mapping.executable) {
            code.start = if code.is_empty() { mapping.addresses.start } else { code.start };
            code.end = mapping.addresses.end;
        }
        true
    }
}

struct Mapping<'a> {
    addresses: Range<u64>,
    executable: bool,
    offset: u64,
    path: &'a str,
}

impl Mapping<'_> {
    /// `7f00-7f10 r-xp 00000000 fd:01 1234   /usr/lib/libz.so.1`
    fn parse(line: &str) -> Option<Mapping<'_>> {
        let is_permissions = |word: &str| {
            matches!(word.as_bytes(), [b'r' | b'-', b'w' | b'-', b'x' | b'-', b'p' | b's'])
        };
        let words: Vec<_> = line.split_whitespace().collect();
        let fields = words.windows(3).find(|fields| is_permissions(fields[1]))?;
        let (start, end) = fields[0].rsplit_once('-')?;
        let start = start.rsplit(|c: char| !c.is_ascii_hexdigit()).next()?;
        let (_, after) = line.split_once(fields[0])?;
        Some(Mapping {
            addresses: hex(start)?..hex(end)?,
            executable: fields[1].contains('x'),
            offset: hex(fields[2])?,
            path: after[after.find('/')?..].trim_end(),
        })
    }
}
