//! The JVM's own dumper, consent, and `ps`.

use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Stdio};

use rustix::process::Signal;
use tenure_testkit::{Jdk, program};

use crate::support::*;

#[test]
fn every_jdk_writes_its_own_dump_and_is_listed() {
    for jdk in Jdk::all() {
        let (desk, mut jvm) = (Desk::new(), subject_on(&jdk, &[UNCOLLECTED]));
        order(&mut jvm, "garbage 500");
        let listed = desk.json("ps");
        let row = listed["jvms"].as_array().unwrap().iter().find(|row| row["pid"] == jvm.pid());
        let row = row.unwrap();
        assert_eq!((&row["main"], &row["collector"]), (&"Subject".into(), &"Serial".into()));
        let version = row["version"].as_str().unwrap().trim_start_matches("1.");
        assert!(version.starts_with(&jdk.version.to_string()), "{row}");

        desk.json(&format!("dump {} -o all --all --method jvm", jvm.pid()));
        let result = desk.json(&format!("dump {} -o live --method jvm", jvm.pid()));
        assert_eq!((&result["method"], &result["partial"]), (&"jvm".into(), &false.into()));
        assert!(result["pause_ms"].as_f64() > Some(0.0) && result["objects"].as_u64() > Some(4000));
        assert_eq!(desk.count("live", "Order"), 1000);
        assert_eq!((desk.count("all", "Garbage"), desk.count("live", "Garbage")), (500, 0));
        assert_eq!(desk.path("live").metadata().unwrap().permissions().mode() & 0o777, 0o600);
        assert_eq!(desk.files(), ["all", "live"]);
        assert_eq!(names_in(jvm.folder()), [""; 0]);
    }
}

#[test]
fn what_is_no_jvm_is_never_signalled() {
    let desk = Desk::new();
    // It catches SIGQUIT, as a JVM does.
    let script = "trap 'exit 9' QUIT; read line; exit 0";
    let mut shell = Command::new("sh").args(["-c", script]).stdin(Stdio::piped()).spawn().unwrap();
    for method in ["auto", "snapshot", "copy", "jvm", "freeze"] {
        let said = desk.failure(&format!("dump {} -o out --method {method}", shell.id()));
        assert_says(said, &["not a HotSpot JVM", "tenure ps"]);
    }
    assert_eq!(shell.wait().unwrap().code(), Some(0));
    assert_says(desk.failure("dump 2000000000 -o out"), &["no process 2000000000"]);
    assert_eq!(desk.files(), [""; 0]);
}

#[test]
fn a_jvm_that_sigquit_would_end_is_not_sent_it() {
    let Some(mut jvm) = subject(&["-Xrs"]) else { return };
    let desk = Desk::new();
    assert_eq!(desk.json(&format!("dump {} -o first", jvm.pid()))["method"], "snapshot");
    std::fs::remove_file(format!("/tmp/.java_pid{}", jvm.pid())).unwrap();
    assert_says(desk.failure(&format!("dump {} -o out --method jvm", jvm.pid())), &["-Xrs"]);
    order(&mut jvm, "ping");
}

#[test]
fn auto_copies_a_jvm_that_does_not_answer_and_a_named_method_never_falls_back() {
    let Some(jvm) = subject(&["-XX:+DisableAttachMechanism"]) else { return };
    let desk = Desk::new();
    for (method, offer) in [("snapshot", "--method copy"), ("jvm", "--method freeze")] {
        let said = desk.failure(&format!("dump {} -o out --method {method}", jvm.pid()));
        assert_says(said, &["DisableAttachMechanism", offer]);
    }
    assert_eq!(desk.json(&format!("dump {} -o out", jvm.pid()))["method"], "copy");
    assert_eq!(desk.count("out", "Order"), 1000);
}

#[test]
fn a_long_pause_needs_consent() {
    let Some(jdk) = Jdk::get(21) else { return };
    let (desk, mut jvm) =
        (Desk::new(), subject_on(&jdk, &["-Xmx3g", "-XX:-EnableDynamicAgentLoading"]));
    order(&mut jvm, "block 1500");
    // The copy must go to disk, which is slow.
    let said = desk.failure(&format!("dump {} -o out --max-memory 16m", jvm.pid()));
    assert_says(said, &["would stop JVM", "seconds", "--allow-pause"]);
    assert_eq!(desk.files(), [""; 0]);
    for consent in ["--max-memory 16m --allow-pause", "--method freeze"] {
        let result = desk.json(&format!("dump {} -o /dev/null {consent}", jvm.pid()));
        assert!(result["bytes"].as_u64() > Some(1500 << 20));
    }
    let Some(script) = program("script") else { return };
    let dump = format!(
        "'{}' dump {} -o /dev/null --max-memory 16m",
        env!("CARGO_BIN_EXE_tenure"),
        jvm.pid()
    );
    for (answer, status, said) in [("\n", 1, "no dump was taken"), ("y\n", 0, "stood still")] {
        let mut terminal = desk.command(&script);
        terminal.args(["--quiet", "--return", "--command", &dump, "/dev/null"]);
        let mut terminal = terminal.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut keys = terminal.stdin.take().unwrap();
        keys.write_all(answer.as_bytes()).unwrap();
        let output = terminal.wait_with_output().unwrap();
        assert_says(String::from_utf8_lossy(&output.stdout), &["Go on? [y/N]", said]);
        assert_eq!(output.status.code(), Some(status));
    }
}

#[test]
fn ctrl_c_removes_the_file_of_the_jvm() {
    let Some(mut jvm) = subject(&[]) else { return };
    order(&mut jvm, "ballast 2000000");
    // On a loaded machine the dump can end before the signal is sent.
    let interrupted = (0..10).any(|_| {
        let desk = Desk::new();
        let mut dump = desk.spawn(&format!("dump {} -o out --method jvm", jvm.pid()));
        let is_writing = || desk.files().iter().any(|it| desk.path(it).join("heap.hprof").exists());
        until("the JVM writes", || is_writing() || desk.path("out").exists());
        signal(dump.id(), Signal::INT);
        dump.wait().unwrap().signal() == Some(Signal::INT.as_raw()) && {
            assert!(desk.files().iter().all(|name| name == "out"), "{:?}", desk.files());
            desk.files().is_empty()
        }
    });
    assert!(interrupted);
    order(&mut jvm, "ping");
}

#[test]
fn the_dump_of_a_pid_is_kept_and_named_unless_there_is_no_cache() {
    let Some(jvm) = subject(&[]) else { return };
    let desk = Desk::new();
    let histo = |flags: &str| {
        let output = desk.tenure(&format!("histo {} --json{flags}", jvm.pid())).output().unwrap();
        assert_says(String::from_utf8_lossy(&output.stdout), &["Subject$Order"]);
        (String::from_utf8(output.stderr).unwrap(), names_in(&desk.path("cache/tenure-dumps")))
    };
    assert_eq!(histo(" --no-cache").1, [""; 0]);
    let (said, kept) = histo("");
    assert_eq!(kept.len(), 1);
    assert_says(said, &[desk.path("cache/tenure-dumps").join(&kept[0]).to_str().unwrap()]);
}
