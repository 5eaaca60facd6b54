//! The heap analyser, on tiny declared heaps, the public corpus and real JVMs.

mod cache;
mod contents;
mod corpus;
mod damage;
mod diff;
mod dominators;
mod figures;
mod large_graphs;
mod leaks;
mod memory;
mod roots;
mod sizes;
mod usage;

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;
use tenure_testkit::{Jvm, json_of, stdout_of};

/// A folder to work in, with a cache of its own.
struct Desk(TempDir);

impl Desk {
    fn new() -> Desk {
        Desk(TempDir::new().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn file(&self, name: &str, bytes: &[u8]) -> PathBuf {
        std::fs::write(self.path(name), bytes).unwrap();
        self.path(name)
    }

    fn command(&self, verb: &str, source: impl AsRef<OsStr>, arguments: &[&str]) -> Command {
        let mut command = Command::new(tenure_testkit::under_test(env!("CARGO_BIN_EXE_tenure")));
        command.arg(verb).arg(source).args(arguments).env("TENURE_CACHE_DIR", self.path("cache"));
        command
    }

    fn json(&self, verb: &str, source: impl AsRef<OsStr>, arguments: &[&str]) -> Value {
        json_of(self.command(verb, source, arguments).arg("--json"))
    }

    fn text(&self, verb: &str, source: impl AsRef<OsStr>, arguments: &[&str]) -> String {
        stdout_of(&mut self.command(verb, source, arguments))
    }

    /// The exit status and the message of a command that must fail.
    fn failure(&self, verb: &str, source: impl AsRef<OsStr>, arguments: &[&str]) -> (i32, String) {
        let output = self.command(verb, source, arguments).output().unwrap();
        assert!(!output.status.success());
        (output.status.code().unwrap(), String::from_utf8(output.stderr).unwrap())
    }

    /// The JVM's own dump of its live objects.
    fn dump(&self, jvm: &Jvm, name: &str) -> PathBuf {
        let file = self.path(name);
        self.text("dump", jvm.pid().to_string(), &["--method", "jvm", "-o", text(&file)]);
        file
    }
}

fn text(path: &Path) -> &str {
    path.to_str().unwrap()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap_or_else(|| panic!("not a list: {value}"))
}

fn number(value: &Value) -> u64 {
    value.as_u64().unwrap_or_else(|| panic!("not a number: {value}"))
}

/// The row whose `key` is `wanted`.
fn row<'a>(rows: &'a Value, key: &str, wanted: &str) -> &'a Value {
    list(rows)
        .iter()
        .find(|row| row[key] == wanted)
        .unwrap_or_else(|| panic!("no {key} {wanted} in {rows:#}"))
}

fn vias(path: &Value) -> Vec<&str> {
    list(&path["steps"]).iter().map(|step| step["via"].as_str().unwrap()).collect()
}
