//! What we need of an ELF file: its identity, its layout and its sections.

use std::io::{self, Cursor, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};

use object::{CompressionFormat, Object, ObjectKind, ObjectSection, ObjectSegment, SectionFlags};

use crate::bytes::{self, Bytes};
use crate::steps::{CodeOffset, Span};
use crate::{Address, Error};

#[derive(Clone)]
pub struct Elf {
    pub path: PathBuf,
    pub bytes: Bytes,
    pub build_id: Option<Vec<u8>>,
    pub code: Code,
    pub segments: Vec<Segment>,
    pub little_endian: bool,
    pub is_64_bit: bool,
    /// The name and CRC-32 of the debug file.
    pub debug_link: Option<(PathBuf, u32)>,
    /// The path and build id of the file that dwz moved shared entries to.
    pub supplement_link: Option<(PathBuf, Vec<u8>)>,
}

#[derive(Clone)]
pub struct Segment {
    pub addresses: Range<u64>,
    pub executable: bool,
}

/// From the first executable section to the end of the last. Tables count from its start.
#[derive(Clone, Copy, Debug, Default)]
pub struct Code {
    pub start: u64,
    pub length: u32,
}

impl Code {
    pub fn offset(self, address: Address) -> Option<CodeOffset> {
        let offset = u32::try_from(address.0.checked_sub(self.start)?).ok()?;
        (offset < self.length).then_some(CodeOffset(offset))
    }

    /// `None` for code that the linker discarded, which it leaves at address 0 or -1.
    pub fn span(self, begin: u64, end: u64) -> Option<Span> {
        let start = self.offset(Address(begin)).filter(|_| begin != 0 && begin < end)?;
        Some(start..self.offset(Address(end)).unwrap_or(CodeOffset(self.length)))
    }
}

pub enum Section {
    Plain(Bytes),
    Compressed { stream: Box<dyn Read + Send>, size: u64 },
}

impl Section {
    pub fn read(self) -> io::Result<Bytes> {
        match self {
            Section::Plain(bytes) => Ok(bytes),
            Section::Compressed { mut stream, size } => {
                let mut buffer = Vec::new();
                bytes::append(&mut buffer, &mut stream, size)?;
                // Reading past the end is what verifies the stream's checksum.
                io::copy(&mut stream.take(1), &mut io::sink())?;
                Ok(buffer.into())
            }
        }
    }
}

impl Elf {
    pub fn open(path: &Path) -> Result<Elf, Error> {
        let bytes = Bytes::map(path).map_err(|cause| Error::Read { path: path.into(), cause })?;
        Elf::parse(path, bytes).map_err(|reason| Error::Format { path: path.into(), reason })
    }

    pub fn parse(path: &Path, bytes: Bytes) -> Result<Elf, String> {
        if !bytes.starts_with(b"\x7fELF") {
            return Err("it does not begin as an ELF file does".into());
        }
        let file = object::File::parse(&*bytes)
            .map_err(|error| format!("{error}; it may have been cut short"))?;
        let code = code_of(&file)?;
        match file.kind() {
            ObjectKind::Core => return Err("it is a core file".into()),
            ObjectKind::Relocatable if code.length > 0 => {
                return Err("it is an object file, which has no addresses until linked".into());
            }
            _ => {}
        }
        let as_path = |name: &[u8]| PathBuf::from(&*String::from_utf8_lossy(name));
        Ok(Elf {
            path: path.to_owned(),
            build_id: file.build_id().ok().flatten().filter(|id| !id.is_empty()).map(Vec::from),
            code,
            segments: file.segments().map(|segment| segment_of(&segment)).collect(),
            little_endian: file.is_little_endian(),
            is_64_bit: file.is_64(),
            debug_link: file.gnu_debuglink().ok().flatten().map(|(name, crc)| (as_path(name), crc)),
            supplement_link: (file.gnu_debugaltlink().ok().flatten())
                .or_else(|| standard_supplement_link(&file))
                .map(|(name, id)| (as_path(name), id.to_owned())),
            bytes: bytes.clone(),
        })
    }

    pub fn object(&self) -> Option<object::File<'_>> {
        object::File::parse(&*self.bytes).ok()
    }

    pub fn has_dwarf(&self) -> bool {
        !matches!(self.section(".debug_info"), Ok(None))
    }

    /// `None` if the section is missing or stripped of its contents.
    pub fn section(&self, name: &str) -> io::Result<Option<Section>> {
        let Some(file) = self.object() else { return Ok(None) };
        let section = (file.section_by_name(name))
            .or_else(|| file.section_by_name(&name.replacen(".debug_", ".zdebug_", 1)));
        let Some(section) = section else { return Ok(None) };
        let range = section.compressed_file_range().map_err(io::Error::other)?;
        if range.compressed_size == 0 {
            return Ok(None);
        }
        let stored = (self.bytes.part(range.offset, range.compressed_size))
            .ok_or_else(|| io::Error::other("it lies past the end of the file"))?;
        let stream: Box<dyn Read + Send> = match range.format {
            CompressionFormat::None => return Ok(Some(Section::Plain(stored))),
            CompressionFormat::Zlib => {
                Box::new(flate2::bufread::ZlibDecoder::new(Cursor::new(stored)))
            }
            CompressionFormat::Zstandard => {
                Box::new(zstd::Decoder::with_buffer(Cursor::new(stored))?)
            }
            _ => return Err(io::Error::other("its compression is of an unknown kind")),
        };
        Ok(Some(Section::Compressed { stream, size: range.uncompressed_size }))
    }

    /// What a debug file's link knows this supplement by.
    pub fn supplement_id(&self) -> Option<Vec<u8>> {
        let standard = || Some(standard_supplement_link(&self.object()?)?.1.to_owned());
        self.build_id.clone().or_else(standard)
    }
}

fn segment_of(segment: &object::Segment<'_, '_>) -> Segment {
    Segment {
        addresses: segment.address()..segment.address().saturating_add(segment.size()),
        executable: segment.permissions().executable(),
    }
}

fn code_of(file: &object::File<'_>) -> Result<Code, String> {
    let executable = |section: &object::Section<'_, '_>| {
        matches!(section.flags(), SectionFlags::Elf { sh_flags, .. }
            if sh_flags.contains(object::elf::SHF_EXECINSTR))
    };
    let sections = file.sections().filter(executable);
    let hull = sections
        .map(|section| section.address()..section.address().saturating_add(section.size()))
        .reduce(|a, b| a.start.min(b.start)..a.end.max(b.end))
        .unwrap_or_default();
    let length = u32::try_from(hull.end - hull.start).map_err(|_| "its code spans over 4 GiB")?;
    Ok(Code { start: hull.start, length })
}

/// `.debug_sup` (DWARF 5, section 7.3.6): a version, a flag, a file name and a checksum.
fn standard_supplement_link<'a>(file: &object::File<'a>) -> Option<(&'a [u8], &'a [u8])> {
    use gimli::Reader;
    let data = file.section_by_name(".debug_sup")?.data().ok()?.get(3..)?;
    let mut reader = gimli::EndianSlice::new(data, gimli::LittleEndian);
    let name = reader.read_null_terminated_slice().ok()?;
    let length = usize::try_from(reader.read_uleb128().ok()?).ok()?;
    Some((name.slice(), reader.split(length).ok()?.slice()))
}
