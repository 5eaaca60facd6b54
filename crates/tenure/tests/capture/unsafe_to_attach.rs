//! Where attaching would harm a JVM, it is read from outside.

use std::fs;
use std::process::Command;

use tenure_testkit::{Jdk, Jvm, fixture, program, stdout_of};

use crate::support::*;

fn assert_copied_for(jvm: &Jvm, reason: &str) {
    let result = Desk::new().json(&format!("dump {} -o out", jvm.pid()));
    assert_eq!(result["method"], "copy", "{result}");
    assert_says(&result["method_reason"], &[reason]);
}

#[test]
fn a_jvm_at_its_limit_of_threads_gets_no_listener() {
    let Some(()) = as_root() else { return };
    for jdk in Jdk::all() {
        let java = jdk.java(SUBJECT, &["-Xmx64m", "-XX:+UseSerialGC"], &[]);
        let mut limited = Command::new("prlimit");
        limited.arg("--nproc=60").arg(java.get_program()).args(java.get_args());
        let mut jvm = started(&jdk, as_user(fastrand::u32(40_000..60_000), &limited));
        order(&mut jvm, "threads");
        assert_copied_for(&jvm, "RLIMIT_NPROC");
        let said = Desk::new().failure(&format!("record -d 1 -o a.tenure {}", jvm.pid()));
        assert_says(said, &["no room for a thread"]);
        order(&mut jvm, "ping");
    }
}

#[test]
fn a_host_that_embeds_a_jvm_is_never_signalled() {
    let (Some(jdk), Some(cc), desk) = (Jdk::any(), program("cc"), Desk::new()) else { return };
    let (include, server) = (jdk.home.join("include"), jdk.home.join("lib/server"));
    let mut compile = desk.command(cc);
    compile
        .arg(fixture("capture/embedding_host.c"))
        .args(["-o", "host", "-ljvm", "-L"])
        .arg(&server);
    stdout_of(compile.arg("-I").arg(&include).arg("-I").arg(include.join("linux")));
    let mut command = Command::new(desk.path("host"));
    command.env("LD_LIBRARY_PATH", server);
    let mut host = started(&jdk, command);
    assert_copied_for(&host, "DisableAttachMechanism");
    assert_eq!(host.child.try_wait().unwrap(), None);
}

#[test]
fn a_flag_in_a_file_of_arguments_is_seen() {
    let (Some(jdk), desk) = (Jdk::get(21), Desk::new()) else { return };
    fs::write(desk.path("options"), "-XX:+DisableAttachMechanism -XX:-UsePerfData").unwrap();
    let mut jvm = subject_on(&jdk, &[&format!("@{}", desk.path("options").display())]);
    assert_copied_for(&jvm, "DisableAttachMechanism");
    // SIGQUIT would have printed a thread dump before this.
    jvm.send("ping");
    assert_eq!(jvm.wait_for(""), "DONE");
}

#[test]
fn a_full_heap_gets_no_first_attach() {
    for (version, collector) in [(8, "Parallel"), (11, "G1"), (17, "Serial"), (25, "G1")] {
        let Some(jdk) = Jdk::get(version) else { continue };
        let options = ["-Xmx16m", &format!("-XX:+Use{collector}GC")];
        let mut jvm = jdk.start(SUBJECT, &options, &[]);
        jvm.send("fill");
        jvm.wait_for("FULL");
        assert_copied_for(&jvm, "heap is full");
        order(&mut jvm, "");
    }
}

#[test]
fn a_recording_waits_for_a_jvm_that_is_starting() {
    for jdk in Jdk::all() {
        let desk = Desk::new();
        let mut java = jdk.java(SUBJECT, &["-Xms400m", "-XX:+AlwaysPreTouch"], &[]);
        java.stderr(fs::File::create(desk.path("errors")).unwrap());
        let mut jvm = Jvm::spawn(&jdk, java);
        desk.json(&format!("record -d 1ms -o a.tenure {}", jvm.pid()));
        order(&mut jvm, "ping");
        let errors = fs::read_to_string(desk.path("errors")).unwrap();
        assert!(!errors.contains("JVMTI"), "{errors}");
    }
}

#[test]
fn a_dump_waits_for_a_freeze_of_our_own() {
    let (Some(jvm), desk) = (subject(&[]), Desk::new()) else { return };
    for _ in 0..6 {
        let stacks = desk.spawn(&format!("threads {} --stacks-only --limit 1", jvm.pid()));
        let result = desk.json(&format!("dump {} -o /dev/null", jvm.pid()));
        assert_eq!(result["method"], "snapshot", "{result}");
        assert!(stacks.wait_with_output().unwrap().status.success());
    }
}

#[test]
fn virtual_threads_are_slowed_only_with_consent() {
    for version in [21, 25] {
        let (Some(jdk), desk) = (Jdk::get(version), Desk::new()) else { continue };
        let mut jvm = subject_on(&jdk, &[]);
        order(&mut jvm, "virtual");
        let result = desk.json(&format!("dump {} -o out", jvm.pid()));
        assert_eq!(result["method"], "copy");
        assert_says(&result["method_reason"], &["virtual thread", "twice as long"]);
        let record = format!("record -d 1ms -o a.tenure {}", jvm.pid());
        assert_says(desk.failure(&record), &["--allow-slowdown"]);
        assert!(!has_agent(jvm.pid()));
        desk.json(&format!("{record} --allow-slowdown"));
        assert!(has_agent(jvm.pid()));
    }
}
