//! Answers to questions about a heap, as plain values: a module for each question.

mod brief;
pub mod browse;
pub mod diff;
mod family;
pub mod histogram;
mod inspector;
mod jdk;
mod origins;
mod owner;
mod path;
pub mod report;
pub mod show;
mod summary;
pub mod suspects;
mod target;
pub mod threads;
pub mod top;
mod unrooted;
pub mod waste;
pub mod why;

pub use brief::{Brief, ClassAmount};
pub use family::Family;
pub use inspector::Inspector;
pub use jdk::Scalar;
pub use origins::{Allocated, AllocationSite, Creator};
pub use path::{Path, Root, Step};
pub use summary::{Summary, Totals, warnings};
pub use target::TargetError;
pub use unrooted::Unrooted;
