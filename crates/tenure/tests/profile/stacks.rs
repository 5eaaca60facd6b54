//! Java and C frames, in their true order and with their lines.

use tenure_testkit::{Jdk, stdout_of};

use crate::support::*;

/// From the call into C, through Java and C again, to the message of the exception.
fn round_trip() -> Vec<String> {
    vec![
        at("call_back", "workload.c", "call_back"),
        "..".into(),
        "jni_invoke_static".into(),
        "..".into(),
        at("Workload.middle", "Workload.java", "middle"),
        "Workload.inner".into(),
        at("Java_Workload_inner", "workload.c", "inner"),
        at("complain", "workload.c", "complain"),
        // -Xcheck:jni has a frame here.
        "..".into(),
        "jni_ThrowNew".into(),
        "..".into(),
        "java.lang.String".into(),
    ]
}

fn expect_round_trip(stacks: &Stacks, jdk: &Jdk, callers: &[&str]) {
    let rest = round_trip();
    let pattern: Vec<_> = callers.iter().copied().chain(rest.iter().map(String::as_str)).collect();
    stacks.expect(jdk, &pattern);
    // No sample of that String has any other stack.
    let strings = stacks.bytes(&[
        callers[0],
        "..",
        "jni_ThrowNew",
        "..",
        "java_lang_String::create_from_str",
        "..",
        "java.lang.String",
    ]);
    assert!(stacks.bytes(&pattern) >= strings, "JDK {}", jdk.version);
}

#[test]
fn c_and_java_alternate_and_stay_named_after_the_library_is_gone() {
    for jdk in Jdk::all() {
        let desk = Desk::new();
        let Some(library) = desk.library(&jdk, "workload.c") else { return };
        let options = [SMALL_HEAP, "-Xcheck:jni", &library_option(&library)];
        let mut jobs = vec!["gc", "small:20", "mixed:15000", "callback:15000"];
        jobs.extend((jdk.version >= 21).then_some("virtual:15000"));
        let said =
            stdout_of(&mut desk.launch("-i 8k -o a.tenure", &jdk.java(WORKLOAD, &options, &jobs)));
        // JDK 8 warns about its own launcher, once for each argument.
        let alone = stdout_of(&mut jdk.java(WORKLOAD, &options, &vec!["gc"; jobs.len()]));
        let warnings = |text: &str| text.matches("WARNING").count();
        assert_eq!(warnings(&said), warnings(&alone), "JDK {}: {said}", jdk.version);
        std::fs::remove_file(library).unwrap();

        let stacks = desk.stacks("a.tenure --threads");
        let (mixed, outer) = (
            at("Workload.mixed", "Workload.java", "mixed"),
            at("Java_Workload_outer", "workload.c", "outer"),
        );
        expect_round_trip(
            &stacks,
            &jdk,
            &["main", "Workload.main", "Workload.run", &mixed, "Workload.outer", &outer],
        );
        expect_round_trip(&stacks, &jdk, &[&at("worker", "workload.c", "worker")]);
        if jdk.version >= 21 {
            expect_round_trip(&stacks, &jdk, &["fiber", "..", &mixed, "Workload.outer", &outer]);
        }
        // Interpreted, compiled or inlined, plain Java has no C frames and the same lines.
        let small = [
            &at("Workload.small", "Workload.java", "small"),
            &at("Workload.inlined", "Workload.java", "inlined"),
            "Workload$Small",
        ];
        stacks.expect(&jdk, &small);
        assert_eq!(stacks.bytes(&small), stacks.bytes(&["Workload$Small"]), "JDK {}", jdk.version);
        for frame in stacks.0.iter().flat_map(|(frames, _)| frames) {
            let noise =
                ["libtenure", "MemAllocator", "Jvmti", "AllocTracer", "missing]", "[unknown]"];
            assert!(!noise.iter().any(|word| frame.contains(word)), "JDK {}: {frame}", jdk.version);
        }
    }
}

#[test]
fn a_socket_timeout_shows_who_makes_its_string() {
    let read = at("Workload.read", "Workload.java", "read");
    let pattern = [
        &read,
        "..",
        "java.net.SocketInputStream.socketRead0",
        "Java_java_net_SocketInputStream_socketRead0",
        "..",
        "jni_ThrowNew",
        "..",
        "java.lang.String",
    ];
    for jdk in [8, 11].into_iter().filter_map(Jdk::get) {
        let desk = Desk::new();
        let java = jdk.java(WORKLOAD, &[], &["socket:12000"]);
        stdout_of(&mut desk.launch("-e alloc --cstack -i 4k -f launched.tenure", &java));
        desk.stacks("launched.tenure").expect(&jdk, &pattern);

        let mut target = Target::start(&jdk, &[]);
        let recorder = desk.attach(target.pid(), "-i 4k -o attached.tenure");
        target.run("socket:12000");
        recorder.stop();
        desk.stacks("attached.tenure").expect(&jdk, &pattern);
    }
}

#[test]
fn a_library_that_was_deleted_after_loading_has_lines() {
    let (Some(jdk), Some(())) = (Jdk::any(), as_root()) else { return };
    let desk = Desk::new();
    let Some(library) = desk.library(&jdk, "workload.c") else { return };
    let mut target = Target::start(&jdk, &[SMALL_HEAP, &library_option(&library)]);
    std::fs::remove_file(library).unwrap();
    let recorder = desk.attach(target.pid(), "-i 8k -o a.tenure");
    target.run("gc mixed:10000");
    recorder.stop();
    expect_round_trip(&desk.stacks("a.tenure"), &jdk, &["Java_Workload_outer"]);
}

#[test]
fn c_frames_can_be_left_out_and_deep_stacks_say_that_they_are_cut() {
    for jdk in [8, 21].into_iter().filter_map(Jdk::get) {
        let desk = Desk::new();
        let Some(library) = desk.library(&jdk, "workload.c") else { return };
        let java = jdk.java(
            WORKLOAD,
            &[SMALL_HEAP, &library_option(&library)],
            &["gc", "mixed:10000", "deep:7000"],
        );
        stdout_of(&mut desk.launch("-i 8k --no-cstack -o a.tenure", &java));
        let stacks = desk.stacks("a.tenure --no-lines");
        stacks.expect(
            &jdk,
            &[
                "Workload.mixed",
                "Workload.outer",
                "Workload.middle",
                "Workload.inner",
                "java.lang.String",
            ],
        );
        stacks.expect(
            &jdk,
            &["[outer frames missing]", "Workload.deep", "..", "Workload.huge", "long[]"],
        );
    }
}
