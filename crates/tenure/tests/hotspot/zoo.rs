//! Starts the fixture on a JVM of some kind, and dumps it both ways.

use std::process::Command;

use tempfile::TempDir;
use tenure_testkit::{Jdk, Jvm, fixture, program, stdout_of};

use crate::dump::{Dump, our_dump};

/// The length of the fixture's linked list.
pub const NODES: usize = 3000;

/// A JDK's version, and `-XX` options apart by spaces. A first word `snapshot` or `copy` is the method.
pub type Setup = (u32, String);

/// These put the fixture's threads into frames of known kinds, and keep the JVM small.
const COMMON: [&str; 5] = [
    "-Xmx128m",
    "-Xbatch",
    "-XX:+UnlockExperimentalVMOptions",
    "-XX:+UnlockDiagnosticVMOptions",
    "-Djdk.virtualThreadScheduler.parallelism=8",
];
const COMPILE_COMMANDS: [&str; 10] = [
    "quiet",
    "compileonly,Zoo*::*",
    "compileonly,*LockSupport::*",
    "compileonly,*Unsafe::park",
    "compileonly,*Object::wait*",
    "compileonly,*VirtualThread*::*",
    "compileonly,*Continuation::*",
    "dontinline,Zoo::stayIf",
    "exclude,Zoo::interpreted",
    "exclude,Zoo::main",
];

pub struct Zoo {
    pub jvm: Jvm,
    pub version: u32,
    method: &'static str,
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
        let (method, options) = method_of(options).unwrap_or(("freeze", options));
        let own = flags(options).into_iter();
        let commands = COMPILE_COMMANDS.map(|command| format!("-XX:CompileCommand={command}"));
        let native_access =
            (version >= 25).then(|| "--enable-native-access=ALL-UNNAMED".to_owned());
        let more: Vec<_> = own.chain(commands).chain(native_access).collect();
        let all: Vec<_> = COMMON.into_iter().chain(more.iter().map(String::as_str)).collect();
        let jvm = jdk.start("hotspot/Zoo.java", &all, &[library.to_str().unwrap()]);
        Some(Zoo { jvm, version, method, _library: folder })
    }

    pub fn command(&mut self, command: &str) {
        self.jvm.send(command);
        self.jvm.wait_for("DONE");
    }

    pub fn our_dump(&self, arguments: &[&str]) -> Dump {
        our_dump(&self.jvm, self.method, arguments)
    }

    /// The JVM collects first.
    pub fn its_dump(&self) -> Dump {
        let path = self.jvm.folder().join("its.hprof");
        self.jvm.jcmd(&["GC.heap_dump", path.to_str().unwrap()]);
        Dump::take(&path)
    }
}

/// The method that a setup names, and its other options.
pub fn method_of(options: &str) -> Option<(&'static str, &str)> {
    ["snapshot", "copy"]
        .into_iter()
        .find_map(|method| Some((method, options.strip_prefix(method)?.trim_start())))
}

pub fn flags(options: &str) -> Vec<String> {
    let flag = |it: &str| if it.starts_with("-X") { it.to_owned() } else { format!("-XX:{it}") };
    options.split(' ').map(flag).collect()
}

/// Every collector of every JDK, with its defaults.
pub fn collectors() -> Vec<Setup> {
    let all = [
        ("+UseSerialGC", 8..=27),
        ("+UseParallelGC", 8..=27),
        ("+UseG1GC", 8..=27),
        ("+UseConcMarkSweepGC", 8..=11),
        ("+UseEpsilonGC", 11..=27),
        ("+UseShenandoahGC", 17..=27),
        ("+UseShenandoahGC ShenandoahGCMode=generational", 25..=27),
        ("+UseZGC", 17..=27),
        ("+UseZGC +ZGenerational", 21..=21),
    ];
    let of_version = |version| {
        let offered = all.iter().filter(move |(_, versions)| versions.contains(&version));
        offered.map(move |(options, _)| (version, options.to_string()))
    };
    Jdk::VERSIONS.into_iter().flat_map(of_version).collect()
}

/// Runs `check` on each setup, or on those that contain `TENURE_SETUP`, and names all that failed.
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
