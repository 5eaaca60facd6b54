//! `symbolize FILE` on crash logs and native memory reports.

use tenure_testkit::{Jdk, corpus, debian_package, fixture, program};

use crate::{Scratch, assert_has, list};

const SMALL: [&str; 3] = ["-Xmx32m", "-Xint", "-XX:+UseSerialGC"];

fn line_of(comment: &str) -> usize {
    let source = std::fs::read_to_string(fixture("symbols/crash.c")).unwrap();
    1 + source.lines().position(|line| line.contains(&format!("/* {comment} */"))).unwrap()
}

fn build(scratch: &Scratch, name: &str, options: &str) {
    let source = fixture("symbols/crash.c");
    scratch.shell(&format!(
        "mkdir -p $(dirname {name}); gcc -g -shared -fPIC {options} '{}' -o {name}",
        source.display()
    ));
}

/// Leaves `crash.log`, a stripped `app/libcrash.so`, and `debug/libcrash.so.debug`.
fn crash(jdk: &Jdk) -> Option<Scratch> {
    program("gcc")?;
    let scratch = Scratch::new();
    // On AArch64 a leaf has no frame of its own by default, and the JVM would not list its caller.
    build(&scratch, "app/libcrash.so", "-O0 -mno-omit-leaf-frame-pointer -Wl,--build-id");
    scratch.shell("mkdir debug; cp app/libcrash.so debug/libcrash.so.debug; strip app/libcrash.so");
    let library = scratch.path("app/libcrash.so");
    let options = [&SMALL[..], &["-XX:ErrorFile=crash.log"]].concat();
    let java = jdk.java("symbols/Crash.java", &options, &[library.to_str().unwrap()]);
    let mut shell = scratch.command("sh", "-c");
    shell.arg("ulimit -c 0; exec \"$0\" \"$@\"").arg(java.get_program()).args(java.get_args());
    assert!(!shell.output().unwrap().status.success());
    Some(scratch)
}

fn assert_annotated(text: &str) {
    let (crash, inlined) = (line_of("the crash"), line_of("the inlined call"));
    let top = format!("  at poke (crash.c:{crash}), inlined at crash.c:{inlined}");
    // Once as the problematic frame, once in the stack.
    let tops = text.lines().filter(|line| line.contains("]  corrupt+0x") && line.ends_with(&top));
    assert_eq!(tops.count(), 2, "{text:.4000}");
    // The address after the call is on the next line.
    let call = format!("  at crash.c:{}", line_of("the call"));
    assert!(
        text.lines().any(|line| line.contains("Java_Crash_crash+0x") && line.ends_with(&call)),
        "{text:.4000}"
    );
}

fn assert_only_extended(original: &str, annotated: &str) {
    assert_eq!(original.split('\n').count(), annotated.split('\n').count());
    for (old, new) in original.split('\n').zip(annotated.split('\n')) {
        let is_frame = old.contains("+0x") || old.contains("[0x");
        let extended =
            new.starts_with(old.trim_end()) && old.ends_with('\r') == new.ends_with('\r');
        assert!(old == new || (is_frame && extended), "{old}\n{new}");
    }
}

#[test]
fn a_crash_in_a_jni_library_gets_its_lines_on_every_jdk() {
    for jdk in Jdk::all() {
        let Some(scratch) = crash(&jdk) else { return };
        let outcome = scratch.run("symbolize crash.log --debug-dir debug");
        assert_annotated(&outcome.stdout);
        assert_only_extended(
            &String::from_utf8_lossy(&std::fs::read(scratch.path("crash.log")).unwrap()),
            &outcome.stdout,
        );
        assert!(
            !outcome.stderr.contains("another build"),
            "JDK {}: {}",
            jdk.version,
            outcome.stderr
        );
    }
}

#[test]
fn pasted_logs_and_other_machines() {
    let Some(scratch) = Jdk::any().as_ref().and_then(crash) else { return };
    let log =
        String::from_utf8_lossy(&std::fs::read(scratch.path("crash.log")).unwrap()).into_owned();
    let prefixed = |prefix: &str| log.lines().map(|line| format!("{prefix}{line}\n")).collect();
    let annotate = |text: &str, options: &str| {
        scratch.write("pasted.log", text);
        scratch.run(&format!("symbolize pasted.log --no-cache --debug-dir debug {options}"))
    };
    let forms: [String; 3] = [
        log.replace('\n', "\r\n"),
        prefixed("2026-01-31T12:00:00.123456789Z "),
        prefixed("Jan 31 12:00:00 host java[123]: "),
    ];
    for form in forms {
        let annotated = annotate(&form, "").stdout;
        assert_annotated(&annotated);
        assert_only_extended(&form, &annotated);
        assert_eq!(annotate(&annotated, "").stdout, annotated, "a second pass adds nothing");
    }
    assert_eq!(annotate(&format!("\u{feff}{log}"), "").stdout, annotate(&log, "").stdout);
    let cut = &log[..log.find("Java frames:").unwrap() + 4];
    assert_annotated(&annotate(cut, "").stdout);

    let home = scratch.path("app");
    scratch.shell(&format!("mkdir -p root{0}; mv app/libcrash.so root{0}", home.display()));
    assert_has(&annotate(&log, "").stderr, &format!("({}/libcrash.so) is needed", home.display()));
    assert_annotated(&annotate(&log, "--sysroot root").stdout);
    let excerpt = &cut[cut.find("Native frames:").unwrap()..];
    assert_has(&annotate(excerpt, "").stderr, "libcrash.so is needed for 2 frames");
    assert_has(&annotate(excerpt, "--sysroot root").stdout, "  at poke (crash.c:");

    build(&scratch, "app/libcrash.so", "-O0 -falign-functions=256");
    let refused = annotate(&log, "");
    assert_has(&refused.stderr, "libcrash.so is of another build");
    assert!(!refused.stdout.contains("crash.c"));
}

#[test]
fn the_corpus_passes_through_whole_and_its_libraries_are_asked_for() {
    let logs = [
        ("jdk25_linux_x64", "libjvm.so", "0x119dfa1", 8),
        ("jdk11_linux_x64", "libpthread.so.0", "0xce90", 11),
        ("jdk11_native_oom", "libjvm.so", "0xf083f2", 20),
        ("jdk8_no_symbols", "libjvm.so", "0xa41a10", 6),
        ("jdk8_ppc64le", "libjvm.so", "0x9e62f8", 13),
        ("jdk11_windows", "jvm.dll", "0x5abff0", 16),
        ("jdk8_nmt_summary", "libcairo.so.2", "0x66e64", 2),
    ];
    let scratch = Scratch::new();
    for (name, library, offset, frames) in logs {
        let Some(path) = corpus(&format!("logs/hs_err_{name}.log")) else { return };
        let arguments = format!("symbolize {}", path.display());
        let output = scratch.tenure(&arguments).output().unwrap();
        assert!(
            output.status.success() && output.stdout == std::fs::read(&path).unwrap(),
            "{name}"
        );
        let result = scratch.json(&arguments);
        let found = list(&result["native_frames"]);
        assert_eq!((&found[0]["library"], &found[0]["offset"]), (&library.into(), &offset.into()));
        assert_eq!(found.len(), frames, "{name}");
        assert!(list(&result["needed"]).iter().any(|needed| needed["library"] == library));
    }
}

/// The report as a JVM without symbols prints it.
fn without_names(report: &str) -> String {
    let bare = |line: &str| match line.split_once(']') {
        Some((address, _)) if address.trim().len() == 19 => format!("{address}]\n"),
        _ => format!("{line}\n"),
    };
    report.lines().map(bare).collect()
}

#[test]
fn a_native_memory_report_gets_the_names_that_the_jvm_knows() {
    let options = [&SMALL[..], &["-XX:NativeMemoryTracking=detail"]].concat();
    for jdk in [8, 25].into_iter().filter_map(Jdk::get) {
        let jvm = jdk.start("symbols/Crash.java", &options, &[]);
        let report = jvm.jcmd(&["VM.native_memory", "detail"]);
        let scratch = Scratch::new();
        scratch.write("named.txt", &report);
        scratch.write("bare.txt", without_names(&report));
        scratch.write("maps", std::fs::read(format!("/proc/{}/maps", jvm.pid())).unwrap());
        let live =
            scratch.run(&format!("symbolize bare.txt --no-cache --pid {}", jvm.pid())).stdout;
        drop(jvm);
        assert_eq!(scratch.run("symbolize bare.txt --no-cache --maps maps").stdout, live);
        assert_has(&scratch.run("symbolize bare.txt").stderr, "give --pid PID, or --maps FILE");
        let named = scratch.run("symbolize named.txt --no-cache --maps maps");
        assert_only_extended(&report, &named.stdout);
        assert!(!named.stderr.contains("another build"), "{}", named.stderr);
        assert_has(&live, "]  universe_init()+0x");
        if jdk.version == 8 {
            // It may print no names to compare with.
            continue;
        }

        // Demanglers differ in details, so compare the name up to its parameters, and the offset.
        let gist = |line: &str| {
            let (name, offset) = line.split_once(']')?.1.rsplit_once("+0x")?;
            Some(format!("{} {}", name.trim().split(['(', '<']).next()?, offset.split(' ').next()?))
        };
        let pairs =
            report.lines().zip(live.lines()).filter(|(theirs, _)| !theirs.contains(" in lib"));
        let pairs: Vec<_> =
            pairs.filter_map(|(theirs, ours)| Some((gist(theirs)?, gist(ours)))).collect();
        let differing: Vec<_> =
            pairs.iter().filter(|(theirs, ours)| Some(theirs) != ours.as_ref()).collect();
        assert!(pairs.len() > 100 && differing.len() * 100 < pairs.len(), "{differing:?}");
    }
}

#[test]
fn other_files_are_refused_with_the_reason() {
    let scratch = Scratch::new();
    scratch.write("notes.txt", "nothing native [here]\n");
    scratch.write("program", b"\x7fELF");
    for (arguments, code, reason) in [
        ("notes.txt", 1, "has no native frames"),
        ("program", 2, "try: tenure symbolize -e program"),
        ("-e notes.txt 10", 1, "is not a usable ELF"),
        ("-e program 10", 1, "cut short"),
        ("absent.log", 1, "cannot read absent.log"),
    ] {
        let outcome = scratch.run(&format!("symbolize {arguments}"));
        assert_eq!(outcome.code, Some(code), "{arguments}");
        assert_has(&outcome.stderr, reason);
    }
}

#[test]
#[ignore = "soak"]
fn symbols_of_debians_libjvm_give_lines_to_a_native_memory_report() {
    let packages = ["openjdk-17-jre-headless", "openjdk-17-dbg"].map(debian_package);
    let (Some(jdk), [Some(runtime), Some(debug)]) = (Jdk::get(17), packages) else { return };
    let mut java =
        std::process::Command::new(runtime.join("usr/lib/jvm/java-17-openjdk-amd64/bin/java"));
    java.args(SMALL).args(["-XX:NativeMemoryTracking=detail", "-cp"]);
    java.arg(jdk.compile("symbols/Crash.java")).arg("Crash");
    let mut jvm = tenure_testkit::Jvm::spawn(&jdk, java);
    jvm.wait_for("READY");
    let scratch = Scratch::new();
    scratch.write("nmt.txt", jvm.jcmd(&["VM.native_memory", "detail"]));
    let (pid, debug) = (jvm.pid(), debug.display());
    let result = scratch.json(&format!("symbolize nmt.txt --pid {pid} --debug-dir {debug}"));
    let frames = list(&result["native_frames"]).iter().filter(|f| f["library"] == "libjvm.so");
    let (with, without): (Vec<_>, Vec<_>) = frames.partition(|frame| frame["unresolved"].is_null());
    assert!(with.len() > 500 && without.is_empty(), "{:?}", without.first());
    for place in ["memory/arena.cpp", "MallocSiteTable::new_entry"] {
        assert!(with.iter().any(|frame| frame["frames"].to_string().contains(place)), "{place}");
    }
}
