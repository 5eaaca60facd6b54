//! The product as it is shipped: installed, run by plain users and in containers, and kept compatible.

#![cfg(target_os = "linux")]

mod compatibility;
mod containers;
mod install;
mod jobs;
mod manual;
mod pod;
mod users;
