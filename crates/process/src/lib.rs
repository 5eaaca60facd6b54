//! Memory, mappings and threads of a live process or a core, and the attach protocol.
//!
//! This crate knows nothing of Java objects. It reads a Linux core on any system.

#[cfg(target_os = "linux")]
mod copied;
mod core_file;
mod error;
#[cfg(target_os = "linux")]
mod frozen;
#[cfg(target_os = "linux")]
mod headroom;
mod image;
#[cfg(target_os = "linux")]
mod jvm;
#[cfg(target_os = "linux")]
mod live;
mod pid;
mod processor;
#[cfg(target_os = "linux")]
mod procfs;

pub use core_file::{Core, Death};
pub use error::{Error, Result};
pub use image::{Image, Mapping, Thread, Unreadable};
pub use pid::Pid;
pub use processor::{Machine, Registers};
#[cfg(target_os = "linux")]
pub use {
    copied::{Copied, CopyPlan, CopyStore, DiskWrites, HeapRanges, MappedFiles},
    frozen::{Frozen, is_frozen_by_tenure},
    headroom::{
        CgroupPlace, Controller, Headroom, LimitUsage, Room, Scope, is_in_memory, own_cpu_quota,
    },
    jvm::{ForkPolicy, HugePages, Jvm, KnownThread, Need, ProcessorTimes, Scratch},
    live::Live,
    procfs::{is_signal_ignored, mappings},
};
