//! What each release stored, in `fixtures/release/VERSION`, must mean the same today.
//!
//! `files.json` has the result of each command on the files beside it. Every key must stay, and every
//! exact figure; what `judgements` lists may change. Where a release gave a wrong figure,
//! `corrected.json` has the right one under its JSON pointer, in a group named for the reason.
//! `running.json` has the results for a running JVM, and every key must stay, with its type.

mod compare;
mod judgements;
#[cfg(target_os = "linux")]
mod session;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Map, Value};
use tenure_hprof::IdSize;
use tenure_hprof::write::{Segment, Writer};
use tenure_testkit::{fixture, json_of};

use self::compare::{Keep, lost};
use self::judgements::without_judgements;
use crate::built;

const FILES: [&str; 4] = ["app.tenure", "early.tenure", "heap.hprof.gz", "gc.log"];
/// Arguments are apart by spaces; in SQL, by tabs.
#[cfg(target_os = "linux")]
const QUESTIONS: [&str; 22] = [
    "report heap.hprof.gz --waste --limit 3",
    "histo heap.hprof.gz --limit 5",
    "histo heap.hprof.gz --live --limit 5",
    "top heap.hprof.gz --limit 3",
    "top heap.hprof.gz --under App.SESSIONS --limit 3",
    "show heap.hprof.gz App.SESSIONS --limit 3",
    "show heap.hprof.gz java.util.HashMap$Node[] --limit 3",
    "why heap.hprof.gz App$Session --limit 2",
    "why heap.hprof.gz int[] --limit 2",
    "threads heap.hprof.gz --limit 2",
    "diff empty.hprof heap.hprof.gz --limit 3",
    "query heap.hprof.gz SELECT\tclass,count(*)\tFROM\tobjects\tWHERE\tclass='App$Session'",
    "report app.tenure",
    "diff early.tenure app.tenure --limit 3",
    "export app.tenure -o app.collapsed",
    "gc app.tenure",
    "gc gc.log",
    "objects heap.hprof.gz App$Session --by retained --limit 3",
    "loaders heap.hprof.gz --limit 3",
    "roots heap.hprof.gz",
    "check heap.hprof.gz --max-retained App.SESSIONS=1g",
    "report watched",
];

type Results = Map<String, Value>;

fn releases() -> Vec<PathBuf> {
    let entries = fs::read_dir(fixture("release")).unwrap().map(|entry| entry.unwrap().path());
    let releases: Vec<_> = entries.filter(|path| path.is_dir()).collect();
    assert!(!releases.is_empty());
    releases
}

fn read(path: &Path) -> Results {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

/// `FILES`, and the series of `watch` without its dumps, for the releases that have one.
fn copy_files(from: &Path, to: &Path) {
    for name in FILES {
        fs::copy(from.join(name), to.join(name)).unwrap();
    }
    let watched = fs::read_dir(from.join("watched")).into_iter().flatten();
    for path in watched.map(|entry| entry.unwrap().path()) {
        if path.extension().is_some_and(|it| it == "jsonl") {
            fs::create_dir_all(to.join("watched")).unwrap();
            fs::copy(&path, to.join("watched").join(path.file_name().unwrap())).unwrap();
        }
    }
}

fn ask<'a>(release: &Path, questions: impl IntoIterator<Item = &'a str>) -> Results {
    let desk = tempfile::tempdir().unwrap();
    copy_files(release, desk.path());
    let mut empty = Writer::new(Vec::new(), IdSize::Eight, 0).unwrap();
    empty.segment(&Segment::new(IdSize::Eight)).unwrap();
    fs::write(desk.path().join("empty.hprof"), empty.finish().unwrap()).unwrap();
    let answer = |question: &str| {
        let mut tenure = Command::new(built());
        tenure.current_dir(&desk).env("TENURE_CACHE_DIR", "cache").args(question.split(' '));
        (question.to_owned(), json_of(tenure.arg("--json")))
    };
    questions.into_iter().map(answer).collect()
}

/// Each result must fit the published schema of its command, and an empty object must not.
fn check_schemas(results: &Results) {
    let published = json_of(Command::new(built()).arg("schema"));
    for (question, result) in results {
        let (mut schemas, mut compiler) = (boon::Schemas::new(), boon::Compiler::new());
        let schema = published[question.split(' ').next().unwrap()].clone();
        compiler.add_resource("urn:result", schema).unwrap();
        let schema = compiler.compile("urn:result", &mut schemas).unwrap();
        schemas.validate(result, schema).unwrap_or_else(|error| panic!("{question}: {error:#}"));
        assert!(schemas.validate(&Map::new().into(), schema).is_err(), "{question}");
    }
}

#[test]
fn a_failure_is_json_too() {
    let release = &releases()[0];
    for (question, kind, status) in [
        ("show heap.hprof.gz NoSuchClass", "not_found", 1),
        ("histo gc.log", "input", 1),
        ("query heap.hprof.gz DROP", "query", 1),
        ("diff heap.hprof.gz app.tenure", "usage", 2),
        ("histo --no-such-option", "usage", 2),
    ] {
        let mut tenure = Command::new(built());
        tenure.current_dir(release).args(question.split(' ')).args(["--json", "--no-cache"]);
        let output = tenure.output().unwrap();
        let failure: Value = serde_json::from_slice(&output.stdout).unwrap();
        assert_eq!((&failure["error"]["kind"], output.status.code()), (&kind.into(), Some(status)));
        check_schemas(&Results::from_iter([("error".to_owned(), failure)]));
    }
}

#[test]
fn stored_files_open_whole_and_give_the_same_figures() {
    for release in releases() {
        let stored = read(&release.join("files.json"));
        let today = ask(&release, stored.keys().map(String::as_str));
        for question in ["report app.tenure", "histo heap.hprof.gz --limit 5"] {
            assert_eq!(today[question]["partial"], false, "{question}");
        }
        check_schemas(&today);
        let (mut stored, today) = (Value::from(stored), Value::from(today));
        let corrections = Some(release.join("corrected.json")).filter(|path| path.exists());
        for group in corrections.iter().flat_map(|path| read(path).into_values()) {
            for (pointer, right) in group.as_object().unwrap() {
                *stored.pointer_mut(pointer).unwrap() = right.clone();
            }
        }
        assert_eq!(lost(&stored, &today, Keep::Types), [""; 0]);
        // Only a path shows the JNI ledger that the dump carries.
        let creators = "/why heap.hprof.gz int[] --limit 2/paths/0/root/created_by/0/stack";
        let [old, new] = [&stored, &today].map(|results| results.pointer(creators).unwrap());
        assert_eq!(lost(old, new, Keep::Values), [""; 0]);
        assert_eq!(lost(&without_judgements(stored), &today, Keep::Values), [""; 0]);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn results_for_a_running_jvm_keep_their_keys() {
    let Some((today, _files)) = session::run() else { return };
    check_schemas(&today);
    for release in releases() {
        let stored = read(&release.join("running.json"));
        assert_eq!(lost(&stored.into(), &today.clone().into(), Keep::Types), [""; 0]);
    }
}

/// Does nothing once this version has its folder: what was released is never made again.
#[cfg(target_os = "linux")]
#[test]
#[ignore = "a step of releasing"]
fn store_this_version() {
    let release = fixture("release").join(env!("CARGO_PKG_VERSION"));
    if release.exists() {
        return;
    }
    let (running, files) = session::run().expect("root, and JDK 25");
    fs::create_dir(&release).unwrap();
    copy_files(files.path(), &release);
    for (name, results) in [("running.json", running), ("files.json", ask(&release, QUESTIONS))] {
        fs::write(release.join(name), format!("{:#}\n", Value::from(results))).unwrap();
    }
}
