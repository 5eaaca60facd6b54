//! Prints a result as text or as JSON, with its caveats.

use std::io::{BufWriter, Write};
use std::path::Path;

use anyhow::Result;
use serde::Serialize;
use tenure_files::{Content, Destination};

use crate::commands::Global;
use crate::text::{NOTICE, printable};

/// The version of the JSON results. Keys are only ever added.
pub const SCHEMA: u32 = 1;

/// What the reader must know before trusting a result.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Caveats {
    /// Data was lost; a warning says what.
    pub partial: bool,
    pub warnings: Vec<String>,
}

#[derive(Serialize)]
struct Envelope<'a, T> {
    schema: u32,
    #[serde(flatten)]
    caveats: &'a Caveats,
    #[serde(flatten)]
    result: &'a T,
}

/// Prints the warnings on standard error and the result on standard output.
pub fn print<T: Serialize>(
    global: &Global,
    result: &T,
    caveats: &Caveats,
    text: impl FnOnce(&T) -> String,
) -> Result<()> {
    caveats.warnings.iter().for_each(|warning| warn(warning));
    if global.json {
        write_json(std::io::stdout().lock(), result, caveats)
    } else {
        Ok(anstream::stdout().lock().write_all(text(result).as_bytes())?)
    }
}

pub fn write_json(out: impl Write, result: &impl Serialize, caveats: &Caveats) -> Result<()> {
    let mut out = BufWriter::new(out);
    serde_json::to_writer_pretty(&mut out, &Envelope { schema: SCHEMA, caveats, result })
        .map_err(std::io::Error::from)?;
    writeln!(out)?;
    Ok(out.flush()?)
}

/// Checks where `-o` sends a result, before any work is done. `None` is standard output.
pub fn destination(
    path: Option<&Path>,
    content: Content,
    inputs: &[&Path],
) -> Result<Option<Destination>> {
    tenure_files::check_standard_output(inputs)?;
    let file = path.filter(|&path| path != Path::new("-"));
    Ok(file.map(|file| Destination::check(file, content, inputs)?.writable()).transpose()?)
}

pub fn warn(message: &str) {
    let _ = writeln!(anstream::stderr(), "{NOTICE}warning:{NOTICE:#} {}", printable(message));
}

/// Tells the user what is going on, apart from the result.
pub fn tell(message: &str) {
    let _ = writeln!(anstream::stderr(), "{}", printable(message));
}
