//! The service survives a snapshot, however that ends, and nothing of the copy stays.

use std::fs;
use std::io::{BufRead, BufReader, Read};
use std::time::{Duration, Instant};

use rustix::process::Signal;
use tenure_testkit::{Jdk, Jvm};

use crate::support::*;

const END_OF_DUMP: [u8; 9] = [0x2c, 0, 0, 0, 0, 0, 0, 0, 0];

fn has_ended(pid: u32) -> bool {
    fs::read_to_string(format!("/proc/{pid}/status")).map_or(true, |it| it.contains("State:\tZ"))
}

fn open_files(pid: u32) -> Vec<String> {
    let links = fs::read_dir(format!("/proc/{pid}/fd")).unwrap().flatten();
    links.filter_map(|link| Some(link.path().read_link().ok()?.display().to_string())).collect()
}

fn resident_mib(pid: u32) -> u64 {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let kib = status.split_once("RssAnon:").unwrap().1.split_whitespace().next().unwrap();
    kib.parse::<u64>().unwrap() >> 10
}

#[test]
fn auto_takes_a_snapshot_on_every_jdk_and_says_what_it_did() {
    for jdk in Jdk::all() {
        // From 20 on, a small code cache sets off collections, which would take the garbage.
        let options = ["-Xcheck:jni", "-XX:ReservedCodeCacheSize=128m"];
        let (desk, mut jvm) = (Desk::new(), subject_on(&jdk, &options));
        order(&mut jvm, "garbage 500");
        let first = desk.tenure(&format!("dump {} -o live", jvm.pid())).output().unwrap();
        assert_says(String::from_utf8_lossy(&first.stderr), &["Loaded the agent", "It stays"]);
        let said = String::from_utf8_lossy(&first.stdout);
        assert_says(said, &["stood still for", "method snapshot: it can be forked safely"]);
        let result = desk.json(&format!("dump {} -o all --all", jvm.pid()));
        assert_eq!((&result["method"], &result["partial"]), (&"snapshot".into(), &false.into()));
        assert_eq!(
            (&result["agent_loaded"], &result["roots_guessed"]),
            (&false.into(), &false.into())
        );
        assert!(result["pause_ms"].as_f64() > Some(0.0));
        assert_eq!((desk.count("live", "Order"), desk.count("all", "Order")), (1000, 1000));
        assert_eq!((desk.count("all", "Garbage"), desk.count("live", "Garbage")), (500, 0));
        assert_eq!(children(jvm.pid()), [0; 0]);
        assert_eq!(names_in(jvm.folder()), [""; 0]);
        jvm.send("ping");
        assert_eq!(jvm.wait_for(""), "DONE");
    }
}

#[test]
fn the_copy_holds_no_file_of_the_jvm_and_keeps_its_moment() {
    let Some(mut jvm) = subject(&[]) else { return };
    let desk = Desk::new();
    order(&mut jvm, "ballast 200000");
    order(&mut jvm, "sockets 400");
    let (dump, copy) = held_snapshot(&desk, jvm.pid());
    until("the copy has one descriptor", || open_files(copy).len() == 1);
    let (pipe, theirs) = (open_files(copy).remove(0), open_files(jvm.pid()));
    assert!(pipe.starts_with("pipe:") && theirs.len() > 400 && !theirs.contains(&pipe), "{pipe}");
    let maps_counters =
        |pid| fs::read_to_string(format!("/proc/{pid}/maps")).unwrap().contains("hsperfdata");
    until("the copy has unmapped the JVM's files", || {
        maps_counters(jvm.pid()) && !maps_counters(copy)
    });
    assert_eq!(fs::read_to_string(format!("/proc/{copy}/oom_score_adj")).unwrap(), "1000\n");
    assert!(desk.json("ps")["jvms"].as_array().unwrap().iter().all(|row| row["pid"] != copy));
    order(&mut jvm, "ballast 100000");
    let output = dump.wait_with_output().unwrap();
    assert!(output.status.success());
    fs::write(desk.path("out"), [b"J", &*output.stdout].concat()).unwrap();
    assert_eq!(desk.count("out", "Ballast"), 200_000);
    assert_eq!(children(jvm.pid()), [0; 0]);
}

#[test]
fn the_copy_lets_go_of_what_is_unused_and_of_what_has_been_read() {
    let Some(mut jvm) = subject(&["-Xms256m", "-Xmx256m", "-Xmn128m", "-XX:+AlwaysPreTouch"])
    else {
        return;
    };
    let desk = Desk::new();
    order(&mut jvm, "ballast 3000000");
    let (mut dump, copy) = held_snapshot(&desk, jvm.pid());
    // The ballast takes 46 MiB of the heap, and 94 of the dump.
    let besides_the_heap = resident_mib(jvm.pid()) - 256;
    until("the unused heap is unmapped", || resident_mib(copy) < besides_the_heap + 70);
    assert!(resident_mib(copy) > besides_the_heap + 40);
    dump.stdout.as_mut().unwrap().read_exact(&mut vec![0; 80 << 20]).unwrap();
    until("what was read is unmapped", || resident_mib(copy) < besides_the_heap + 35);
    let output = dump.wait_with_output().unwrap();
    assert!(output.stdout.ends_with(&END_OF_DUMP));
    assert!(!String::from_utf8_lossy(&output.stderr).contains("warning"));
}

#[test]
fn a_second_snapshot_waits_while_the_first_is_read() {
    let Some(mut jvm) = subject(&[]) else { return };
    let desk = Desk::new();
    order(&mut jvm, "ballast 200000");
    let (dump, copy) = held_snapshot(&desk, jvm.pid());
    let mut second = desk.spawn(&format!("dump {} -o out", jvm.pid()));
    let mut said = String::new();
    BufReader::new(second.stderr.as_mut().unwrap()).read_line(&mut said).unwrap();
    assert_says(said, &["Waiting for another snapshot"]);
    assert_eq!(children(jvm.pid()), [copy]);
    assert!(dump.wait_with_output().unwrap().status.success());
    let output = second.wait_with_output().unwrap();
    assert_says(String::from_utf8_lossy(&output.stdout), &["method snapshot"]);
}

#[test]
fn the_copy_dies_with_us_and_with_the_reader_of_our_output() {
    let Some(mut jvm) = subject(&[]) else { return };
    let desk = Desk::new();
    order(&mut jvm, "ballast 200000");
    for ending in [Signal::KILL, Signal::INT, Signal::TERM] {
        let (mut dump, _) = held_snapshot(&desk, jvm.pid());
        signal(dump.id(), ending);
        dump.wait().unwrap();
        until("the copy is reaped", || children(jvm.pid()).is_empty());
        order(&mut jvm, "ping");
    }
    let (mut dump, _) = held_snapshot(&desk, jvm.pid());
    drop(dump.stdout.take());
    assert_eq!(dump.wait().unwrap().code(), Some(1));
    assert_eq!(children(jvm.pid()), [0; 0]);
    order(&mut jvm, "ping");
}

#[test]
fn the_copy_dies_with_the_jvm_and_the_dump_is_not_passed_off_as_whole() {
    for ending in [Signal::KILL, Signal::TERM] {
        let Some(mut jvm) = subject(&[]) else { return };
        let desk = Desk::new();
        order(&mut jvm, "ballast 500000");
        let (dump, copy) = held_snapshot(&desk, jvm.pid());
        signal(jvm.pid(), ending);
        jvm.child.wait().unwrap();
        until("the copy ends", || has_ended(copy));
        let output = dump.wait_with_output().unwrap();
        assert_says(String::from_utf8_lossy(&output.stderr), &["has ended"]);
        assert!(output.status.code() == Some(1) && !output.stdout.ends_with(&END_OF_DUMP));
    }
}

#[test]
fn a_killed_copy_cuts_a_stream_and_sends_a_file_to_the_next_method() {
    let Some(mut jvm) = subject(&[]) else { return };
    let desk = Desk::new();
    order(&mut jvm, "ballast 1000000");
    let (dump, copy) = held_snapshot(&desk, jvm.pid());
    signal(copy, Signal::KILL);
    until("the copy is reaped", || children(jvm.pid()).is_empty());
    let output = dump.wait_with_output().unwrap();
    assert_says(String::from_utf8_lossy(&output.stderr), &["the dump is cut", "signal 9"]);
    assert!(output.status.code() == Some(1) && !output.stdout.ends_with(&END_OF_DUMP));

    let dump = desk.spawn(&format!("dump {} -o out --gz 1 --json", jvm.pid()));
    let written = |key| {
        let counters = fs::read_to_string(format!("/proc/{}/io", dump.id())).unwrap();
        counters.lines().find_map(|line| line.strip_prefix(key)?.parse::<u64>().ok()).unwrap()
    };
    until("a part is written", || written("wchar: ") > 50_000);
    signal(children(jvm.pid())[0], Signal::KILL);
    let output = dump.wait_with_output().unwrap();
    assert_says(String::from_utf8_lossy(&output.stdout), &["\"copy\"", "signal 9"]);
    assert_eq!(desk.count("out", "Ballast"), 1_000_000);
}

/// Kills a dump at moments that grow apart, until one comes too late.
fn kill_at_each_moment(factor: f64, mut next_jvm: impl FnMut(Option<Jvm>) -> Jvm) {
    let (desk, mut delay, mut last) = (Desk::new(), Duration::from_millis(1), None);
    loop {
        let mut jvm = next_jvm(last);
        let mut dump = desk.spawn(&format!("dump {} -o out --method snapshot", jvm.pid()));
        std::thread::sleep(delay);
        dump.kill().unwrap();
        let status = dump.wait().unwrap();
        order(&mut jvm, "ping");
        until("the copy is reaped", || children(jvm.pid()).is_empty());
        if desk.path("out").exists() {
            return assert_eq!(desk.count("out", "Order"), 1000);
        }
        assert_eq!(status.code(), None);
        (delay, last) = (delay.mul_f64(factor), Some(jvm));
    }
}

#[test]
fn the_jvm_survives_our_death_at_any_point() {
    let Some(jdk) = Jdk::any() else { return };
    kill_at_each_moment(1.25, |last| last.unwrap_or_else(|| subject_on(&jdk, &[])));
}

#[test]
#[ignore = "soak"]
fn every_jdk_survives_our_death_at_any_point_of_a_first_snapshot() {
    for jdk in Jdk::all() {
        kill_at_each_moment(1.15, |last| {
            if let Some(jvm) = last {
                Desk::new().json(&format!("dump {} -o next --method snapshot", jvm.pid()));
            }
            subject_on(&jdk, &[])
        });
    }
}

#[test]
#[ignore = "soak"]
fn a_snapshot_is_given_up_when_its_reader_stalls() {
    let Some(mut jvm) = subject(&[]) else { return };
    let desk = Desk::new();
    order(&mut jvm, "ballast 200000");
    let ((dump, _), start) = (held_snapshot(&desk, jvm.pid()), Instant::now());
    until("the copy is reaped", || children(jvm.pid()).is_empty());
    assert!(start.elapsed() > Duration::from_secs(50));
    let output = dump.wait_with_output().unwrap();
    assert_says(String::from_utf8_lossy(&output.stderr), &["took nothing for 60 seconds"]);
}

#[test]
fn a_snapshot_is_taken_while_a_recording_runs() {
    let Some(mut jvm) = subject(&[]) else { return };
    let desk = Desk::new();
    let mut recording = desk
        .spawn(&format!("record {} -o a.tenure --live -i 1k -e alloc,nativemem,jni", jvm.pid()));
    recording.stderr.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    // A thread's first sample still comes after the default interval.
    order(&mut jvm, "garbage 700000");
    for round in 1..=2 {
        order(&mut jvm, "ballast 100000");
        let result = desk.json(&format!("dump {} -o out --force", jvm.pid()));
        assert_eq!(
            (&result["method"], &result["agent_loaded"]),
            (&"snapshot".into(), &false.into())
        );
        assert_eq!(desk.count("out", "Ballast"), round * 100_000);
    }
    signal(recording.id(), Signal::INT);
    assert!(recording.wait_with_output().unwrap().status.success());
    assert_says(desk.json("report a.tenure"), &["Subject$Ballast"]);
}

#[test]
fn a_report_that_keeps_no_dump_suggests_no_id() {
    let Some(mut jvm) = subject(&[]) else { return };
    order(&mut jvm, "block 8");
    let next = Desk::new().json(&format!("report {} --no-cache", jvm.pid()))["next"].to_string();
    assert!(next.contains("tenure dump") && !next.contains("0x"), "{next}");
}

#[test]
fn stacks_are_read_from_a_snapshot_when_it_is_named() {
    let Some(mut jvm) = subject(&[]) else { return };
    order(&mut jvm, "deadlock");
    let result =
        Desk::new().json(&format!("threads {} --stacks-only --method snapshot", jvm.pid()));
    assert_eq!(result["deadlocks"].as_array().unwrap().len(), 1);
    assert!(has_agent(jvm.pid()));
}
