//! tenure among the tools that users have already: JFR, coding agents, CI and the shell.

#![cfg(target_os = "linux")]

mod budgets;
mod jfr;
mod mcp;
mod shell;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use serde_json::Value;
use tenure_testkit::{Jdk, json_of, stdout_of, under_test};

/// A folder to run commands in, which has their cache too.
struct Desk(PathBuf);

/// Has 0.hprof to 3.hprof of Seasons.java.
fn seasons() -> Option<&'static Desk> {
    static DESK: OnceLock<Option<Desk>> = OnceLock::new();
    let run = || {
        let desk = Desk::new("seasons");
        stdout_of(Jdk::get(17)?.java("heap/Seasons.java", &["-Xmx128m"], &[]).current_dir(&desk.0));
        Some(desk)
    };
    DESK.get_or_init(run).as_ref()
}

fn binary() -> PathBuf {
    under_test(env!("CARGO_BIN_EXE_tenure"))
}

impl Desk {
    fn new(name: &str) -> Desk {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("tools").join(name);
        let _ = std::fs::remove_dir_all(&folder);
        std::fs::create_dir_all(&folder).unwrap();
        Desk(folder)
    }

    /// It finds `tenure` on its path.
    fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let path =
            format!("{}:{}", binary().parent().unwrap().display(), std::env::var("PATH").unwrap());
        let mut command = Command::new(program);
        command
            .current_dir(&self.0)
            .env("TENURE_CACHE_DIR", self.0.join("cache"))
            .env("PATH", path);
        command
    }

    fn text(&self, script: &str) -> String {
        stdout_of(self.command("bash").args(["-ec", script]))
    }

    fn json(&self, script: &str) -> Value {
        json_of(self.command("bash").args(["-ec", &format!("{script} --json")]))
    }

    /// The standard error of a command that must end with `status`.
    fn fails(&self, status: i32, script: &str) -> String {
        let output = self.command("bash").args(["-c", script]).output().unwrap();
        assert_eq!(output.status.code(), Some(status), "{script}: {output:?}");
        String::from_utf8(output.stderr).unwrap()
    }
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "no `{part}` in:\n{text}");
}

fn rows(list: &Value) -> &[Value] {
    list.as_array().unwrap_or_else(|| panic!("no list: {list}"))
}
