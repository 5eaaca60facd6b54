//! Every command for a running JVM. It is in a container, so that no result names a path of the host.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;
use tenure_testkit::{Jdk, fixture, program, stdout_of};

use super::Results;
use crate::built;
use crate::jobs::{Operator, order};
use crate::pod::{Account, Image, Pod, Sidecar, USER, volume};

const JAVA: &str = "-XX:+UseSerialGC -Xmn8m -Xshare:off -XX:TieredStopAtLevel=1 -Xlog:gc*:/out/gc.log \
    -XX:NativeMemoryTracking=summary -XX:ErrorFile=/out/crash.log -XX:-CreateCoredumpOnCrash \
    -XX:+EnableDynamicAgentLoading --enable-native-access=ALL-UNNAMED App /out/libapp.so";
const WHILE_RECORDING: [&str; 2] = ["dump PID -o OUT/heap.hprof.gz", "rss PID"];
const ENDLESS: [&str; 2] = ["watch PID -o OUT/watched", "serve OUT/heap.hprof.gz"];
const AFTERWARDS: [&str; 7] = [
    "ps",
    "threads PID --stacks-only",
    "dump PID --method jvm -o OUT/own.hprof",
    "export OUT/heap.hprof.gz -o OUT/tables",
    "agent -o OUT/libtenure.so",
    "cache list",
    "cache clear",
];

/// The results by their command, and the folder of the files that were made.
pub fn run() -> Option<(Results, TempDir)> {
    let (jdk, out) = (Jdk::get(25)?, volume());
    build_library(&jdk, out.path())?;
    let image = Image::new().with_memory("tmp", "rw").with(out.path(), "out", "rw");
    let mut pod = Pod::start(&jdk, "release/App.java", image, JAVA)?;
    let sidecar = pod.sidecar(Image::new(), &built(), out.path(), Account::User(USER));
    let operator = Operator { tenure: &|| sidecar.tenure(), pid: 1, out: Path::new("/out") };
    let mut results = Results::new();
    let ask = |question: &str| (question.to_owned(), operator.json(question));

    results.extend([ask("record PID -e alloc,nativemem,jni -d 0.2 --live -o OUT/early.tenure")]);
    let mut record = operator
        .command("record PID -e alloc,nativemem,jni --live -i 64k -o OUT/app.tenure --json");
    let mut recorder = record.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut said = BufReader::new(recorder.stderr.take().unwrap()).lines();
    assert!(said.any(|line| line.unwrap().starts_with("Recording")));
    order(&mut pod.jvm, "work");
    results.extend(WHILE_RECORDING.map(ask));
    sidecar.stop(&recorder);
    let recorded = recorder.wait_with_output().unwrap().stdout;
    results.insert("record PID".to_owned(), serde_json::from_slice(&recorded).unwrap());
    results.extend(ENDLESS.map(|question| first_result(&operator, &sidecar, question)));
    results.extend(AFTERWARDS.map(ask));

    pod.jvm.send("crash");
    pod.jvm.child.wait().unwrap();
    let host = || {
        let mut tenure = Command::new(built());
        tenure.current_dir(&out).arg("--no-cache");
        tenure
    };
    let host = Operator { tenure: &host, ..operator };
    for question in ["symbolize crash.log --sysroot .", "symbolize -e libapp.so 0x1130"] {
        results.insert(question.to_owned(), host.json(question));
    }
    Some((results, out))
}

fn first_result(operator: &Operator, sidecar: &Sidecar, question: &str) -> (String, Value) {
    let mut running =
        operator.command(question).arg("--json").stdout(Stdio::piped()).spawn().unwrap();
    let results = serde_json::Deserializer::from_reader(running.stdout.as_mut().unwrap());
    let first = results.into_iter().next().unwrap().unwrap();
    sidecar.stop(&running);
    running.wait().unwrap();
    (question.to_owned(), first)
}

fn build_library(jdk: &Jdk, folder: &Path) -> Option<()> {
    std::fs::copy(fixture("release/app.c"), folder.join("app.c")).unwrap();
    let mut cc = Command::new(program("cc")?);
    for headers in ["include", "include/linux"] {
        cc.arg("-I").arg(jdk.home.join(headers));
    }
    cc.current_dir(folder).arg(format!("-ffile-prefix-map={}=/src", folder.display()));
    stdout_of(cc.args(["-g", "-shared", "-fPIC", "app.c", "-o", "libapp.so"]));
    Some(())
}
