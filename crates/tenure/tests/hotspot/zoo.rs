//! Starts the fixture on a JVM of some kind, and dumps it both ways.

use std::process::Command;

use tempfile::TempDir;
use tenure_testkit::{Jdk, Jvm, fixture, program, stdout_of};

use crate::dump::Dump;

/// The length of the fixture's linked list.
pub const NODES: usize = 3000;

/// A JDK's version, and `-XX` options apart by spaces.
pub type Setup = (u32, String);

/// Compiles Zoo.compiled with Zoo.inner inlined, at once and by C2, and keeps the JVM small.
const COMMON: [&str; 9] = [
    "-Xmx128m",
    "-Xbatch",
    "-XX:CompileCommand=quiet",
    "-XX:CompileCommand=compileonly,Zoo*::*",
    "-XX:CompileCommand=dontinline,Zoo::stayIf",
    "-XX:CompileCommand=exclude,Zoo::main",
    "-XX:+UnlockExperimentalVMOptions",
    "-Djdk.virtualThreadScheduler.parallelism=8",
    "-Xlog:disable",
];

pub struct Zoo {
    pub jvm: Jvm,
    pub version: u32,
    pub options: String,
    _library: TempDir,
}

impl Zoo {
    pub fn start(version: u32, options: &str) -> Option<Zoo> {
        println!("JDK {version} {options}");
        let jdk = Jdk::get(version)?;
        let folder = TempDir::new().unwrap();
        let library = folder.path().join("libzoo.so");
        let mut cc = Command::new(program("cc")?);
        for headers in ["include", "include/linux"] {
            cc.arg("-I").arg(jdk.home.join(headers));
        }
        stdout_of(cc.args(["-shared", "-fPIC", "-o"]).arg(&library).arg(fixture("hotspot/zoo.c")));
        let own = options.split(' ').map(|option| {
            match option.starts_with("-X") && !option.starts_with("-XX") {
                true => option.to_owned(),
                false => format!("-XX:{option}"),
            }
        });
        let own: Vec<_> = own.collect();
        let common =
            COMMON.into_iter().filter(|option| version > 8 || !option.starts_with("-Xlog"));
        let all: Vec<_> = common.chain(own.iter().map(String::as_str)).collect();
        let jvm = jdk.start("hotspot/Zoo.java", &all, &[library.to_str().unwrap()]);
        Some(Zoo { jvm, version, options: options.to_owned(), _library: folder })
    }

    pub fn command(&mut self, command: &str) {
        self.jvm.send(command);
        self.jvm.wait_for("DONE");
    }

    pub fn our_dump(&self, arguments: &[&str]) -> Dump {
        let path = self.jvm.folder().join("ours.hprof");
        let mut tenure = Command::new(env!("CARGO_BIN_EXE_tenure"));
        tenure.args(["dump", &self.jvm.pid().to_string(), "--method", "freeze", "-o"]).arg(&path);
        stdout_of(tenure.arg("--cache-dir").arg(self.jvm.folder()).args(arguments));
        Dump::take(&path)
    }

    /// The JVM collects first.
    pub fn its_dump(&self) -> Dump {
        let path = self.jvm.folder().join("its.hprof");
        self.jvm.jcmd(&["GC.heap_dump", path.to_str().unwrap()]);
        Dump::take(&path)
    }
}

/// Every collector of every JDK, with its defaults.
pub fn collectors() -> Vec<Setup> {
    let all = [
        ("+UseSerialGC", 8..=25),
        ("+UseParallelGC", 8..=25),
        ("+UseG1GC", 8..=25),
        ("+UseConcMarkSweepGC", 8..=11),
        ("+UseEpsilonGC", 11..=25),
        ("+UseShenandoahGC", 17..=25),
        ("+UseShenandoahGC ShenandoahGCMode=generational", 25..=25),
        ("+UseZGC", 17..=25),
        ("+UseZGC +ZGenerational", 21..=21),
    ];
    let of_version = |version| {
        let offered = all.iter().filter(move |(_, versions)| versions.contains(&version));
        offered.map(move |(options, _)| (version, options.to_string()))
    };
    Jdk::VERSIONS.into_iter().flat_map(of_version).collect()
}

/// Runs `check` on each setup, and names those that failed at the end.
pub fn check_each(setups: impl IntoIterator<Item = Setup>, check: fn(u32, &str)) {
    let only = std::env::var("TENURE_SETUP").unwrap_or_default();
    let setups = setups
        .into_iter()
        .filter(|(version, options)| format!("{version} {options}").contains(&only));
    let failed: Vec<_> = setups
        .filter(|(version, options)| std::panic::catch_unwind(|| check(*version, options)).is_err())
        .collect();
    assert_eq!(failed, []);
}

/// Declares a test for each setup.
macro_rules! on_setups {
    ($check:ident: $($name:ident = $version:literal $options:literal;)+) => {
        $(#[test] fn $name() { $check($version, $options) })+
    };
}
pub(crate) use on_setups;
