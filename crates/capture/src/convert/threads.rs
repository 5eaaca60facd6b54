//! The records of threads: frames, traces and roots.

use std::collections::hash_map::Entry;
use std::io::{self, Write};

use rustc_hash::FxHashMap;
use tenure_hotspot::{Address, JavaFrame, Line, LocalKind, Thread};
use tenure_hprof::write::{EMPTY_TRACE, Writer};
use tenure_hprof::{Frame, Id, Root, RootKind, Trace};

use super::{Names, Prologue, classes, id};

const NO_FRAME: u32 = u32::MAX;

#[derive(Default)]
pub struct Traces {
    threads: u32,
    /// Threads share the record of a method and a line.
    frames: FxHashMap<(Address, Line), Id>,
}

impl Traces {
    pub fn write(
        &mut self,
        thread: &Thread,
        writer: &mut Writer<impl Write>,
        names: &mut Names,
        prologue: &mut Prologue,
    ) -> io::Result<()> {
        self.threads += 1;
        let serial = self.threads;
        let frames = thread.frames.iter().map(|frame| self.frame(frame, writer, names));
        let trace = Trace {
            serial: EMPTY_TRACE + serial,
            thread: serial,
            frames: frames.collect::<io::Result<_>>()?,
        };
        writer.trace(&trace)?;

        let root = |kind, object, position| Root {
            thread: serial,
            position,
            ..Root::new(kind, id(object))
        };
        prologue.segment().root(&root(RootKind::ThreadObject, thread.object, trace.serial));
        let mut previous = None;
        for local in &thread.locals {
            let kind = match local.kind {
                LocalKind::Java | LocalKind::Monitor => RootKind::JavaFrame,
                LocalKind::Jni => RootKind::JniLocal,
                LocalKind::Internal => RootKind::NativeStack,
            };
            let frame =
                if local.frame < thread.frames.len() { local.frame as u32 } else { NO_FRAME };
            let record = root(kind, local.object, frame);
            if previous.replace(record) != Some(record) {
                prologue.segment().root(&record);
            }
        }
        Ok(())
    }

    fn frame(
        &mut self,
        frame: &JavaFrame,
        writer: &mut Writer<impl Write>,
        names: &mut Names,
    ) -> io::Result<Id> {
        let method = &frame.method;
        let id = Id(self.frames.len() as u64 + 1);
        let vacant = match self.frames.entry((method.address, frame.line)) {
            Entry::Occupied(known) => return Ok(*known.get()),
            Entry::Vacant(vacant) => vacant,
        };
        let record = Frame {
            id,
            method: names.id(writer, &method.name)?,
            signature: names.id(writer, &method.signature)?,
            source_file: method
                .source_file
                .as_ref()
                .map_or(Ok(Id::NULL), |file| names.id(writer, file))?,
            class_serial: classes::serial(method.class),
            line: match frame.line {
                Line::Number(line) => line as i32,
                Line::Unknown => -1,
                Line::Native => -3,
            },
        };
        writer.frame(&record)?;
        Ok(*vacant.insert(id))
    }
}
