//! Containers as Kubernetes sets them up, on a kernel with cgroup v2 and Yama.

use std::fs;
use std::process::Command;

use serde_json::Value;
use tenure_testkit::{Jdk, Jvm, in_guest, json_of};

use crate::cage::{Cage, MIB};
use crate::support::*;

const USER: u32 = 65532;

/// The guest is emulated, so compilers would cost more than they gain.
fn java(jdk: &Jdk) -> Command {
    jdk.java(SUBJECT, &["-Xmx200m", "-Xmn16m", "-Xint", "-XX:+UseSerialGC"], &[])
}

/// A pod and a container in it, which the kernel kills whole.
fn pod() -> (Cage, Cage) {
    let pod = Cage::at("pod");
    pod.set("cgroup.subtree_control", "+memory +pids");
    let container = Cage::at("pod/app");
    container.set("memory.oom.group", 1);
    (pod, container)
}

fn dump(desk: &Desk, jvm: &Jvm) -> Command {
    desk.tenure(&format!("dump {} -o /dev/null --no-cache --allow-pause --json", jvm.pid()))
}

fn assert_taken_by(result: Value, method: &str, reason: &str) {
    assert_eq!(result["method"], method, "{result}");
    assert_says(&result["method_reason"], &[reason]);
}

/// Sets the limit so that so much is left beside what is no cached file.
fn leave(container: &Cage, bytes: u64) {
    container.set("memory.max", "max");
    let _ = fs::write(container.folder.join("memory.reclaim"), "1G");
    container.leave(bytes);
}

#[test]
fn a_pod_under_cgroup_v2_and_yama() {
    let Some(jdk) = Jdk::get(17) else { return };
    jdk.compile(SUBJECT);
    in_guest(|| {
        fs::write("/proc/sys/kernel/yama/ptrace_scope", "1").unwrap();
        let (desk, (pod, container)) = (Desk::new(), pod());
        let mut jvm = started(&jdk, container.inside(&as_user(USER, &java(&jdk))));
        order(&mut jvm, "block 100");

        let threads = fs::read_to_string(container.folder.join("pids.current")).unwrap();
        pod.set("pids.max", threads);
        let said = desk.failure(&format!("dump {} -o out --method jvm", jvm.pid()));
        assert_says(said, &["pids.max"]);
        pod.set("pids.max", "max");

        // From within the container, the pod's limit is out of sight.
        pod.set("memory.max", 1 << 30);
        let script =
            r#"umount /sys/fs/cgroup && mount -t cgroup2 none /sys/fs/cgroup && exec "$@""#;
        let (mut within, plain) = (Command::new("unshare"), dump(&desk, &jvm));
        within.args(["--cgroup", "--mount", "sh", "-c", script, "sh"]);
        within.arg(plain.get_program()).args(plain.get_args());
        assert_taken_by(json_of(&mut container.inside(&within)), "copy", "pod around it");

        // There is room for a quarter of the copy, which would do if the kernel killed it alone.
        leave(&container, 140 * MIB);
        let said = desk.failure(&format!("dump {} -o out --method snapshot", jvm.pid()));
        assert_says(said, &["the JVM's cgroup has"]);

        // A sidecar of the same user may not trace the JVM, and needs no such right for a snapshot.
        leave(&container, 300 * MIB);
        let freeze =
            desk.tenure(&format!("dump {} -o /dev/null --no-cache --method freeze", jvm.pid()));
        assert_says(failure_of(&mut as_user(USER, &freeze), 1), &["ptrace_scope"]);
        assert_taken_by(json_of(&mut as_user(USER, &dump(&desk, &jvm))), "snapshot", "safely");
        order(&mut jvm, "ping");
    });
}

#[test]
#[ignore = "soak"]
fn a_jvm_that_rewrites_its_heap_near_the_limit_is_never_killed() {
    let Some(jdk) = Jdk::get(17) else { return };
    jdk.compile(SUBJECT);
    in_guest(|| {
        let (desk, (_pod, container)) = (Desk::new(), pod());
        let mut jvm = started(&jdk, container.inside(&java(&jdk)));
        order(&mut jvm, "block 100");
        order(&mut jvm, "rewrite 100000000");
        let (mut snapshots, start) = (0, std::time::Instant::now());
        // The room runs from too little for a whole copy to a little more than enough.
        for run in 0..100 {
            leave(&container, (160 + run) * MIB);
            let named = format!("dump {} -o /dev/null --no-cache --method snapshot", jvm.pid());
            snapshots += u32::from(desk.tenure(&named).output().unwrap().status.success());
            // A guest that runs out of time shows how far it came.
            println!("run {run}: {snapshots} snapshots after {:.0?}", start.elapsed());
            assert_says(container.read(2), &["oom_kill 0"]);
        }
        println!("{snapshots} of 100 runs took a snapshot");
        assert!((20..100).contains(&snapshots));
        order(&mut jvm, "ping");
    });
}
