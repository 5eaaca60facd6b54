//! Where a snapshot would put the service at risk, there is none.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::process::Command;

use rustix::fs::OFlags;
use rustix::process::Signal;
use tenure_testkit::{Jdk, Jvm, fixture, json_of, program, stdout_of};

use crate::cage::{Cage, MIB};
use crate::support::*;

/// A named snapshot fails for this reason, and `auto` turns to a copy and gives it.
fn assert_refused(jvm: &mut Jvm, reason: &str) {
    let desk = Desk::new();
    let said = desk.failure(&format!("dump {} -o out --method snapshot", jvm.pid()));
    assert_says(said, &[reason, "--method copy"]);
    assert_eq!(desk.files(), [""; 0]);
    let result = desk.json(&format!("dump {} -o out --allow-pause", jvm.pid()));
    assert_eq!((&result["method"], &result["agent_loaded"]), (&"copy".into(), &false.into()));
    assert_says(&result["method_reason"], &[reason]);
    assert_eq!(desk.count("out", "Order"), 1000);
    assert!(!has_agent(jvm.pid()));
    order(jvm, "ping");
}

#[test]
fn a_shared_heap_is_never_forked() {
    let desk = Desk::new();
    let on_file = format!("-XX:AllocateHeapAt={}", desk.path("").display());
    let zgc = ["-XX:-UseSerialGC", "-XX:+UseZGC"];
    for (version, options) in [(17, &zgc[..]), (25, &zgc), (21, &[&on_file])] {
        let Some(jdk) = Jdk::get(version) else { continue };
        assert_refused(&mut subject_on(&jdk, options), "shared memory");
    }
}

#[test]
fn a_jvm_that_forbids_agents_writes_its_own_dump() {
    let Some(jdk) = Jdk::get(21) else { return };
    let mut jvm = subject_on(&jdk, &["-XX:-EnableDynamicAgentLoading"]);
    assert_refused(&mut jvm, "EnableDynamicAgentLoading");
}

#[test]
fn a_jvm_that_reads_directly_from_a_disk_is_never_forked() {
    let (Some(jdk), desk) = (Jdk::any(), Desk::new()) else { return };
    fs::write(desk.path("data"), "").unwrap();
    let direct = OFlags::DIRECT.bits() as i32;
    let mut command = jdk.java(SUBJECT, &["-Xmx64m"], &[]);
    command
        .stderr(File::options().read(true).custom_flags(direct).open(desk.path("data")).unwrap());
    let mut jvm = Jvm::spawn(&jdk, command);
    jvm.wait_for("READY");
    assert_refused(&mut jvm, "O_DIRECT");
}

#[test]
fn a_jvm_whose_heap_is_full_is_dumped_again_without_a_collection() {
    for jdk in Jdk::all() {
        let desk = Desk::new();
        let log = desk.path("gc.log");
        let option = if jdk.version == 8 { "-Xloggc:" } else { "-Xlog:gc:" };
        let mut jvm =
            subject_on(&jdk, &["-Xmx8m", UNCOLLECTED, &format!("{option}{}", log.display())]);
        desk.json(&format!("dump {} -o first", jvm.pid()));
        jvm.send("fill");
        jvm.wait_for("FULL");
        let collections = || fs::read_to_string(&log).unwrap().matches("Full").count();
        let before = collections();
        assert!(before > 0);
        let result = desk.json(&format!("dump {} -o out", jvm.pid()));
        assert_eq!(collections(), before, "{result}");
        assert!(desk.count("out", "Ballast") > 100_000, "{result}");
        order(&mut jvm, "");
        order(&mut jvm, "ping");
    }
}

#[test]
fn a_jvm_that_may_not_fork_is_copied() {
    let (Some(jdk), Some(cc), desk) = (Jdk::any(), program("cc"), Desk::new()) else { return };
    stdout_of(desk.command(cc).arg(fixture("capture/no_fork.c")).args(["-o", "no_fork"]));
    let java = jdk.java(SUBJECT, &["-Xmx64m"], &[]);
    let mut command = Command::new(desk.path("no_fork"));
    command.arg(java.get_program()).args(java.get_args());
    let mut jvm = Jvm::spawn(&jdk, command);
    jvm.wait_for("READY");
    let result = desk.json(&format!("dump {} -o out", jvm.pid()));
    assert_eq!((&result["method"], &result["agent_loaded"]), (&"copy".into(), &false.into()));
    assert_says(&result["method_reason"], &["seccomp filter forbids a fork"]);
    order(&mut jvm, "ping");
}

#[test]
fn a_limit_that_cannot_be_seen_is_not_taken_for_none() {
    let (Some(jdk), Some(unshare)) = (Jdk::any(), as_root().and(program("unshare"))) else {
        return;
    };
    let hidden = |program: &Command| {
        let script = r#"umount -R /sys/fs/cgroup && exec "$@""#;
        let mut command = Command::new(&unshare);
        command.args(["--cgroup", "--mount", "sh", "-c", script, "sh"]);
        command.arg(program.get_program()).args(program.get_args());
        command
    };
    let mut jvm = Jvm::spawn(&jdk, hidden(&jdk.java(SUBJECT, &["-Xmx64m"], &[])));
    jvm.wait_for("READY");
    let dump = Desk::new()
        .tenure(&format!("dump {} -o /dev/null --no-cache --method snapshot", jvm.pid()));
    assert_says(failure_of(&mut hidden(&dump), 1), &["its memory limit is unknown"]);
}

#[test]
fn a_full_cgroup_gets_no_copy_and_one_that_fills_up_loses_it_in_time() {
    let (Some(jdk), Some(cage)) = (Jdk::any(), Cage::new()) else { return };
    let (desk, mut jvm) = (Desk::new(), cage.start(&jdk));
    cage.leave(100 * MIB);
    assert_refused(&mut jvm, "the JVM's cgroup has");

    cage.leave(200 * MIB);
    let (dump, _) = held_snapshot(&desk, jvm.pid());
    order(&mut jvm, "scribble");
    assert_eq!(children(jvm.pid()), [0; 0]);
    let output = dump.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert_says(String::from_utf8_lossy(&output.stderr), &["cgroup came down to", "given up"]);

    // A copy that nobody watches is not kept either.
    let (dump, _) = held_snapshot(&desk, jvm.pid());
    signal(dump.id(), Signal::STOP);
    order(&mut jvm, "scribble");
    until("the copy is reaped", || children(jvm.pid()).is_empty());
    signal(dump.id(), Signal::CONT);
    let output = dump.wait_with_output().unwrap();
    assert_says(String::from_utf8_lossy(&output.stderr), &["tenure was stopped"]);
    assert_says(cage.read(2), &["oom_kill 0"]);
    order(&mut jvm, "ping");
}

#[test]
fn a_dump_to_tmpfs_never_fills_the_cgroup_that_it_shares_with_the_jvm() {
    let (Some(jdk), Some(cage)) = (Jdk::any(), Cage::new()) else { return };
    // Docker's is so small that it would be full first.
    if rustix::fs::statvfs("/dev/shm").is_ok_and(|it| it.f_bavail * it.f_frsize < 256 * MIB) {
        return writeln!(std::io::stderr(), "SKIPPED: /dev/shm is small").unwrap();
    }
    let (memory, mut jvm) = (tempfile::TempDir::new_in("/dev/shm").unwrap(), cage.start(&jdk));
    // Too little for a snapshot, and for the dump; then enough to begin one.
    for room in [100, 220] {
        cage.leave(room * MIB);
        let out = memory.path().join("out");
        let dump = format!("dump {} -o {} --allow-pause --no-cache", jvm.pid(), out.display());
        assert_says(
            failure_of(&mut cage.inside(&Desk::new().tenure(&dump)), 1),
            &["tmpfs", "disk"],
        );
        assert_eq!(names_in(memory.path()), [""; 0]);
        until("the copy is reaped", || children(jvm.pid()).is_empty());
    }
    assert_says(cage.read(2), &["oom_kill 0"]);
    order(&mut jvm, "ping");
}

#[test]
fn a_report_in_the_cgroup_of_the_jvm_leaves_it_alive() {
    let (Some(jdk), Some(cage)) = (Jdk::any(), Cage::new()) else { return };
    let (desk, mut jvm) = (Desk::new(), cage.start(&jdk));
    order(&mut jvm, "block 1");
    // Their analysis would take about 200 MiB.
    order(&mut jvm, "ballast 4000000");
    cage.leave(130 * MIB);
    let report = desk.tenure(&format!("report {} --allow-pause --json", jvm.pid()));
    let result = json_of(cage.inside(&report).env("TENURE_CACHE_DIR", desk.path("cache")));
    assert_eq!(result["suspects"][0]["holder"], "Subject.ballast");
    assert_says(cage.read(2), &["oom_kill 0"]);
    order(&mut jvm, "ping");
}
