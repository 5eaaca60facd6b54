//! A result with its caveats, and its form in JSON.

use std::io::{self, BufWriter, Write};

use schemars::JsonSchema;
use serde::Serialize;

/// The version of the JSON results. Keys are only ever added.
pub const SCHEMA_VERSION: u32 = 1;

/// What the reader must know before trusting a result.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct Caveats {
    /// Data was lost; a warning says what.
    pub partial: bool,
    pub warnings: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "{T}Answer")]
pub struct Answer<T> {
    schema: u32,
    #[serde(flatten)]
    pub caveats: Caveats,
    #[serde(flatten)]
    pub result: T,
}

impl Caveats {
    /// Adds those of one input among several.
    pub fn include(&mut self, input: &str, other: &Caveats) {
        self.partial |= other.partial;
        self.warnings.extend(other.warnings.iter().map(|warning| format!("{input}: {warning}")));
    }
}

impl<T> Answer<T> {
    pub fn new(result: T, caveats: Caveats) -> Answer<T> {
        Answer { schema: SCHEMA_VERSION, caveats, result }
    }

    pub fn without_caveats(result: T) -> Answer<T> {
        Answer::new(result, Caveats::default())
    }

    pub fn map<U>(self, change: impl FnOnce(T) -> U) -> Answer<U> {
        Answer::new(change(self.result), self.caveats)
    }
}

impl<T: Serialize> Answer<T> {
    pub fn write_json(&self, out: impl Write) -> io::Result<()> {
        let mut out = BufWriter::new(out);
        serde_json::to_writer_pretty(&mut out, self)?;
        writeln!(out)?;
        out.flush()
    }

    /// On one line and in one write, so that a kill leaves no half of it.
    pub fn write_json_line(&self, mut out: impl Write) -> io::Result<()> {
        out.write_all((serde_json::to_string(self)? + "\n").as_bytes())?;
        out.flush()
    }
}
