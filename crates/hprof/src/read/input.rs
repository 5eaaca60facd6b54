//! The inflated bytes of a dump, readable at any offset from any thread.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek};
use std::ops::Range;
use std::path::{Path, PathBuf};

use flate2::bufread::MultiGzDecoder;
use serde::{Deserialize, Serialize};
use tenure_files::{Access, Compression, Draft, Positioned};

use super::blocks::{self, Blocks, Member};
use super::kept::Kept;
use super::{Damage, Error, Progress, Spool, foreign};

/// A dump's file, followed by the `.p0`, `.p1` parts that a killed JVM left beside it.
pub struct Input {
    pieces: Vec<Piece>,
    damage: Vec<Damage>,
}

/// What opening an input learned, so that opening the same files again is quick.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Shortcuts(Vec<Option<Vec<Member>>>);

struct Piece {
    path: PathBuf,
    range: Range<u64>,
    bytes: Bytes,
}

enum Bytes {
    Plain(File),
    Blocks(Blocks),
    Inflated(Draft),
}

impl Input {
    /// Opens a plain or compressed file. `-` is standard input.
    pub fn open(path: &Path, spool: &Spool, progress: Progress) -> Result<Input, Error> {
        Self::reopen(path, &Shortcuts::default(), spool, progress)
    }

    /// Opens files that have not changed since they gave these shortcuts.
    pub fn reopen(
        path: &Path,
        shortcuts: &Shortcuts,
        spool: &Spool,
        progress: Progress,
    ) -> Result<Input, Error> {
        let mut input = Input { pieces: Vec::new(), damage: Vec::new() };
        for (number, path) in Self::files(path).into_iter().enumerate() {
            let opener = Opener { path: &path, has_header: number == 0, spool, progress };
            let (bytes, damage) = opener.open(shortcuts.0.get(number).cloned().flatten())?;
            let len = match &bytes {
                Bytes::Plain(file) | Bytes::Inflated(Draft { file, .. }) => {
                    file.metadata().map_err(|error| opener.failed(error))?.len()
                }
                Bytes::Blocks(blocks) => blocks.len(),
            };
            let start = input.end();
            input.damage.extend(
                damage.into_iter().map(|damage| Damage { offset: start + damage.offset, ..damage }),
            );
            input.pieces.push(Piece { path, range: start..start + len, bytes });
        }
        Ok(input)
    }

    /// The file and its parts. The JVM removes each part once it is merged, so the first need not be `.p0`.
    pub fn files(path: &Path) -> Vec<PathBuf> {
        let prefix = format!("{}.p", path.file_name().unwrap_or_default().to_string_lossy());
        let folder =
            path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let siblings = folder.read_dir().into_iter().flatten().flatten();
        let mut parts: Vec<(u32, PathBuf)> = siblings
            .filter_map(|entry| {
                Some((
                    entry.file_name().to_str()?.strip_prefix(&prefix)?.parse().ok()?,
                    entry.path(),
                ))
            })
            .collect();
        parts.sort();
        std::iter::once(path.to_owned()).chain(parts.into_iter().map(|(_, part)| part)).collect()
    }

    pub fn shortcuts(&self) -> Shortcuts {
        let members = |piece: &Piece| match &piece.bytes {
            Bytes::Blocks(blocks) => Some(blocks.members().to_vec()),
            _ => None,
        };
        Shortcuts(self.pieces.iter().map(members).collect())
    }

    /// Names the working copy, if the whole input had to be inflated into one. It is a plain dump.
    pub fn keep_inflated_copy(&mut self, path: &Path) -> io::Result<()> {
        match self.pieces.as_mut_slice() {
            [Piece { bytes: Bytes::Inflated(copy), .. }] => copy.publish_and_keep_open(path),
            _ => Ok(()),
        }
    }

    /// The offset after the last byte.
    pub fn end(&self) -> u64 {
        self.pieces.last().map_or(0, |piece| piece.range.end)
    }

    pub fn read_exact_at(&self, mut offset: u64, mut out: &mut [u8]) -> Result<(), Error> {
        while !out.is_empty() {
            let piece = &self.pieces[self
                .pieces
                .partition_point(|piece| piece.range.end <= offset)
                .min(self.pieces.len() - 1)];
            let read = match &piece.bytes {
                Bytes::Plain(file) | Bytes::Inflated(Draft { file, .. }) => {
                    file.read_at(offset - piece.range.start, out)
                }
                Bytes::Blocks(blocks) => blocks.read_at(offset - piece.range.start, out),
            };
            let len = read
                .and_then(|len| {
                    if len > 0 {
                        Ok(len)
                    } else {
                        Err(io::Error::other("it shrank while it was being read"))
                    }
                })
                .map_err(|source| Error::Read { path: piece.path.clone(), source })?;
            offset += len as u64;
            out = &mut out[len..];
        }
        Ok(())
    }

    /// Tells the kernel that these bytes will not be needed soon.
    pub fn drop_cached_pages(&self, range: Range<u64>) {
        for piece in self.pieces.iter().filter(|piece| piece.range.contains(&range.start)) {
            if let Bytes::Plain(file) = &piece.bytes {
                let start = range.start - piece.range.start;
                tenure_files::drop_cached_pages(file, start..start + (range.end - range.start));
            }
        }
    }

    pub(super) fn pieces(&self) -> impl Iterator<Item = (&Path, Range<u64>)> {
        self.pieces.iter().map(|piece| (piece.path.as_path(), piece.range.clone()))
    }

    pub(super) fn damage(&self) -> &[Damage] {
        &self.damage
    }
}

struct Opener<'a> {
    path: &'a Path,
    has_header: bool,
    spool: &'a Spool,
    progress: Progress<'a>,
}

impl Opener<'_> {
    fn open(&self, members: Option<Vec<Member>>) -> Result<(Bytes, Vec<Damage>), Error> {
        let file = self.seekable_file()?;
        let mut start = [0; 8];
        file.read_at(0, &mut start).map_err(|error| self.failed(error))?;
        let compression = Compression::of(&start);
        if compression == Some(Compression::Gzip) {
            let kept = members.is_none().then(|| Kept::new(self.spool)).flatten();
            let members = match members {
                None => blocks::find_members(&file, kept.as_ref(), self.progress)
                    .map_err(|error| self.failed(error))?,
                known => known,
            };
            let Some(members) = members else {
                return self.inflate(&file, |input| Ok(MultiGzDecoder::new(input)));
            };
            let blocks = Blocks::new(file, members, kept);
            let damage = blocks.damage().collect();
            Ok((Bytes::Blocks(blocks), damage))
        } else if let Some(compression) = compression {
            self.inflate(&file, |input| compression.decoder(input))
        } else {
            Ok((Bytes::Plain(file), Vec::new()))
        }
    }

    fn seekable_file(&self) -> Result<File, Error> {
        let stream: Box<dyn Read> = if self.path == Path::new("-") {
            Box::new(io::stdin().lock())
        } else {
            let file = File::open(self.path).map_err(|error| self.failed(error))?;
            match file.metadata().map_err(|error| self.failed(error))?.file_type() {
                kind if kind.is_file() => return Ok(file),
                kind if kind.is_dir() => {
                    return Err(self.foreign("it is a folder; name a file in it"));
                }
                _ => Box::new(file),
            }
        };
        let check = |start: &[u8]| match Compression::of(start) {
            Some(_) => Ok(()),
            None => self.check(start),
        };
        let file = tempfile::tempfile_in(&self.spool.folder).map_err(|it| self.spool.failed(it))?;
        self.spool.copy(stream, &file, check, || (self.progress)("Reading the pipe", 0, 1))?;
        Ok(file)
    }

    fn inflate<'f, R: Read>(
        &self,
        mut file: &'f File,
        decoder: impl FnOnce(BufReader<&'f File>) -> io::Result<R>,
    ) -> Result<(Bytes, Vec<Damage>), Error> {
        // Copying a pipe moves the file's position, and on Windows every read does.
        file.rewind().map_err(|error| self.failed(error))?;
        let decoder =
            decoder(BufReader::with_capacity(1 << 17, file)).map_err(|it| self.failed(it))?;
        let total = file.metadata().map_err(|error| self.failed(error))?.len();
        let progress =
            || (self.progress)("Inflating", { file }.stream_position().unwrap_or(0), total);
        let copy = Draft::create_in(&self.spool.folder, Access::Private)
            .map_err(|it| self.spool.failed(it))?;
        let damage = self.spool.copy(decoder, &copy.file, |start| self.check(start), progress)?;
        Ok((Bytes::Inflated(copy), damage.into_iter().collect()))
    }

    fn check(&self, start: &[u8]) -> Result<(), Error> {
        if self.has_header && !start.starts_with(foreign::MAGIC) {
            return Err(self.foreign(foreign::describe(&start[..start.len().min(512)])));
        }
        Ok(())
    }

    fn foreign(&self, what: &str) -> Error {
        Error::Foreign { path: self.path.to_owned(), what: what.to_owned() }
    }

    fn failed(&self, source: io::Error) -> Error {
        Error::Read { path: self.path.to_owned(), source }
    }
}
