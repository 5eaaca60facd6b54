//! Cores: whole, compressed, cut, from elsewhere, and of something else.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use rustix::process::Signal;
use tenure_testkit::{Jdk, Jvm, program, stdout_of};

use crate::support::*;

fn abort(jvm: &mut Jvm) {
    signal(jvm.pid(), Signal::ABORT);
}

/// JDK 8 leaves its libraries out, and has no class space with these options.
fn small_core(desk: &Desk) -> Option<()> {
    let options = ["-Xmx8m", "-Xss256k", "-Xint", "-XX:-UseCompressedClassPointers"];
    desk.kernel_core(subject_on(&Jdk::get(8)?, &options), abort)
}

fn cut(path: &Path, keep: impl FnOnce(u64) -> u64) {
    let file = File::options().write(true).open(path).unwrap();
    file.set_len(keep(file.metadata().unwrap().len())).unwrap();
}

#[test]
fn a_crash_is_named_and_its_core_is_converted_once() {
    let desk = Desk::new();
    let Some(()) = subject(&[]).and_then(|jvm| desk.kernel_core(jvm, |jvm| jvm.send("crash")))
    else {
        return;
    };
    let result = desk.json("dump core -o out");
    assert_eq!((&result["method"], &result["partial"]), (&"core".into(), &false.into()));
    assert_eq!(result["crash"]["signal"], "SIGSEGV, then SIGABRT");
    assert_eq!(result["crash"]["thread"], "crasher");
    assert_eq!(desk.count("out", "Order"), 1000);

    let kept = || {
        let names = names_in(&desk.path("cache/tenure-dumps"));
        let path = |name: &String| desk.path("cache/tenure-dumps").join(name);
        let dumps = names.iter().map(path).filter(|path| path.is_file());
        dumps.map(|dump| dump.metadata().unwrap().modified().unwrap()).collect::<Vec<_>>()
    };
    assert_says(stdout_of(&mut desk.tenure("report core")), &["SIGSEGV", "crasher"]);
    let first = kept();
    assert_says(stdout_of(&mut desk.tenure("report core")), &["SIGSEGV", "crasher"]);
    assert_eq!((first.len(), &first), (1, &kept()));
}

#[test]
fn a_compressed_core_gives_the_same_dump() {
    let desk = Desk::new();
    let Some(()) = small_core(&desk) else { return };
    let plain = desk.json("dump core -o plain");
    assert_eq!(plain["crash"]["signal"], "SIGABRT");
    for (name, level) in [("zstd", "-1"), ("lz4", "-1"), ("xz", "-0"), ("gzip", "-1")] {
        let Some(compressor) = program(name) else { continue };
        let packed = File::create(desk.path("packed")).unwrap();
        stdout_of(desk.command(compressor).args([level, "-c", "core"]).stdout(packed));
        let result = desk.json("dump packed -o out --force");
        assert_eq!((&result["objects"], &result["partial"]), (&plain["objects"], &false.into()));
        cut(&desk.path("packed"), |length| length / 2);
        assert_says(desk.failure("dump packed -o cut"), &["the core is cut"]);
    }
    assert_eq!(names_in(&desk.path("cache/tenure-dumps")), [""; 0]);
}

#[test]
fn a_cut_core_gives_what_can_be_salvaged() {
    for by_gcore in [false, true] {
        let (desk, Some(jvm)) = (Desk::new(), subject(&[])) else { return };
        let taken = if by_gcore { desk.gcore(jvm.pid()) } else { desk.kernel_core(jvm, abort) };
        let Some(()) = taken else { continue };
        assert_eq!(desk.json("dump core -o whole")["partial"], false);
        // Past the notes, which gcore writes last, and the stack of the first thread.
        cut(&desk.path("core"), |length| length - (300 << 10));
        let result = desk.json("dump core -o out");
        assert_eq!(result["partial"], true);
        assert_says(&result["warnings"], &["the core is cut at byte"]);
        assert_eq!(desk.count("out", "Order"), 1000);
        assert_eq!(desk.json("histo out")["partial"], true);

        cut(&desk.path("core"), |length| length / 4);
        assert_says(desk.failure("dump core -o none"), &["the core is cut", "ulimit -c"]);
        cut(&desk.path("core"), |_| 100);
        assert_says(desk.failure("dump core -o none"), &["within its headers"]);
        assert_eq!(desk.files(), ["core", "out", "whole"]);
    }
}

/// Stops a JVM that collects all the time, at a moment when its own log says that it is in `phase`.
fn stop_in(jvm: &Jvm, phase: &str) {
    let has_begun = || {
        let log = fs::read_to_string(jvm.folder().join("gc.log")).unwrap();
        // The line that ends a phase goes on with its time.
        log.ends_with(&format!("{phase}\n"))
    };
    until(phase, || {
        has_begun() && {
            signal(jvm.pid(), Signal::STOP);
            until("it stops", || all_threads_are(jvm.pid(), 'T'));
            has_begun() || {
                signal(jvm.pid(), Signal::CONT);
                false
            }
        }
    });
}

#[test]
fn a_core_from_the_middle_of_a_collection_is_labelled_partial() {
    for (phase, nothing_has_moved) in [("Mark live objects", true), ("Adjust pointers", false)] {
        let Some(jdk) = Jdk::get(25) else { return };
        let (desk, mut jvm) = (Desk::new(), subject_on(&jdk, &["-Xlog:gc+phases*:file=gc.log"]));
        order(&mut jvm, "ballast 1000000");
        order(&mut jvm, "collect 1");
        stop_in(&jvm, phase);
        let Some(()) = desk.gcore(jvm.pid()) else { return };
        let result = desk.json("dump core -o out");
        assert_eq!(result["partial"], true);
        assert_says(&result["warnings"], &["middle of a garbage collection"]);
        if nothing_has_moved {
            assert_eq!(desk.count("out", "Ballast"), 1_000_000);
        }
    }
}

fn libjvm_of(jvm: &Jvm) -> PathBuf {
    let maps = fs::read_to_string(format!("/proc/{}/maps", jvm.pid())).unwrap();
    let line = maps.lines().find(|line| line.ends_with("/libjvm.so")).unwrap();
    line[line.find('/').unwrap()..].into()
}

#[test]
fn a_core_without_its_libjvm_needs_the_right_one() {
    // Only JDK 8 leaves its libraries out of a core.
    let (Some(jdk), Some(other)) = (Jdk::get(8), subject(&[])) else { return };
    let (desk, jvm) = (Desk::new(), subject_on(&jdk, &[]));
    let libjvm = libjvm_of(&jvm);
    let Some(()) = desk.kernel_core(jvm, abort) else { return };
    let copy = desk.path("root").join(libjvm.strip_prefix("/").unwrap());
    fs::create_dir_all(copy.parent().unwrap()).unwrap();
    let arguments = "dump core -o out --sysroot root";
    assert_says(desk.failure(arguments), &["libjvm.so is not here", "--sysroot"]);
    fs::copy(libjvm_of(&other), &copy).unwrap();
    assert_says(desk.failure(arguments), &["libjvm.so is not the build", "--sysroot"]);
    fs::copy(libjvm, &copy).unwrap();
    assert_eq!(desk.json(arguments)["partial"], false);
    assert_eq!(desk.count("out", "Order"), 1000);
}

#[test]
fn a_core_of_something_else_is_named() {
    let desk = Desk::new();
    let mut cat = Command::new("cat").stdin(Stdio::piped()).spawn().unwrap();
    let taken = desk.gcore(cat.id());
    cat.wait().unwrap();
    let Some(()) = taken else { return };
    assert_says(desk.failure("dump core -o out"), &["a core of /", "cat", "libjvm.so"]);
    assert_says(desk.failure("report core"), &["a core of /"]);
}

#[test]
fn damage_anywhere_in_a_core_never_ends_in_a_panic() {
    use std::os::unix::fs::FileExt;
    let desk = Desk::new();
    let Some(()) = small_core(&desk) else { return };
    let file = File::options().write(true).open(desk.path("core")).unwrap();
    let bytes = fs::read(desk.path("core")).unwrap();
    let words = bytes.as_chunks::<8>().0;
    let used: Vec<_> = (3..words.len()).filter(|&index| words[index] != [0; 8]).collect();
    let mut random = fastrand::Rng::with_seed(1);
    for round in 0..16 {
        // Every other round is aimed at the headers and notes.
        let (among, count) = if round % 2 == 0 { (&used[..], 2000) } else { (&used[..3000], 40) };
        let hit: Vec<_> = (0..count).map(|_| among[random.usize(..among.len())]).collect();
        for &index in &hit {
            let other = words[used[random.usize(..used.len())]];
            let word = [other, [0xff; 8], random.u64(..).to_le_bytes()][random.usize(..3)];
            file.write_all_at(&word, index as u64 * 8).unwrap();
        }
        for command in ["dump core -o /dev/null", "rss core"] {
            let output = desk.tenure(command).output().unwrap();
            let said = String::from_utf8_lossy(&output.stderr);
            assert!(
                matches!(output.status.code(), Some(0 | 1)),
                "{command}, round {round}: {said}"
            );
        }
        hit.iter().for_each(|&index| file.write_all_at(&words[index], index as u64 * 8).unwrap());
    }
}
