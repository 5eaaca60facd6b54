//! On real JVMs.

mod harmless;
mod samples;
#[allow(dead_code, reason = "shared with the tests of recordings")]
#[path = "../../profile/support.rs"]
mod support;

use std::path::PathBuf;

use serde_json::Value;
use tenure_testkit::{Jdk, Jvm, fixture, json_of, stdout_of};

use crate::{list, number};
use support::{Desk, Recorder, SMALL_HEAP};

const MIB: f64 = 1_048_576.0;

/// A running `Pantry`, and a folder to work in.
struct Pantry {
    recorder: Option<Recorder>,
    jvm: Jvm,
    desk: Desk,
    /// For messages.
    name: String,
}

impl Pantry {
    fn start(jdk: &Jdk, options: &[&str]) -> Pantry {
        let jvm = jdk.start("join/Pantry.java", &[&[SMALL_HEAP], options].concat(), &[]);
        let name = format!("JDK {} {options:?}", jdk.version);
        Pantry { recorder: None, jvm, desk: Desk::new(), name }
    }

    /// The collection makes every thread take up the interval.
    fn record(&mut self, arguments: &str) {
        let arguments = format!("{arguments} -o pantry.tenure");
        self.recorder = Some(self.desk.attach(self.jvm.pid(), &arguments));
        self.run("gc");
    }

    /// Returns the last job's answer.
    fn run(&mut self, jobs: &str) -> String {
        let answers = jobs.split(' ').map(|job| {
            self.jvm.send(job);
            self.jvm.wait_for("DONE")
        });
        answers.fold(String::new(), |_, last| last)
    }

    /// Asks the agent to bring the heap up to date.
    fn publish(&self) {
        use std::io::{Read, Write};
        let path = tenure_recording::socket_path(self.jvm.pid());
        let mut socket = std::os::unix::net::UnixStream::connect(path).unwrap();
        writeln!(socket, "{}", tenure_recording::Request::Publish).unwrap();
        socket.read_to_end(&mut Vec::new()).unwrap();
    }

    fn dump(&self, options: &str) {
        let _ = std::fs::remove_file(self.file());
        self.publish();
        self.text(&format!("dump {} {options} -o pantry.hprof", self.jvm.pid()));
    }

    /// A dump that the agent hears nothing of.
    fn jcmd_dump(&self) {
        let _ = std::fs::remove_file(self.file());
        self.jvm.jcmd(&["GC.heap_dump", self.file().to_str().unwrap()]);
    }

    fn file(&self) -> PathBuf {
        self.desk.path("pantry.hprof")
    }

    fn text(&self, arguments: &str) -> String {
        stdout_of(&mut self.desk.tenure(arguments))
    }

    /// Asks about the last dump.
    fn ask(&self, verb: &str, arguments: &str) -> Value {
        json_of(&mut self.desk.tenure(&format!("{verb} pantry.hprof {arguments} --json")))
    }
}

impl Drop for Pantry {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(tenure_recording::socket_path(self.jvm.pid()));
    }
}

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
