//! String records, and names for people.

use std::io::{self, Write};

use rustc_hash::FxHashMap;
use tenure_hotspot::Class;
use tenure_hprof::Id;
use tenure_hprof::facts::Facts;
use tenure_hprof::write::Writer;

/// Only names that a record uses are written: the JVM's symbols include string literals.
#[derive(Default)]
pub struct Names(FxHashMap<Box<[u8]>, Id>);

impl Names {
    pub fn id(&mut self, writer: &mut Writer<impl Write>, name: &[u8]) -> io::Result<Id> {
        if let Some(&known) = self.0.get(name) {
            return Ok(known);
        }
        let id = Id(Facts::RECORD_ID.0 + 1 + self.0.len() as u64);
        writer.string(id, name)?;
        self.0.insert(name.into(), id);
        Ok(id)
    }
}

pub fn text(modified_utf8: &[u8]) -> String {
    let decoded = cesu8::from_java_cesu8(modified_utf8);
    decoded.unwrap_or_else(|_| String::from_utf8_lossy(modified_utf8)).into_owned()
}

/// Such as `java.lang.Object` or `int[]`.
pub fn source_form(class: &Class) -> String {
    let name = text(&class.name).replace('/', ".");
    let element = name.trim_start_matches('[');
    let dimensions = name.len() - element.len();
    let primitive = element.bytes().next().and_then(tenure_hprof::Type::from_descriptor);
    let element = match element.strip_prefix('L').and_then(|class| class.strip_suffix(';')) {
        _ if dimensions == 0 => element,
        Some(class) => class,
        None => primitive.map_or(element, |primitive| primitive.name()),
    };
    format!("{element}{}", "[]".repeat(dimensions))
}
