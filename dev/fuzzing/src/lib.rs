//! Seeds for each parser, and what must hold for any input.
//!
//! libFuzzer drives these targets from `fuzz/`, and a seeded mutator from `tests/`.

#![cfg(target_os = "linux")]

mod cores;
mod dumps;
mod indexes;
mod libraries;
mod logs;
mod recordings;
mod seeds;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use tempfile::TempDir;

pub use cores::{core_file, counters, jvm_memory, memory_of};
pub use dumps::{carried, hprof};
pub use indexes::{heap_index, symbol_index};
pub use libraries::elf;
pub use logs::{crash_log, gc_log};
pub use recordings::{jfr, messages, recording};

type Check = dyn Fn(&[u8]) -> bool + Send + Sync;

pub struct Target {
    pub seeds: Vec<Vec<u8>>,
    check: Box<Check>,
}

impl Target {
    fn new(seeds: Vec<Vec<u8>>, check: impl Fn(&[u8]) -> bool + Send + Sync + 'static) -> Target {
        Target { seeds, check: Box::new(check) }
    }

    /// Panics at a fault. Otherwise tells whether the input gave a result, and not a refusal.
    pub fn check(&self, input: &[u8]) -> bool {
        (self.check)(input)
    }
}

/// A target for the life of a fuzzer's process.
pub struct Fuzzed(LazyLock<Option<Target>>);

impl Fuzzed {
    pub const fn new(prepare: fn() -> Option<Target>) -> Fuzzed {
        Fuzzed(LazyLock::new(prepare))
    }

    /// Writes the seeds to the folder that `TENURE_SEEDS` names, before the fuzzer reads it.
    pub fn sow(&self) {
        let seeds = &self.target().seeds;
        let Some(folder) = std::env::var_os("TENURE_SEEDS") else { return };
        for (number, seed) in seeds.iter().enumerate() {
            fs::write(Path::new(&folder).join(format!("seed-{number}")), seed).expect("a folder");
        }
    }

    pub fn run(&self, input: &[u8]) {
        self.target().check(input);
    }

    fn target(&self) -> &Target {
        self.0.as_ref().expect("the tools that make this target's seeds")
    }
}

/// A folder that goes when it is dropped.
struct Scratch(TempDir);

impl Scratch {
    fn new() -> Scratch {
        Scratch(TempDir::new().expect("a temporary folder"))
    }

    fn path(&self) -> &Path {
        self.0.path()
    }

    fn file(&self, name: &str, bytes: &[u8]) -> PathBuf {
        let path = self.path().join(name);
        fs::write(&path, bytes).expect("room for a file");
        path
    }
}

fn no_progress(_phase: &str, _done: u64, _total: u64) {}

/// Every result must be fit to print.
fn json(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).expect("a result that JSON can hold")
}
