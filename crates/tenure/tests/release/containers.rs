//! Each arrangement that docs/containers.md describes.

use std::path::Path;
use std::process::Command;

use tenure_testkit::{Jdk, stdout_of};

use crate::built;
use crate::jobs::{Operator, SUBJECT, order};
use crate::pod::{Account, Image, Pod, USER, volume};

const MIN_FOR_ROOT: &str = ",+sys_ptrace,+setuid,+setgid,+dac_override,+kill";
const RUNTIME_DEFAULTS: &str =
    ",+chown,+dac_override,+fowner,+fsetid,+kill,+setgid,+setuid,+setpcap";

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
