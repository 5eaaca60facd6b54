//! Containers as Kubernetes makes them, from `unshare`: read-only roots with no shell.

use std::fs;
use std::io::{Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;
use tenure_testkit::{Jdk, Jvm, program, skip};

pub const USER: u32 = 65532;

/// Takes an empty folder, the script that fills it, a user, capabilities, and then the command.
const ENTER: &str = r#"
    set -e
    root=$1 fill=$2 user=$3 capabilities=$4
    shift 4
    put() { if [ -d "$1" ]; then mkdir -p "./$2"; else touch "./$2"; fi; mount --bind -o "$3" "$1" "./$2"; }
    memory() { mkdir "./$1"; mount -t tmpfs -o "$2" none "./$1"; }
    mount -t tmpfs -o mode=755 none "$root"
    cd "$root"
    mkdir proc dev
    mount -t proc none proc
    for device in null random urandom; do put "/dev/$device" "dev/$device" rw; done
    eval "$fill"
    mount -o remount,ro,bind .
    mount --move . /
    exec setpriv --no-new-privs --bounding-set "-all,+sys_chroot$capabilities" \
        unshare --root=. --wd=/ --setuid "$user" --setgid "$user" "$@"
"#;

/// What a container holds besides `/proc` and a few devices.
#[derive(Clone)]
pub struct Image {
    script: String,
}

impl Image {
    /// The host's C library.
    pub fn new() -> Image {
        let loader = Path::new("/lib64/ld-linux-x86-64.so.2").canonicalize().unwrap();
        let folder = loader.parent().unwrap();
        Image::on(folder).with(folder, &folder.to_string_lossy(), "ro")
    }

    pub fn on(libraries: &Path) -> Image {
        Image { script: String::new() }.with(libraries, "lib64", "ro")
    }

    pub fn with(mut self, outside: &Path, inside: &str, options: &str) -> Image {
        self.script += &format!("put '{}' {inside} {options}\n", outside.display());
        self
    }

    /// An `emptyDir` in memory.
    pub fn with_memory(mut self, inside: &str, options: &str) -> Image {
        self.script += &format!("memory {inside} {options}\n");
        self
    }
}

/// Whom a container runs as. `SYS_CHROOT` is there in every case, for the way in.
#[derive(Clone, Copy)]
pub enum Account {
    /// With no capability.
    User(u32),
    /// With these, as in `,+sys_ptrace`.
    Root(&'static str),
}

/// A folder on a disk that every user can write to.
pub fn volume() -> TempDir {
    let folder = TempDir::new_in("/var/tmp").unwrap();
    fs::set_permissions(&folder, fs::Permissions::from_mode(0o1777)).unwrap();
    folder
}

pub fn as_root() -> Option<()> {
    rustix::process::geteuid().is_root().then_some(()).or_else(|| skip("root user"))
}

/// The pids of a pod with `shareProcessNamespace`, which outlast each of its containers.
///
/// Pid 1 ends with its input when this is dropped, and the kernel then kills the others.
pub struct SharedPids {
    unshare: Child,
}

impl SharedPids {
    pub fn start() -> Option<SharedPids> {
        as_root()?;
        let mut command = Command::new(program("unshare")?);
        command.args(["--pid", "--fork", "cat"]).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut pids = SharedPids { unshare: command.spawn().unwrap() };
        // The echo proves that pid 1 is there.
        pids.unshare.stdin.as_mut().unwrap().write_all(b"\n").unwrap();
        pids.unshare.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
        Some(pids)
    }
}

/// A JVM in a container.
pub struct Pod {
    pub jvm: Jvm,
    /// On the host.
    pub pid: u32,
    mount_point: TempDir,
}

impl Pod {
    /// The JVM is pid 1. `arguments` are its options, the fixture's class and its arguments.
    pub fn start(jdk: &Jdk, fixture: &str, image: Image, arguments: &str) -> Option<Pod> {
        let mut command = Command::new(program("unshare")?);
        command.args(["--pid", "--fork", "--mount"]);
        Pod::launch(command, jdk, fixture, image, arguments)
    }

    /// As [`Pod::start`], but a sidecar outlives the JVM.
    pub fn start_among(
        pids: &SharedPids,
        jdk: &Jdk,
        fixture: &str,
        image: Image,
        arguments: &str,
    ) -> Option<Pod> {
        Pod::launch(joining(only_child(&pids.unshare)), jdk, fixture, image, arguments)
    }

    fn launch(
        mut command: Command,
        jdk: &Jdk,
        fixture: &str,
        image: Image,
        arguments: &str,
    ) -> Option<Pod> {
        as_root().and(program("setpriv")).and(program("nsenter"))?;
        let (prefix, java) = jdk.movable();
        let mut image = image.with(prefix, "jdk", "ro").with(&jdk.compile(fixture), "app", "ro");
        // Only the JVM's own container shows its cgroup.
        image.script += "mkdir -p sys/fs/cgroup; mount --rbind /sys/fs/cgroup sys/fs/cgroup";
        let mount_point = TempDir::new().unwrap();
        enter(&mut command, mount_point.path(), &image, Account::User(USER));
        command
            .arg(Path::new("/jdk").join(java))
            .args(["-Xmx64m", "-cp", "/app"])
            .args(arguments.split_whitespace());
        let mut jvm = Jvm::spawn(jdk, command);
        jvm.wait_for("READY");
        Some(Pod { pid: only_child(&jvm.child), jvm, mount_point })
    }

    /// A container that shares only the pids. It has tenure, and a volume at `/out`.
    pub fn sidecar(&self, image: Image, tenure: &Path, out: &Path, account: Account) -> Sidecar {
        Sidecar {
            image: image.with(tenure, "tenure", "ro").with(out, "out", "rw"),
            account,
            target: self.pid,
            mount_point: self.mount_point.path().to_owned(),
        }
    }
}

impl Drop for Pod {
    fn drop(&mut self) {
        // The pid is ours for as long as `unshare` or `nsenter` waits for it.
        if self.jvm.child.try_wait().unwrap().is_none() {
            let _ = kill_process(Pid::from_raw(self.pid as i32).unwrap(), Signal::KILL);
        }
    }
}

pub struct Sidecar {
    image: Image,
    account: Account,
    target: u32,
    mount_point: PathBuf,
}

impl Sidecar {
    pub fn tenure(&self) -> Command {
        let mut command = joining(self.target);
        enter(&mut command, &self.mount_point, &self.image, self.account);
        command.arg("/tenure").env("TENURE_CACHE_DIR", "/out/cache");
        command
    }

    /// Stops a command from [`Sidecar::tenure`]. Not by SIGINT, which a background job ignores.
    pub fn stop(&self, running: &Child) {
        kill_process(Pid::from_raw(only_child(running) as i32).unwrap(), Signal::TERM).unwrap();
    }
}

/// Runs what is added to it among the pids of `target`, with mounts of its own.
fn joining(target: u32) -> Command {
    let mut command = Command::new("nsenter");
    command.args(["--pid", "--target", &target.to_string(), "unshare", "--mount"]);
    command
}

fn enter(command: &mut Command, mount_point: &Path, image: &Image, account: Account) {
    let (user, capabilities) = match account {
        Account::User(user) => (user, ",+setuid,+setgid"),
        Account::Root(capabilities) => (0, capabilities),
    };
    command.env_clear().env("PATH", "/usr/sbin:/usr/bin:/sbin:/bin").env("HOME", "/");
    command.args(["sh", "-c", ENTER, "sh"]).arg(mount_point).arg(&image.script);
    command.args([&user.to_string(), capabilities]);
}

fn only_child(parent: &Child) -> u32 {
    let children = fs::read_to_string(format!("/proc/{0}/task/{0}/children", parent.id()));
    children.unwrap().trim().parse().unwrap()
}
