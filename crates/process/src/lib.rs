//! Memory, mappings and threads of a live process or a core, and the attach protocol.
//!
//! This crate knows nothing of Java objects. It is empty on anything but Linux x86-64.

#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

mod core_file;
mod error;
mod frozen;
mod headroom;
mod image;
mod jvm;
mod live;
mod procfs;
mod x86_64;

pub use core_file::{Core, Death};
pub use error::{Error, Result};
pub use frozen::{Frozen, is_frozen_by_tenure};
pub use headroom::{CgroupPlace, Controller, Headroom, Room, Scope, is_in_memory};
pub use image::{Image, Mapping, Thread, Unreadable};
pub use jvm::{ForkPolicy, HugePages, Jvm, KnownThread, Need, ProcessorTimes, Scratch};
pub use live::Live;
pub use procfs::{Pid, is_signal_ignored, mappings};
pub use x86_64::Registers;
