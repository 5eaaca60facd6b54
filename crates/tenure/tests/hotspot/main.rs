//! Dumps taken from outside, against the JVM's own dumps of the same process.

#![cfg(target_os = "linux")]

mod busy;
mod dump;
mod edges;
mod moment;
mod outlines;
mod quiet;
mod zoo;
