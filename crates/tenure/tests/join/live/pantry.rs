//! Runs `Pantry.java` under the agent, and dumps it.

#[allow(dead_code, reason = "shared with the tests of recordings")]
#[path = "../../profile/support.rs"]
pub mod support;

use std::path::PathBuf;

use serde_json::Value;
use tenure_testkit::{Jdk, Jvm, json_of, stdout_of};

use support::{Desk, Recorder, SMALL_HEAP};

/// A running `Pantry`, and a folder to work in.
pub struct Pantry {
    pub recorder: Option<Recorder>,
    pub jvm: Jvm,
    pub desk: Desk,
    /// For messages.
    pub name: String,
}

impl Pantry {
    pub fn start(jdk: &Jdk, options: &[&str]) -> Pantry {
        let jvm = jdk.start("join/Pantry.java", &[&[SMALL_HEAP], options].concat(), &[]);
        let name = format!("JDK {} {options:?}", jdk.version);
        Pantry { recorder: None, jvm, desk: Desk::new(), name }
    }

    /// With its JNI library.
    pub fn native(jdk: &Jdk, options: &[&str]) -> Option<Pantry> {
        let desk = Desk::new();
        let library =
            support::library_option(&jdk.native_library("join/pantry.c", &desk.path(""))?);
        let mut pantry = Pantry::start(jdk, &[options, &[&library]].concat());
        pantry.desk = desk;
        Some(pantry)
    }

    /// On JDK 25 a thread's first sample still comes after the default interval, so garbage uses
    /// that up.
    pub fn record(&mut self, arguments: &str) {
        let arguments = format!("{arguments} -o pantry.tenure");
        self.recorder = Some(self.desk.attach(self.jvm.pid(), &arguments));
        self.run("gc spill:8 gc");
    }

    /// Returns the last job's answer.
    pub fn run(&mut self, jobs: &str) -> String {
        let answers = jobs.split(' ').map(|job| {
            self.jvm.send(job);
            self.jvm.wait_for("DONE")
        });
        answers.fold(String::new(), |_, last| last)
    }

    /// Asks the agent to bring the heap up to date.
    pub fn publish(&self) {
        use std::io::{Read, Write};
        let path = tenure_recording::socket_path(self.jvm.pid());
        let mut socket = std::os::unix::net::UnixStream::connect(path).unwrap();
        writeln!(socket, "{}", tenure_recording::Request::Publish).unwrap();
        socket.read_to_end(&mut Vec::new()).unwrap();
    }

    pub fn dump(&self, options: &str) {
        let _ = std::fs::remove_file(self.file());
        self.text(&format!("dump {} {options} -o pantry.hprof", self.jvm.pid()));
    }

    /// A dump that the agent hears nothing of.
    pub fn jcmd_dump(&self) {
        let _ = std::fs::remove_file(self.file());
        self.jvm.jcmd(&["GC.heap_dump", self.file().to_str().unwrap()]);
    }

    pub fn file(&self) -> PathBuf {
        self.desk.path("pantry.hprof")
    }

    pub fn text(&self, arguments: &str) -> String {
        stdout_of(&mut self.desk.tenure(arguments))
    }

    /// Asks about the last dump.
    pub fn ask(&self, verb: &str, arguments: &str) -> Value {
        json_of(&mut self.desk.tenure(&format!("{verb} pantry.hprof {arguments} --json")))
    }
}

impl Drop for Pantry {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(tenure_recording::socket_path(self.jvm.pid()));
    }
}
