//! Starts the program that holds and leaks things through JNI, and reads reports about it.

use std::process::Command;

use serde_json::Value;
use tenure_testkit::{Jdk, Jvm};

use crate::support::*;

pub fn border_command(desk: &Desk, jdk: &Jdk, options: &[&str]) -> Option<Command> {
    let library = library_option(&desk.library(jdk, "border.c")?);
    let late = format!("-Dlate={}", desk.library(jdk, "late.cpp")?.display());
    let options = [&[SMALL_HEAP, &library, &late], options].concat();
    Some(jdk.java("agent/Border.java", &options, &[]))
}

pub fn ready(jdk: &Jdk, command: Command) -> Target {
    let mut target = Target(Jvm::spawn(jdk, command));
    target.0.wait_for("READY");
    target
}

pub fn border(desk: &Desk, jdk: &Jdk, options: &[&str]) -> Option<Target> {
    Some(ready(jdk, border_command(desk, jdk, options)?))
}

/// The report of a recording during some jobs.
pub fn recorded(desk: &Desk, target: &mut Target, arguments: &str, jobs: &str) -> Value {
    let recorder = desk.attach(target.pid(), &format!("{arguments} -o a.tenure"));
    target.run(jobs);
    recorder.stop();
    let report = desk.report("a.tenure");
    assert_eq!(report["partial"], false, "{}", report["warnings"]);
    report
}

pub fn in_c(function: &str, mark: &str) -> String {
    at(function, "border.c", mark)
}

/// The rows of a list whose stacks have these frames, outermost first, as for [`Stacks::bytes`].
pub fn rows<'a>(list: &'a Value, pattern: &[&str]) -> Vec<&'a Value> {
    let has = |row: &&Value| Stacks(vec![(frames(row), 1.0)]).bytes(pattern) > 0.0;
    list.as_array().unwrap().iter().filter(has).collect()
}

pub fn total(list: &Value, pattern: &[&str], key: &str) -> f64 {
    rows(list, pattern).iter().map(|row| row[key].as_f64().unwrap()).sum()
}

#[track_caller]
pub fn expect(jdk: &Jdk, list: &Value, pattern: &[&str], key: &str, wanted: f64) {
    let all = || {
        let rows = list.as_array().unwrap().iter().take(12);
        rows.map(|row| format!("{} {}\n", row[key], frames(row).join(";"))).collect::<String>()
    };
    assert_eq!(total(list, pattern, key), wanted, "JDK {}: {pattern:?} in\n{}", jdk.version, all());
}

fn frames(row: &Value) -> Vec<String> {
    let label = |frame: &Value| {
        let function = frame["function"].as_str().unwrap();
        let file = frame["file"].as_str().and_then(|file| file.rsplit('/').next());
        match file.zip(frame["line"].as_u64()) {
            Some((file, line)) => format!("{function} ({file}:{line})"),
            None => function.to_owned(),
        }
    };
    row["stack"].as_array().unwrap().iter().rev().map(label).collect()
}
