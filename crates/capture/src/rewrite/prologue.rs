//! The records that come before the heap in a rewritten dump.

use std::collections::BTreeSet;
use std::io;

use tenure_hprof::facts::Facts;
use tenure_hprof::read::Outline;
use tenure_hprof::write::{EMPTY_TRACE, Writer};

use super::survey::Survey;

/// Readers know Android's dialect by its version.
const ANDROID: &str = "JAVA PROFILE 1.0.3";

/// Only strings that name something are kept: the JVM's other symbols include every string literal.
pub fn encode(outline: &Outline, surveys: &[Survey], facts: &Facts) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let mut writer = Writer::new(&mut bytes, outline.id_size, outline.unix_millis)?;
    writer.string(Facts::RECORD_ID, &facts.to_record())?;

    let mut frames: Vec<_> = outline.frames.values().collect();
    frames.sort_by_key(|frame| frame.id);
    let mut names: BTreeSet<_> = outline.classes.iter().map(|class| class.name).collect();
    names.extend(frames.iter().flat_map(|it| [it.method, it.signature, it.source_file]));
    names.extend(surveys.iter().flat_map(|survey| &survey.heap_names));
    for class in surveys.iter().flat_map(|survey| &survey.classes) {
        names.extend(class.fields.iter().map(|field| field.name));
        names.extend(class.statics.iter().map(|field| field.name));
    }
    for (id, text) in names.into_iter().filter_map(|id| Some((id, outline.string(id)?))) {
        writer.string(id, &cesu8::to_java_cesu8(&text))?;
    }

    outline.classes.iter().try_for_each(|it| writer.load_class(it.serial, it.id, it.name))?;
    frames.into_iter().try_for_each(|frame| writer.frame(frame))?;
    let mut traces: Vec<_> = outline.traces.values().collect();
    traces.retain(|trace| trace.serial != EMPTY_TRACE || !trace.frames.is_empty());
    traces.sort_by_key(|trace| trace.serial);
    traces.into_iter().try_for_each(|trace| writer.trace(trace))?;

    if outline.format == ANDROID {
        bytes[..ANDROID.len()].copy_from_slice(ANDROID.as_bytes());
    }
    Ok(bytes)
}
