//! The product as it is shipped: installed, run by plain users and in containers, and kept compatible.

#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

mod compatibility;
mod containers;
mod install;
mod jobs;
mod manual;
mod pod;
mod users;
