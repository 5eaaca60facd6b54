//! `cargo xtask platforms`: what can be tried here of the other processors and systems.

mod aarch64;
mod files;

use anyhow::Result;
use clap::{Args, ValueEnum};

use crate::run;
use crate::target::Target;

#[derive(Args)]
pub struct Platforms {
    /// [default: check aarch64-core]
    parts: Vec<Part>,
    /// Tests to run on AArch64 in place of all, each as SUITE:FILTER
    #[arg(long)]
    only: Vec<String>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Part {
    /// The builds for Windows, macOS and musl compile without a warning
    Check,
    /// The core of a JVM in an emulated AArch64 machine, read here and compared with jcmd
    Aarch64Core,
    /// The tests that need a JVM, in that machine; all of them take hours
    Aarch64,
    /// The tests of the commands that read files, on the Windows build under Wine
    Wine,
    /// The static build examines a JVM from a root folder that has no C library
    Static,
}

impl Platforms {
    pub fn run(self) -> Result<()> {
        let parts =
            if self.parts.is_empty() { &[Part::Check, Part::Aarch64Core] } else { &self.parts[..] };
        parts.iter().try_for_each(|part| match part {
            Part::Check => check(),
            Part::Aarch64Core => aarch64::test_core(),
            Part::Aarch64 => aarch64::test(&self.only),
            Part::Wine => files::under_wine(),
            Part::Static => files::without_c_library(),
        })
    }
}

/// With this machine's own, these cover each system, C library and processor. The last also links the agent.
fn check() -> Result<()> {
    for target in [Target::Windows, Target::MacArm, Target::StaticArm] {
        run(target.cargo("clippy")?.args([
            "--package",
            "tenure",
            "--keep-going",
            "--",
            "-D",
            "warnings",
        ]))?;
    }
    Ok(())
}
