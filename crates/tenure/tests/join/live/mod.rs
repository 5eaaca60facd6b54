//! On real JVMs.

mod harmless;
mod ledger;
mod pantry;
mod samples;
#[path = "../../explore/served.rs"]
mod served;

use serde_json::Value;
use tenure_testkit::fixture;

use crate::{list, number};
use pantry::{Pantry, support};

const MIB: f64 = 1_048_576.0;

/// The number of the line of a fixture that ends in `// mark`.
fn line_of(file: &str, mark: &str) -> usize {
    let source = std::fs::read_to_string(fixture(&format!("join/{file}"))).unwrap();
    source.lines().position(|line| line.ends_with(&format!("// {mark}"))).unwrap() + 1
}

/// The bytes of the sites at a line of `Pantry.java`, in MiB.
fn allocated_at(allocated: &Value, mark: &str) -> f64 {
    let is_there = |site: &&Value| {
        site["frame"]["function"] == format!("Pantry.{mark}")
            && site["frame"]["line"] == line_of("Pantry.java", mark)
    };
    list(&allocated["sites"]).iter().filter(is_there).map(|site| number(&site["bytes"]) / MIB).sum()
}
