//! A progress bar for long work, on a terminal only.

use std::io::IsTerminal;
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use indicatif::ProgressStyle;

/// Work that ends sooner shows nothing.
const QUIET_FOR: Duration = Duration::from_millis(300);

/// A phase's name, the work done and the total.
type Update = (String, u64, u64);

/// It is gone when dropped.
///
/// A thread of its own draws, because a stalled terminal must not hold up work that has a JVM stopped.
pub struct ProgressBar {
    drawer: Option<(SyncSender<Update>, JoinHandle<()>)>,
}

impl ProgressBar {
    pub fn start() -> ProgressBar {
        let spawn = || {
            let (sender, updates) = mpsc::sync_channel(16);
            (sender, std::thread::spawn(move || draw(&updates)))
        };
        ProgressBar { drawer: std::io::stderr().is_terminal().then(spawn) }
    }

    /// Never waits.
    pub fn update(&self, phase: &str, done: u64, total: u64) {
        if let Some((sender, _)) = &self.drawer {
            let _ = sender.try_send((phase.to_owned(), done, total));
        }
    }
}

fn draw(updates: &Receiver<Update>) {
    let style = ProgressStyle::with_template("{msg:28} {bar:30} {percent:>3}% {elapsed}")
        .expect("a valid template");
    let (bar, start) = (indicatif::ProgressBar::new(1).with_style(style), Instant::now());
    for (phase, done, total) in updates.iter().filter(|_| start.elapsed() >= QUIET_FOR) {
        bar.update(|state| {
            state.set_len(total.max(1));
            state.set_pos(done);
        });
        bar.set_message(phase);
    }
    bar.finish_and_clear();
}

impl Drop for ProgressBar {
    fn drop(&mut self) {
        if let Some((sender, drawer)) = self.drawer.take() {
            drop(sender);
            let _ = drawer.join();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn updates_go_on_while_the_terminal_is_stalled() {
        let (sender, unread) = mpsc::sync_channel(16);
        let progress = ProgressBar { drawer: Some((sender, std::thread::spawn(|| {}))) };
        (0..100).for_each(|done| progress.update("Writing", done, 100));
        assert_eq!(unread.try_iter().count(), 16);
    }
}
