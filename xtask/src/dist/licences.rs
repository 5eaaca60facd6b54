//! The notices of the crates that are linked into the binary and the agent.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::Value;

use crate::target::Target;
use crate::{cargo, output_of};

const NOTICES: [&str; 6] = ["LICENSE", "LICENCE", "UNLICENSE", "COPYING", "COPYRIGHT", "NOTICE"];
/// Far enough for the C library that a crate bundles.
const DEPTH: usize = 2;
const PREFACE: &str = "\
tenure includes Rust's standard library (MIT OR Apache-2.0), GCC's unwinder (GPL-3.0 with the GCC
Runtime Library Exception), SQLite (public domain) and the following crates. The static builds
include musl (MIT), that for Windows the runtime of MinGW-w64 (ZPL-2.1 and public domain), and both
LLVM's unwinder (Apache-2.0 WITH LLVM-exception).\n\n";

/// A list of the crates, then each distinct text with the crates that carry it.
pub fn gather(target: Target) -> Result<String> {
    let tree =
        "tree --locked -p tenure -p tenure-agent -e normal,no-proc-macro --prefix none --no-dedupe";
    let linked = output_of(cargo(tree).args(["--target", &target.triple()]))?;
    let linked: BTreeSet<_> = linked.lines().collect();
    let metadata = "metadata --locked --format-version 1";
    let metadata: Value = serde_json::from_str(&output_of(&mut cargo(metadata))?)?;
    let mut list = PREFACE.to_owned();
    let mut texts = BTreeMap::<_, BTreeSet<_>>::new();
    for package in metadata["packages"].as_array().context("no packages")? {
        let field = |key: &str| package[key].as_str().unwrap_or_default();
        let name = format!("{} v{}", field("name"), field("version"));
        // Our own crates are listed with a path, and so never match.
        if linked.contains(name.as_str()) {
            list += &format!("{name}: {}; {}\n", field("license"), field("repository"));
            for path in notices(&Path::new(field("manifest_path")).with_file_name(""), DEPTH) {
                let text = String::from_utf8_lossy(&fs::read(path)?).trim().replace('\r', "");
                texts.entry(text).or_default().insert(field("name"));
            }
        }
    }
    for (text, names) in texts {
        list += &format!("\n\n======== {}\n\n{text}\n", Vec::from_iter(names).join(", "));
    }
    Ok(list)
}

fn notices(folder: &Path, depth: usize) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let name = entry.file_name().to_string_lossy().to_uppercase();
        match entry.path() {
            path if path.is_dir() && depth > 0 => found.extend(notices(&path, depth - 1)),
            path if path.is_file() && NOTICES.iter().any(|it| name.starts_with(it)) => {
                found.push(path)
            }
            _ => {}
        }
    }
    found
}
