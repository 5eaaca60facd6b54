//! `watch`: what sets it off, and its bounds.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::{Child, ChildStdout, Stdio};

use serde_json::de::IoRead;
use serde_json::{Deserializer, StreamDeserializer, Value};
use tempfile::TempDir;
use tenure_testkit::{Jdk, Jvm, json_of};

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

    /// The exit status, and the sizes of the dumps that are left.
    fn end(mut self) -> (Option<i32>, Vec<u64>) {
        self.events.by_ref().for_each(drop);
        (self.child.wait().unwrap().code(), sizes(&self.folder))
    }
}

fn sizes(folder: &TempDir) -> Vec<u64> {
    let files = fs::read_dir(folder.path().join("dumps")).unwrap().flatten();
    let files = files.filter(|file| file.file_name().to_string_lossy().contains(".hprof"));
    files.map(|file| file.metadata().unwrap().len()).collect()
}

fn finds_the_leak(version: u32, setup: &str) {
    let Some(mut jvm) = tenant(version, setup) else { return };
    order(&mut jvm, "leak 1, gc 0");
    let mut watch = Watch::start(&jvm, "--growth 16m --pause 1h --max-dumps 2");
    order(&mut jvm, "leak 32, gc 0");
    let dump = watch.next_dump();
    let method = match (version, setup.contains('Z')) {
        (11, true) => "jvm",
        (_, true) => "copy",
        (_, false) => "snapshot",
    };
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
    finds_the_leak(17, "Z");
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

#[test]
fn promoted_garbage_brings_no_dump_and_a_leak_after_it_does() {
    let Some(mut jvm) =
        tenant(17, "Serial NewSize=8m MaxNewSize=8m InitialHeapSize=128m MaxTenuringThreshold=0")
    else {
        return;
    };
    order(&mut jvm, "gc 0");
    let mut watch = Watch::start(&jvm, "--growth 16m --pause 1h --max-dumps 2");
    order(&mut jvm, "promote 50");
    let is_dump_or = |event: &Value, wanted: bool| event["event"] == "dump" || wanted;
    let promoted =
        watch.next(|event| is_dump_or(event, event["after_gc"].as_u64() > Some(40 * MIB)));
    assert_eq!(
        (&promoted["event"], &watch.next(|_| true)["event"]),
        (&"sample".into(), &"sample".into())
    );
    order(&mut jvm, "gc 0");
    assert_eq!(
        watch.next(|event| is_dump_or(event, number(&event["after_gc"]) < 8 * MIB))["event"],
        "sample"
    );
    order(&mut jvm, "leak 20, gc 0");
    assert_eq!(watch.next_dump()["reason"], "growth");
}

#[test]
fn a_long_series_keeps_a_few_dumps_and_a_summary_of_each() {
    let Some(mut jvm) = tenant(17, "Serial") else { return };
    order(&mut jvm, "leak 1, gc 0");
    let mut watch = Watch::start(&jvm, "--growth 2m --pause 1h");
    for _ in 0..5 {
        order(&mut jvm, "leak 4, gc 0");
        watch.next_dump();
        watch.next(|event| event["event"] == "sample");
    }
    let resident = std::fs::read_to_string(format!("/proc/{}/status", watch.child.id())).unwrap();
    let own: u64 = resident
        .split_once("RssAnon:")
        .unwrap()
        .1
        .split_whitespace()
        .next()
        .unwrap()
        .parse()
        .unwrap();
    assert!(own * KIB < 20 * MIB, "{own} KiB");
    let report = json_of(&mut tenure(&watch.folder, "report dumps --json"));
    assert_eq!((&report["ended"]["reason"], sizes(&watch.folder).len()), (&"running".into(), 3));
    let steady = &report["steady"][0];
    assert_eq!(
        (&steady["holder"], &steady["entries"]),
        (&"Tenant.LEAK".into(), &serde_json::json!([64, 320, 576, 832, 1088, 1344]))
    );
}

#[test]
fn a_watch_removes_the_old_dumps_of_earlier_ones_unless_their_number_was_asked_for() {
    let (Some(jvm), folder) = (tenant(17, "Serial"), folder()) else { return };
    let baseline_of = |options: &str| {
        let mut command = tenure(&folder, &format!("watch {} -o dumps --json{options}", jvm.pid()));
        let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
        let mut events = Deserializer::from_reader(child.stdout.as_mut().unwrap()).into_iter();
        let baseline: Value = events.next().unwrap().unwrap();
        child.kill().and_then(|()| child.wait()).unwrap();
        folder.path().join(baseline["path"].as_str().unwrap())
    };
    let baselines = [" --max-dumps 2", "", "", ""].map(baseline_of);
    assert_eq!(baselines.map(|it| it.exists()), [true, false, true, true]);
}

#[test]
fn a_main_class_is_followed_across_restarts_and_each_file_is_handed_on() {
    let (Some(jdk), folder) = (Jdk::any(), folder()) else { return };
    let uploader = folder.path().join("upload");
    fs::write(&uploader, "#!/bin/sh\necho \"$1|$2\" >> uploaded\necho not JSON\n").unwrap();
    fs::set_permissions(&uploader, fs::Permissions::from_mode(0o755)).unwrap();
    let mut command = tenure(&folder, "watch Restarted -o $(dumps) --json --on-dump");
    let mut child = command.arg("./upload '$HOME; x'").stdout(Stdio::piped()).spawn().unwrap();
    let mut events = Deserializer::from_reader(child.stdout.take().unwrap()).into_iter::<Value>();
    for _ in 0..2 {
        let jvm = jdk.start("account/Restarted.java", &["-Xmx32m"], &[]);
        events.find(|event| event.as_ref().unwrap()["pid"] == jvm.pid()).unwrap().unwrap();
    }
    let uploaded = || fs::read_to_string(folder.path().join("uploaded")).unwrap_or_default();
    while uploaded().lines().count() < 4 {
        assert!(child.try_wait().unwrap().is_none());
        std::thread::sleep(std::time::Duration::from_millis(50));
    }
    child.kill().and_then(|()| child.wait()).unwrap();
    for (line, ending) in uploaded().lines().zip([".hprof", ".jsonl"].iter().cycle()) {
        let path = line.strip_prefix("$HOME; x|").unwrap();
        assert!(
            path.contains("/$(dumps)/") && path.ends_with(ending) && fs::exists(path).unwrap(),
            "{line}"
        );
    }
    let report = json_of(&mut tenure(&folder, "report $(dumps) --json"));
    assert_eq!(
        (&report["ended"]["reason"], report["other_series"].as_array().unwrap().len()),
        (&"exit".into(), 1)
    );
}
