//! `record -e nativemem`, and all events together.

use std::process::Command;

use serde_json::Value;
use tenure_testkit::{Jdk, debian_package, json_of, maven_jar, program, stdout_of};

use crate::border::*;
use crate::soak::on_every_jdk;
use crate::support::*;

const MIB: f64 = (1 << 20) as f64;
const PLANTED: &str = "blocks:50 mappings thread:20 late:30 inflater:40 direct:3";

/// With every block sampled, the figures are exact.
fn check_planted(jdk: &Jdk, report: &Value) {
    let leaks = &report["native"]["leaks"];
    let sizes = [
        ("malloc", 1000),
        ("calloc", 2000),
        ("realloc", 3000),
        ("posix_memalign", 4000),
        ("aligned_alloc", 5056),
        ("memalign", 6000),
        ("strdup", 15),
        ("unchanged", 7000),
    ];
    for (mark, size) in sizes {
        let line = in_c("Java_Border_leakBlocks", mark);
        expect(
            jdk,
            leaks,
            &["Border.run", "Border.leakBlocks", &line],
            "bytes",
            50.0 * f64::from(size),
        );
    }
    let all: i32 = sizes.iter().map(|(_, size)| size).sum();
    expect(jdk, leaks, &["Java_Border_leakBlocks"], "bytes", 50.0 * f64::from(all));
    expect(jdk, leaks, &[&in_c("Java_Border_leakMappings", "holed")], "bytes", 5.0 * MIB);
    expect(jdk, leaks, &[&in_c("Java_Border_leakMappings", "grown")], "bytes", 3.0 * MIB);
    expect(jdk, leaks, &["Java_Border_leakMappings"], "bytes", 8.0 * MIB);
    expect(jdk, leaks, &[&in_c("leaker", "leaker")], "bytes", 10_000.0);
    expect(jdk, leaks, &[&at("Java_Border_leakLate", "late.cpp", "new")], "bytes", 270_000.0);
    // The string's buffer comes from inside libstdc++.
    expect(
        jdk,
        leaks,
        &[&at("Java_Border_leakLate", "late.cpp", "string")],
        "bytes",
        30.0 * 5032.0,
    );
    expect(jdk, leaks, &["allocate_and_free"], "bytes", 0.0);
    let inflater = |mark| {
        let line = at("Border.openInflaters", "Border.java", mark);
        total(leaks, &[&line, "..", "java.util.zip.Inflater.init"], "bytes")
    };
    // zlib's state for one stream takes 7 KB.
    assert!(
        inflater("unclosed") > 40.0 * 7000.0 && inflater("closed") == 0.0,
        "JDK {}",
        jdk.version
    );
    let direct = total(leaks, &["java.nio.ByteBuffer.allocateDirect"], "bytes");
    assert_near("direct buffers", direct, 3.0 * MIB, 0.02);
}

#[test]
fn planted_leaks_are_found_to_the_byte() {
    on_every_jdk(|jdk| {
        let desk = Desk::new();
        let Some(mut target) = border(&desk, jdk, &[]) else { return };
        check_planted(jdk, &recorded(&desk, &mut target, "-e nativemem -i 0", PLANTED));
    });
}

#[test]
fn other_allocators_give_the_same_leaks() {
    let Some(jdk) = Jdk::get(17) else { return };
    for (package, file) in
        [("libjemalloc2", "libjemalloc.so.2"), ("libtcmalloc-minimal4", "libtcmalloc_minimal.so.4")]
    {
        let desk = Desk::new();
        let Some(files) = debian_package(package) else { continue };
        let Some(mut java) = border_command(&desk, &jdk, &[]) else { return };
        java.env("LD_PRELOAD", files.join("usr/lib/x86_64-linux-gnu").join(file));
        let mut target = ready(&jdk, java);
        let maps = std::fs::read_to_string(format!("/proc/{}/maps", target.pid())).unwrap();
        assert!(maps.contains(file));
        check_planted(&jdk, &recorded(&desk, &mut target, "-e nativemem -i 0", PLANTED));
    }
}

#[test]
fn samples_estimate_the_bytes_and_hooks_come_and_go() {
    let (desk, Some(jdk)) = (Desk::new(), Jdk::get(21)) else { return };
    let Some(mut target) = border(&desk, &jdk, &[]) else { return };
    // About 1,000 samples of each leak, whose error is 3%.
    for (arguments, job, truth) in
        [("-i 64k", "mixed:16000", 4096.0 * 16e3), ("-i 16k", "small:250000", 64.0 * 25e4)]
    {
        let report = recorded(&desk, &mut target, &format!("-e nativemem {arguments}"), job);
        let leaked = total(&report["native"]["leaks"], &["Java_Border_leakAndFree"], "bytes");
        assert_near(job, leaked, truth, 0.17);
        assert_eq!(report["native"]["callers"][0]["name"], "Border.leakAndFree");
        let freed =
            desk.stacks("a.tenure").bytes(&[&in_c("Java_Border_leakAndFree", "freed"), "malloc"]);
        assert_near(job, freed, 3.0 * truth, 0.1);
    }
    // Mappings are all taken, whatever the interval.
    let report = recorded(&desk, &mut target, "-e nativemem -i 1g", "mappings");
    expect(&jdk, &report["native"]["leaks"], &["Java_Border_leakMappings"], "bytes", 8.0 * MIB);
    let recorder = desk.attach(target.pid(), "-e nativemem -i 0 -o a.tenure");
    assert_eq!(target.run("errno"), 1.0);
    recorder.stop();
}

#[test]
fn a_forked_child_never_inherits_the_loaders_lock_from_us() {
    let (desk, Some(jdk)) = (Desk::new(), Jdk::any()) else { return };
    let Some(mut target) = border(&desk, &jdk, &[]) else { return };
    let recorder = desk.attach(target.pid(), "-e nativemem -i 0 -o a.tenure");
    assert_eq!(target.run("fork:300"), 0.0);
    recorder.stop();
}

/// It makes libjvm's import table writable once, and counts on that when it stops.
#[test]
fn async_profiler_goes_on_working() {
    let (desk, Some(jdk)) = (Desk::new(), Jdk::get(17)) else { return };
    let Some(peer) = jdk.async_profiler() else { return };
    let peer = format!("-agentpath:{}=start,event=itimer,collapsed,file=peer.txt", peer.display());
    let Some(mut target) = border(&desk, &jdk, &[&peer]) else { return };
    let report = recorded(&desk, &mut target, "-e nativemem,jni -i 0", "thread:20");
    expect(&jdk, &report["native"]["leaks"], &["leaker"], "bytes", 10_000.0);
    drop(target.0.child.stdin.take());
    assert!(target.0.child.wait().unwrap().success());
    assert!(target.0.folder().join("peer.txt").exists());
}

#[test]
fn a_real_library_shows_its_unclosed_contexts() {
    let (desk, Some(jdk)) = (Desk::new(), Jdk::get(17)) else { return };
    let Some(jar) = maven_jar("com.github.luben:zstd-jni:1.5.7-28") else { return };
    let jar = format!("-Xbootclasspath/a:{}", jar.display());
    let mut target = Target(jdk.start("agent/Zstd.java", &[SMALL_HEAP, &jar], &[]));
    let report = recorded(&desk, &mut target, "-e nativemem,jni -i 64k", "20");
    let compress = "com.github.luben.zstd.ZstdCompressCtx.compressByteArray0";
    let bytes = |caller| total(&report["native"]["leaks"], &[caller, "..", compress], "bytes");
    // At level 3, a context keeps tables and buffers of more than a megabyte.
    assert!(bytes("Zstd.leaky") > 20.0 * MIB && bytes("Zstd.tidy") == 0.0, "{}", report["native"]);
    // One section for the source and one for the target of each call.
    expect(&jdk, &report["jni"]["pins"], &[compress], "count", 80.0);
}

#[test]
fn events_combine_at_launch_and_in_every_format() {
    let (desk, Some(jdk)) = (Desk::new(), Jdk::get(25)) else { return };
    let Some(java) = border_command(&desk, &jdk, &[]) else { return };
    // The main thread's first sample comes after the default interval, whatever we ask for.
    std::fs::write(desk.path("jobs"), "collect:5\nkeep:5000\nmixed:2000\ncopy:2\npin:5\n").unwrap();
    let jobs = std::fs::File::open(desk.path("jobs")).unwrap();
    stdout_of(desk.launch("-e alloc,nativemem,jni -i 8k -o a.tenure", &java).stdin(jobs));
    let report = desk.report("a.tenure");
    expect(&jdk, &report["jni"]["global_refs"], &["remember"], "count", 5000.0);
    let leaked = total(&report["native"]["leaks"], &["Java_Border_leakAndFree"], "bytes");
    assert_near("leak", leaked, 4096.0 * 2000.0, 0.15);

    let all = desk.stacks("a.tenure");
    for root in ["[alloc]", "[nativemem]", "[refs]", "[copies]", "[pins]"] {
        all.expect(&jdk, &[root, "..", "Border.run"]);
    }
    assert_eq!(desk.stacks("a.tenure --view refs").bytes(&["remember", "Border$Listener"]), 1250.0);
    assert_eq!(desk.stacks("a.tenure --view leaks").bytes(&["Java_Border_leakAndFree"]), leaked);
    for file in ["a.html", "a.svg", "a.pb.gz"] {
        stdout_of(&mut desk.tenure(&format!("export a.tenure -o {file}")));
    }
    for file in ["a.html", "a.svg"] {
        let page = std::fs::read_to_string(desk.path(file)).unwrap();
        assert!(
            page.contains("Native memory not freed") && page.contains("JNI references not deleted")
        );
    }
    let Some(go) = program("go") else { return };
    let pprof = ["tool", "pprof", "-top", "-sample_index=jni_refs", "-focus=^remember$"];
    let top = stdout_of(Command::new(go).args(pprof).arg(desk.path("a.pb.gz")));
    assert!(top.contains("accounting for 5000,"), "{top}");
}

#[test]
fn each_rotated_file_has_all_that_is_held() {
    let (desk, Some(jdk)) = (Desk::new(), Jdk::get(17)) else { return };
    let Some(mut target) = border(&desk, &jdk, &[]) else { return };
    let mut recorder = desk.attach(target.pid(), "-e nativemem,jni -i 0 --rotate 1 -o a.tenure");
    target.run("keep:50 mappings");
    recorder.wait_for("Wrote");
    recorder.wait_for("Wrote");
    target.run("forget:20 blocks:1000");
    recorder.stop();
    let names = std::fs::read_dir(desk.path("")).unwrap().map(|it| it.unwrap().file_name());
    let mut names: Vec<_> =
        names.filter_map(|it| it.into_string().ok()).filter(|it| it.ends_with(".tenure")).collect();
    names.sort();
    let (first, last) = (&names[0], names.last().unwrap());
    let report = desk.report(last);
    expect(&jdk, &report["jni"]["global_refs"], &["remember"], "count", 30.0);
    expect(&jdk, &report["native"]["leaks"], &["Java_Border_leakMappings"], "bytes", 8.0 * MIB);
    assert_eq!(desk.stacks(last).bytes(&["[nativemem]", "..", "Java_Border_leakMappings"]), 0.0);
    let diff = json_of(&mut desk.tenure(&format!("diff {first} {last} --json")));
    expect(&jdk, &diff["native_sites"], &["Java_Border_leakBlocks"], "bytes_delta", 28_071e3);
    desk.fails(&format!("diff {first} {last} --max-growth 1m"), 3);
    assert!(desk.fails(&format!("export {last} --view alloc -o -"), 1).contains("-e alloc"));
}
