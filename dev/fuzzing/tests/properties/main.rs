//! What must hold for any input, on the same inputs in every run.

#![cfg(target_os = "linux")]

mod cuts;
mod mutations;
