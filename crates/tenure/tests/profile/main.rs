//! `record`, `export`, and `report` and `diff` on recordings, with real JVMs.
#![cfg(target_os = "linux")]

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
