//! `rss` and `watch`, on real JVMs.

#![cfg(target_os = "linux")]

mod nmt;
mod rss;
mod sources;
mod support;
mod watch;
