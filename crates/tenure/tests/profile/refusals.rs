//! What cannot be recorded is refused with its cure, and the JVM runs on.

use std::process::Command;

use tenure_testkit::{Jdk, Jvm, program, stdout_of};

use crate::support::*;

#[track_caller]
fn refuses(desk: &Desk, target: &mut Target, arguments: &str, words: &[&str]) {
    std::fs::write(desk.path("kept.tenure"), "an earlier recording").unwrap();
    let said = desk.fails(&format!("record -d 1 -o kept.tenure {arguments} {}", target.pid()), 1);
    assert!(words.iter().all(|word| said.contains(word)), "{said}");
    assert_eq!(std::fs::read_to_string(desk.path("kept.tenure")).unwrap(), "an earlier recording");
    target.run("small:20");
}

#[test]
fn another_profiler() {
    let (Some(jdk), desk) = (Jdk::get(21), Desk::new()) else { return };
    let Some(rival) = desk.library(&jdk, "rival.c") else { return };
    let mut target = Target::start(&jdk, &[SMALL_HEAP, &format!("-agentpath:{}", rival.display())]);
    refuses(&desk, &mut target, "", &["another profiler", "stop that profiler"]);
}

#[test]
fn another_recording() {
    let (Some(jdk), desk) = (Jdk::any(), Desk::new()) else { return };
    let mut target = Target::start(&jdk, &[SMALL_HEAP]);
    let first = desk.attach(target.pid(), "-o first.tenure");
    refuses(&desk, &mut target, "", &["already being recorded"]);
    first.stop();
    desk.stacks("first.tenure").expect(&jdk, &["Workload$Small"]);
}

#[test]
fn live_under_generational_zgc() {
    for (version, generational) in [(21, Some("-XX:+ZGenerational")), (25, None)] {
        let (Some(jdk), desk) = (Jdk::get(version), Desk::new()) else { continue };
        let options: Vec<_> = ["-Xmx256m", "-XX:+UseZGC"].into_iter().chain(generational).collect();
        let mut target = Target::start(&jdk, &options);
        refuses(&desk, &mut target, "--live", &["generational ZGC", "without --live"]);
        let recorder = desk.attach(target.pid(), "-o a.tenure");
        target.run("small:20");
        recorder.stop();
        desk.stacks("a.tenure").expect(&jdk, &["Workload$Small"]);
    }
}

#[test]
fn a_jvm_that_loads_no_agents() {
    let (Some(jdk), desk) = (Jdk::get(25), Desk::new()) else { return };
    for flag in ["-XX:-EnableDynamicAgentLoading", "-XX:+DisableAttachMechanism"] {
        let mut target = Target::start(&jdk, &[SMALL_HEAP, flag]);
        refuses(&desk, &mut target, "", &[&flag[5..], "tenure agent", "-agentpath"]);
    }
}

#[test]
fn an_agent_for_a_newer_c_library() {
    let (Some(jdk), desk) = (Jdk::any(), Desk::new()) else { return };
    desk.agent();
    let mut library = std::fs::read(desk.path("libtenure.so")).unwrap();
    let version = library.windows(11).position(|bytes| bytes == b"GLIBC_2.14\0").unwrap();
    library[version + 8..][..2].copy_from_slice(b"99");
    std::fs::write(desk.path("newer.so"), library).unwrap();
    let mut target = Target::start(&jdk, &[SMALL_HEAP]);
    refuses(&desk, &mut target, "--agent newer.so", &["needs glibc 2.99", "--agent FILE"]);

    let output = desk
        .launch("--agent newer.so -o a.tenure", &jdk.java(WORKLOAD, &[], &[]))
        .output()
        .unwrap();
    assert!(!output.status.success() && errors(&output).contains("--agent FILE"), "{output:?}");
}

#[test]
fn a_stripped_jdk_8_until_its_debug_file_is_there() {
    let (Some(jdk), Some(objcopy), desk) = (Jdk::get(8), program("objcopy"), Desk::new()) else {
        return;
    };
    let (original, folder) =
        (jdk.home.join("jre/lib/amd64/server/libjvm.so"), desk.path("jre/lib/amd64/server"));
    // Links to all but the launcher and its library, which find the JRE from their own places.
    stdout_of(Command::new("cp").arg("-rs").arg(jdk.home.join("jre")).arg(desk.path("jre")));
    for file in ["jre/bin/java", "jre/lib/amd64/jli/libjli.so", "jre/lib/amd64/server/libjvm.so"] {
        std::fs::remove_file(desk.path(file)).unwrap();
        std::fs::copy(jdk.home.join(file), desk.path(file)).unwrap();
    }
    stdout_of(Command::new(&objcopy).arg("--strip-all").arg(folder.join("libjvm.so")));
    let mut java = Command::new(desk.path("jre/bin/java"));
    java.args(jdk.java(WORKLOAD, &[SMALL_HEAP, "-XX:-FastTLABRefill"], &[]).get_args());
    let mut target = Target(Jvm::spawn(&jdk, java));
    target.0.wait_for("READY");
    refuses(&desk, &mut target, "", &["is stripped", "openjdk-8-dbg"]);

    stdout_of(
        Command::new(objcopy)
            .arg("--only-keep-debug")
            .arg(original)
            .arg(folder.join("libjvm.debuginfo")),
    );
    let recorder = desk.attach(target.pid(), "-o a.tenure");
    target.run("small:20");
    recorder.stop();
    desk.stacks("a.tenure").expect(&jdk, &["Workload.inlined", "Workload$Small"]);
}

#[test]
fn mistakes_are_found_before_any_process_is_touched() {
    let desk = Desk::new();
    let own = std::process::id();
    for (arguments, status, words) in [
        (format!("record {own} -o a.txt"), 2, "must end in .tenure"),
        (format!("record {own} -o a.svg -i 2G"), 2, "less than 2G"),
        (format!("record {own} -o a.svg -e cpu"), 2, "alloc"),
        (format!("record {own} -o - --rotate 1h"), 2, "needs a file"),
        (format!("record {own} -o missing/a.svg"), 1, "cannot write missing/a.svg"),
        (format!("record {own} -o a.svg"), 1, "not a HotSpot JVM"),
        ("record -o a.svg".to_owned(), 2, "required"),
        ("record -o a.svg -- true".to_owned(), 1, "nothing was recorded"),
    ] {
        let said = desk.fails(&arguments, status);
        assert!(said.contains(words), "{arguments}: {said}");
    }
    assert!(!desk.path("a.svg").exists());
}
