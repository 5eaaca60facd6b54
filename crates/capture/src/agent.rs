//! What a dump needs of the agent in the JVM. The caller brings it, so this crate carries none.

use std::fs::File;
use std::ops::Range;
use std::time::Duration;

pub trait AgentLink: Sync {
    /// Whether the JVM has the agent already.
    fn is_loaded(&self) -> bool;

    /// Has a running recording bring what it keeps in the heap up to date. Loads nothing.
    fn publish(&self);

    /// Loads the agent if need be, and has it fork the JVM. The error says why it did not.
    fn fork(&self, terms: &ForkTerms) -> Result<Box<dyn Fork>, String>;

    /// Has the agent make one huge page of each range, and waits for that.
    fn collapse(&self, ranges: &[Range<u64>]);
}

pub struct ForkTerms<'a> {
    /// How long to wait for a safepoint.
    pub timeout: Duration,
    /// Whether the kernel should kill the copy before any other process.
    pub is_killed_first: bool,
    /// Why there must be no fork after all. It is asked until the fork is made.
    pub obstacle: &'a dyn Fn() -> Option<String>,
}

/// A copy of the JVM that stands still. It dies when this is dropped.
pub trait Fork: Sync {
    /// Its `/proc/PID/mem`.
    fn memory(&self) -> &File;

    /// Its `/proc/PID/maps`.
    fn maps(&self) -> &File;

    /// How long the JVM stood still.
    fn pause(&self) -> Duration;

    /// Keeps it for this much longer, and no more.
    fn keep_for(&self, time: Duration);

    /// Has it unmap these whole pages.
    fn discard(&self, range: Range<u64>);

    /// Waits until it is gone. If it went before it was asked to, says why.
    fn end(&self) -> Option<String>;
}
