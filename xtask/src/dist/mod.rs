//! A release archive: the binary for one system, with its manuals and licences.

mod glibc;
mod licences;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use tenure_testkit::workspace_root;

use crate::target::Target;
use crate::{output_of, own_binary, run};

const DOCUMENTS: [&str; 5] =
    ["README.md", "ARCHITECTURE.md", "LICENSE-APACHE", "LICENSE-MIT", "docs"];
const COMPLETIONS: [(&str, &str); 3] = [
    ("bash", "share/bash-completion/completions/tenure"),
    ("zsh", "share/zsh/site-functions/_tenure"),
    ("fish", "share/fish/vendor_completions.d/tenure.fish"),
];

/// Prints the archive's path.
pub fn build(target: Target) -> Result<()> {
    let name = format!("tenure-{}-{}", env!("CARGO_PKG_VERSION"), target.platform());
    let dist = workspace_root().join("target/dist");
    let (top, mut command) = (dist.join(&name), target.cargo("build")?);
    command.args(["--release", "--package", "tenure"]);
    run(command.env("CARGO_PROFILE_RELEASE_STRIP", "symbols"))?;

    let _ = fs::remove_dir_all(&top);
    let binary = top.join("bin").join(target.program());
    make_room(&binary)?;
    fs::copy(target.built("release").join(target.program()), &binary)?;
    if let Some(agent_target) = target.agent() {
        let agent = top.join("lib/libtenure.so");
        make_room(&agent)?;
        // The recorder's build script leaves it there.
        let built = format!("agent/{}/release/libtenure_agent.so", agent_target.triple());
        fs::copy(target.built(&built), &agent)?;
        glibc::check(target, &agent)?;
        if agent_target == target {
            glibc::check(target, &binary)?;
        }
    }
    if target != Target::Windows {
        // Another system's binary cannot run here to write its manuals.
        add_manuals(&top, if target == Target::LinuxX86 { binary } else { own_binary()? })?;
    }
    let documents = top.join("share/doc/tenure");
    fs::create_dir_all(&documents)?;
    fs::write(documents.join("LICENSE-THIRD-PARTY"), licences::gather(target)?)?;
    run(Command::new("cp").current_dir(workspace_root()).arg("-r").args(DOCUMENTS).arg(documents))?;
    println!("{}", dist.join(pack(&dist, &name)?).display());
    Ok(())
}

fn add_manuals(top: &Path, binary: PathBuf) -> Result<()> {
    for (shell, path) in COMPLETIONS {
        make_room(&top.join(path))?;
        fs::write(top.join(path), output_of(Command::new(&binary).args(["completions", shell]))?)?;
    }
    run(Command::new(binary).args(["man", "-o"]).arg(top.join("share/man/man1")))
}

/// The files belong to root and bear the time of the commit. Returns the archive's name.
fn pack(dist: &Path, name: &str) -> Result<String> {
    let archive = format!("{name}.tar.gz");
    let time =
        output_of(Command::new("git").current_dir(dist).args(["log", "-1", "--format=@%ct"]))?;
    let mut tar = Command::new("tar");
    tar.current_dir(dist).args(["--sort=name", "--owner=0", "--group=0", "--numeric-owner"]);
    run(tar.args(["--mode=u+w,go=rX", "--mtime", time.trim(), "-czf", &archive, name]))?;
    let sum = output_of(Command::new("sha256sum").current_dir(dist).arg(&archive))?;
    fs::write(dist.join(format!("{archive}.sha256")), sum)?;
    Ok(archive)
}

fn make_room(file: &Path) -> std::io::Result<()> {
    file.parent().map_or(Ok(()), fs::create_dir_all)
}
