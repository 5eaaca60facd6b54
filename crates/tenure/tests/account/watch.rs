//! `watch`: what sets it off, and its bounds.

use std::fs;
use std::process::{Child, ChildStdout, Stdio};

use serde_json::de::IoRead;
use serde_json::{Deserializer, StreamDeserializer, Value};
use tempfile::TempDir;
use tenure_testkit::Jvm;

use crate::support::*;

/// Ends by itself with its JVM.
struct Watch {
    child: Child,
    events: StreamDeserializer<'static, IoRead<ChildStdout>, Value>,
    folder: TempDir,
}

impl Watch {
    /// Returns once the baseline and a sample are taken.
    fn start(jvm: &Jvm, options: &str) -> Watch {
        let folder = folder();
        let common = "-o dumps --json --every 50ms --for 0s --cooldown 0s --allow-pause --limit 3";
        let mut command = tenure(&folder, &format!("watch {} {common} {options}", jvm.pid()));
        let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
        let events = Deserializer::from_reader(child.stdout.take().unwrap()).into_iter();
        let mut watch = Watch { child, events, folder };
        assert_eq!(watch.next(|_| true)["reason"], "baseline");
        assert_eq!(watch.next(|_| true)["event"], "sample");
        watch
    }

    fn next(&mut self, wanted: impl Fn(&Value) -> bool) -> Value {
        self.events.by_ref().take(2000).map(Result::unwrap).find(wanted).expect("the event")
    }

    fn next_dump(&mut self) -> Value {
        self.next(|event| event["event"] == "dump")
    }

    /// The exit status, and the sizes of the files that are left.
    fn end(mut self) -> (Option<i32>, Vec<u64>) {
        self.events.by_ref().for_each(drop);
        (self.child.wait().unwrap().code(), sizes(&self.folder))
    }
}

fn sizes(folder: &TempDir) -> Vec<u64> {
    let files = fs::read_dir(folder.path().join("dumps")).unwrap().flatten();
    files.map(|file| file.metadata().unwrap().len()).collect()
}

fn finds_the_leak(version: u32, setup: &str) {
    let Some(mut jvm) = tenant(version, setup) else { return };
    order(&mut jvm, "leak 1, gc 0");
    let mut watch = Watch::start(&jvm, "--growth 16m --pause 1h --max-dumps 2");
    order(&mut jvm, "leak 32, gc 0");
    let dump = watch.next_dump();
    let method = if setup.contains('Z') { "jvm" } else { "snapshot" };
    assert_eq!(
        (&dump["reason"], &dump["method"]),
        (&"growth".into(), &method.into()),
        "{version} {setup}"
    );
    let diff = watch.next(|_| true);
    assert!(diff["holders"][0].to_string().contains("LEAK"), "{version} {setup}: {diff:#}");
    let (status, files) = watch.end();
    assert_eq!((status, files.len()), (Some(0), 2));
}

#[test]
fn growth_brings_a_dump_and_its_diff() {
    finds_the_leak(21, "G1");
}

#[test]
#[ignore = "soak"]
fn watch_on_every_collector() {
    on_every_collector(finds_the_leak);
}

#[test]
fn garbage_brings_none_and_the_samples_are_the_jvms() {
    let Some(mut jvm) = tenant(8, "Serial +PerfDisableSharedMem") else { return };
    order(&mut jvm, "leak 20, gc 0");
    let mut watch = Watch::start(&jvm, "--growth 8m --pause 1h");
    order(&mut jvm, "churn 200, gc 0");
    let sample = watch.next(|event| event["collections"] != 0);
    assert_near("after GC", number(&sample["after_gc"]), 21 * MIB, 2 * MIB);
    assert!(number(&sample["rss"]) > number(&sample["after_gc"]), "{sample}");
    drop(jvm);
    let (status, files) = watch.end();
    assert_eq!((status, files.len()), (Some(0), 1));
}

#[test]
fn a_long_pause_brings_a_dump_but_our_own_does_not() {
    let Some(mut jvm) = tenant(17, "Serial NewSize=32m") else { return };
    let mut watch = Watch::start(&jvm, "--pause 100us --max-dumps 2 --gz 1 --method jvm");
    (0..3).for_each(|_| assert_eq!(watch.next(|_| true)["collections"], 0));
    order(&mut jvm, "gc 0");
    let dump = watch.next_dump();
    assert_eq!(dump["reason"], "pause");
    assert!(dump["path"].as_str().unwrap().ends_with(".hprof.gz"));
    assert_eq!(watch.end().0, Some(0));
}

#[test]
fn the_dumps_never_pass_their_bound() {
    let Some(mut jvm) = tenant(11, "Serial") else { return };
    order(&mut jvm, "gc 0");
    let watch = Watch::start(&jvm, "--growth 24m --pause 1h --max-disk 20m");
    order(&mut jvm, "leak 40, gc 0");
    let (status, files) = watch.end();
    assert_eq!((status, files.len()), (Some(3), 1));

    let folder = folder();
    for method in ["snapshot", "jvm"] {
        let arguments = format!("watch {} -o dumps --max-disk 1m --method {method}", jvm.pid());
        assert!(failure(&folder, &arguments, 1).contains("--max-disk"));
        assert_eq!(sizes(&folder), [0u64; 0]);
    }
    order(&mut jvm, "gc 0");
}

#[test]
fn a_jvm_without_counters_is_refused() {
    let Some(jvm) = tenant(17, "Serial -UsePerfData") else { return };
    let said = failure(&folder(), &format!("watch {} -o dumps", jvm.pid()), 1);
    assert!(said.contains("-XX:-UsePerfData"), "{said}");
}
