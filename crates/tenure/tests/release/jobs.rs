//! The commands for a running JVM, each with a check of its answer.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use serde_json::Value;
use tenure_testkit::{Jvm, json_of};

pub const SUBJECT: &str = "capture/Subject.java";

/// Somebody's way to run tenure on a JVM that runs [`SUBJECT`].
pub struct Operator<'a> {
    pub tenure: &'a dyn Fn() -> Command,
    /// The JVM's pid and a folder for files, as this tenure sees them.
    pub pid: u32,
    pub out: &'a Path,
}

impl Operator<'_> {
    /// `arguments` are split at spaces, and may have `PID` and `OUT`.
    pub fn command(&self, arguments: &str) -> Command {
        let (mut command, pid) = ((self.tenure)(), self.pid.to_string());
        let fill =
            |word: &str| word.replace("PID", &pid).replace("OUT", self.out.to_str().unwrap());
        command.args(arguments.split(' ').map(fill));
        command
    }

    pub fn json(&self, arguments: &str) -> Value {
        json_of(self.command(arguments).arg("--json"))
    }

    #[track_caller]
    pub fn is_refused(&self, arguments: &str, words: &[&str]) {
        let output = self.command(arguments).output().unwrap();
        let said = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.code(), Some(1), "{arguments}: {said}");
        assert!(words.iter().all(|word| said.contains(word)), "{words:?} not all in: {said}");
    }

    pub fn does_everything(&self, jvm: &mut Jvm) {
        self.looks();
        for method in ["jvm", "freeze", "copy", "snapshot"] {
            assert_eq!(self.dumps(&format!("--method {method}")), method);
        }
        self.reports(jvm);
        self.records(jvm);
    }

    pub fn looks(&self) {
        let listed = self.json("ps");
        let row = find(&listed["jvms"], "pid", self.pid);
        assert!(row["main"] == "Subject" && row["heap_used"].is_u64(), "{row}");
        let account = self.json("rss PID");
        let bytes = |value: &Value| value.as_f64().unwrap();
        assert!(bytes(&account["unexplained"]) < bytes(&account["rss"]) / 5.0, "{account:#}");
        assert!(bytes(&find(&account["parts"], "name", "java_heap")["resident"]) > 0.0);
        // Seen from outside any container, the subject has the cgroup of this test.
        let own_pid = tenure_process::Pid(std::process::id());
        let has_cgroup =
            tenure_process::CgroupPlace::of(own_pid, tenure_process::Controller::Memory)
                .is_some_and(|place| {
                    place.version == 1 || place.folder.join("memory.current").exists()
                });
        assert_eq!(account["cgroup"]["usage"].is_u64(), has_cgroup, "{account:#}");
    }

    /// Gives the method that was used.
    pub fn dumps(&self, options: &str) -> Value {
        let dumped = self.json(&format!("dump PID -o OUT/heap.hprof --force {options}"));
        assert_eq!(dumped["partial"], false, "{dumped:#}");
        let classes = &self.json("histo OUT/heap.hprof")["classes"];
        assert_eq!(find(classes, "name", "Subject$Order")["count"], 1000);
        dumped["method"].clone()
    }

    pub fn reports(&self, jvm: &mut Jvm) {
        order(jvm, "block 8");
        let report = self.json("report PID --allow-pause");
        let steps = report["suspects"][0]["path"]["steps"].as_array().unwrap();
        assert!(steps.iter().any(|step| step["via"] == "block"), "{report:#}");
    }

    pub fn records(&self, jvm: &mut Jvm) {
        let mut record =
            self.command("record PID -e alloc,nativemem,jni -d 1 -i 16k -o OUT/app.tenure");
        let mut recorder = record.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
        while recorder.try_wait().unwrap().is_none() {
            order(jvm, "garbage 100000");
            std::thread::sleep(Duration::from_millis(20));
        }
        let output = recorder.wait_with_output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        self.finds_the_garbage("OUT/app.tenure");
    }

    pub fn finds_the_garbage(&self, recording: &str) {
        let report = self.json(&format!("report {recording}"));
        let site = find(&report["alloc"]["sites"], "class", "Subject$Garbage");
        assert_eq!(site["stack"][0]["function"], "Subject.obey");
    }

    /// `java` runs the subject.
    pub fn launches(&self, java: &Command) {
        let mut record = self.command("record -i 16k -o OUT/launch.tenure --");
        record.arg(java.get_program()).args(java.get_args());
        let mut recorder = record.stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
        std::io::Write::write_all(&mut recorder.stdin.take().unwrap(), b"garbage 3000000\n")
            .unwrap();
        assert!(recorder.wait().unwrap().success());
        self.finds_the_garbage("OUT/launch.tenure");
    }
}

pub fn order(jvm: &mut Jvm, line: &str) {
    jvm.send(line);
    jvm.wait_for("DONE");
}

#[track_caller]
fn find<'a>(rows: &'a Value, key: &str, value: impl Into<Value>) -> &'a Value {
    let value = value.into();
    let found = rows.as_array().unwrap().iter().find(|row| row[key] == value);
    found.unwrap_or_else(|| panic!("no {key} is {value} in {rows:#}"))
}
