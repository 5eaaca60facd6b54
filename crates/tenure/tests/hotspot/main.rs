//! Dumps taken from outside, against the JVM's own dumps of the same process.

#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

mod busy;
mod dump;
mod edges;
mod moment;
mod outlines;
mod quiet;
mod zoo;
