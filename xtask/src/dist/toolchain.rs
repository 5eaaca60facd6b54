//! A C compiler for glibc 2.17, and the check that its output needs nothing newer.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use tenure_testkit::conda_packages;

use crate::{output_of, run};

const GLIBC: [u32; 2] = [2, 17];
const PACKAGES: [&str; 2] = ["sysroot_linux-64=2.17", "gcc_impl_linux-64=14"];
const OF_GLIBC: [&str; 7] = [
    "ld-linux-x86-64.so.2",
    "libc.so.6",
    "libdl.so.2",
    "libm.so.6",
    "libpthread.so.0",
    "librt.so.1",
    "libutil.so.1",
];

pub struct Toolchain {
    prefix: PathBuf,
    linker: PathBuf,
}

impl Toolchain {
    pub fn install(work: &Path) -> Result<Toolchain> {
        ensure!(
            cfg!(all(target_os = "linux", target_arch = "x86_64", target_env = "gnu")),
            "the archive is built on Linux x86-64 with glibc"
        );
        let prefix = conda_packages(&PACKAGES).context("the archive needs micromamba")?;
        let folder = work.join("linker");
        let toolchain = Toolchain { prefix, linker: folder.join("gcc") };
        fs::create_dir_all(&folder)?;
        // Rust asks for libgcc_s, which small images lack, and gets the static unwinder.
        fs::write(folder.join("libgcc_s.so"), "INPUT(-lgcc_eh -lgcc)\n")?;
        // Conda's own specs would add its folder to the run path.
        let (gcc, folder) = (toolchain.tool("gcc"), folder.display());
        let script = format!(
            "#!/bin/sh\nexec '{}' -specs=builtin.specs -L'{folder}' \"$@\"\n",
            gcc.display()
        );
        fs::write(&toolchain.linker, script)?;
        run(Command::new("chmod").arg("+x").arg(&toolchain.linker))?;
        Ok(toolchain)
    }

    /// Makes a `cargo rustc` use this toolchain for C, for the agent and for the last link.
    pub fn link<'a>(&self, cargo: &'a mut Command) -> &'a mut Command {
        cargo.env("CC", self.tool("gcc")).env("TENURE_AGENT_LINKER", &self.linker);
        cargo.args(["--", "-Cstrip=symbols"]).arg(format!("-Clinker={}", self.linker.display()))
    }

    pub fn check(&self, elf: &Path) -> Result<()> {
        let mut readelf = Command::new(self.tool("readelf"));
        readelf.env("LC_ALL", "C").args(["--wide", "--dynamic", "--version-info"]).arg(elf);
        let listing = output_of(&mut readelf)?;
        ensure!(
            listing.contains("Name: GLIBC_"),
            "readelf lists no versions for {}",
            elf.display()
        );
        let excess = needs_beyond_glibc(&listing);
        ensure!(excess.is_empty(), "{} needs {}", elf.display(), excess.join(", "));
        Ok(())
    }

    fn tool(&self, name: &str) -> PathBuf {
        self.prefix.join(format!("bin/x86_64-conda-linux-gnu-{name}"))
    }
}

/// The libraries, symbol versions and run paths in readelf's listing that [`GLIBC`] does not give.
fn needs_beyond_glibc(listing: &str) -> Vec<&str> {
    let is_old = |version: &str| {
        let numbers = version.strip_prefix("GLIBC_").unwrap_or("none").split('.').map(str::parse);
        numbers.collect::<Result<Vec<u32>, _>>().is_ok_and(|numbers| numbers[..] <= GLIBC[..])
    };
    let excess = listing.lines().filter_map(|line| match line.split_once("Name: ") {
        Some((_, rest)) => rest.split(' ').next().filter(|version| !is_old(version)),
        None => {
            let name = line.split_once('[')?.1.strip_suffix(']')?;
            let is_library = line.contains("(NEEDED)") && !OF_GLIBC.contains(&name);
            (is_library || line.contains("PATH)")).then_some(name)
        }
    });
    excess.collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn all_that_an_old_system_lacks_is_found() {
        let listing = "
 0x0000000000000001 (NEEDED)             Shared library: [libgcc_s.so.1]
 0x0000000000000001 (NEEDED)             Shared library: [libc.so.6]
 0x000000000000000f (RPATH)              Library rpath: [/opt/conda/lib]
  0x0010:   Name: GLIBC_2.2.5  Flags: none  Version: 2
  0x0020:   Name: GLIBC_2.17  Flags: none  Version: 3
  0x0030:   Name: GLIBC_2.18  Flags: WEAK  Version: 4
  0x0040:   Name: GLIBC_ABI_DT_RELR  Flags: none  Version: 5";
        assert_eq!(
            super::needs_beyond_glibc(listing),
            ["libgcc_s.so.1", "/opt/conda/lib", "GLIBC_2.18", "GLIBC_ABI_DT_RELR"]
        );
    }
}
