//! What real JVMs leave behind. Each file is made once and kept, so that a finding can be run again.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tenure_process::Pid;
use tenure_testkit::{Jdk, Jvm, prepared, program, stdout_of};

/// A JDK's version, and a collector as in `-XX:+Use…GC`.
pub type Setup = (u32, &'static str);

const SMALL: &str = "-Xmx48m -Xss256k -XX:ReservedCodeCacheSize=16m -XX:CompressedClassSpaceSize=16m \
                     -XX:+UnlockExperimentalVMOptions";
/// These leave the fixture's threads in compiled frames.
const COMPILED: &str = "-Xbatch -XX:CompileCommand=quiet -XX:CompileCommand=compileonly,Zoo*::* \
                        -XX:CompileCommand=dontinline,Zoo::stayIf \
                        -Djdk.virtualThreadScheduler.parallelism=8";

/// A sparse core of a JVM that holds one of everything.
pub fn core(setup: Setup) -> Option<PathBuf> {
    let gcore = program("gcc").and(program("gcore"))?;
    kept("core", setup, |jdk, path| {
        let library = jdk.native_library("hotspot/zoo.c", &path.with_file_name("")).expect("gcc");
        let jvm = start(jdk, "hotspot/Zoo.java", setup, COMPILED, &[&library.to_string_lossy()]);
        stdout_of(Command::new(gcore).arg(jvm.pid().to_string()).current_dir(jvm.folder()));
        let dense = jvm.folder().join(format!("core.{}", jvm.pid()));
        stdout_of(Command::new("cp").arg("--sparse=always").arg(dense).arg(path));
    })
}

/// The JVM's own dump of every kind of collection.
pub fn heap_dump(setup: Setup) -> Option<Vec<u8>> {
    let dump = kept("hprof", setup, |jdk, path| {
        let jvm = start(jdk, "heap/Museum.java", setup, "", &[]);
        jvm.jcmd(&["GC.heap_dump", &path.to_string_lossy()]);
    });
    fs::read(dump?).ok()
}

pub fn counters(setup: Setup) -> Option<Vec<u8>> {
    let counters = kept("counters", setup, |jdk, path| {
        let jvm = start(jdk, "capture/Subject.java", setup, "", &[]);
        let mappings = tenure_process::mappings(Pid(jvm.pid())).expect("a child's mappings");
        let mut files = mappings.into_iter().filter_map(|mapping| mapping.path);
        let file = files.find(|file| file.to_string_lossy().contains("/hsperfdata_"));
        fs::copy(file.expect("shared counters"), path).expect("room for a file");
    });
    fs::read(counters?).ok()
}

pub fn gc_log(setup: Setup) -> Option<Vec<u8>> {
    let log = kept("gc-log", setup, |jdk, path| {
        let logging = match jdk.version {
            8 => "-XX:+PrintGCDetails -XX:+PrintGCDateStamps -Xloggc:file",
            _ => "-Xlog:gc*:file",
        };
        let mut java = java(jdk, "symbols/Churn.java", setup, logging, &["60", "full"]);
        stdout_of(java.current_dir(path.with_file_name("")));
    });
    fs::read(log?).ok()
}

/// Only the events that are read, so that mutations hit them.
pub fn jfr(setup: Setup) -> Option<Vec<u8>> {
    let events = "ObjectAllocationSample ObjectAllocationInNewTLAB OldObjectSample ThreadAllocationStatistics \
                  GarbageCollection GCPhasePause GCPhasePauseLevel1 GCHeapSummary JVMInformation ResidentSetSize";
    let settings =
        [("enabled", "true"), ("stackTrace", "true"), ("period", "everyChunk"), ("cutoff", "1 h")];
    let settings: String =
        settings.map(|(name, it)| format!("<setting name='{name}'>{it}</setting>")).concat();
    let events =
        events.split_whitespace().map(|it| format!("<event name='jdk.{it}'>{settings}</event>"));
    let recording = kept("jfr", setup, |jdk, path| {
        let text =
            format!("<configuration version='2.0'>{}</configuration>", events.collect::<String>());
        fs::write(path.with_file_name("few.jfc"), text).expect("room for a file");
        let start = "-XX:StartFlightRecording=filename=file,settings=./few.jfc";
        stdout_of(
            java(jdk, "jfr/Store.java", setup, start, &["1500"])
                .current_dir(path.with_file_name("")),
        );
    });
    fs::read(recording?).ok()
}

fn kept(
    kind: &str,
    (version, collector): Setup,
    make: impl FnOnce(&Jdk, &Path),
) -> Option<PathBuf> {
    let jdk = Jdk::get(version)?;
    let folder = prepared(&format!("seed-{kind}-{version}-{collector}"), |folder| {
        make(&jdk, &folder.join("file"));
        true
    });
    Some(folder?.join("file"))
}

fn java(jdk: &Jdk, source: &str, setup: Setup, more: &str, arguments: &[&str]) -> Command {
    let options = format!("{SMALL} -XX:+Use{}GC {more}", setup.1);
    let mut java = jdk.java(source, &options.split_whitespace().collect::<Vec<_>>(), arguments);
    java.env("MALLOC_ARENA_MAX", "1");
    java
}

fn start(jdk: &Jdk, source: &str, setup: Setup, more: &str, arguments: &[&str]) -> Jvm {
    let mut jvm = Jvm::spawn(jdk, java(jdk, source, setup, more, arguments));
    jvm.wait_for("READY");
    jvm
}
