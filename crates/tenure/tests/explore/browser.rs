use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use tenure_testkit::{Jdk, fetched, fixture, program, skip, stdout_of};

use crate::pantry::Pantry;
use crate::support::{Shop, shop};

const PLAYWRIGHT: &str = "playwright-core@1.66.1";

/// A recording of every event, and a dump that carries its samples and its ledger.
fn pantry() -> Option<Pantry> {
    let mut pantry = Pantry::native(&Jdk::get(17)?, &["-XX:+UseSerialGC"])?;
    pantry.record("-e alloc,nativemem,jni --live -i 32k");
    pantry.run("bake:6 brew:2 keep:20000 lend:10 gc fumble:4096");
    pantry.dump("--method jvm");
    pantry.recorder.take()?.stop();
    pantry.text("report pantry.hprof -o pantry.html");
    Some(pantry)
}

/// Writes store.jfr, with old objects and memory, and a report that is matched with it by class.
fn record_store(shop: &Shop) -> Option<()> {
    let options = [
        "-Xmx96m",
        "-XX:+UseG1GC",
        "-XX:NativeMemoryTracking=summary",
        "-XX:StartFlightRecording=filename=store.jfr,settings=profile,path-to-gc-roots=true",
    ];
    let mut jvm = Jdk::get(25)?.start("jfr/Store.java", &options, &["8000", "gc"]);
    // JFR reads the memory once a second.
    std::thread::sleep(Duration::from_secs(3));
    jvm.child.stdin.take();
    assert!(jvm.child.wait().unwrap().success());
    fs::copy(jvm.folder().join("store.jfr"), shop.folder.join("store.jfr")).unwrap();
    let report = ["report", "after.hprof", "--with", "store.jfr", "-o", "matched.html"];
    stdout_of(&mut shop.tenure(&report));
    Some(())
}

/// Writes growth.html, which compares three heaps and has a budget that is not kept.
fn compare_seasons(shop: &Shop) -> Option<()> {
    let mut java = Jdk::get(17)?.java("heap/Seasons.java", &["-Xmx128m"], &[]);
    stdout_of(java.current_dir(&shop.folder));
    let diff = ["diff", "0.hprof", "1.hprof", "2.hprof", "--max-growth", "1m", "-o", "growth.html"];
    assert_eq!(shop.tenure(&diff).output().unwrap().status.code(), Some(3));
    Some(())
}

/// Writes earlier.tenure and later.tenure. Only the later program allocates in the class Workshop.
fn record_two_programs(shop: &Shop) -> Option<()> {
    fs::copy(shop.folder.join("shop.tenure"), shop.folder.join("earlier.tenure")).unwrap();
    let (java, folder) =
        (Jdk::get(17)?.java("explorer/Workshop.java", &[], &[]), tempfile::tempdir().unwrap());
    let mut record = shop.tenure(&["record", "-i", "32k", "-o"]);
    record.arg(shop.folder.join("later.tenure")).current_dir(&folder);
    stdout_of(record.arg("--").arg(java.get_program()).args(java.get_args()));
    Some(())
}

/// With `TENURE_SCREENSHOTS=DIR`, the tour leaves a picture of each view there.
#[test]
fn chromium_tours_every_view() {
    let (Some(shop), Some(chromium), Some(node)) = (shop(), program("chromium"), program("node"))
    else {
        return;
    };
    let install = |folder: &Path| {
        let mut npm = Command::new("npm");
        npm.args(["install", "--silent", "--no-audit", PLAYWRIGHT, "--prefix"]).arg(folder);
        npm.status().is_ok_and(|status| status.success())
    };
    let Some(modules) = fetched(PLAYWRIGHT, install).or_else(|| skip(PLAYWRIGHT)) else { return };
    stdout_of(&mut shop.tenure(&[
        "report",
        "after.hprof",
        "--waste",
        "--values",
        "-o",
        "offline.html",
    ]));
    let Some(pantry) = pantry() else { return };
    let Some(()) = record_store(shop).and(compare_seasons(shop)).and(record_two_programs(shop))
    else {
        return;
    };
    fs::copy(pantry.desk.path("pantry.html"), shop.folder.join("pantry.html")).unwrap();
    fs::create_dir_all(shop.folder.join("long")).unwrap();
    let long_log = shop.folder.join("long/gc.log");
    stdout_of(Command::new(&node).arg(fixture("explorer/long-log.js")).arg(long_log));

    let native = ["pantry.hprof", "pantry.tenure"].map(|name| pantry.desk.path(name));
    // The later heap comes first, so that Diff must go by the times of the dumps.
    let files =
        ["after.hprof", "before.hprof", "shop.tenure", "gc.log", "long/gc.log", "store.jfr"];
    let native = native.each_ref().map(|it| it.to_str().unwrap());
    let served = shop.serve(&[&files[..], &native, &["earlier.tenure", "later.tenure"]].concat());
    let mut tour = Command::new(node);
    tour.arg(fixture("explorer/tour.js")).arg(modules).arg(chromium).arg(&served.url);
    assert_eq!(stdout_of(tour.arg(&shop.folder)), "toured\n");
}
