//! `record`, `export`, and `report` and `diff` on recordings, with real JVMs.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

mod border;
mod collectors;
mod files;
mod ledger;
mod lifecycle;
mod loader;
mod native;
mod refusals;
mod rhythm;
mod samples;
mod soak;
mod stacks;
mod support;
