//! The agent's library, and whether a JVM can load it.

use std::borrow::Cow;
use std::path::Path;

use memchr::memmem;
use tenure_process::{Image, Live, Pid};

use crate::{Error, Result};

pub struct Agent(Cow<'static, [u8]>);

impl Agent {
    /// The one that was built with this program.
    pub fn embedded() -> Agent {
        Agent(Cow::Borrowed(include_bytes!(concat!(env!("OUT_DIR"), "/libtenure.so"))))
    }

    /// One that was built for another C library.
    pub fn from_file(path: &Path) -> Result<Agent> {
        let bytes = std::fs::read(path).map_err(Error::io(format!("read {}", path.display())))?;
        Ok(Agent(Cow::Owned(bytes)))
    }

    pub fn bytes(&self) -> &[u8] {
        &self.0
    }

    /// The JVM's own message for a mismatch is obscure, and JDK 8 has none.
    pub(crate) fn check_libc(&self, pid: Pid) -> Result<()> {
        if self.bytes().is_empty() {
            return Err(Error::CannotLoad {
                reason: "the agent runs on x86-64 and AArch64 only".to_owned(),
            });
        }
        let Ok(process) = Live::open(pid) else { return Ok(()) };
        let loaded = |prefixes: &[&str]| {
            process.mappings().iter().find(|mapping| {
                let name = mapping.path.as_deref().and_then(Path::file_name).unwrap_or_default();
                prefixes.iter().any(|prefix| name.as_encoded_bytes().starts_with(prefix.as_bytes()))
            })
        };
        let found = match (loaded(&["ld-musl-"]), loaded(&["libc.so.6", "libc-2."])) {
            (Some(_), _) => Libc::Musl,
            (None, libc) => match libc.and_then(|libc| std::fs::read(process.locate(libc)?).ok()) {
                Some(libc) => Libc::of(&libc),
                None => return Ok(()),
            },
        };
        match (Libc::of(self.bytes()), found) {
            (Libc::Musl, Libc::Musl) => Ok(()),
            (Libc::Gnu(needed), Libc::Gnu(found)) if needed <= found => Ok(()),
            (needed, found) => {
                Err(Error::OtherLibc { pid, needed: needed.name(), found: found.name() })
            }
        }
    }
}

#[derive(Clone, Copy)]
enum Libc {
    /// The minor version.
    Gnu(u32),
    Musl,
}

impl Libc {
    /// By the newest symbol version that an ELF file names.
    fn of(file: &[u8]) -> Libc {
        const PREFIX: &[u8] = b"\0GLIBC_2.";
        let minor = |at: usize| {
            let mut words = file[at + PREFIX.len()..].split(|byte| !byte.is_ascii_digit());
            str::from_utf8(words.next()?).ok()?.parse().ok()
        };
        memmem::find_iter(file, PREFIX).filter_map(minor).max().map_or(Libc::Musl, Libc::Gnu)
    }

    fn name(self) -> String {
        match self {
            Libc::Gnu(minor) => format!("glibc 2.{minor}"),
            Libc::Musl => "musl".to_owned(),
        }
    }
}
