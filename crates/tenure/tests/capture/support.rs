//! The subject JVM, the command under test, and a plain look into a dump.

use std::ffi::OsStr;
use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Resource, Rlimit, Signal, getrlimit, kill_process, prlimit};
use serde_json::Value;
use tempfile::TempDir;
use tenure_hprof::read::{Input, Outline, Record, Records, Spool};
use tenure_testkit::{Jdk, Jvm, json_of, program, skip, stdout_of};

pub const SUBJECT: &str = "capture/Subject.java";
/// Keeps cores small.
const SMALL: [&str; 5] = [
    "-Xmx64m",
    "-XX:+UseSerialGC",
    "-XX:TieredStopAtLevel=1",
    "-XX:ReservedCodeCacheSize=8m",
    "-XX:CompressedClassSpaceSize=16m",
];

/// From JDK 20 on, a small code cache sets off collections.
pub const UNCOLLECTED: &str = "-XX:ReservedCodeCacheSize=128m";

/// A folder to run tenure in, with a cache of its own.
pub struct Desk(TempDir);

impl Desk {
    pub fn new() -> Desk {
        // Not the system's temporary folder, which may be in memory.
        Desk(TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// `arguments` are split at spaces.
    pub fn tenure(&self, arguments: &str) -> Command {
        let mut command = self.command(env!("CARGO_BIN_EXE_tenure"));
        command.args(arguments.split(' '));
        command
    }

    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.0).env("TENURE_CACHE_DIR", self.path("cache"));
        command
    }

    pub fn json(&self, arguments: &str) -> Value {
        json_of(self.tenure(arguments).arg("--json"))
    }

    /// What a command that must fail with status 1 says.
    pub fn failure(&self, arguments: &str) -> String {
        failure_of(&mut self.tenure(arguments), 1)
    }

    /// Starts a command whose output nobody reads yet.
    pub fn spawn(&self, arguments: &str) -> Child {
        self.tenure(arguments).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    }

    /// Everything here but the cache.
    pub fn files(&self) -> Vec<String> {
        names_in(self.0.path()).into_iter().filter(|name| name != "cache").collect()
    }

    /// How many instances of one of the subject's classes a dump holds.
    pub fn count(&self, dump: &str, class: &str) -> usize {
        let input =
            Input::open(&self.path(dump), &Spool::from(self.0.path()), &|_, _, _| {}).unwrap();
        let outline = Outline::read(&input).unwrap();
        let name = format!("Subject${class}");
        let wanted = outline.classes.iter().find(|it| outline.string(it.name).unwrap() == name);
        let (wanted, mut count) = (wanted.map(|class| class.id), 0);
        let mut records = Records::new(&input, outline.id_size);
        for segment in &outline.dumps[0].segments {
            records.enter(segment.clone());
            while let Some(record) = records.next_record().unwrap() {
                count += usize::from(
                    matches!(record, Record::Instance { class, .. } if Some(class) == wanted),
                );
            }
        }
        count
    }

    /// Ends the JVM by `end`, and brings its core here as `core`.
    pub fn kernel_core(&self, mut jvm: Jvm, end: impl FnOnce(&mut Jvm)) -> Option<()> {
        let most = getrlimit(Resource::Core).maximum;
        prlimit(Some(pid(jvm.pid())), Resource::Core, Rlimit { current: most, maximum: most })
            .unwrap();
        end(&mut jvm);
        // Not `wait`, which closes the JVM's input and so lets it exit.
        until("the JVM ends", || jvm.child.try_wait().unwrap().is_some());
        let core = (names_in(jvm.folder()).into_iter().find(|name| name.starts_with("core")))
            .or_else(|| {
                skip("kernel core in the working folder; see core_pattern and ulimit -c")
            })?;
        stdout_of(Command::new("mv").arg(jvm.folder().join(core)).arg(self.path("core")));
        Some(())
    }

    /// Takes a core of a process that lives on, as `core`.
    pub fn gcore(&self, pid: u32) -> Option<()> {
        stdout_of(self.command(program("gcore")?).arg(pid.to_string()));
        fs::rename(self.path(&format!("core.{pid}")), self.path("core")).unwrap();
        Some(())
    }
}

pub fn subject_on(jdk: &Jdk, options: &[&str]) -> Jvm {
    let unwarned = if jdk.version >= 21 { &["-XX:+EnableDynamicAgentLoading"][..] } else { &[] };
    let mut command = jdk.java(SUBJECT, &[&SMALL, unwarned, options].concat(), &[]);
    command.env("MALLOC_ARENA_MAX", "1");
    let mut jvm = Jvm::spawn(jdk, command);
    jvm.wait_for("READY");
    jvm
}

pub fn subject(options: &[&str]) -> Option<Jvm> {
    Some(subject_on(&Jdk::any()?, options))
}

/// Returns once the subject has done it, which also shows that it runs.
pub fn order(jvm: &mut Jvm, line: &str) {
    jvm.send(line);
    jvm.wait_for("DONE");
}

fn pid(number: u32) -> Pid {
    Pid::from_raw(number as i32).unwrap()
}

pub fn signal(number: u32, signal: Signal) {
    kill_process(pid(number), signal).unwrap();
}

/// Whether every thread has this state: `T` for stopped by a signal, `t` by a tracer.
pub fn all_threads_are(pid: u32, state: char) -> bool {
    fs::read_dir(format!("/proc/{pid}/task")).unwrap().flatten().all(|task| {
        let status = fs::read_to_string(task.path().join("status")).unwrap_or_default();
        status.contains(&format!("State:\t{state}"))
    })
}

/// Zombies too.
pub fn children(pid: u32) -> Vec<u32> {
    let is_child = |other: &u32| {
        let status = fs::read_to_string(format!("/proc/{other}/status")).unwrap_or_default();
        status.contains(&format!("PPid:\t{pid}\n"))
    };
    names_in(Path::new("/proc")).iter().filter_map(|it| it.parse().ok()).filter(is_child).collect()
}

pub fn has_agent(pid: u32) -> bool {
    fs::read_to_string(format!("/proc/{pid}/maps")).unwrap().contains("libtenure.so")
}

/// A snapshot into a pipe of which only the first byte is read, and the JVM's copy.
pub fn held_snapshot(desk: &Desk, pid: u32) -> (Child, u32) {
    let mut dump = desk.spawn(&format!("dump {pid} -o - --method snapshot"));
    if dump.stdout.as_mut().unwrap().read_exact(&mut [0]).is_err() {
        panic!("{:?}", dump.wait_with_output());
    }
    (dump, children(pid)[0])
}

pub fn until(what: &str, mut happened: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(300);
    while !happened() {
        assert!(Instant::now() < deadline, "waited in vain until {what}");
        std::thread::sleep(Duration::from_millis(2));
    }
}

pub fn failure_of(command: &mut Command, status: i32) -> String {
    let output = command.output().unwrap();
    let said = String::from_utf8_lossy(&output.stderr).into_owned();
    assert_eq!(output.status.code(), Some(status), "{command:?}: {said}");
    said
}

pub fn names_in(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut names: Vec<_> = entries.map(|it| it.file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

/// Runs a program as another user, who may still open any file.
pub fn as_user(user: u32, program: &Command) -> Command {
    let mut command = Command::new("setpriv");
    command.args([format!("--reuid={user}"), format!("--regid={user}")]);
    // Without this, access(2) ignores the capability, and JDK 8's launcher finds no JRE.
    command.arg("--securebits=+no_setuid_fixup");
    command.args(["--clear-groups", "--inh-caps=+dac_override", "--ambient-caps=+dac_override"]);
    command.arg(program.get_program()).args(program.get_args());
    command
}

pub fn started(jdk: &Jdk, command: Command) -> Jvm {
    let mut jvm = Jvm::spawn(jdk, command);
    jvm.wait_for("READY");
    jvm
}

pub fn as_root() -> Option<()> {
    rustix::process::geteuid().is_root().then_some(()).or_else(|| skip("root user"))
}

#[track_caller]
pub fn assert_says(said: impl ToString, parts: &[&str]) {
    let said = said.to_string();
    assert!(parts.iter().all(|part| said.contains(part)), "{parts:?} not all in: {said}");
}
