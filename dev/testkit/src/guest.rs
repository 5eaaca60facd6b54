//! Runs a test in a QEMU guest, whose kernel has cgroup v2 and Yama and may be set up at will.
//!
//! The guest boots Debian's kernel and sees this machine's files, so the test's own binary, the
//! JDKs and `tenure` run there unchanged. What it writes goes to a disk that is thrown away.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use tempfile::TempDir;

use crate::tools::{hash_of, succeeds};
use crate::{debian_package, prepared, program, skip, stdout_of};

/// Set in the guest.
const IS_GUEST: &str = "TENURE_GUEST";
const INIT: &str = include_str!("guest_init.sh");
/// What `INIT` needs to mount the root, in the order of loading.
const MODULES: [&str; 7] =
    ["virtio_pci", "virtio_blk", "9pnet_virtio", "9p", "crc32c_generic", "ext4", "overlay"];
const DISK_BYTES: u64 = 8 << 30;
/// Only a hung guest takes this long, even in the soak on a loaded machine.
const TIMEOUT_SECONDS: &str = "7200";

/// Boots a guest and runs the calling test again in it, where this calls `test`.
///
/// Whatever the test does before this call happens on both sides, so that is the place to fetch
/// a JDK or to compile a fixture: the guest has no network, and it is emulated, so it is slow.
pub fn in_guest(test: impl FnOnce()) {
    if std::env::var_os(IS_GUEST).is_some() {
        return test();
    }
    let Some(guest) = Guest::prepare() else { return };
    let thread = std::thread::current();
    let name = thread.name().expect("the test harness names its threads");
    let console = guest.run(name);
    assert!(console.contains("test result: ok. 1 passed"), "in the guest:\n{console}");
    println!("{console}");
}

struct Guest {
    qemu: PathBuf,
    kernel: PathBuf,
    initramfs: PathBuf,
}

impl Guest {
    fn prepare() -> Option<Guest> {
        let qemu = program("qemu-system-x86_64")?;
        let package = kernel_package()?;
        let release = package.strip_prefix("linux-image-")?;
        let files = debian_package(&package)?;
        let busybox = debian_package("busybox-static")?.join("bin/busybox");
        let name = format!("initramfs-{release}-{:016x}", hash_of((INIT, MODULES)));
        let folder = prepared(&name, |folder| {
            pack_initramfs(folder, &busybox, &files.join("lib/modules").join(release))
        })?;
        let kernel = files.join(format!("boot/vmlinuz-{release}"));
        Some(Guest { qemu, kernel, initramfs: folder.join("initramfs.cpio") })
    }

    /// Gives what the guest printed.
    fn run(&self, test: &str) -> String {
        let folder = TempDir::new_in("/var/tmp").expect("a temporary folder");
        let (disk, script) = (folder.path().join("disk"), folder.path().join("test.sh"));
        File::create(&disk).and_then(|disk| disk.set_len(DISK_BYTES)).expect("a sparse file");
        stdout_of(Command::new("mkfs.ext4").args(["-q", "-O", "^has_journal"]).arg(&disk));
        fs::write(&script, script_for(test)).expect("a script");

        let mut qemu = Command::new("timeout");
        qemu.arg(TIMEOUT_SECONDS).arg(&self.qemu).stdin(Stdio::null());
        // KVM would be faster, but where it is nested it can accept a guest and then hang.
        qemu.args("-accel tcg -cpu max -smp 2 -m 3G".split(' '));
        qemu.args("-nodefaults -display none -serial stdio -no-reboot".split(' '));
        qemu.arg("-kernel").arg(&self.kernel).arg("-initrd").arg(&self.initramfs);
        qemu.arg("-append")
            .arg(format!("console=ttyS0 quiet panic=-1 SCRIPT={}", script.display()));
        qemu.arg("-drive")
            .arg(format!("file={},format=raw,if=virtio,cache=unsafe", disk.display()));
        qemu.arg("-virtfs");
        qemu.arg("local,path=/,mount_tag=host,security_model=none,readonly=on,multidevs=remap");
        stdout_of(&mut qemu)
    }
}

/// The name of the package that holds Debian's current kernel.
fn kernel_package() -> Option<String> {
    let listing = Command::new("apt-cache").args(["depends", "linux-image-amd64"]).output().ok();
    let listing = String::from_utf8(listing.map(|it| it.stdout).unwrap_or_default()).ok()?;
    let name = listing.lines().find_map(|line| line.trim().strip_prefix("Depends: "));
    name.map(str::to_owned).or_else(|| skip("Debian package linux-image-amd64"))
}

fn pack_initramfs(folder: &Path, busybox: &Path, modules: &Path) -> bool {
    let script = r#"
        set -e
        busybox=$1 modules=$2
        shift 2
        release=$(basename "$modules")
        mkdir -p root/bin root/modules all/lib/modules
        cp "$busybox" root/bin
        chmod +x root/init
        cp -r "$modules" all/lib/modules
        "$busybox" depmod -b all "$release"
        for name; do
            # A line names a module and then those that it needs, which are loaded from the last.
            grep "/$name\.ko:" "all/lib/modules/$release/modules.dep" | tr -d : | tr ' ' '\n' | tac
        done | awk 'NF && !seen[$0]++' | while read -r module; do
            cp "$modules/$module" root/modules
            basename "$module" >> root/modules/order
        done
        (cd root && find . | "$busybox" cpio -o -H newc) > initramfs.cpio
        rm -r root all
    "#;
    let mut pack = Command::new("sh");
    pack.current_dir(folder).args(["-c", script, "sh"]).args([busybox, modules]).args(MODULES);
    fs::create_dir(folder.join("root")).is_ok()
        && fs::write(folder.join("root/init"), INIT).is_ok()
        && succeeds(&mut pack)
}

fn script_for(test: &str) -> String {
    let quoted = |text: &str| format!("'{}'", text.replace('\'', r"'\''"));
    let variables = ["PATH", "HOME", "XDG_CACHE_HOME", "JAVA_HOME", "CI"].into_iter();
    let variables: String = variables
        .filter_map(|name| Some(format!("{name}={} ", quoted(&std::env::var(name).ok()?))))
        .collect();
    let binary = std::env::current_exe().expect("the test's binary");
    let (binary, test) = (quoted(&binary.to_string_lossy()), quoted(test));
    format!("{variables}{IS_GUEST}=1 {binary} --exact {test} --include-ignored --nocapture\n")
}
