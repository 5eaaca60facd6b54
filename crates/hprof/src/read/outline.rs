//! The top-level records of a file: names, stack traces, and where the heap segments lie.

use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::Range;

use super::cursor::Cursor;
use super::framing::{self, HEADER, Header};
use super::records::{Fault, Fields};
use super::{Damage, Error, Input, LossKind, foreign};
use crate::facts::Facts;
use crate::format::tag;
use crate::{Frame, Id, IdSize, Trace};

/// Symbols end at 64 KiB, but our facts and deep stack traces are longer.
const MAX_KEPT_RECORD_LENGTH: u64 = 256 << 20;
const ANDROID_FORMAT: &str = "JAVA PROFILE 1.0.3";

pub struct Outline {
    /// Such as `JAVA PROFILE 1.0.2`.
    pub format: String,
    pub id_size: IdSize,
    pub unix_millis: u64,
    pub classes: Vec<LoadedClass>,
    pub frames: HashMap<Id, Frame>,
    /// By serial.
    pub traces: HashMap<u32, Trace>,
    /// The old hprof agent writes several dumps into one file.
    pub dumps: Vec<Dump>,
    pub facts: Option<Facts>,
    strings: HashMap<Id, Range<usize>>,
    text: Vec<u8>,
}

#[derive(Clone, Copy, Debug)]
pub struct LoadedClass {
    pub serial: u32,
    pub id: Id,
    pub name: Id,
}

#[derive(Clone, Debug, Default)]
pub struct Dump {
    /// The bodies of its heap records.
    pub segments: Vec<Range<u64>>,
    /// An end record follows its last segment directly.
    has_end: bool,
    pub damage: Vec<Damage>,
}

impl Dump {
    /// Damage that lies outside the heap records loses no reference.
    fn classify_damage(&mut self, is_android: bool) {
        let (Some(first), Some(last)) = (self.segments.first(), self.segments.last()) else {
            return;
        };
        for damage in self.damage.iter_mut().filter(|it| it.kind == LossKind::References) {
            // If a JVM's first segment is lost too, its classes are missed, which is a loss of its
            // own. Android starts with roots, whose loss nothing else would show.
            if damage.offset + (HEADER as u64) < first.start && !is_android {
                damage.kind = LossKind::Names;
            } else if self.has_end && damage.offset >= last.end + HEADER as u64 {
                damage.kind = LossKind::Surplus;
            }
        }
    }
}

impl Outline {
    pub fn read(input: &Input) -> Result<Outline, Error> {
        let (outline, first_record) = Self::from_header(input)?;
        let mut walk = Walk { input, outline, open: Dump::default() };
        let mut pieces = input.pieces().map(|(_, range)| range);
        walk.piece(first_record..pieces.next().unwrap_or_default().end)?;
        // Parts beside a finished dump are left over from another.
        if walk.outline.dumps.is_empty() {
            pieces.try_for_each(|part| walk.part(part))?;
        }
        Ok(walk.finish())
    }

    /// The text of a string record. HotSpot writes modified UTF-8, and jhsdb the standard one.
    pub fn string(&self, id: Id) -> Option<Cow<'_, str>> {
        let bytes = &self.text[self.strings.get(&id)?.clone()];
        Some(cesu8::from_java_cesu8(bytes).unwrap_or_else(|_| String::from_utf8_lossy(bytes)))
    }

    fn from_header(input: &Input) -> Result<(Outline, u64), Error> {
        let (path, range) = input.pieces().next().expect("an input has its main file");
        let mut start = vec![0; range.end.min(512) as usize];
        input.read_exact_at(0, &mut start)?;
        let parse = || {
            let format = &start[..start.iter().take(20).position(|&byte| byte == 0)?];
            let (id_size, rest) = start[format.len() + 1..]
                .split_first_chunk()
                .filter(|_| format.starts_with(foreign::MAGIC))?;
            let outline = Outline {
                format: String::from_utf8_lossy(format).into_owned(),
                id_size: [IdSize::Four, IdSize::Eight]
                    .into_iter()
                    .find(|&size| size as u32 == u32::from_be_bytes(*id_size))?,
                unix_millis: u64::from_be_bytes(*rest.first_chunk()?),
                classes: Vec::new(),
                frames: HashMap::new(),
                traces: HashMap::new(),
                dumps: Vec::new(),
                facts: None,
                strings: HashMap::new(),
                text: Vec::new(),
            };
            Some((outline, format.len() as u64 + 13))
        };
        parse().ok_or_else(|| Error::Foreign {
            path: path.to_owned(),
            what: foreign::describe(&start).to_owned(),
        })
    }

    fn keep(&mut self, tag: u8, body: &[u8]) -> Result<(), Fault> {
        let mut fields = Fields { rest: body, id_size: self.id_size };
        match tag {
            tag::STRING => {
                let id = fields.id()?;
                if let Some(facts) = Facts::from_record(fields.rest) {
                    self.facts = Some(facts);
                } else {
                    self.strings.insert(id, self.text.len()..self.text.len() + fields.rest.len());
                    self.text.extend_from_slice(fields.rest);
                }
            }
            tag::LOAD_CLASS => {
                let (serial, id, _trace, name) =
                    (fields.u32()?, fields.id()?, fields.u32()?, fields.id()?);
                self.classes.push(LoadedClass { serial, id, name });
            }
            tag::FRAME => {
                let (id, method, signature, source_file) =
                    (fields.id()?, fields.id()?, fields.id()?, fields.id()?);
                let (class_serial, line) = (fields.u32()?, fields.u32()? as i32);
                self.frames
                    .insert(id, Frame { id, method, signature, source_file, class_serial, line });
            }
            _ => {
                let (serial, thread) = (fields.u32()?, fields.u32()?);
                let frames = (0..fields.u32()?).map(|_| fields.id()).collect::<Result<_, _>>()?;
                self.traces.insert(serial, Trace { serial, thread, frames });
            }
        }
        Ok(())
    }
}

struct Walk<'a> {
    input: &'a Input,
    outline: Outline,
    /// The dump whose end has not been seen.
    open: Dump,
}

impl Walk<'_> {
    fn piece(&mut self, range: Range<u64>) -> Result<(), Error> {
        let mut cursor = Cursor::new(self.input, HEADER);
        cursor.enter(range.clone());
        while cursor.remaining() > 0 {
            let at = cursor.offset();
            let Some(header) = Header::parse(cursor.peek(HEADER)?) else {
                self.lost(at, "the file is cut short inside a record's header".to_owned());
                break;
            };
            cursor.take(HEADER);
            let body = cursor.offset();
            let next = match header.tag {
                tag::HEAP | tag::SEGMENT => self.heap_record(header, body..range.end)?,
                _ if !header.is_plausible(cursor.remaining()) => self.recover(
                    at,
                    range.end,
                    &format!("a record with tag {:#04x} is damaged or cut short", header.tag),
                )?,
                tag::STRING | tag::LOAD_CLASS | tag::FRAME | tag::TRACE => {
                    let len = header.len.min(MAX_KEPT_RECORD_LENGTH) as usize;
                    if self.outline.keep(header.tag, &cursor.peek(len)?[..len]).is_err() {
                        let what = format!("a record with tag {:#04x} is too short", header.tag);
                        self.open.damage.push(Damage { offset: at, kind: LossKind::Names, what });
                    }
                    body + header.len
                }
                tag::END => {
                    self.open.has_end = self.open.segments.last().is_some_and(|it| it.end == at);
                    self.close();
                    body + header.len
                }
                _ => body + header.len,
            };
            cursor.skip(next - body);
        }
        Ok(())
    }

    /// Returns where the next record starts.
    fn heap_record(&mut self, header: Header, rest: Range<u64>) -> Result<u64, Error> {
        let end = framing::true_end(self.input, self.outline.id_size, header.len, rest.clone())?;
        self.open.segments.push(rest.start..end);
        let next = if end == rest.end && end < rest.start + header.len {
            let missing = rest.start + header.len - end;
            self.lost(
                end,
                format!("the file is cut short, with {missing} bytes of its last segment missing"),
            );
            end
        } else if framing::record_starts_at(self.input, end..rest.end)? {
            end
        } else {
            self.recover(end, rest.end, "a heap record is damaged or cut short")?
        };
        if header.tag == tag::HEAP {
            self.close();
        }
        Ok(next)
    }

    fn recover(&mut self, at: u64, end: u64, why: &str) -> Result<u64, Error> {
        let next = framing::find_heap_record(self.input, at + HEADER as u64..end)?;
        let until = if next == end { "the end of the file" } else { "the next heap record" };
        self.lost(at, format!("{why}; {} bytes up to {until} are lost", next - at));
        Ok(next)
    }

    /// A JVM killed while merging leaves the start of a part at the end of the main file too.
    fn part(&mut self, range: Range<u64>) -> Result<(), Error> {
        let earlier = self.open.segments.len();
        self.piece(range)?;
        let Some(first) = self.open.segments.get(earlier) else { return Ok(()) };
        let opening = |segment: &Range<u64>| {
            let mut bytes = vec![0; (segment.end - segment.start).min(16) as usize];
            self.input.read_exact_at(segment.start, &mut bytes).map(|()| bytes)
        };
        let wanted = opening(first)?;
        for number in 0..earlier {
            if wanted.len() == 16 && opening(&self.open.segments[number])? == wanted {
                self.open.segments.drain(number..earlier);
                break;
            }
        }
        Ok(())
    }

    fn lost(&mut self, offset: u64, what: String) {
        self.open.damage.push(Damage { offset, kind: LossKind::References, what });
    }

    fn close(&mut self) {
        if !self.open.segments.is_empty() {
            self.outline.dumps.push(std::mem::take(&mut self.open));
        }
    }

    fn finish(mut self) -> Outline {
        if !self.open.segments.is_empty() {
            let parts = self.input.pieces().count() - 1;
            let read_parts = if parts > 0 {
                format!(" (read with the {parts} unmerged part files beside it)")
            } else {
                String::new()
            };
            self.lost(self.input.end(), format!("the dump has no end record{read_parts}, so it was cut short and objects or roots may be missing"));
            self.close();
        }
        for dump in &mut self.outline.dumps {
            dump.damage.extend_from_slice(self.input.damage());
        }
        if let Some(last) = self.outline.dumps.last_mut() {
            last.damage.append(&mut self.open.damage);
        }
        let is_android = self.outline.format == ANDROID_FORMAT;
        self.outline.dumps.iter_mut().for_each(|dump| dump.classify_damage(is_android));
        self.outline
    }
}
