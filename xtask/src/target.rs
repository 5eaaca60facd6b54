//! The systems that tenure is built for, and the C toolchain for each. All of them build on Linux x86-64.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use tenure_testkit::{conda_packages, pypi_packages, workspace_root};

use crate::{cargo, output_of, run};

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Target {
    #[value(name = "x86_64-unknown-linux-gnu")]
    LinuxX86,
    #[value(name = "aarch64-unknown-linux-gnu")]
    LinuxArm,
    #[value(name = "x86_64-unknown-linux-musl")]
    StaticX86,
    #[value(name = "aarch64-unknown-linux-musl")]
    StaticArm,
    #[value(name = "x86_64-apple-darwin")]
    MacX86,
    #[value(name = "aarch64-apple-darwin")]
    MacArm,
    #[value(name = "x86_64-pc-windows-gnu")]
    Windows,
}

impl Target {
    pub fn triple(self) -> String {
        self.to_possible_value().expect("no target is hidden").get_name().to_owned()
    }

    /// As archives are named.
    pub fn platform(self) -> &'static str {
        match self {
            Target::LinuxX86 => "x86_64-linux",
            Target::LinuxArm => "aarch64-linux",
            Target::StaticX86 => "x86_64-linux-static",
            Target::StaticArm => "aarch64-linux-static",
            Target::MacX86 => "x86_64-macos",
            Target::MacArm => "aarch64-macos",
            Target::Windows => "x86_64-windows",
        }
    }

    /// The target of the agent that it carries, which is for glibc even in a static binary.
    pub fn agent(self) -> Option<Target> {
        match self {
            Target::LinuxX86 | Target::StaticX86 => Some(Target::LinuxX86),
            Target::LinuxArm | Target::StaticArm => Some(Target::LinuxArm),
            Target::MacX86 | Target::MacArm | Target::Windows => None,
        }
    }

    pub fn program(self) -> &'static str {
        if self == Target::Windows { "tenure.exe" } else { "tenure" }
    }

    /// Where Cargo leaves what it builds with a profile's folder.
    pub fn built(self, folder: &str) -> PathBuf {
        workspace_root().join("target").join(self.triple()).join(folder)
    }

    /// A Cargo command such as `build` or `check` for this target, with all that it needs installed.
    pub fn cargo(self, verb: &str) -> Result<Command> {
        ensure!(
            cfg!(all(target_os = "linux", target_arch = "x86_64")),
            "other targets are built on Linux x86-64; `cargo build --release` builds for this machine"
        );
        self.add_standard_library()?;
        let mut command = match verb {
            _ if self.agent() == Some(self) => cargo(verb),
            // Nothing is linked, so the minutes of compiling SQLite and zstd can be saved.
            "clippy" => {
                let mut clippy = cargo(verb);
                clippy.env("TARGET_CC", "true").env("TARGET_AR", "true");
                // cargo-zigbuild sets this, and would reuse what ntapi's build script made without it.
                clippy.env("WINAPI_NO_BUNDLED_LIBRARIES", "1");
                clippy
            }
            _ => zig_cargo(verb)?,
        };
        command.args(["--locked", "--target", &self.triple()]);
        if matches!(self, Target::MacX86 | Target::MacArm) {
            let name = self.triple().replace('-', "_").to_uppercase();
            let folder = self.empty_framework()?;
            let flags =
                format!("-Lframework={} -Clink-arg=-Wl,-dead_strip_dylibs", folder.display());
            command.env(format!("CARGO_TARGET_{name}_RUSTFLAGS"), flags);
        }
        if let Some(agent) = self.agent() {
            agent.add_standard_library()?;
            let (name, linker) = (agent.triple().replace('-', "_"), agent.linker()?);
            command.env("TENURE_AGENT_TARGET", agent.triple()).env("TENURE_AGENT_LINKER", &linker);
            if agent == self {
                command.env(format!("CARGO_TARGET_{}_LINKER", name.to_uppercase()), linker);
                command.env(format!("CC_{name}"), self.gnu_tool("gcc")?);
                command.env(format!("AR_{name}"), self.gnu_tool("ar")?);
            }
        }
        Ok(command)
    }

    /// Parquet's use of chrono names CoreFoundation, for local time zones, which we never ask for.
    /// A framework without symbols satisfies the linker, and fails the link if that ever changes.
    fn empty_framework(self) -> Result<PathBuf> {
        const STUB: &str = "--- !tapi-tbd\ntbd-version: 4\ntargets: [ x86_64-macos, arm64-macos ]\n\
            install-name: /System/Library/Frameworks/CoreFoundation.framework/Versions/A/CoreFoundation\n...\n";
        let folder = self.built("frameworks");
        fs::create_dir_all(folder.join("CoreFoundation.framework"))?;
        fs::write(folder.join("CoreFoundation.framework/CoreFoundation.tbd"), STUB)?;
        Ok(folder)
    }

    fn add_standard_library(self) -> Result<()> {
        let mut rustc = Command::new("rustc");
        let folder =
            output_of(rustc.args(["--print", "target-libdir", "--target", &self.triple()]))?;
        if Path::new(folder.trim()).exists() {
            return Ok(());
        }
        run(Command::new("rustup").args(["target", "add", &self.triple()]))
    }

    /// A program of conda-forge's toolchain for glibc 2.17.
    ///
    /// Zig's would bring LLVM's unwinder, which cannot pass C++ exceptions of GCC's through the agent.
    pub fn gnu_tool(self, name: &str) -> Result<PathBuf> {
        let (platform, processor) = match self.agent() {
            Some(Target::LinuxArm) => ("aarch64", "aarch64"),
            _ => ("64", "x86_64"),
        };
        let packages =
            [format!("sysroot_linux-{platform}=2.17"), format!("gcc_impl_linux-{platform}=14")];
        let prefix = conda_packages(&[&packages[0], &packages[1]]).context("install micromamba")?;
        Ok(prefix.join(format!("bin/{processor}-conda-linux-gnu-{name}")))
    }

    fn linker(self) -> Result<PathBuf> {
        let folder = self.built("linker");
        let linker = folder.join("gcc");
        fs::create_dir_all(&folder)?;
        // Rust asks for libgcc_s, which small images lack, and gets the static unwinder.
        fs::write(folder.join("libgcc_s.so"), "INPUT(-lgcc_eh -lgcc)\n")?;
        // Conda's own specs would add its folder to the run path.
        let (gcc, folder) = (self.gnu_tool("gcc")?, folder.display());
        let script = format!(
            "#!/bin/sh\nexec '{}' -specs=builtin.specs -L'{folder}' \"$@\"\n",
            gcc.display()
        );
        fs::write(&linker, script)?;
        run(Command::new("chmod").arg("+x").arg(&linker))?;
        Ok(linker)
    }
}

const ZIG: [&str; 2] = ["cargo-zigbuild==0.24.1", "ziglang==0.15.2"];

pub fn zig() -> Result<Command> {
    Ok(Command::new(pypi_packages(&ZIG).context("install pip")?.join("ziglang/zig")))
}

/// Zig has the C libraries of musl, MinGW and macOS, so no system's SDK is needed.
fn zig_cargo(verb: &str) -> Result<Command> {
    let prefix = pypi_packages(&ZIG).context("install pip")?;
    let mut command =
        crate::without_cargo_variables(Command::new(prefix.join("bin/cargo-zigbuild")));
    command.env("CARGO_ZIGBUILD_ZIG_PATH", prefix.join("ziglang/zig")).env("CARGO", env!("CARGO"));
    command.arg(if verb == "build" { "zigbuild" } else { verb });
    Ok(command)
}
