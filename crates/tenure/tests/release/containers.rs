//! Each arrangement that docs/containers.md describes.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use tenure_testkit::{Jdk, json_of, stdout_of, workspace_root};

use crate::built;
use crate::jobs::{Operator, SUBJECT, order};
use crate::pod::{Account, Image, Pod, SharedPids, USER, volume};

const MIN_FOR_ROOT: &str = ",+sys_ptrace,+setuid,+setgid,+dac_override,+kill";
const RUNTIME_DEFAULTS: &str =
    ",+chown,+dac_override,+fowner,+fsetid,+kill,+setgid,+setuid,+setpcap";
const UPLOAD_TIMEOUT: Duration = Duration::from_secs(120);

/// Runs `work` in a container beside the JVM's, where that is pid 1.
fn beside(
    version: u32,
    image: Image,
    options: &str,
    account: Account,
    work: fn(&Operator, &mut Pod),
) {
    let arguments = format!("-XX:+UseSerialGC {options} Subject");
    let pod = Jdk::get(version).and_then(|jdk| Pod::start(&jdk, SUBJECT, image, &arguments));
    let (Some(mut pod), out) = (pod, volume()) else { return };
    let sidecar = pod.sidecar(Image::new(), &built(), out.path(), account);
    work(&Operator { tenure: &|| sidecar.tenure(), pid: 1, out: Path::new("/out") }, &mut pod);
}

fn everything(operator: &Operator, pod: &mut Pod) {
    operator.does_everything(&mut pod.jvm);
}

#[test]
fn a_container_of_the_same_user_needs_no_capability() {
    let tmp = volume();
    beside(25, Image::new().with(tmp.path(), "tmp", "rw"), "", Account::User(USER), everything);
}

#[test]
fn a_container_of_root_needs_five_capabilities() {
    let tmp = volume();
    let image = Image::new().with(tmp.path(), "tmp", "rw");
    beside(8, image, "", Account::Root(MIN_FOR_ROOT), everything);
}

#[test]
fn the_node_sees_into_a_pod() {
    let (tmp, out) = (volume(), volume());
    let image = Image::new().with(tmp.path(), "tmp", "rw");
    let pod = Jdk::get(25).and_then(|jdk| Pod::start(&jdk, SUBJECT, image, "-XX:+UseG1GC Subject"));
    let Some(mut pod) = pod else { return };
    let tenure = || {
        let mut command = Command::new(built());
        command.env("TENURE_CACHE_DIR", out.path());
        command
    };
    everything(&Operator { tenure: &tenure, pid: pod.pid, out: out.path() }, &mut pod);
}

#[test]
fn a_container_without_the_right_is_told_what_it_lacks() {
    for account in [Account::Root(RUNTIME_DEFAULTS), Account::User(1000)] {
        beside(25, Image::new().with_memory("tmp", "rw"), "", account, |operator, _| {
            for command in
                ["rss PID", "report PID", "dump PID -o OUT/h", "record PID -o OUT/a.html"]
            {
                operator.is_refused(command, &["as its user", "SYS_PTRACE"]);
            }
        });
    }
}

#[test]
fn without_tmp_all_works_but_attaching() {
    beside(25, Image::new(), "", Account::User(USER), |operator, pod| {
        operator.looks();
        assert_eq!(operator.dumps("--allow-pause"), "copy");
        operator.reports(&mut pod.jvm);
        operator.is_refused("record PID -o OUT/app.tenure", &["it has no /tmp", "-agentpath"]);
    });
}

#[test]
fn without_tmp_the_agent_records_to_a_volume() {
    let data = volume();
    stdout_of(Command::new(built()).args(["agent", "-o"]).arg(data.path().join("libtenure.so")));
    let image = Image::new().with(data.path(), "data", "rw");
    let arguments = "-agentpath:/data/libtenure.so=file=/data/app.tenure,interval=16k Subject";
    let pod = Jdk::get(25).and_then(|jdk| Pod::start(&jdk, SUBJECT, image, arguments));
    let Some(mut pod) = pod else { return };
    order(&mut pod.jvm, "garbage 3000000");
    assert!(pod.jvm.child.wait().unwrap().success());
    Operator { tenure: &|| Command::new(built()), pid: pod.pid, out: data.path() }
        .finds_the_garbage("OUT/app.tenure");
}

#[test]
fn with_a_noexec_tmp_the_agent_needs_another_volume() {
    let image = Image::new().with_memory("tmp", "noexec");
    beside(25, image.clone(), "", Account::User(USER), |operator, _| {
        assert_eq!(operator.dumps("--allow-pause"), "copy");
        operator
            .is_refused("record PID -o OUT/app.tenure", &["/tmp: mounted noexec", "-agentpath"]);
    });
    beside(25, image.with_memory("data", "rw"), "", Account::User(USER), |operator, pod| {
        operator.records(&mut pod.jvm);
    });
}

/// The sidecar in the page's manifest: its command, and the places of its volumes.
fn documented_sidecar() -> (Vec<String>, Vec<String>) {
    let page = fs::read_to_string(workspace_root().join("docs/containers.md")).unwrap();
    let manifest = page.split_once("```yaml").unwrap().1.split_once("```").unwrap().0;
    assert!(manifest.contains("shareProcessNamespace: true"), "{manifest}");
    assert!(manifest.contains(&format!("runAsUser: {USER}")), "{manifest}");
    let container = manifest.split_once("- name: tenure").unwrap().1;
    let command = container.lines().find_map(|line| line.trim().strip_prefix("command: "));
    let place = |rest: &str| rest.split_once('}').unwrap().0.to_owned();
    let places = container.split("mountPath: /").skip(1).map(place).collect();
    (serde_json::from_str(&command.unwrap().replace("MAIN", "Subject")).unwrap(), places)
}

/// How many JVMs have a file `watch-PID-TIME` with this ending in the folder.
fn jvms_with(folder: &Path, ending: &str) -> usize {
    let files = fs::read_dir(folder).unwrap().flatten();
    let names = files.map(|file| file.file_name().to_string_lossy().into_owned());
    let pids = names
        .filter(|name| name.ends_with(ending))
        .filter_map(|name| name.split('-').nth(1).map(str::to_owned));
    pids.collect::<BTreeSet<_>>().len()
}

#[test]
fn the_sidecar_of_the_manifest_follows_a_restart_and_hands_on_its_files() {
    let (Some(jdk), Some(pids)) = (Jdk::get(25), SharedPids::start()) else { return };
    let (tmp, work, archive, out) = (volume(), volume(), volume(), volume());
    let start_app = || {
        let image = Image::new().with(tmp.path(), "tmp", "rw");
        Pod::start_among(&pids, &jdk, SUBJECT, image, "-XX:+UseSerialGC Subject")
    };
    let Some(mut first) = start_app() else { return };

    let (command, places) = documented_sidecar();
    assert_eq!((command[0].as_str(), places.len()), ("tenure", 2));
    // The published image has Debian's programs, and so the manifest's uploader.
    let image = Image::new()
        .with(Path::new("/usr/bin"), "usr/bin", "ro")
        .with(work.path(), &places[0], "rw")
        .with(archive.path(), &places[1], "rw");
    let sidecar = first.sidecar(image, &built(), out.path(), Account::User(USER));
    let log = out.path().join("log");
    let mut watch = sidecar.tenure();
    watch.args(&command[1..]).stdout(Stdio::null()).stderr(File::create(&log).unwrap());
    let mut watch = watch.spawn().unwrap();
    let said = || fs::read_to_string(&log).unwrap();
    let await_upload = |jvms: usize, ending: &str| {
        let deadline = Instant::now() + UPLOAD_TIMEOUT;
        while jvms_with(archive.path(), ending) < jvms {
            assert!(Instant::now() < deadline, "no {ending} of JVM number {jvms}: {}", said());
            std::thread::sleep(Duration::from_millis(50));
        }
    };

    await_upload(1, ".hprof");
    // The subject ends with its input.
    assert!(first.jvm.child.wait().unwrap().success());
    await_upload(1, ".jsonl");
    let _second = start_app().unwrap();
    // Files are handed on in turn, so those of the first JVM are whole after this.
    await_upload(2, ".hprof");
    let ending = || {
        let mut report = Command::new(built());
        json_of(report.args(["report", "--json", "--no-cache"]).arg(archive.path()))["ended"]["reason"].take()
    };
    assert_eq!(ending(), "exit");
    sidecar.stop(&watch);
    watch.wait().unwrap();
    assert_eq!(ending(), "watch_ended");
    assert!(!said().contains("limit cannot be watched"), "{}", said());

    let mut report = Command::new(built());
    report.args(["report", "--json"]).arg(archive.path());
    let report = json_of(report.env("TENURE_CACHE_DIR", out.path().join("reader")));
    let baseline = &report["evidence"][0];
    assert_eq!(report["main"], "Subject");
    assert!(baseline["reason"] == "baseline" && baseline["path"].is_string(), "{report:#}");
    assert!(report["accounts"][0]["parts"]["thread_stacks"].is_u64(), "{report:#}");
}
