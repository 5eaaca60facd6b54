//! Builds the agent as a shared library, for `include_bytes!`.
//!
//! Stable Cargo cannot depend on a cdylib, so this runs Cargo again.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

const SOURCES: [&str; 3] = ["agent", "recording", "vmstructs"];
const PROCESSORS: [&str; 2] = ["x86_64", "aarch64"];
/// Names a linker for the agent alone, such as one for an older C library.
const LINKER: &str = "TENURE_AGENT_LINKER";
/// Names a target for the agent alone. A static binary carries an agent for glibc.
const AGENT_TARGET: &str = "TENURE_AGENT_TARGET";

fn main() {
    for source in SOURCES {
        println!("cargo::rerun-if-changed=../{source}");
    }
    println!("cargo::rerun-if-env-changed={LINKER}");
    println!("cargo::rerun-if-env-changed={AGENT_TARGET}");
    let target = variable("TARGET");
    let out = PathBuf::from(variable("OUT_DIR"));
    if !PROCESSORS.contains(&variable("CARGO_CFG_TARGET_ARCH").as_str())
        || variable("CARGO_CFG_TARGET_OS") != "linux"
    {
        return std::fs::write(out.join("libtenure.so"), "").expect("OUT_DIR is writable");
    }
    let target = env::var(AGENT_TARGET).unwrap_or(target);
    // Checks, tests and release builds each have an OUT_DIR; beside their profiles, they share one build.
    let shared = out.ancestors().nth(4).unwrap_or(&out).join("agent");
    build(&target, &shared);
    let library = shared.join(&target).join("release/libtenure_agent.so");
    std::fs::copy(&library, out.join("libtenure.so"))
        .unwrap_or_else(|error| panic!("{}: {error}", library.display()));
}

fn build(target: &str, folder: &Path) {
    let mut cargo = Command::new(variable("CARGO"));
    cargo
        .args(["rustc", "--locked", "--release", "--crate-type", "cdylib", "--target", target])
        .args(["--manifest-path", "../agent/Cargo.toml", "--target-dir"])
        .arg(folder)
        // A panic must be caught, not abort the JVM.
        .args(["--config", "profile.release.panic='unwind'"])
        .args(["--config", "profile.release.strip=true"])
        // Threads and hooks outlive any dlclose.
        .args(["--", "-Clink-arg=-Wl,-z,nodelete"])
        .args(env::var(LINKER).map(|linker| format!("-Clinker={linker}")))
        // The outer build may be Clippy's, or have flags that do not suit a library in a JVM.
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .env("CARGO_BUILD_BUILD_DIR", folder)
        .env("CARGO_ENCODED_RUSTFLAGS", "-Ctarget-feature=-crt-static");
    let status = cargo.status().unwrap_or_else(|error| panic!("{cargo:?}: {error}"));
    assert!(status.success(), "{cargo:?} ended with {status}");
}

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_else(|error| panic!("{name}: {error}"))
}
