//! The check that a Linux binary needs nothing newer than glibc 2.17.

use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};

use crate::output_of;
use crate::target::Target;

const GLIBC: [u32; 2] = [2, 17];
const OF_GLIBC: [&str; 8] = [
    "ld-linux-aarch64.so.1",
    "ld-linux-x86-64.so.2",
    "libc.so.6",
    "libdl.so.2",
    "libm.so.6",
    "libpthread.so.0",
    "librt.so.1",
    "libutil.so.1",
];

pub fn check(target: Target, elf: &Path) -> Result<()> {
    let mut readelf = Command::new(target.gnu_tool("readelf")?);
    readelf.env("LC_ALL", "C").args(["--wide", "--dynamic", "--version-info"]).arg(elf);
    let listing = output_of(&mut readelf)?;
    ensure!(listing.contains("Name: GLIBC_"), "readelf lists no versions for {}", elf.display());
    let excess = needs_beyond_glibc(&listing);
    ensure!(excess.is_empty(), "{} needs {}", elf.display(), excess.join(", "));
    Ok(())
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
