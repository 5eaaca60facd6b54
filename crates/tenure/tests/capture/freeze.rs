//! A process that we froze always runs again.

use std::process::Child;

use rustix::process::Signal;
use tenure_testkit::{Jvm, program};

use crate::support::*;

/// A dump into a pipe that nobody reads, and so a JVM that stays frozen.
fn held(desk: &Desk, jvm: &Jvm) -> Child {
    let dump = desk.spawn(&format!("dump {} -o - --method freeze", jvm.pid()));
    until("the JVM is frozen", || all_threads_are(jvm.pid(), 't'));
    dump
}

#[test]
fn the_jvm_runs_again_when_we_are_killed() {
    let Some(mut jvm) = subject(&[]) else { return };
    let desk = Desk::new();
    order(&mut jvm, "ballast 200000");
    for ending in [Signal::KILL, Signal::INT, Signal::TERM] {
        let mut dump = held(&desk, &jvm);
        signal(dump.id(), ending);
        dump.wait().unwrap();
        order(&mut jvm, "ping");
    }
}

#[test]
fn a_killed_dump_leaves_no_file() {
    let Some(mut jvm) = subject(&[]) else { return };
    let desk = Desk::new();
    order(&mut jvm, "ballast 2000000");
    let mut dump = desk.spawn(&format!("dump {} -o out --gz 9 --method freeze", jvm.pid()));
    until("the JVM is frozen", || all_threads_are(jvm.pid(), 't'));
    dump.kill().unwrap();
    dump.wait().unwrap();
    assert_eq!(desk.files(), [""; 0]);
    order(&mut jvm, "ping");
}

#[test]
fn the_jvm_runs_again_when_the_reader_stalls_or_leaves_and_after_ctrl_z() {
    let Some(mut jvm) = subject(&[]) else { return };
    let desk = Desk::new();
    order(&mut jvm, "ballast 200000");
    let dump = held(&desk, &jvm);
    signal(dump.id(), Signal::TSTP);
    order(&mut jvm, "ping");
    let id = dump.id();
    let draining = std::thread::spawn(|| dump.wait_with_output().unwrap());
    until("the Ctrl-Z takes effect", || all_threads_are(id, 'T'));
    signal(id, Signal::CONT);
    let output = draining.join().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert_says(String::from_utf8_lossy(&output.stderr), &["the JVM was let go"]);
    assert!(!output.stdout.ends_with(&[0x2c, 0, 0, 0, 0, 0, 0, 0, 0]));

    let mut dump = held(&desk, &jvm);
    drop(dump.stdout.take());
    assert_eq!(dump.wait().unwrap().code(), Some(1));
    order(&mut jvm, "ping");
}

#[test]
fn a_full_disk_frees_the_jvm_and_leaves_no_file() {
    let (Some(mut jvm), Some(unshare)) = (subject(&[]), as_root().and(program("unshare"))) else {
        return;
    };
    let desk = Desk::new();
    let script = r#"mkdir small && mount -t tmpfs -o size=64k none small || exit 9
        "$0" dump "$1" -o small/out --method "$2"; status=$?
        [ -z "$(ls -A small)" ] && umount small && rmdir small && exit $status; exit 8"#;
    for method in ["freeze", "jvm", "snapshot"] {
        let mut command = desk.command(&unshare);
        command.args(["--mount", "sh", "-c", script, env!("CARGO_BIN_EXE_tenure")]);
        command.args([&jvm.pid().to_string(), method]);
        assert_says(failure_of(&mut command, 1), &["would fill the disk"]);
        assert_eq!(children(jvm.pid()), [0; 0]);
        order(&mut jvm, "ping");
    }
}

#[test]
fn a_stopped_jvm_is_dumped_and_stays_stopped() {
    let Some(mut jvm) = subject(&[]) else { return };
    let desk = Desk::new();
    signal(jvm.pid(), Signal::STOP);
    until("the JVM stops", || all_threads_are(jvm.pid(), 'T'));
    assert_eq!(desk.json(&format!("dump {} -o out", jvm.pid()))["method"], "copy");
    assert_eq!(desk.count("out", "Order"), 1000);
    until("the JVM is as it was", || all_threads_are(jvm.pid(), 'T'));
    signal(jvm.pid(), Signal::CONT);
    order(&mut jvm, "ping");
}

#[test]
fn a_collection_is_waited_out_while_threads_come_and_go() {
    let Some(mut jvm) = subject(&[]) else { return };
    let desk = Desk::new();
    for line in ["ballast 100000", "collect 20", "spawn"] {
        order(&mut jvm, line);
    }
    for _ in 0..3 {
        let result = desk.json(&format!("dump {} -o out --force --method freeze", jvm.pid()));
        assert_eq!(result["partial"], false, "{result}");
        assert_eq!(desk.count("out", "Ballast"), 100_000);
    }
    order(&mut jvm, "ping");
}
