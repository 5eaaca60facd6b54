//! What must hold for any input, on the same inputs in every run.

#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

mod cuts;
mod mutations;
