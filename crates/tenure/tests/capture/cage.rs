//! Cgroups that a test makes for its own processes.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use tenure_testkit::{Jdk, Jvm};

use crate::support::*;

pub const MIB: u64 = 1 << 20;

/// A fresh memory cgroup below our own.
pub struct Cage {
    pub folder: PathBuf,
    /// Of the limit, the usage and the count of kills.
    files: [&'static str; 3],
}

impl Cage {
    pub fn new() -> Option<Cage> {
        let own = fs::read_to_string("/proc/self/cgroup").unwrap();
        let versions = [
            (
                ":memory:/",
                "memory",
                ["memory.limit_in_bytes", "memory.usage_in_bytes", "memory.oom_control"],
            ),
            ("0::/", "", ["memory.max", "memory.current", "memory.events"]),
        ];
        let cage = versions.into_iter().find_map(|(line, mount, files)| {
            let parent = own.split_once(line)?.1.lines().next().unwrap_or_default();
            let name = format!("tenure-test-{}", fastrand::u32(..));
            let folder = Path::new("/sys/fs/cgroup").join(mount).join(parent).join(name);
            folder.parent()?.join(files[1]).exists().then_some(())?;
            fs::create_dir(&folder).ok()?;
            Some(Cage { folder, files }).filter(|cage| cage.folder.join(files[0]).exists())
        });
        // Few containers allow one, so this is no failure in CI.
        let note = "SKIPPED: no cgroup can be made; tenure-process tests on mock files";
        cage.or_else(|| writeln!(std::io::stderr(), "{note}").ok().and(None))
    }

    /// In a guest, where the test runs in the root of version 2.
    pub fn at(path: &str) -> Cage {
        let folder = Path::new("/sys/fs/cgroup").join(path);
        fs::create_dir(&folder).unwrap();
        Cage { folder, files: ["memory.max", "memory.current", "memory.events"] }
    }

    pub fn set(&self, file: &str, value: impl ToString) {
        fs::write(self.folder.join(file), value.to_string()).unwrap();
    }

    pub fn inside(&self, program: &Command) -> Command {
        let mut command = Command::new("sh");
        command.args(["-c", r#"echo $$ > "$0/cgroup.procs" && exec "$@""#]).arg(&self.folder);
        command.arg(program.get_program()).args(program.get_args());
        command
    }

    /// A subject with 300 MiB that it can rewrite.
    pub fn start(&self, jdk: &Jdk) -> Jvm {
        let java = jdk.java(SUBJECT, &["-Xmx512m", "-XX:+UseSerialGC"], &[]);
        let mut jvm = Jvm::spawn(jdk, self.inside(&java));
        jvm.wait_for("READY");
        order(&mut jvm, "block 300");
        jvm
    }

    pub fn read(&self, file: usize) -> String {
        fs::read_to_string(self.folder.join(self.files[file])).unwrap()
    }

    pub fn leave(&self, room: u64) {
        let usage: u64 = self.read(1).trim().parse().unwrap();
        fs::write(self.folder.join(self.files[0]), (usage + room).to_string()).unwrap();
    }
}

impl Drop for Cage {
    fn drop(&mut self) {
        until("the cgroup is empty", || fs::remove_dir(&self.folder).is_ok());
    }
}
