//! Runs a test in a QEMU guest, whose kernel has cgroup v2 and Yama and may be set up at will.
//!
//! The guest boots Debian's kernel and sees this machine's files, so the test's own binary, the
//! JDKs and `tenure` run there unchanged. What it writes goes to a disk that is thrown away.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use tempfile::TempDir;

use crate::tools::{hash_of, succeeds, tool_cache};
use crate::{
    Architecture, debian_package, prepared, program, skip, stdout_of, unstable_packages,
    workspace_root,
};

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
    let Some(guest) = Guest::of_host() else { return };
    let thread = std::thread::current();
    let name = thread.name().expect("the test harness names its threads");
    let binary = std::env::current_exe().expect("the test's binary");
    let (binary, name) = (quoted(&binary.to_string_lossy()), quoted(name));
    let (console, _) = guest.run(&format!("{binary} --exact {name} --include-ignored --nocapture"));
    assert!(console.contains("test result: ok. 1 passed"), "in the guest:\n{console}");
    println!("{console}");
}

pub struct Guest {
    qemu: PathBuf,
    machine: &'static str,
    console: &'static str,
    kernel: PathBuf,
    initramfs: PathBuf,
    /// The folder that becomes the guest's root.
    root: PathBuf,
}

impl Guest {
    fn of_host() -> Option<Guest> {
        let files = debian_package(&kernel_package()?)?;
        let (kernel, initramfs) = boot_files(&files, &debian_package("busybox-static")?)?;
        let qemu = program("qemu-system-x86_64")?;
        Some(Guest {
            qemu,
            machine: "-cpu max",
            console: "ttyS0",
            kernel,
            initramfs,
            root: "/".into(),
        })
    }

    /// An AArch64 machine with pointer authentication and pages of 16 KiB, C and C++ compilers and these JDKs.
    ///
    /// It sees the checkout and the tool cache under their own paths.
    pub fn aarch64(jdks: &[u32]) -> Option<Guest> {
        let jdks = jdks
            .iter()
            .map(|version| format!("openjdk-{version}-jdk-headless"))
            .collect::<Vec<_>>();
        let tools = ["busybox-static", "coreutils", "dash", "g++", "libc6-dev"];
        let packages: Vec<&str> = jdks.iter().map(String::as_str).chain(tools).collect();
        let root = unstable_packages(Architecture::Arm64, &packages, true)?;
        let files = unstable_packages(Architecture::Arm64, &["linux-image-arm64-16k"], true)?;
        let (kernel, initramfs) = boot_files(&files, &root)?;
        // QEMU's own way of signing pointers is many times faster than the architecture's.
        let machine = "-M virt -cpu max,pauth-impdef=on,sve=off,sme=off";
        let qemu = program("qemu-system-aarch64")?;
        Some(Guest { qemu, machine, console: "ttyAMA0", kernel, initramfs, root })
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Runs a shell script. Gives what the guest printed, and the folder that it knew as `/out`.
    pub fn run(&self, script: &str) -> (String, TempDir) {
        let [folder, out] =
            [(); 2].map(|()| TempDir::new_in("/var/tmp").expect("a temporary folder"));
        let disk = folder.path().join("disk");
        File::create(&disk).and_then(|disk| disk.set_len(DISK_BYTES)).expect("a sparse file");
        stdout_of(Command::new("mkfs.ext4").args(["-q", "-O", "^has_journal"]).arg(&disk));
        let shared = [workspace_root().to_owned(), tool_cache().expect("a cache folder")];
        let shared: String = shared.iter().map(|path| format!("{}\n", path.display())).collect();
        let files = [
            ("root", self.root.display().to_string()),
            ("shared", if self.root == Path::new("/") { String::new() } else { shared }),
            ("script", format!("{}\n{script}\n", exports())),
        ];
        for (name, text) in files {
            fs::write(out.path().join(name), text).expect("a file for the guest");
        }

        let mut qemu = Command::new("timeout");
        qemu.arg(TIMEOUT_SECONDS).arg(&self.qemu).stdin(Stdio::null());
        // KVM would be faster, but where it is nested it can accept a guest and then hang.
        qemu.args("-accel tcg -smp 2 -m 3G".split(' ')).args(self.machine.split(' '));
        qemu.args("-nodefaults -display none -no-reboot".split(' '));
        // A long run can be followed in this file.
        let console = folder.path().join("console");
        qemu.arg("-serial").arg(format!("file:{}", console.display()));
        qemu.arg("-kernel").arg(&self.kernel).arg("-initrd").arg(&self.initramfs);
        qemu.arg("-append").arg(format!("console={} quiet panic=-1", self.console));
        qemu.arg("-drive")
            .arg(format!("file={},format=raw,if=virtio,cache=unsafe", disk.display()));
        qemu.arg("-virtfs");
        qemu.arg("local,path=/,mount_tag=host,security_model=none,readonly=on,multidevs=remap");
        qemu.arg("-virtfs");
        qemu.arg(format!("local,path={},mount_tag=out,security_model=none", out.path().display()));
        stdout_of(&mut qemu);
        (String::from_utf8_lossy(&fs::read(console).expect("the console")).into_owned(), out)
    }
}

/// The kernel among these unpacked files, and an initramfs for it with the busybox under `tools`.
fn boot_files(files: &Path, tools: &Path) -> Option<(PathBuf, PathBuf)> {
    let modules = fs::read_dir(files.join("lib/modules")).ok()?.next()?.ok()?;
    let release = modules.file_name().into_string().ok()?;
    let name = format!("initramfs-{release}-{:016x}", hash_of((INIT, MODULES)));
    let own_busybox = debian_package("busybox-static")?.join("bin/busybox");
    let busyboxes = [own_busybox, tools.join("bin/busybox")];
    let folder = prepared(&name, |folder| pack_initramfs(folder, &busyboxes, &modules.path()))?;
    let kernels = [files.join(format!("boot/vmlinuz-{release}")), modules.path().join("vmlinuz")];
    Some((kernels.into_iter().find(|kernel| kernel.is_file())?, folder.join("initramfs.cpio")))
}

/// The name of the package that holds Debian's current kernel.
fn kernel_package() -> Option<String> {
    let listing = Command::new("apt-cache").args(["depends", "linux-image-amd64"]).output().ok();
    let listing = String::from_utf8(listing.map(|it| it.stdout).unwrap_or_default()).ok()?;
    let name = listing.lines().find_map(|line| line.trim().strip_prefix("Depends: "));
    name.map(str::to_owned).or_else(|| skip("Debian package linux-image-amd64"))
}

/// `busyboxes` are this machine's and the guest's.
fn pack_initramfs(folder: &Path, busyboxes: &[PathBuf; 2], modules: &Path) -> bool {
    let script = r#"
        set -e
        busybox=$1 guest_busybox=$2 modules=$3
        shift 3
        release=$(basename "$modules")
        mkdir -p root/bin root/modules all/lib/modules
        cp "$guest_busybox" root/bin
        chmod +x root/init
        cp -r "$modules" all/lib/modules
        modules=all/lib/modules/$release
        rm -rf "$modules"/kernel/sound "$modules"/kernel/drivers/[c-u]*
        find "$modules" -name '*.ko.xz' -exec xz -d {} +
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
    pack.current_dir(folder).args(["-c", script, "sh"]).args(busyboxes).arg(modules).args(MODULES);
    fs::create_dir(folder.join("root")).is_ok()
        && fs::write(folder.join("root/init"), INIT).is_ok()
        && succeeds(&mut pack)
}

fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

fn exports() -> String {
    let variables = ["PATH", "HOME", "XDG_CACHE_HOME", "JAVA_HOME", "CI"].into_iter();
    let variables: String = variables
        .filter_map(|name| Some(format!("{name}={} ", quoted(&std::env::var(name).ok()?))))
        .collect();
    format!("export {variables}{IS_GUEST}=1")
}
