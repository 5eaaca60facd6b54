//! Writes HPROF 1.0.2 in segments, never seeking.

mod segment;

use std::io::{self, Write};

pub use segment::Segment;

use crate::format::tag;
use crate::{Frame, Id, IdSize, Trace};

/// The serial of the empty trace that every object and class names.
pub const EMPTY_TRACE: u32 = 1;

/// Writes top-level records. Give it a buffered output.
pub struct Writer<W: Write> {
    out: W,
    id_size: IdSize,
}

impl<W: Write> Writer<W> {
    /// Writes the header and the empty trace.
    pub fn new(mut out: W, id_size: IdSize, unix_millis: u64) -> io::Result<Self> {
        out.write_all(b"JAVA PROFILE 1.0.2\0")?;
        out.write_all(&(id_size as u32).to_be_bytes())?;
        out.write_all(&unix_millis.to_be_bytes())?;
        let mut writer = Writer { out, id_size };
        writer.trace(&Trace { serial: EMPTY_TRACE, thread: 0, frames: Vec::new() })?;
        Ok(writer)
    }

    /// Adds records to a file whose header is written already.
    pub fn appending(out: W, id_size: IdSize) -> Self {
        Writer { out, id_size }
    }

    /// `text` is modified UTF-8, as in the JVM's symbols.
    pub fn string(&mut self, id: Id, text: &[u8]) -> io::Result<()> {
        self.record(tag::STRING, |body| {
            body.id(id);
            body.bytes(text);
        })
    }

    pub fn load_class(&mut self, serial: u32, class: Id, name: Id) -> io::Result<()> {
        self.record(tag::LOAD_CLASS, |body| {
            body.u32(serial);
            body.id(class);
            body.u32(EMPTY_TRACE);
            body.id(name);
        })
    }

    pub fn frame(&mut self, frame: &Frame) -> io::Result<()> {
        self.record(tag::FRAME, |body| {
            [frame.id, frame.method, frame.signature, frame.source_file]
                .into_iter()
                .for_each(|id| body.id(id));
            body.u32(frame.class_serial);
            body.u32(frame.line as u32);
        })
    }

    pub fn trace(&mut self, trace: &Trace) -> io::Result<()> {
        self.record(tag::TRACE, |body| {
            body.u32(trace.serial);
            body.u32(trace.thread);
            body.u32(trace.frames.len() as u32);
            trace.frames.iter().for_each(|&frame| body.id(frame));
        })
    }

    pub fn segment(&mut self, segment: &Segment) -> io::Result<()> {
        self.framed(tag::SEGMENT, segment.as_bytes())
    }

    /// Starts a segment too large to hold in memory. [`Writer::part`] must add `length` bytes.
    pub fn begin_segment(&mut self, length: u32) -> io::Result<()> {
        self.frame_header(tag::SEGMENT, length)
    }

    pub fn part(&mut self, part: &Segment) -> io::Result<()> {
        self.out.write_all(part.as_bytes())
    }

    /// Marks the dump as whole, and hands back the flushed output.
    pub fn finish(mut self) -> io::Result<W> {
        self.framed(tag::END, &[])?;
        self.out.flush()?;
        Ok(self.out)
    }

    fn record(&mut self, tag: u8, fill: impl FnOnce(&mut Segment)) -> io::Result<()> {
        let mut body = Segment::new(self.id_size);
        fill(&mut body);
        self.framed(tag, body.as_bytes())
    }

    fn framed(&mut self, tag: u8, body: &[u8]) -> io::Result<()> {
        let length = u32::try_from(body.len())
            .map_err(|_| io::Error::other("an HPROF record cannot pass 4 GiB"))?;
        self.frame_header(tag, length)?;
        self.out.write_all(body)
    }

    fn frame_header(&mut self, tag: u8, length: u32) -> io::Result<()> {
        self.out.write_all(&[tag, 0, 0, 0, 0])?;
        self.out.write_all(&length.to_be_bytes())
    }
}
