//! `report -o FILE`: the ending of the name chooses the form.

use std::path::Path;

use anyhow::Result;
use serde::Serialize;
use tenure_files::{Access, Destination};

use crate::commands::Global;
use crate::output::{self, Caveats};
use crate::text::printable;

/// A report in each form but JSON.
pub struct Forms<M> {
    /// Made only for a name that asks for it.
    pub page: Option<String>,
    pub text: String,
    pub markdown: M,
}

pub fn is_page(file: &Path) -> bool {
    ends_in(file, &["html", "htm"])
}

pub fn is_json(file: &Path) -> bool {
    ends_in(file, &["json"])
}

fn ends_in(file: &Path, extensions: &[&str]) -> bool {
    file.extension().is_some_and(|end| extensions.iter().any(|it| end.eq_ignore_ascii_case(it)))
}

pub fn is_markdown(file: &Path) -> bool {
    ends_in(file, &["md", "markdown"])
}

pub fn save(
    destination: &Destination,
    access: Access,
    report: &impl Serialize,
    caveats: &Caveats,
    global: &Global,
    forms: Forms<impl FnOnce() -> String>,
) -> Result<()> {
    caveats.warnings.iter().for_each(|warning| output::warn(warning));
    let (file, mut bytes) = (destination.path(), Vec::new());
    match forms.page {
        Some(page) => bytes = page.into(),
        None if is_markdown(file) => bytes = (forms.markdown)().into(),
        None if global.json || is_json(file) => output::write_json(&mut bytes, report, caveats)?,
        None => bytes = plain(&forms.text, caveats).into(),
    }
    destination.write(access, |out| out.write_all(&bytes))?;
    output::tell(&format!("Wrote {}", file.display()));
    Ok(())
}

/// The text without its colours, after the warnings.
pub fn plain(text: &str, caveats: &Caveats) -> String {
    let warnings =
        caveats.warnings.iter().map(|warning| format!("warning: {}\n", printable(warning)));
    warnings.chain([anstream::adapter::strip_str(text).to_string()]).collect()
}
