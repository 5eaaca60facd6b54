//! The explorer, the shareable reports, SQL and Parquet, on the files of one real JVM.

#![cfg(target_os = "linux")]

mod browser;
mod outputs;
#[allow(dead_code, reason = "shared with the tests of the join")]
#[path = "../join/live/pantry.rs"]
mod pantry;
mod parquet;
mod reports;
mod served;
mod server;
mod sets;
mod sql;
mod support;
mod workshop;
