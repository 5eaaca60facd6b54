//! A user without privileges, on a plain host.

use std::fs;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use tenure_testkit::{Jdk, Jvm, program, stdout_of};

use crate::built;
use crate::jobs::{Operator, SUBJECT};
use crate::pod::{USER, as_root, volume};

/// Root's own folders are closed to others, so the JDK is mounted where they can reach it.
const AS_USER: &str = r#"mount --bind "$1" "$HOME/jdk" && user=$2 && shift 2 &&
    exec setpriv --reuid "$user" --regid "$user" --clear-groups "$@""#;

#[test]
fn a_plain_user_can_do_everything_with_their_own_jvm() {
    let Some(jdk) = as_root().and(program("setpriv")).and_then(|_| Jdk::get(25)) else { return };
    let home = volume();
    let path = |name| home.path().join(name);
    fs::create_dir(path("jdk")).unwrap();
    stdout_of(Command::new("cp").arg(built()).arg(path("tenure")));
    stdout_of(Command::new("cp").arg("-r").arg(jdk.compile(SUBJECT)).arg(path("app")));
    let (prefix, java) = jdk.movable();
    let as_user = |program: &Path| {
        let mut command = Command::new("unshare");
        command.env_clear().env("PATH", "/usr/bin:/bin").env("HOME", home.path());
        command.args(["--mount", "sh", "-c", AS_USER, "sh"]).arg(prefix).arg(USER.to_string());
        command.arg(program).current_dir(&home);
        command
    };
    let mut java = Command::new(path("jdk").join(java));
    java.args(["-Xmx64m", "-XX:+UseSerialGC", "-cp"]).arg(path("app")).arg("Subject");
    let mut started = as_user(java.get_program().as_ref());
    started.args(java.get_args());
    let mut jvm = Jvm::spawn(&jdk, started);
    jvm.wait_for("READY");

    let operator =
        Operator { tenure: &|| as_user(&path("tenure")), pid: jvm.pid(), out: home.path() };
    operator.does_everything(&mut jvm);
    operator.launches(&java);
    let kept = operator.json("cache list").to_string();
    assert!(kept.contains(&format!("{}/.cache/tenure/", home.path().display())), "{kept}");

    // Service accounts often have no home to write to.
    let tenure = || {
        let mut command = Command::new(path("tenure"));
        command.env_clear().env("HOME", "/nonexistent").uid(USER).gid(USER).current_dir("/");
        command
    };
    let homeless = Operator { tenure: &tenure, ..operator };
    homeless.is_refused("report PID", &["/nonexistent", "--cache-dir"]);
    for arguments in ["report PID --allow-pause --no-cache", "report OUT/heap.hprof"] {
        assert!(homeless.json(arguments)["summary"]["objects"].as_u64() > Some(1000));
    }
}
