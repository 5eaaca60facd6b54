//! Native libraries: the halves of fixtures, and async-profiler.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::tools::{hash_of, succeeds};
use crate::{Jdk, fixture, maven_jar, prepared, program};

impl Jdk {
    /// Compiles a C or C++ file under `fixtures/` into `folder`, without frame pointers or tail calls.
    pub fn native_library(&self, source: &str, folder: &Path) -> Option<PathBuf> {
        let source = fixture(source);
        let name = format!("lib{}.so", source.file_stem()?.display());
        let mut gcc =
            Command::new(program(if source.extension()? == "c" { "gcc" } else { "g++" })?);
        gcc.args("-shared -fPIC -O2 -g -Wall -Wextra -Werror -pthread".split(' '));
        gcc.args(["-fomit-frame-pointer", "-fno-optimize-sibling-calls"]);
        gcc.arg("-I").arg(self.home.join("include")).arg("-I").arg(self.home.join("include/linux"));
        gcc.arg(&source).arg("-o");
        let hash = hash_of((
            format!("{gcc:?}"),
            std::env::consts::ARCH,
            std::fs::read(&source).expect("a fixture"),
        ));
        let built =
            prepared(&format!("library-{hash:016x}"), |built| succeeds(gcc.arg(built.join(&name))));
        // Tests strip, move and delete theirs.
        let library = folder.join(&name);
        std::fs::copy(built.expect("the fixture compiles").join(name), &library).expect("a copy");
        Some(library)
    }

    pub fn async_profiler(&self) -> Option<PathBuf> {
        let jar = maven_jar("tools.profiler:async-profiler:4.6")?;
        let unpack =
            |folder: &Path| succeeds(self.tool("jar").current_dir(folder).arg("xf").arg(&jar));
        let folder = prepared("tools.profiler-async-profiler-4.6-unpacked", unpack)?;
        Some(folder.join("linux-x64/libasyncProfiler.so"))
    }
}
