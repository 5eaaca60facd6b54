//! Lets a stopped JVM go when an output has stopped taking the dump, or when work takes too long.

use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

/// So that a slow output is not taken for a stalled one.
const MAX_WRITE_SIZE: usize = 1 << 20;

/// An output that shows a watchdog whether it is stuck.
struct Watched<'a> {
    out: &'a mut (dyn Write + Send),
    /// Odd during a write.
    steps: &'a AtomicU64,
    stalled: &'a AtomicBool,
}

impl Write for Watched<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.stalled.load(Ordering::SeqCst) {
            return Err(io::ErrorKind::TimedOut.into());
        }
        self.steps.fetch_add(1, Ordering::Relaxed);
        let written = self.out.write(&bytes[..bytes.len().min(MAX_WRITE_SIZE)]);
        self.steps.fetch_add(1, Ordering::Relaxed);
        written
    }

    /// Left to whoever finishes the output, once the JVM runs again.
    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Keeps a reader that has stopped reading, such as a pager, from holding the JVM for good.
/// `None` if it took nothing for `most_seconds`, at which time `release` was called.
pub fn watching<T>(
    most_seconds: u64,
    release: &(dyn Fn() + Sync),
    out: &mut (dyn Write + Send),
    write: impl FnOnce(&mut (dyn Write + Send)) -> T,
) -> Option<T> {
    let (steps, stalled) = (&AtomicU64::new(0), &AtomicBool::new(false));
    let (working, done) = mpsc::channel::<()>();
    let watchdog = move || {
        let (mut last_step, mut seconds) = (0, 0);
        while done.recv_timeout(Duration::from_secs(1)) == Err(RecvTimeoutError::Timeout) {
            let step = steps.load(Ordering::Relaxed);
            seconds = if step == last_step && step % 2 == 1 { seconds + 1 } else { 0 };
            last_step = step;
            if seconds == most_seconds {
                stalled.store(true, Ordering::SeqCst);
                release();
            }
        }
    };
    let value = std::thread::scope(|scope| {
        let _working = working;
        scope.spawn(watchdog);
        write(&mut Watched { out, steps, stalled })
    });
    (!stalled.load(Ordering::SeqCst)).then_some(value)
}

/// `None` if `work` took longer than `most`, at which time `release` was called.
pub fn within<T>(
    most: Duration,
    release: &(dyn Fn() + Sync),
    work: impl FnOnce() -> T,
) -> Option<T> {
    let (working, done) = mpsc::channel::<()>();
    std::thread::scope(|scope| {
        let watchdog = scope.spawn(move || {
            let is_late = done.recv_timeout(most) == Err(RecvTimeoutError::Timeout);
            is_late.then(release).is_some()
        });
        let value = work();
        drop(working);
        matches!(watchdog.join(), Ok(false)).then_some(value)
    })
}

#[test]
fn late_work_is_released_while_it_runs_and_gives_nothing() {
    let (sender, released) = mpsc::channel();
    let release = || sender.send(()).unwrap();
    assert_eq!(within(Duration::from_secs(600), &release, || 7), Some(7));
    assert!(released.try_recv().is_err());
    assert_eq!(within(Duration::ZERO, &release, || released.recv()), None);
}
