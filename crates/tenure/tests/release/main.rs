//! The product as it is shipped: installed, run by plain users and in containers, and kept compatible.
//!
//! The tests of what a release stored need no JDK and no tool, so they run on every system.

mod compatibility;
#[cfg(target_os = "linux")]
mod containers;
#[cfg(target_os = "linux")]
mod install;
#[cfg(target_os = "linux")]
mod jobs;
#[cfg(target_os = "linux")]
mod manual;
#[cfg(target_os = "linux")]
mod pod;
#[cfg(target_os = "linux")]
mod users;

fn built() -> std::path::PathBuf {
    tenure_testkit::under_test(env!("CARGO_BIN_EXE_tenure"))
}
