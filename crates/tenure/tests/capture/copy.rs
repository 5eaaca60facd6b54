//! `--method copy`: the JVM runs while its copy is read. The hotspot suite compares what is in the dump.

use std::io::Read;

use tenure_testkit::Jdk;

use crate::support::*;

#[test]
fn the_jvm_runs_and_may_even_end_while_its_copy_is_read() {
    let Some(mut jvm) = subject(&[]) else { return };
    let desk = Desk::new();
    let mut dump = desk.spawn(&format!("dump {} -o - --method copy", jvm.pid()));
    let (mut out, mut bytes) = (dump.stdout.take().unwrap(), vec![0]);
    out.read_exact(&mut bytes).unwrap();
    order(&mut jvm, "ping");
    assert!(!has_agent(jvm.pid()) && children(jvm.pid()).is_empty());
    drop(jvm);
    out.read_to_end(&mut bytes).unwrap();
    assert!(dump.wait().unwrap().success());
    std::fs::write(desk.path("out"), bytes).unwrap();
    assert_eq!(
        (desk.count("out", "Order"), &desk.json("report out")["partial"]),
        (1000, &false.into())
    );
}

#[test]
fn a_copy_that_memory_cannot_take_goes_to_disk_or_is_not_made() {
    let (Some(jdk), desk) = (Jdk::get(25), Desk::new()) else { return };
    let mut jvm = subject_on(&jdk, &["-XX:-UseSerialGC", "-XX:+UseZGC"]);
    let histo = format!("histo {} --max-memory 16m --match Order$ --method copy", jvm.pid());
    assert_eq!(desk.json(&histo)["classes"][0]["count"], 1000);
    let memory = tempfile::TempDir::new_in("/dev/shm").unwrap();
    let said = desk.failure(&format!("{histo} --cache-dir {}", memory.path().display()));
    assert_says(said, &["neither memory nor the disk", "--method jvm"]);
    order(&mut jvm, "ping");
}
