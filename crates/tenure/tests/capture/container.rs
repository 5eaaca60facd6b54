//! A JVM of another user, with its own pids and mounts.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::process::Command;

use tenure_testkit::{Jdk, Jvm, program};

use crate::support::*;

const NOBODY: u32 = 65534;

/// The JDK is at a path that the host lacks, /tmp is in memory, and `volume` is the only disk.
const CONTAINER: &str = r#"
    set -e
    mount -t tmpfs none /mnt
    mkdir /mnt/jdk /mnt/classes /mnt/volume
    mount --bind "$1" /mnt/jdk
    mount --bind "$2" /mnt/classes
    mount --bind "$3" /mnt/volume
    mount -t tmpfs none /tmp
    mount -t tmpfs none /var/tmp
    cd /
    exec setpriv --reuid=65534 --regid=65534 --clear-groups --pdeathsig KILL \
        "/mnt/jdk/$4/bin/java" -Xmx64m -XX:+UseSerialGC -cp /mnt/classes Subject
"#;

/// The JVM, and its pid on the host.
fn contained(jdk: &Jdk, desk: &Desk, volume_mode: u32) -> Option<(Jvm, u32)> {
    as_root().and(program("setpriv"))?;
    fs::create_dir(desk.path("volume")).unwrap();
    fs::set_permissions(desk.path("volume"), fs::Permissions::from_mode(volume_mode)).unwrap();
    // conda's JDKs link to libraries beside them.
    let prefix =
        jdk.home.ancestors().find(|it| it.join("conda-meta").exists()).unwrap_or(&jdk.home);
    let mut command = Command::new(program("unshare")?);
    command.args(["--pid", "--mount-proc", "--kill-child", "sh", "-c", CONTAINER, "sh"]);
    command.arg(prefix).arg(jdk.compile(SUBJECT)).arg(desk.path("volume"));
    command.arg(jdk.home.strip_prefix(prefix).unwrap());
    let mut jvm = Jvm::spawn(jdk, command);
    jvm.wait_for("READY");
    let children = fs::read_to_string(format!("/proc/{0}/task/{0}/children", jvm.pid())).unwrap();
    Some((jvm, children.trim().parse().unwrap()))
}

#[test]
fn all_methods_reach_into_a_container() {
    for jdk in [8, 25].into_iter().filter_map(Jdk::get) {
        let desk = Desk::new();
        let Some((_jvm, pid)) = contained(&jdk, &desk, 0o777) else { return };
        for method in ["jvm", "freeze", "copy", "snapshot"] {
            desk.json(&format!("dump {pid} -o {method} --method {method}"));
            assert_eq!(desk.count(method, "Order"), 1000);
        }
        assert_eq!(children(pid), [0; 0]);
        assert_eq!(names_in(&desk.path("volume")), [""; 0]);
        let listed = desk.json("ps");
        let row = listed["jvms"].as_array().unwrap().iter().find(|row| row["pid"] == pid).unwrap();
        assert_eq!((&row["container_pid"], &row["uid"]), (&1.into(), &NOBODY.into()));
    }
}

#[test]
fn a_dump_is_never_written_to_the_memory_of_a_container() {
    let desk = Desk::new();
    let Some((_jvm, pid)) = Jdk::any().and_then(|jdk| contained(&jdk, &desk, 0o755)) else {
        return;
    };
    let said = desk.failure(&format!("dump {pid} -o out --method jvm"));
    assert_says(said, &["/tmp: tmpfs", "/mnt/volume: permission denied", "--method freeze"]);
    assert_eq!(desk.json(&format!("dump {pid} -o out"))["method"], "snapshot");
}

#[test]
fn another_users_jvm_is_refused_with_the_cure() {
    let Some(jvm) = as_root().and_then(|()| subject(&[])) else { return };
    let public = tempfile::tempdir().unwrap();
    fs::set_permissions(&public, fs::Permissions::from_mode(0o777)).unwrap();
    let copy = public.path().join("tenure");
    tenure_testkit::stdout_of(Command::new("cp").arg(env!("CARGO_BIN_EXE_tenure")).arg(&copy));
    let mut command = Command::new(copy);
    command.current_dir(&public).uid(NOBODY).gid(NOBODY);
    command.args(["dump", &jvm.pid().to_string(), "-o", "out", "--method", "freeze"]);
    assert_says(failure_of(&mut command, 1), &["as its user and group or as root", "SYS_PTRACE"]);
}
