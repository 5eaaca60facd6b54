//! The tenant JVM, and the command under test.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;
use tenure_testkit::{Jdk, Jvm, fixture, json_of, prepared, program};

pub const KIB: u64 = 1 << 10;
pub const MIB: u64 = 1 << 20;
pub const TENANT: &str = "account/Tenant.java";

/// Every collector of every JDK.
const COLLECTORS: [(u32, &[&str]); 7] = [
    (8, &["Serial", "Parallel", "ConcMarkSweep", "G1"]),
    (11, &["Serial", "Parallel", "ConcMarkSweep", "G1", "Z", "Epsilon"]),
    (17, &["Serial", "Parallel", "G1", "Z", "Shenandoah", "Epsilon"]),
    (21, &["Serial", "Parallel", "G1", "Z", "Z +ZGenerational", "Shenandoah"]),
    (25, &["Serial", "Parallel", "G1", "G1 +UseCompactObjectHeaders", "Z", "Shenandoah"]),
    (26, &["Serial", "Parallel", "G1", "Z", "Shenandoah"]),
    (27, &["Serial", "Parallel", "G1", "G1 -UseCompactObjectHeaders", "Z", "Shenandoah"]),
];

/// One failure does not hide the others.
pub fn on_every_collector(check: fn(u32, &str)) {
    let all = COLLECTORS.iter().flat_map(|&(jdk, names)| names.iter().map(move |&it| (jdk, it)));
    let fails = |&(jdk, setup): &_| std::panic::catch_unwind(|| check(jdk, setup)).is_err();
    assert_eq!(all.rev().filter(fails).collect::<Vec<_>>(), []);
}

/// `setup` is a collector, then `-XX:` options without that prefix.
pub fn tenant(version: u32, setup: &str) -> Option<Jvm> {
    let jdk = Jdk::get(version)?;
    let mut words = setup.split(' ');
    let collector = format!("+Use{}GC", words.next()?);
    let common = ["+UnlockExperimentalVMOptions", "MaxHeapSize=128m", "TieredStopAtLevel=1"];
    let options = common.into_iter().chain([&*collector]).chain(words);
    let options: Vec<_> = options.map(|option| format!("-XX:{option}")).collect();
    let options: Vec<_> = options.iter().map(String::as_str).collect();
    Some(jdk.start(TENANT, &options, &[native_library(&jdk)?.to_str()?]))
}

fn native_library(jdk: &Jdk) -> Option<PathBuf> {
    let (compiler, source) = (program("cc")?, fixture("account/tenant.c"));
    let mut hasher = DefaultHasher::new();
    (std::fs::read(&source).unwrap(), std::env::consts::ARCH).hash(&mut hasher);
    let folder = prepared(&format!("tenant-{:016x}", hasher.finish()), |folder| {
        let mut command = Command::new(compiler);
        command.current_dir(folder).args(["-shared", "-fPIC", "-fno-builtin", "-pthread"]);
        command.arg("-I").arg(jdk.home.join("include"));
        command.arg("-I").arg(jdk.home.join("include/linux"));
        command.arg(&source).args(["-o", "libtenant.so"]).status().unwrap().success()
    });
    Some(folder.expect("tenant.c compiles").join("libtenant.so"))
}

/// Gives the orders, which commas part, and returns the answer to the last.
pub fn order(jvm: &mut Jvm, orders: &str) -> u64 {
    orders.split(", ").fold(0, |_, line| {
        jvm.send(line);
        jvm.wait_for("DONE").parse().unwrap()
    })
}

pub fn folder() -> TempDir {
    TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap()
}

/// `arguments` are split at spaces.
pub fn tenure(folder: &TempDir, arguments: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_tenure"));
    command.current_dir(folder).env("TENURE_CACHE_DIR", folder.path().join("cache"));
    command.args(arguments.split(' '));
    command
}

/// What a command that must end with `status` says.
pub fn failure(folder: &TempDir, arguments: &str, status: i32) -> String {
    let output = tenure(folder, arguments).output().unwrap();
    let said = String::from_utf8_lossy(&output.stderr).into_owned();
    assert_eq!(output.status.code(), Some(status), "{arguments}: {said}");
    said
}

pub fn account_of(jvm: &Jvm) -> Value {
    json_of(&mut tenure(&folder(), &format!("rss {} --json", jvm.pid())))
}

/// An account during which malloc stood still, with `mallinfo2`'s bytes in use and free.
pub fn settled_account_of(jvm: &mut Jvm) -> (Value, [u64; 2]) {
    let mallinfo = |jvm: &mut Jvm| [order(jvm, "mallinfo 0"), order(jvm, "mallinfo 1")];
    loop {
        let (before, account, after) = (mallinfo(jvm), account_of(jvm), mallinfo(jvm));
        if before[0].abs_diff(after[0]) < 64 * KIB {
            return (account, after);
        }
    }
}

#[track_caller]
pub fn number(value: &Value) -> u64 {
    value.as_u64().unwrap_or_else(|| panic!("{value} is no number"))
}

pub fn part(account: &Value, name: &str) -> u64 {
    let mut parts = account["parts"].as_array().unwrap().iter();
    parts.find(|part| part["name"] == name).map_or(0, |part| number(&part["resident"]))
}

/// A line of a file in `/proc/PID`, such as `Rss: 12 kB`, in bytes.
pub fn proc_bytes(jvm: &Jvm, file: &str, key: &str) -> u64 {
    let text = std::fs::read_to_string(format!("/proc/{}/{file}", jvm.pid())).unwrap();
    let line = text.lines().find_map(|line| line.strip_prefix(key)).unwrap();
    line.split_whitespace().next().unwrap().parse::<u64>().unwrap() * KIB
}

#[track_caller]
pub fn assert_near(what: &str, ours: u64, theirs: u64, margin: u64) {
    assert!(ours.abs_diff(theirs) <= margin, "{what}: {ours}, but expected {theirs} ± {margin}");
}

#[track_caller]
pub fn assert_adds_up(account: &Value) {
    let parts = account["parts"].as_array().unwrap().iter();
    let explained: u64 = parts.map(|part| number(&part["resident"])).sum();
    let (rss, unexplained) = (number(&account["rss"]), number(&account["unexplained"]));
    assert_eq!(explained + unexplained, rss);
    assert!(unexplained < rss / 10, "{account:#}");
}
