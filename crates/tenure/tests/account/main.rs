//! `rss` and `watch`, on real JVMs.

#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

mod nmt;
mod rss;
mod sources;
mod support;
mod watch;
