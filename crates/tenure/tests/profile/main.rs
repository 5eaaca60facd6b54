//! `record`, `export`, and `report` and `diff` on recordings, with real JVMs.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

mod border;
mod files;
mod ledger;
mod lifecycle;
mod native;
mod refusals;
mod samples;
mod soak;
mod stacks;
mod support;
