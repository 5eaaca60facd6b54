//! Real JDKs, JVMs, outside tools and tiny heaps for tests and benchmarks.
//!
//! Whatever is missing is a visible skip for a user and a failure when `CI` is set.

mod debian_unstable;
mod guest;
mod jdk;
mod jvm;
pub mod model;
mod native;
pub mod tiny;
mod tools;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

pub use debian_unstable::{Architecture, unstable_packages};
pub use guest::{Guest, in_guest};
pub use jdk::Jdk;
pub use jvm::Jvm;
pub use tools::{
    cargo_tool, conda_packages, debian_package, fetched, maven_class_path, maven_jar, prepared,
    program, pypi_packages,
};

/// The variable that names another build of tenure for the tests to run.
pub const PROGRAM_UNDER_TEST: &str = "TENURE_UNDER_TEST";

/// The build of tenure that is tested, given Cargo's own.
pub fn under_test(built: &str) -> PathBuf {
    std::env::var_os(PROGRAM_UNDER_TEST).map_or_else(|| built.into(), PathBuf::from)
}

/// The top of the checkout.
pub fn workspace_root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("dev/testkit")
}

/// A file under `fixtures/`.
pub fn fixture(name: &str) -> PathBuf {
    workspace_root().join("fixtures").join(name)
}

/// A file of the public corpus, which `TENURE_CORPUS` names.
pub fn corpus(name: &str) -> Option<PathBuf> {
    std::env::var_os("TENURE_CORPUS")
        .map(|folder| Path::new(&folder).join(name))
        .filter(|path| path.exists())
        .or_else(|| skip(&format!("{name} of the corpus; set TENURE_CORPUS")))
}

/// Reports that a test cannot run without `missing`.
pub fn skip<T>(missing: &str) -> Option<T> {
    assert!(std::env::var_os("CI").is_none(), "CI needs {missing}");
    // Not eprintln!, which the test harness hides when a test passes.
    let _ = writeln!(std::io::stderr(), "SKIPPED: no {missing}");
    None
}

/// Gives later children the default action for SIGINT, which a background job inherits as ignored.
pub fn restore_interrupt() {
    static ONCE: std::sync::Once = std::sync::Once::new();
    // `exec` keeps a signal ignored, but resets one that has a handler.
    ONCE.call_once(|| {
        let always = std::sync::Arc::new(true.into());
        signal_hook::flag::register_conditional_default(signal_hook::consts::SIGINT, always)
            .expect("a handler");
    });
}

/// Runs a command that must succeed, and returns its standard output.
pub fn stdout_of(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let stdout = String::from_utf8_lossy(&output.stdout).into_owned();
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{command:?}: {}\n{stdout}\n{stderr}", output.status);
    stdout
}

/// Runs a command that must succeed and print JSON.
pub fn json_of(command: &mut Command) -> serde_json::Value {
    let text = stdout_of(command);
    serde_json::from_str(&text).unwrap_or_else(|error| panic!("{command:?}: {error}\n{text}"))
}
