//! Holds a signal back while acting on it would harm the target.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};

use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP};
use signal_hook::flag;
use tenure_process::is_signal_ignored;

/// Ending us would leave the JVM's file on its disk.
pub static ENDING: LazyLock<Signals> =
    LazyLock::new(|| Signals::new(&[SIGINT, SIGTERM, SIGHUP, SIGQUIT]));
/// Ctrl-Z would leave a frozen JVM frozen, and its copy unwatched.
pub static SUSPENDING: LazyLock<Signals> = LazyLock::new(|| Signals::new(&[SIGTSTP]));

pub struct Signals {
    /// While this is set, the signals have their usual effect.
    released: Arc<AtomicBool>,
    arrived: Arc<AtomicBool>,
    each_arrived: Vec<(i32, Arc<AtomicBool>)>,
}

impl Signals {
    fn new(signals: &[i32]) -> Signals {
        let (released, arrived) = (Arc::new(AtomicBool::new(true)), Arc::<AtomicBool>::default());
        let register = |&signal: &i32| {
            let this_one = Arc::<AtomicBool>::default();
            flag::register_conditional_default(signal, released.clone()).ok()?;
            flag::register(signal, this_one.clone()).ok()?;
            flag::register(signal, arrived.clone()).ok()?;
            Some((signal, this_one))
        };
        let each_arrived =
            signals.iter().filter(|&&it| !is_signal_ignored(it)).filter_map(register).collect();
        Signals { released, arrived, each_arrived }
    }

    /// `work` is told when a signal has arrived, and the signal takes effect once it returns.
    pub fn hold_during<T>(&self, work: impl FnOnce(&AtomicBool) -> T) -> T {
        let flags = self.each_arrived.iter().map(|(_, flag)| flag).chain([&self.arrived]);
        flags.for_each(|flag| flag.store(false, Ordering::SeqCst));
        self.released.store(false, Ordering::SeqCst);
        let value = work(&self.arrived);
        self.released.store(true, Ordering::SeqCst);
        for (signal, _) in self.each_arrived.iter().filter(|it| it.1.load(Ordering::SeqCst)) {
            let _ = signal_hook::low_level::emulate_default_handler(*signal);
        }
        value
    }
}
