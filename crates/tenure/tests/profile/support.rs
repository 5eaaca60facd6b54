//! Runs `tenure` and the workload, and reads the results.

use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStderr, Command, Output, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::TempDir;
use tenure_testkit::{Jdk, Jvm, fixture, json_of, stdout_of};

pub const WORKLOAD: &str = "agent/Workload.java";
pub const SMALL_HEAP: &str = "-Xmx64m";

/// A folder in which `tenure` runs.
pub struct Desk(TempDir);

impl Desk {
    pub fn new() -> Desk {
        Desk(TempDir::new().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// `arguments` are split at spaces.
    pub fn tenure(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_tenure"));
        command.current_dir(&self.0).env("TENURE_CACHE_DIR", self.path("cache"));
        command
            .env_remove("JAVA_TOOL_OPTIONS")
            .args(arguments.split_whitespace())
            .stdin(Stdio::null());
        command
    }

    /// `tenure record ARGUMENTS -- JAVA`.
    pub fn launch(&self, arguments: &str, java: &Command) -> Command {
        let mut command = self.tenure(&format!("record {arguments} --"));
        command.arg(java.get_program()).args(java.get_args());
        command
    }

    /// Returns once the recording runs.
    pub fn attach(&self, pid: u32, arguments: &str) -> Recorder {
        Recorder::start(self.tenure(&format!("record {pid} {arguments}")))
    }

    pub fn report(&self, file: &str) -> Value {
        json_of(&mut self.tenure(&format!("report {file} --json")))
    }

    /// The stacks of a recording with their bytes, as `export` writes them.
    pub fn stacks(&self, arguments: &str) -> Stacks {
        Stacks::parse(&stdout_of(&mut self.tenure(&format!("export {arguments} -o -"))))
    }

    /// The standard error of a command that must end with `status`.
    pub fn fails(&self, arguments: &str, status: i32) -> String {
        let output = self.tenure(arguments).output().unwrap();
        assert_eq!(output.status.code(), Some(status), "{arguments}: {output:?}");
        errors(&output)
    }

    /// Compiles a C or C++ file under `fixtures/agent`.
    pub fn library(&self, jdk: &Jdk, name: &str) -> Option<PathBuf> {
        jdk.native_library(&format!("agent/{name}"), self.0.path())
    }

    /// The option that loads the agent.
    pub fn agent(&self) -> String {
        json_of(&mut self.tenure("agent --json"))["option"].as_str().unwrap().to_owned()
    }
}

pub fn errors(output: &Output) -> String {
    String::from_utf8_lossy(&output.stderr).into_owned()
}

/// A running `tenure record PID`, killed when dropped.
pub struct Recorder {
    pub child: Child,
    errors: BufReader<ChildStderr>,
    pub said: String,
}

impl Recorder {
    pub fn start(mut command: Command) -> Recorder {
        let mut child = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
        let errors = BufReader::new(child.stderr.take().unwrap());
        let mut recorder = Recorder { child, errors, said: String::new() };
        recorder.wait_for("Recording pid");
        recorder
    }

    pub fn wait_for(&mut self, words: &str) {
        let from = self.said.len();
        while !self.said[from..].contains(words) {
            assert!(
                self.errors.read_line(&mut self.said).unwrap() > 0,
                "no `{words}` in: {}",
                self.said
            );
        }
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// Ctrl-C.
    pub fn stop(self) -> String {
        self.signal(Signal::INT);
        self.finish()
    }

    /// Waits for success, and returns standard error.
    pub fn finish(mut self) -> String {
        self.errors.read_to_string(&mut self.said).unwrap();
        assert!(self.child.wait().unwrap().success(), "{}", self.said);
        std::mem::take(&mut self.said)
    }
}

impl Drop for Recorder {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// A running workload.
pub struct Target(pub Jvm);

impl Target {
    pub fn start(jdk: &Jdk, options: &[&str]) -> Target {
        Target(jdk.start(WORKLOAD, options, &[]))
    }

    pub fn pid(&self) -> u32 {
        self.0.pid()
    }

    /// Runs jobs, and returns the bytes that the JVM counted for the last.
    pub fn run(&mut self, jobs: &str) -> f64 {
        let bytes = jobs.split(' ').map(|job| {
            self.0.send(job);
            self.0.wait_for("DONE").parse().unwrap()
        });
        bytes.fold(0.0, |_, last| last)
    }

    pub fn threads_named(&self, name: &str) -> usize {
        let threads = std::fs::read_dir(format!("/proc/{}/task", self.pid())).unwrap().flatten();
        let names =
            threads.filter_map(|thread| std::fs::read_to_string(thread.path().join("comm")).ok());
        names.filter(|found| found.trim() == name).count()
    }
}

impl Drop for Target {
    fn drop(&mut self) {
        // Only a JVM that exits in order removes it.
        let _ = std::fs::remove_file(tenure_recording::socket_path(self.pid()));
    }
}

pub struct Stacks(pub Vec<(Vec<String>, f64)>);

impl Stacks {
    pub fn parse(collapsed: &str) -> Stacks {
        let stack = |line: &str| {
            let (frames, bytes) = line.rsplit_once(' ').unwrap();
            (frames.split(';').map(str::to_owned).collect(), bytes.parse().unwrap())
        };
        Stacks(collapsed.lines().map(stack).collect())
    }

    /// The bytes of the stacks that have these frames in this order. A frame may be given without
    /// its line; `..` stands for any frames, and so do both ends.
    pub fn bytes(&self, pattern: &[&str]) -> f64 {
        let matching = self
            .0
            .iter()
            .filter(|(frames, _)| (0..frames.len()).any(|at| fits(&frames[at..], pattern)));
        matching.map(|(_, bytes)| bytes).sum()
    }

    #[track_caller]
    pub fn expect(&self, jdk: &Jdk, pattern: &[&str]) {
        let all =
            || self.0.iter().map(|(frames, _)| frames.join(";")).collect::<Vec<_>>().join("\n");
        assert!(self.bytes(pattern) > 0.0, "JDK {}: no {pattern:?} in\n{}", jdk.version, all());
    }
}

fn fits(frames: &[String], pattern: &[&str]) -> bool {
    match (frames, pattern) {
        (_, []) => true,
        (_, ["..", rest @ ..]) => (0..frames.len()).any(|at| fits(&frames[at..], rest)),
        ([frame, frames @ ..], [wanted, rest @ ..]) => {
            (frame == wanted || frame.split(" (").next() == Some(wanted)) && fits(frames, rest)
        }
        ([], _) => false,
    }
}

/// `function (file:line)`, for the line of a fixture that ends in `// mark`.
pub fn at(function: &str, file: &str, mark: &str) -> String {
    at_in("agent", function, file, mark)
}

pub fn at_in(folder: &str, function: &str, file: &str, mark: &str) -> String {
    let source = std::fs::read_to_string(fixture(&format!("{folder}/{file}"))).unwrap();
    let line = source.lines().position(|line| line.ends_with(&format!("// {mark}"))).unwrap();
    format!("{function} ({file}:{})", line + 1)
}

pub fn library_option(library: &Path) -> String {
    format!("-Dlibrary={}", library.display())
}

#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !holds() {
        assert!(Instant::now() < deadline, "never: {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

#[track_caller]
pub fn assert_near(what: &str, found: f64, truth: f64, tolerance: f64) {
    assert!((found / truth - 1.0).abs() <= tolerance, "{what}: {found} against {truth}");
}

pub fn as_root() -> Option<()> {
    rustix::process::geteuid().is_root().then_some(()).or_else(|| tenure_testkit::skip("root"))
}
