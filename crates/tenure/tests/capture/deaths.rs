//! `watch` beside a JVM that the kernel kills, and the post-mortem of what it left.

use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, Stdio};

use serde_json::Value;
use tenure_testkit::{Jdk, in_guest, stdout_of};

use crate::cage::{Cage, MIB};
use crate::served::Served;
use crate::support::*;

const DOOMED: &str = "capture/Doomed.java";

/// What is leaked, the part that grows, and what the first suspect must name.
const DEATHS: [(&str, &str, &str); 5] = [
    ("metaspace", "metaspace", "Doomed.SCRIPTS"),
    ("threads", "thread_stacks", "Doomed.awaitReply"),
    ("heap", "java_heap", "Doomed.SESSIONS"),
    ("direct", "direct_buffers", "Doomed.FRAMES"),
    ("malloc", "malloc_in_use", "Doomed.decodeImage"),
];

fn java(jdk: &Jdk, kind: &str, mib_per_second: f64) -> Command {
    let options =
        ["-Xmx1g", "-Xms48m", "-Xmn8m", "-Xint", "-XX:+UseSerialGC", "-XX:MaxDirectMemorySize=1g"];
    jdk.java(DOOMED, &options, &[kind, &mib_per_second.to_string()])
}

/// Returns once the baseline is taken. What the watch prints later is read by the thread that is given.
fn watching(mut command: Command) -> (Child, std::thread::JoinHandle<Vec<String>>) {
    let mut watch = command.stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(watch.stdout.take().unwrap()).lines().map(Result::unwrap);
    assert_says(lines.next().unwrap(), &[r#""reason":"baseline""#]);
    (watch, std::thread::spawn(move || lines.collect()))
}

/// Gives the folder with `out`, after the JVM's death. The watch runs in `beside`, if that is given.
fn die(
    jdk: &Jdk,
    cage: &Cage,
    beside: Option<&Cage>,
    kind: &str,
    mib_per_second: f64,
    room: u64,
) -> (Desk, Vec<String>) {
    let (desk, mut jvm) =
        (Desk::new(), started(jdk, cage.inside(&java(jdk, kind, mib_per_second))));
    cage.leave(room);
    let out = desk.path("out");
    // In an emulated guest, a short copy takes seconds.
    let watch = desk.tenure(&format!(
        "watch {} -o {} --json --allow-agent --allow-pause --no-cache",
        jvm.pid(),
        out.display()
    ));
    let (mut watch, events) = watching(beside.map(|cage| cage.inside(&watch)).unwrap_or(watch));
    jvm.send("go");
    assert_eq!(jvm.child.wait().unwrap().signal(), Some(9));
    watch.wait().unwrap();
    (desk, events.join().unwrap())
}

fn assert_names(desk: &Desk, reason: &str, (kind, part, cause): (&str, &str, &str)) -> Value {
    let report = desk.json("report out");
    let text = || stdout_of(&mut desk.tenure("report out"));
    assert_eq!(
        (&report["ended"]["reason"], &report["grew"][0]["part"]),
        (&reason.into(), &part.into()),
        "{kind}: {}",
        text()
    );
    assert_eq!(report["suspects"][0]["owner"], cause, "{kind}: {}", text());
    report
}

#[test]
fn each_of_five_deaths_is_explained() {
    let (Some(jdk), Some(_)) = (Jdk::get(17), Cage::new()) else { return };
    jdk.compile(DOOMED);
    let check = |death @ (kind, part, cause): (&str, &str, &str)| {
        let (desk, events) = die(&jdk, &Cage::new().unwrap(), None, kind, 6.0, 150 * MIB);
        let report = assert_names(&desk, "oom_kill", death);
        let incident: Value = serde_json::from_str(
            events.iter().find(|it| it.contains(r#""event":"incident""#)).unwrap(),
        )
        .unwrap();
        assert!(
            incident["grew"][0]["part"] == part && incident["time_left_s"].is_number(),
            "{incident}"
        );
        // Near the limit nothing is forked, and a heap is dumped only where it tells something.
        let dumps: Vec<_> =
            events.iter().filter(|it| it.contains(r#""reason":"incident""#)).collect();
        assert_eq!(dumps.is_empty(), ["malloc", "threads"].contains(&kind), "{kind}");
        dumps.iter().for_each(|dump| assert_says(dump, &[r#""method":"copy""#]));
        stdout_of(&mut desk.tenure("report out -o page.html"));
        assert_says(
            fs::read_to_string(desk.path("page.html")).unwrap(),
            &["killed the JVM", "<polygon", cause],
        );
        if kind == "heap" {
            assert_says(
                stdout_of(&mut desk.tenure("out")),
                &["killed the JVM", "Java heap", cause],
            );
            survives_the_end_of_the_watch(&desk, report["series"].as_str().unwrap(), death);
            is_served(&desk, cause);
        }
    };
    std::thread::scope(|scope| {
        DEATHS.into_iter().for_each(|death| drop(scope.spawn(move || check(death))))
    });
}

/// Where the watch is killed with the JVM, the series stops in the middle of a line.
fn survives_the_end_of_the_watch(desk: &Desk, series: &str, death: (&str, &str, &str)) {
    let text = fs::read_to_string(desk.path(series)).unwrap();
    fs::write(desk.path(series), &text[..text.len() - 10]).unwrap();
    assert_eq!(assert_names(desk, "probable_oom_kill", death)["partial"], false);
}

fn is_served(desk: &Desk, cause: &str) {
    let served = Served::start(&mut desk.tenure("serve out --port 0"));
    let files = served.json("api/files");
    assert_eq!((&files[0]["kind"], &files[1]["kind"]), (&"post_mortem".into(), &"heap".into()));
    assert_says(served.get("api/0/post-mortem").1, &[cause]);
}

#[test]
#[ignore = "soak"]
fn each_of_five_deaths_is_explained_where_the_kernel_kills_a_group_whole() {
    let Some(jdk) = Jdk::get(17) else { return };
    jdk.compile(DOOMED);
    in_guest(|| {
        // Read from here, the JVM's code is cached outside its cgroup. Otherwise the kernel would drop
        // and reread that code at the limit for a long time, and not kill.
        for file in fs::read_dir(jdk.home.join("lib/server")).unwrap() {
            let _ = fs::read(file.unwrap().path());
        }
        let pod = Cage::at("pod");
        pod.set("cgroup.subtree_control", "+memory");
        let sidecar = Cage::at("pod/sidecar");
        sidecar.set("memory.max", 256 * MIB);
        for death in DEATHS {
            let container = Cage::at("pod/app");
            container.set("memory.oom.group", 1);
            // The guest is emulated, and all in it is many times slower.
            assert_names(
                &die(&jdk, &container, Some(&sidecar), death.0, 1.0, 90 * MIB).0,
                "oom_kill",
                death,
            );
            println!("{}: explained", death.0);
        }
    });
}

#[test]
fn a_watch_under_the_limit_of_the_jvm_takes_its_evidence_in_time() {
    let (Some(jdk), Some(cage)) = (Jdk::get(17), Cage::new()) else { return };
    let (desk, _) = die(&jdk, &cage, Some(&cage), "direct", 12.0, 260 * MIB);
    let report = desk.json("report out");
    assert_says(&report["ended"]["reason"], &["oom_kill"]);
    assert_eq!(
        report["suspects"][0]["owner"],
        "Doomed.FRAMES",
        "{}",
        stdout_of(&mut desk.tenure("report out"))
    );
}
