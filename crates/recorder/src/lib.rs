//! Carries the agent, loads it into a JVM and collects what it records.
//!
//! This crate is empty on anything but Linux.
#![cfg(target_os = "linux")]

mod agent;
mod connect;
mod error;
mod snapshot;
mod stream;
mod writer;

pub use agent::Agent;
pub use connect::{Connection, Launch, attach};
pub use error::{Error, Result};
pub use snapshot::Snapshot;
pub use stream::Stream;
pub use writer::Writer;
