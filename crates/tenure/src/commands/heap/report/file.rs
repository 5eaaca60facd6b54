//! `report -o FILE`: the ending of the name chooses the form.

use std::fs::File;
use std::path::Path;

use anyhow::{Context, Result, bail};
use serde::Serialize;

use crate::commands::Global;
use crate::exit::UsageError;
use crate::output::{self, Caveats};
use crate::text::printable;

/// A report in each form but JSON.
pub struct Forms<M> {
    /// Made only for a name that asks for it.
    pub page: Option<String>,
    pub text: String,
    pub markdown: M,
}

/// A slip of the hand must not replace a dump with its report.
pub fn check(file: &Path) -> Result<()> {
    let is_text = |start: &[u8]| !start.contains(&0);
    let mut start = Vec::new();
    if file.is_file()
        && File::open(file)
            .and_then(|file| std::io::copy(&mut std::io::Read::take(file, 512), &mut start))
            .is_ok()
        && !is_text(&start)
    {
        bail!(UsageError(format!(
            "{} exists and is not an earlier report; name another file",
            file.display()
        )));
    }
    Ok(())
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

pub fn save(
    file: &Path,
    report: &impl Serialize,
    caveats: &Caveats,
    global: &Global,
    forms: Forms<impl FnOnce() -> String>,
) -> Result<()> {
    caveats.warnings.iter().for_each(|warning| output::warn(warning));
    let write = || match forms.page {
        Some(page) => Ok(std::fs::write(file, page)?),
        None if ends_in(file, &["md", "markdown"]) => Ok(std::fs::write(file, (forms.markdown)())?),
        None if global.json || is_json(file) => {
            output::write_json(File::create(file)?, report, caveats)
        }
        None => Ok(std::fs::write(file, plain(&forms.text, caveats))?),
    };
    write().with_context(|| format!("cannot write {}", file.display()))?;
    output::tell(&format!("Wrote {}", file.display()));
    Ok(())
}

/// The text without its colours, after the warnings.
pub fn plain(text: &str, caveats: &Caveats) -> String {
    let warnings =
        caveats.warnings.iter().map(|warning| format!("warning: {}\n", printable(warning)));
    warnings.chain([anstream::adapter::strip_str(text).to_string()]).collect()
}
