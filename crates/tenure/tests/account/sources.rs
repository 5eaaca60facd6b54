//! Cores, `--every`, and what is neither a JVM nor its core.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Resource, Rlimit, Signal, getrlimit, kill_process, prlimit};
use serde_json::Value;
use tenure_testkit::{Jvm, json_of, program, skip, stdout_of};

use crate::support::*;

const SMALL: &str = "ReservedCodeCacheSize=8m CompressedClassSpaceSize=16m";
const ORDERS: &str = "leak 8, direct 10, malloc 12, slack 16";

fn kernel_core(jvm: &mut Jvm) -> Option<PathBuf> {
    let (pid, most) = (Pid::from_raw(jvm.pid() as i32), getrlimit(Resource::Core).maximum);
    prlimit(pid, Resource::Core, Rlimit { current: most, maximum: most }).unwrap();
    kill_process(pid.unwrap(), Signal::ABORT).unwrap();
    while jvm.child.try_wait().unwrap().is_none() {
        std::thread::sleep(Duration::from_millis(10));
    }
    let mut files = fs::read_dir(jvm.folder()).unwrap().flatten();
    let core = files.find(|file| file.file_name().to_string_lossy().starts_with("core"));
    core.map(|core| core.path()).or_else(|| skip("kernel core in the working folder"))
}

/// `parts` are split at spaces.
fn assert_agrees(core: &Path, living: &Value, parts: &str) {
    let dead = json_of(tenure(&folder(), "rss --json").arg(core));
    assert_adds_up(&dead);
    assert_eq!((&dead["estimated"], &dead["partial"]), (&true.into(), &false.into()));
    for name in parts.split(' ').chain(["metaspace", "code_cache", "thread_stacks"]) {
        assert_near(name, part(&dead, name), part(living, name), MIB);
    }
}

#[test]
fn a_core_gives_the_account_of_its_process() {
    let Some(mut jvm) = tenant(8, &format!("Serial {SMALL}")) else { return };
    order(&mut jvm, ORDERS);
    let living = account_of(&jvm);
    let Some(core) = kernel_core(&mut jvm) else { return };
    assert_agrees(&core, &living, "java_heap direct_buffers malloc_in_use malloc_free");

    let (folder, command) = (folder(), format!("rss {}", core.display()));
    assert!(failure(&folder, &format!("{command} --every 1s"), 2).contains("running JVM"));
    fs::File::options().write(true).open(&core).unwrap().set_len(20 * MIB).unwrap();
    assert!(failure(&folder, &command, 1).contains("cut at byte"));
}

#[test]
#[ignore = "soak"]
fn rss_of_other_cores() {
    let Some(mut jvm) = tenant(17, &format!("Z {SMALL}")) else { return };
    order(&mut jvm, ORDERS);
    let living = account_of(&jvm);
    let Some(core) = kernel_core(&mut jvm) else { return };
    assert_agrees(&core, &living, "direct_buffers");

    let Some((mut jvm, gcore)) = tenant(25, &format!("G1 {SMALL}")).zip(program("gcore")) else {
        return;
    };
    order(&mut jvm, ORDERS);
    let living = account_of(&jvm);
    stdout_of(Command::new(gcore).current_dir(jvm.folder()).arg(jvm.pid().to_string()));
    assert_agrees(&jvm.folder().join(format!("core.{}", jvm.pid())), &living, "direct_buffers");
}

#[test]
fn every_appends_lines_until_the_jvm_is_killed() {
    let Some(mut jvm) = tenant(17, "Serial") else { return };
    let folder = folder();
    let log = folder.path().join("rss.jsonl");
    fs::write(&log, "{\"earlier\":true}\n").unwrap();
    let arguments = format!("rss {} --every 200ms -o rss.jsonl", jvm.pid());
    let mut follower = tenure(&folder, &arguments).spawn().unwrap();
    let pool = order(&mut jvm, "direct 4");
    while !fs::read_to_string(&log).unwrap().contains(&format!("\"resident\":{pool}}}")) {
        assert!(follower.try_wait().unwrap().is_none());
        std::thread::sleep(Duration::from_millis(50));
    }
    jvm.child.kill().unwrap();
    assert!(follower.wait().unwrap().success());

    let text = fs::read_to_string(&log).unwrap();
    let lines: Vec<Value> = text.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(lines[0]["earlier"], true);
    let last = lines.last().unwrap();
    assert_adds_up(last);
    assert_eq!((part(last, "direct_buffers"), &last["pid"]), (pool, &jvm.pid().into()));
}

#[test]
fn a_dash_is_standard_output() {
    let (Some(jvm), folder) = (tenant(17, "Serial"), folder()) else { return };
    let mut follower = tenure(&folder, &format!("rss {} --every 1s -o -", jvm.pid()));
    let mut follower = follower.stdout(Stdio::piped()).spawn().unwrap();
    let line = BufReader::new(follower.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    follower.kill().and_then(|()| follower.wait()).unwrap();
    assert_adds_up(&serde_json::from_str(&line).unwrap());
}

#[test]
fn other_sources_are_refused_by_name() {
    let (folder, this_test) = (folder(), std::process::id());
    fs::write(folder.path().join("heap.hprof"), "JAVA PROFILE 1.0.2\0").unwrap();
    for (arguments, status, words) in [
        (format!("rss {this_test}"), 1, "not a HotSpot JVM"),
        (format!("watch {this_test} -o dumps"), 1, "not a HotSpot JVM"),
        ("rss heap.hprof".to_owned(), 1, "not a core file"),
        ("rss absent".to_owned(), 1, "cannot read absent"),
        (format!("rss {this_test} --every 0"), 2, "at least 50ms"),
        (format!("watch {this_test} -o dumps --growth much"), 2, "such as 25%"),
    ] {
        let said = failure(&folder, &arguments, status);
        assert!(said.contains(words), "{arguments}: {said}");
    }
    assert!(!folder.path().join("dumps").exists());
    assert!(stdout_of(&mut tenure(&folder, "watch --help")).contains("--max-disk"));
}
