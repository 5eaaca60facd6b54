//! A progress bar for long work, on a terminal only.

use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

/// Work that ends sooner shows nothing.
const QUIET_FOR: Duration = Duration::from_millis(300);

/// Libraries see this as a closure of a phase's name, the work done and the total. Gone when dropped.
pub struct Progress {
    bar: ProgressBar,
    start: Instant,
}

impl Progress {
    pub fn start() -> Progress {
        let style = ProgressStyle::with_template("{msg:28} {bar:30} {percent:>3}% {elapsed}")
            .expect("a valid template");
        Progress { bar: ProgressBar::new(1).with_style(style), start: Instant::now() }
    }

    pub fn update(&self, phase: &str, done: u64, total: u64) {
        if self.bar.is_hidden() || self.start.elapsed() < QUIET_FOR {
            return;
        }
        if self.bar.message() != phase {
            self.bar.set_message(phase.to_owned());
        }
        self.bar.update(|state| {
            state.set_len(total.max(1));
            state.set_pos(done);
        });
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
