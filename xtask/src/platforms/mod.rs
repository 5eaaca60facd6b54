//! `cargo xtask platforms`: what can be tried here of the other processors and systems.

mod aarch64;
mod files;

use anyhow::Result;
use clap::{Args, ValueEnum};

use crate::run;
use crate::target::Target;

#[derive(Args)]
pub struct Platforms {
    /// [default: check aarch64]
    parts: Vec<Part>,
    /// Every JDK and test on AArch64, which takes hours
    #[arg(long)]
    soak: bool,
    /// Tests to run on AArch64 in place of the usual ones, each as SUITE:FILTER
    #[arg(long)]
    only: Vec<String>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Part {
    /// Every target compiles without a warning
    Check,
    /// Tests on real JVMs in an emulated AArch64 machine, and its core read here
    Aarch64,
    /// The tests of the commands that read files, on the Windows build under Wine
    Wine,
    /// The static build examines a JVM from a root folder that has no C library
    Static,
}

impl Platforms {
    pub fn run(self) -> Result<()> {
        let parts =
            if self.parts.is_empty() { &[Part::Check, Part::Aarch64] } else { &self.parts[..] };
        parts.iter().try_for_each(|part| match part {
            Part::Check => check(),
            Part::Aarch64 => aarch64::test(self.soak, &self.only),
            Part::Wine => files::under_wine(),
            Part::Static => files::without_c_library(),
        })
    }
}

/// One target of each system and C library. The processors differ only in code that `aarch64` builds.
fn check() -> Result<()> {
    for target in [Target::Windows, Target::MacArm, Target::StaticX86] {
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
