//! Both ways to install, each followed by real work outside the checkout.

use std::path::{Path, PathBuf};
use std::process::Command;

use tenure_testkit::{Jdk, conda_packages, stdout_of, workspace_root};

use crate::jobs::{Operator, SUBJECT};
use crate::pod::{Account, Image, Pod, USER, volume};

const SHIPPED: [&str; 10] = [
    "lib/libtenure.so",
    "share/bash-completion/completions/tenure",
    "share/zsh/site-functions/_tenure",
    "share/fish/vendor_completions.d/tenure.fish",
    "share/man/man1/tenure-report.1",
    "share/doc/tenure/README.md",
    "share/doc/tenure/docs/install.md",
    "share/doc/tenure/LICENSE-APACHE",
    "share/doc/tenure/LICENSE-MIT",
    "share/doc/tenure/LICENSE-THIRD-PARTY",
];

#[test]
#[ignore = "soak"]
fn install_the_last_commit_with_cargo() {
    let root = volume();
    let mut install = Command::new(env!("CARGO"));
    install.current_dir(&root).args(["install", "--locked", "tenure", "--root", ".", "--git"]);
    install.arg(format!("file://{}", workspace_root().display()));
    stdout_of(install.arg("--target-dir").arg(workspace_root().join("target/install")));
    works_on_the_host(&root.path().join("bin/tenure"));
}

/// `TENURE_ARCHIVE` names one that is built already.
#[test]
#[ignore = "soak"]
fn install_the_archive() {
    let archive = std::env::var_os("TENURE_ARCHIVE").map(PathBuf::from).unwrap_or_else(|| {
        let mut dist = Command::new(env!("CARGO"));
        stdout_of(dist.current_dir(workspace_root()).args(["xtask", "dist"])).trim().into()
    });
    let mut verify = Command::new("sha256sum");
    verify.current_dir(archive.parent().unwrap()).arg("--check");
    stdout_of(verify.arg(archive.with_extension("gz.sha256")));
    let root = volume();
    let mut unpack = Command::new("tar");
    stdout_of(unpack.current_dir(&root).args(["--strip-components=1", "-xzf"]).arg(archive));
    for file in SHIPPED {
        assert!(root.path().join(file).metadata().is_ok_and(|file| file.len() > 0), "{file}");
    }
    works_on_the_host(&root.path().join("bin/tenure"));
    works_on_glibc_2_17(&root.path().join("bin/tenure"));
}

fn works_on_the_host(binary: &Path) {
    let (Some(jdk), out) = (Jdk::any(), volume()) else { return };
    let tenure = || {
        let mut command = Command::new(binary);
        command.current_dir(&out).env_clear().env("HOME", out.path());
        command
    };
    let mut jvm = jdk.start(SUBJECT, &["-Xmx64m"], &[]);
    let operator = Operator { tenure: &tenure, pid: jvm.pid(), out: out.path() };
    operator.reports(&mut jvm);
    operator.records(&mut jvm);
    operator.launches(&jdk.java(SUBJECT, &["-Xmx64m"], &[]));
}

/// The JVM and tenure each have that C library and no other library.
fn works_on_glibc_2_17(binary: &Path) {
    let Some(prefix) = conda_packages(&["sysroot_linux-64=2.17"]) else { return };
    let old = Image::on(&prefix.join("x86_64-conda-linux-gnu/sysroot/lib64"));
    for jdk in [8, 25].into_iter().filter_map(Jdk::get) {
        let (tmp, out) = (volume(), volume());
        let image = old.clone().with(tmp.path(), "tmp", "rw");
        let Some(mut pod) = Pod::start(&jdk, SUBJECT, image, "Subject") else { return };
        let maps = std::fs::read_to_string(format!("/proc/{}/maps", pod.pid)).unwrap();
        assert!(maps.contains("/libc-2.17.so"), "{maps}");
        let sidecar = pod.sidecar(old.clone(), binary, out.path(), Account::User(USER));
        Operator { tenure: &|| sidecar.tenure(), pid: 1, out: Path::new("/out") }
            .does_everything(&mut pod.jvm);
    }
}
