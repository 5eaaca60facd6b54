//! A running JVM that a test talks to by lines.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use tempfile::TempDir;

use crate::{Jdk, stdout_of};

/// Only a hung JVM takes this long, even on a loaded machine.
const OUTPUT_TIMEOUT: Duration = Duration::from_secs(600);

/// A JVM in a working folder of its own. It is killed when dropped.
pub struct Jvm {
    pub child: Child,
    jdk: Jdk,
    folder: TempDir,
    lines: Receiver<String>,
}

impl Jvm {
    pub fn spawn(jdk: &Jdk, mut command: Command) -> Jvm {
        let folder = TempDir::new().expect("a temporary folder");
        command.current_dir(&folder).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = command.spawn().unwrap_or_else(|error| panic!("{command:?}: {error}"));
        let stdout = BufReader::new(child.stdout.take().expect("piped above"));
        let (sender, lines) = mpsc::channel();
        std::thread::spawn(move || {
            stdout.lines().map_while(Result::ok).try_for_each(|line| sender.send(line))
        });
        Jvm { child, jdk: jdk.clone(), folder, lines }
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// The JVM's working folder, removed with it.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Writes a line to the JVM's standard input.
    pub fn send(&mut self, line: &str) {
        writeln!(self.child.stdin.as_ref().expect("piped at spawn"), "{line}")
            .expect("a running JVM");
    }

    /// Reads standard output up to a line that starts with `prefix`, and returns that line's rest.
    pub fn wait_for(&mut self, prefix: &str) -> String {
        let deadline = Instant::now() + OUTPUT_TIMEOUT;
        let mut seen = Vec::new();
        loop {
            match self.lines.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
                Ok(line) => match line.strip_prefix(prefix) {
                    Some(rest) => return rest.trim().to_owned(),
                    None => seen.push(line),
                },
                Err(error) => panic!(
                    "JDK {} never printed {prefix} ({error}):\n{}",
                    self.jdk.version,
                    seen.join("\n")
                ),
            }
        }
    }

    /// Runs the JDK's own `jcmd` on this JVM.
    pub fn jcmd(&self, arguments: &[&str]) -> String {
        let quick_start = ["-J-XX:TieredStopAtLevel=1", "-J-XX:+UseSerialGC"];
        stdout_of(
            self.jdk.tool("jcmd").args(quick_start).arg(self.pid().to_string()).args(arguments),
        )
    }
}

impl Drop for Jvm {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        // A killed JVM leaves its attach socket, which would mislead a later owner of this pid.
        let _ = std::fs::remove_file(format!("/tmp/.java_pid{}", self.pid()));
    }
}
