//! How long a JVM's threads have run, and have waited for a processor.

use std::collections::HashMap;
use std::time::Duration;

use super::Jvm;
use crate::Pid;

/// The nanoseconds of running and of waiting, for each thread.
pub struct ProcessorTimes(HashMap<Pid, [u64; 2]>);

impl ProcessorTimes {
    /// The time of running and of waiting since `earlier`, of the threads that live now.
    pub fn since(&self, earlier: &ProcessorTimes) -> (Duration, Duration) {
        let sum = |column: usize| {
            let growth = self.0.iter().map(|(thread, times)| {
                times[column].saturating_sub(earlier.0.get(thread).map_or(0, |it| it[column]))
            });
            Duration::from_nanos(growth.sum())
        };
        (sum(0), sum(1))
    }
}

impl Jvm {
    pub fn processor_times(&self) -> ProcessorTimes {
        let of_thread = |thread: Pid| {
            let text = self.pid.read(&format!("task/{thread}/schedstat")).ok()?;
            let mut numbers = str::from_utf8(&text).ok()?.split(' ').map(str::parse);
            Some((thread, [numbers.next()?.ok()?, numbers.next()?.ok()?]))
        };
        ProcessorTimes(self.pid.threads().into_iter().filter_map(of_thread).collect())
    }
}
