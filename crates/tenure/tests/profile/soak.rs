//! Many recordings of a JVM that unloads classes, starts threads, overflows stacks and collects.

use std::collections::HashMap;
use std::io::{BufReader, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::Duration;

use tenure_recording::{Reader, Record, STOP, socket_path};
use tenure_testkit::{Jdk, Jvm, debian_package, json_of};

use crate::border::{border_command, ready};
use crate::samples::check_live;
use crate::support::*;

const LENGTH: Duration = Duration::from_millis(60);
const OPTIONS: [&str; 4] = [
    "interval=16k",
    "event=alloc+nativemem+jni interval=16k live",
    "event=nativemem+jni interval=0",
    "interval=16k live",
];

/// Those that this build of the JDK has.
pub fn collectors(jdk: &Jdk) -> Vec<Vec<&'static str>> {
    let unlock = "-XX:+UnlockExperimentalVMOptions";
    let all = [
        "-XX:+UseSerialGC",
        "-XX:+UseParallelGC",
        "-XX:+UseG1GC",
        "-XX:+UseConcMarkSweepGC",
        "-XX:+UseShenandoahGC",
        "-XX:+UseZGC",
    ];
    let mut all: Vec<_> = all.map(|collector| vec![unlock, collector]).into();
    all.extend((jdk.version == 21).then(|| vec!["-XX:+UseZGC", "-XX:+ZGenerational"]));
    let shenandoah = ["-XX:+UseShenandoahGC", "-XX:ShenandoahGCMode=generational"];
    all.extend((jdk.version >= 25).then(|| shenandoah.into()));
    all.retain(|options| {
        jdk.tool("java")
            .args(options)
            .args([SMALL_HEAP, "-version"])
            .output()
            .unwrap()
            .status
            .success()
    });
    all
}

/// Those under which `--live` works: all but generational ZGC.
pub fn collectors_for_live(jdk: &Jdk) -> Vec<Vec<&'static str>> {
    let generational_zgc = if jdk.version < 23 { "-XX:+ZGenerational" } else { "-XX:+UseZGC" };
    collectors(jdk).into_iter().filter(|options| !options.contains(&generational_zgc)).collect()
}

fn malloc_bytes(desk: &Desk, pid: u32) -> f64 {
    json_of(&mut desk.tenure(&format!("rss {pid} --json")))["malloc"]["allocated"].as_f64().unwrap()
}

fn descriptors(pid: u32) -> usize {
    std::fs::read_dir(format!("/proc/{pid}/fd")).unwrap().count()
}

/// Records through the agent's socket. A client that `deserts` just hangs up.
fn request(pid: u32, options: &str, deserts: bool) -> Vec<Record> {
    let mut socket = UnixStream::connect(socket_path(pid)).unwrap();
    writeln!(socket, "record {options}").unwrap();
    let mut reader = Reader::new(BufReader::new(&socket)).unwrap();
    std::thread::sleep(LENGTH);
    if deserts {
        return vec![reader.read().unwrap().unwrap()];
    }
    (&socket).write_all(STOP.as_bytes()).unwrap();
    let records: Vec<_> = std::iter::from_fn(|| reader.read().unwrap()).collect();
    assert!(matches!(records.last(), Some(Record::End(_))), "{:?}", records.last());
    records
}

/// Returns how many samples came from a class that is soon unloaded.
fn check(records: &[Record], what: &str) -> usize {
    let (mut methods, mut innermost, mut classes) =
        (HashMap::new(), HashMap::new(), HashMap::new());
    let mut plugins = 0;
    for record in records {
        match record {
            Record::Failure(failure) => panic!("{what}: {failure:?}"),
            Record::GapFrame(gap) => assert_ne!(gap.reason, "unknown", "{what}"),
            Record::Note(note) if note.message.contains("FastTLABRefill") => {}
            Record::Note(note) => panic!("{what}: {note:?}"),
            Record::JavaFrame(frame) => drop(methods.insert(frame.id, frame)),
            Record::Stack(stack) => drop(innermost.insert(stack.id, stack.frames.last())),
            Record::Class(class) => drop(classes.insert(class.id, &class.signature)),
            // A name or a stack that outlived its class would put these elsewhere.
            Record::Allocation(sample) if classes[&sample.class] == "[LChurn$Plugin;" => {
                let frame = methods[innermost[&sample.stack].unwrap()];
                assert_eq!((&*frame.class, &*frame.method), ("Churn$Plugin", "run"), "{what}");
                plugins += 1;
            }
            _ => {}
        }
    }
    plugins
}

/// Every fifth recording is deserted.
fn cycle(jdk: &Jdk, collector: &[&str], cycles: usize) {
    let (desk, what) = (Desk::new(), format!("JDK {} {collector:?}", jdk.version));
    let options =
        [collector, &["-Xms96m", "-Xmx96m", "-XX:+AlwaysPreTouch", "-Xss400k", "-Xcheck:jni"]]
            .concat();
    let java = jdk.java("agent/Churn.java", &options, &[]);
    // -Xcheck:jni complains on standard output, where the test kit would skip it.
    let mut tee = std::process::Command::new("bash");
    tee.args(["-c", r#"exec "$@" > >(tee "$0") 2>&1"#])
        .arg(desk.path("said"))
        .arg(java.get_program())
        .args(java.get_args());
    let mut target = Target(Jvm::spawn(jdk, tee));
    target.0.wait_for("READY");
    let (pid, mut plugins, mut halfway) = (target.pid(), 0, 0);
    let before = (cycles >= 100).then(|| malloc_bytes(&desk, pid));
    for cycle in 0..cycles {
        // In a debug build, the command spends most of its time on symbols.
        if cycle % 50 == 0 {
            let recorder = desk
                .attach(pid, "-e alloc,nativemem,jni -i 16k --live -o a.tenure --allow-slowdown");
            std::thread::sleep(LENGTH);
            let said = recorder.stop();
            assert!(!said.contains("no end") && !said.contains("internal"), "{what}: {said}");
        } else {
            plugins += check(&request(pid, OPTIONS[cycle % OPTIONS.len()], cycle % 5 == 4), &what);
        }
        eventually("the agent stops", || target.threads_named("tenure") == 1);
        if cycle <= cycles / 2 {
            halfway = descriptors(pid);
        }
    }
    assert!(plugins > 0 || cycles < 100, "{what}");
    println!("{what}: {cycles} recordings, {plugins} samples in unloadable classes");
    assert!(descriptors(pid) < halfway + 8, "{what}: descriptors leak");
    // The JVM keeps what it used for walking a deep stack for some seconds.
    eventually("memory is given back", || {
        before.is_none_or(|it| malloc_bytes(&desk, pid) < it + 16e6)
    });
    // ZGC unloads classes since 12.
    eventually("classes are unloaded", || {
        target.0.send("");
        !target.0.wait_for("STATE").ends_with(" 0")
            || jdk.version == 11 && collector.contains(&"-XX:+UseZGC")
    });
    drop(target.0.child.stdin.take());
    let status = target.0.child.wait().unwrap();
    let said = std::fs::read_to_string(desk.path("said")).unwrap();
    assert!(
        status.success() && !said.contains("in native method") && !said.contains("JNI local"),
        "{what}: {status}\n{said}"
    );
}

#[test]
fn a_busy_jvm_outlasts_some_recordings() {
    on_every_jdk(|jdk| cycle(jdk, &[], 6));
}

/// Hooks go in and out while the JVM forks, starts programs, and loads and unloads a library.
fn stir(jdk: &Jdk, allocator: Option<&Path>, cycles: usize) {
    let desk = Desk::new();
    let Some(mut java) = border_command(&desk, jdk, &["-Xcheck:jni", &desk.agent()]) else {
        return;
    };
    java.envs(allocator.map(|library| ("LD_PRELOAD", library)));
    let mut target = ready(jdk, java);
    for cycle in 0..cycles {
        target.0.send("stir:8");
        check(&request(target.pid(), OPTIONS[1 + cycle % 2], cycle % 5 == 4), "stirred");
        target.0.wait_for("DONE");
    }
}

#[test]
fn native_code_outlasts_some_recordings() {
    on_every_jdk(|jdk| stir(jdk, None, 5));
}

#[test]
#[ignore = "soak"]
fn agent_outlasts_forks_and_unloaded_libraries() {
    on_every_jdk(|jdk| stir(jdk, None, 200));
    let (Some(jdk), Some(files)) = (Jdk::get(21), debian_package("libjemalloc2")) else { return };
    stir(&jdk, Some(&files.join("usr/lib/x86_64-linux-gnu/libjemalloc.so.2")), 200);
}

#[test]
#[ignore = "soak"]
fn agent_outlasts_200_recordings() {
    on_every_jdk(|jdk| cycle(jdk, &[], 200));
}

#[test]
#[ignore = "soak"]
fn agent_works_with_every_collector() {
    on_every_jdk(|jdk| {
        for collector in collectors_for_live(jdk) {
            check_live(jdk, &collector);
            cycle(jdk, &collector, 15);
        }
    });
}

/// All at once: threads that lose their processor in a hook are part of the test.
pub fn on_every_jdk(test: impl Fn(&Jdk) + Sync) {
    let jdks = Jdk::all();
    std::thread::scope(|scope| {
        for jdk in &jdks {
            scope.spawn(|| test(jdk));
        }
    });
}
