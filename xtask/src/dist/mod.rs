//! The release archive: a binary for any Linux with glibc 2.17, with its manuals and licences.

mod licences;
mod toolchain;

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use tenure_testkit::workspace_root;

use self::toolchain::Toolchain;
use crate::{cargo, output_of, run};

const NAME: &str = concat!("tenure-", env!("CARGO_PKG_VERSION"), "-x86_64-linux");
const DOCUMENTS: [&str; 5] =
    ["README.md", "ARCHITECTURE.md", "LICENSE-APACHE", "LICENSE-MIT", "docs"];
const COMPLETIONS: [(&str, &str); 3] = [
    ("bash", "share/bash-completion/completions/tenure"),
    ("zsh", "share/zsh/site-functions/_tenure"),
    ("fish", "share/fish/vendor_completions.d/tenure.fish"),
];

/// Prints the archive's path.
pub fn build() -> Result<()> {
    let dist = workspace_root().join("target/dist");
    let (work, top) = (dist.join("build"), dist.join(NAME));
    let toolchain = Toolchain::install(&work)?;
    run(toolchain.link(cargo("rustc --release --locked --package tenure --target-dir").arg(&work)))?;

    let _ = fs::remove_dir_all(&top);
    let (binary, agent) = (top.join("bin/tenure"), top.join("lib/libtenure.so"));
    make_room(&binary)?;
    fs::copy(work.join("release/tenure"), &binary)?;
    make_room(&agent)?;
    output_of(Command::new(&binary).args(["agent", "-o"]).arg(&agent))?;
    toolchain.check(&binary)?;
    toolchain.check(&agent)?;
    add_manuals(&binary, &top)?;
    println!("{}", dist.join(pack(&dist)?).display());
    Ok(())
}

fn add_manuals(binary: &Path, top: &Path) -> Result<()> {
    for (shell, path) in COMPLETIONS {
        make_room(&top.join(path))?;
        fs::write(top.join(path), output_of(Command::new(binary).args(["completions", shell]))?)?;
    }
    run(Command::new(binary).args(["man", "-o"]).arg(top.join("share/man/man1")))?;
    let documents = top.join("share/doc/tenure");
    fs::create_dir_all(&documents)?;
    fs::write(documents.join("LICENSE-THIRD-PARTY"), licences::gather()?)?;
    run(Command::new("cp").current_dir(workspace_root()).arg("-r").args(DOCUMENTS).arg(documents))
}

/// The files belong to root and bear the time of the commit. Returns the archive's name.
fn pack(dist: &Path) -> Result<String> {
    let archive = format!("{NAME}.tar.gz");
    let time =
        output_of(Command::new("git").current_dir(dist).args(["log", "-1", "--format=@%ct"]))?;
    let mut tar = Command::new("tar");
    tar.current_dir(dist).args(["--sort=name", "--owner=0", "--group=0", "--numeric-owner"]);
    run(tar.args(["--mode=u+w,go=rX", "--mtime", time.trim(), "-czf", &archive, NAME]))?;
    let sum = output_of(Command::new("sha256sum").current_dir(dist).arg(&archive))?;
    fs::write(dist.join(format!("{archive}.sha256")), sum)?;
    Ok(archive)
}

fn make_room(file: &Path) -> std::io::Result<()> {
    file.parent().map_or(Ok(()), fs::create_dir_all)
}
