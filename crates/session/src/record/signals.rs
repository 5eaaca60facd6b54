//! The signals that end a recording, or go on to a launched program.

use std::io::IsTerminal;
use std::process::Child;

use anyhow::Result;
use rustix::process::{Pid, Signal, kill_process};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};

pub struct Signals(signal_hook::iterator::Signals);

impl Signals {
    pub fn catch() -> Result<Signals> {
        // Under `nohup`, a recording must outlast its terminal.
        let hangup = (!tenure_process::is_signal_ignored(SIGHUP)).then_some(SIGHUP);
        Ok(Signals(signal_hook::iterator::Signals::new(
            [SIGINT, SIGQUIT, SIGTERM].into_iter().chain(hangup),
        )?))
    }

    /// Whether the user has asked to stop since the last call. A lost terminal sends two hangups,
    /// so those count only the `first_time`.
    pub fn ask_to_stop(&mut self, first_time: bool) -> bool {
        self.0.pending().filter(|&signal| first_time || signal != SIGHUP).count() > 0
    }

    pub fn pass_to(&mut self, child: &mut Child) {
        // A terminal sends its Ctrl-C and Ctrl-\ to the program too.
        let typed = |signal| [SIGINT, SIGQUIT].contains(&signal) && std::io::stdin().is_terminal();
        for signal in
            self.0.pending().filter(|&signal| !typed(signal)).filter_map(Signal::from_named_raw)
        {
            if let Ok(None) = child.try_wait() {
                let _ = kill_process(Pid::from_child(child), signal);
            }
        }
    }
}
