//! `-o FILE`: the ending of the name chooses the form.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use serde::Serialize;
use tenure_files::{Access, Destination};
use tenure_session::{Answer, Caveats};

use crate::commands::Global;
use crate::output;
use crate::text::printable;

#[derive(Args)]
pub struct FileArgs {
    /// Write the result to a file: an offline page for .html, Markdown for .md, JSON for .json, else text
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// Put the heap's strings, numbers and thread names into an HTML or Markdown file
    #[arg(long, conflicts_with = "no_values")]
    pub values: bool,
    /// Leave those out of text or JSON too
    #[arg(long)]
    pub no_values: bool,
}

impl FileArgs {
    /// A page or Markdown is made for sharing.
    pub fn hides_values(&self, form: Form) -> bool {
        !self.values && (self.no_values || matches!(form, Form::Html | Form::Markdown))
    }

    pub fn access(&self, form: Form) -> Access {
        if self.hides_values(form) { Access::Shared } else { Access::Private }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    Html,
    Markdown,
    Json,
    Text,
}

impl Form {
    pub fn of(file: Option<&Destination>, global: &Global) -> Form {
        let ending = file.and_then(|file| file.path().extension()).unwrap_or_default();
        match ending.to_ascii_lowercase().to_str() {
            Some("html" | "htm") => Form::Html,
            Some("md" | "markdown") => Form::Markdown,
            Some("json") => Form::Json,
            _ if global.json => Form::Json,
            _ => Form::Text,
        }
    }
}

pub fn save(file: &Destination, access: Access, contents: &str, caveats: &Caveats) -> Result<()> {
    output::warn_of(caveats);
    file.write(access, |out| out.write_all(contents.as_bytes()))?;
    output::tell(&format!("Wrote {}", file.path().display()));
    Ok(())
}

pub fn json(answer: &Answer<impl Serialize>) -> Result<String> {
    Ok(serde_json::to_string_pretty(answer)? + "\n")
}

/// The text without its colours, after the warnings.
pub fn plain(text: &str, caveats: &Caveats) -> String {
    let warnings =
        caveats.warnings.iter().map(|warning| format!("warning: {}\n", printable(warning)));
    warnings.chain([anstream::adapter::strip_str(text).to_string()]).collect()
}

/// As an indented block of Markdown, which nothing in the text can end.
pub fn verbatim(text: &str) -> String {
    text.lines().flat_map(|line| ["    ", line, "\n"]).collect()
}
