//! Where a result is written.

use std::path::Path;

use anyhow::Result;
use tenure_files::{Archive, Content, Destination};

pub fn is_standard_output(path: &Path) -> bool {
    path == Path::new("-")
}

/// Checks where `-o` sends a result, before any work is done. `None` is standard output.
pub fn destination(
    path: Option<&Path>,
    content: Content,
    inputs: &[&Path],
) -> Result<Option<Destination>> {
    // An output must not replace the archive that an input is in.
    let archives: Vec<_> = inputs.iter().filter_map(|input| Archive::at(input)).collect();
    let inputs: Vec<_> =
        inputs.iter().copied().chain(archives.iter().map(|it| &*it.path)).collect();
    let inputs = &inputs[..];
    tenure_files::check_standard_output(inputs)?;
    let file = path.filter(|&path| !is_standard_output(path));
    Ok(file.map(|file| Destination::check(file, content, inputs)?.writable()).transpose()?)
}
