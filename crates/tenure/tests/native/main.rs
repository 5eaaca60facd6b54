//! `symbolize` and `gc`, against real compilers, JVMs and GNU addr2line.

#![cfg(target_os = "linux")]

mod addresses;
mod crash_logs;
mod debug_files;
mod gc_captures;
mod gc_forms;
mod gc_jdk8;
mod gc_jvms;
mod gc_shifts;
mod library;

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

/// A working folder with a cache of its own.
struct Scratch(TempDir);

struct Outcome {
    code: Option<i32>,
    stdout: String,
    stderr: String,
}

impl Scratch {
    fn new() -> Scratch {
        Scratch(TempDir::new().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), contents).unwrap();
    }

    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    /// The words of `arguments` are split at spaces.
    fn command(&self, program: impl AsRef<Path>, arguments: &str) -> Command {
        let mut command = Command::new(program.as_ref());
        command.current_dir(&self.0).args(arguments.split_whitespace());
        command
    }

    fn shell(&self, script: &str) -> String {
        tenure_testkit::stdout_of(self.command("sh", "-ec").arg(script))
    }

    fn tenure(&self, arguments: &str) -> Command {
        let mut command =
            self.command(tenure_testkit::under_test(env!("CARGO_BIN_EXE_tenure")), arguments);
        command.arg("--cache-dir").arg(self.path("cache"));
        command
    }

    fn run(&self, arguments: &str) -> Outcome {
        let output = self.tenure(arguments).output().unwrap();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Outcome {
            code: output.status.code(),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }

    fn json(&self, arguments: &str) -> Value {
        tenure_testkit::json_of(self.tenure(arguments).arg("--json"))
    }
}

fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap_or_else(|| panic!("not a list: {value}"))
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("not a number: {value}"))
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "no `{part}` in:\n{text}");
}
