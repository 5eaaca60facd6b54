//! What a dump takes from the service beside the pause: processors, huge pages and disk.

use std::fs;
use std::io::Read;
use std::process::Command;

use tenure_testkit::{Jdk, program};

use crate::support::*;

#[test]
fn the_reader_has_a_low_priority_and_its_cost_is_told() {
    let (Some(mut jvm), desk) = (subject(&["-Xmx256m"]), Desk::new()) else { return };
    order(&mut jvm, "block 50");
    let (mut dump, _) = held_snapshot(&desk, jvm.pid());
    let niceness = |task: fs::DirEntry| {
        let stat = fs::read_to_string(task.path().join("stat")).ok()?;
        stat.rsplit_once(") ")?.1.split(' ').nth(19 - 3)?.parse::<i32>().ok()
    };
    let tasks = fs::read_dir(format!("/proc/{}/task", dump.id())).unwrap().flatten();
    let own = rustix::process::getpriority_process(None).unwrap();
    assert_eq!(tasks.filter_map(niceness).max(), Some((own + 10).min(19)));
    dump.stdout.take().unwrap().read_to_end(&mut Vec::new()).unwrap();
    assert_says(
        String::from_utf8_lossy(&dump.wait_with_output().unwrap().stderr),
        &["of reading its copy"],
    );

    order(&mut jvm, &format!("spin {}", 2 * std::thread::available_parallelism().unwrap().get()));
    let cost = &desk.json(&format!("dump {} -o out", jvm.pid()))["cost"];
    assert!(cost["processor_wait_ms"].as_u64() > Some(0), "{cost}");
    assert!(cost["reading_ms"].as_u64() > Some(0) && cost["later_pauses_ms"].is_u64(), "{cost}");
}

#[test]
fn huge_pages_are_joined_again_or_their_loss_is_told() {
    let options = ["-Xmx256m", "-Xms256m", "-XX:+UseTransparentHugePages"];
    let (Some(mut jvm), desk) = (subject(&options), Desk::new()) else { return };
    order(&mut jvm, "block 100");
    let pid = jvm.pid();
    let huge_mib = || {
        let totals = fs::read_to_string(format!("/proc/{pid}/smaps_rollup")).unwrap();
        let line = totals.lines().find_map(|line| line.strip_prefix("AnonHugePages:")).unwrap();
        line.split_whitespace().next().unwrap().parse::<u64>().unwrap() >> 10
    };
    let before = huge_mib();
    let (dump, _) = held_snapshot(&desk, pid);
    order(&mut jvm, "scribble");
    let during = huge_mib();
    let said = String::from_utf8_lossy(&dump.wait_with_output().unwrap().stderr).into_owned();
    let after = huge_mib();
    println!("{before} MiB of huge pages, {during} during the snapshot, {after} after it");
    assert!(after >= before || said.contains("huge pages stay split"), "{before}, {after}: {said}");
}

#[test]
fn no_method_takes_the_last_of_a_disk() {
    let (Some(jdk), Some(unshare)) = (Jdk::any(), as_root().and(program("unshare"))) else {
        return;
    };
    let (desk, mut jvm) = (Desk::new(), subject_on(&jdk, &["-Xmx256m"]));
    order(&mut jvm, "block 55");
    // The dump would fit, but not beside the reserve of a twentieth.
    let size = desk.json(&format!("dump {} -o /dev/null", jvm.pid()))["bytes"].as_u64().unwrap();
    for (method, output) in
        [("snapshot", "-o small/out"), ("freeze", "-o small/out"), ("snapshot", "-o - >small/out")]
    {
        let script = format!(
            "mkdir -p small && mount -t tmpfs -o size={} none small && exec '{}' dump {} --method {method} {output}",
            size + size / 50,
            env!("CARGO_BIN_EXE_tenure"),
            jvm.pid()
        );
        let mut command: Command = desk.command(&unshare);
        assert_says(
            failure_of(command.args(["--mount", "sh", "-c", &script]), 1),
            &["would fill the disk"],
        );
    }
    order(&mut jvm, "ping");
}
