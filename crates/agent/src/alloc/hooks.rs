//! Hooks in libjvm, which are prepared once and then switched on for each recording.

use std::sync::OnceLock;

use super::detour::Detour;
use crate::Result;

/// `T` is what the hook functions need, such as the JVM's original functions. It is set before any
/// call is redirected, and stays for good, since a thread may be inside a hook at any time.
pub struct Hooks<T>(OnceLock<(T, Vec<Detour>)>);

impl<T> Hooks<T> {
    pub const fn new() -> Self {
        Hooks(OnceLock::new())
    }

    pub fn get(&self) -> Option<&T> {
        self.0.get().map(|(state, _)| state)
    }

    /// After a failure, the next call tries again.
    pub fn prepare_once(&self, prepare: impl FnOnce() -> Result<(T, Vec<Detour>)>) -> Result<()> {
        if self.0.get().is_none() {
            let prepared = prepare()?;
            self.0.get_or_init(|| prepared);
        }
        Ok(())
    }

    pub fn switch_on(&self) -> Result<()> {
        Ok(self.detours().try_for_each(|detour| detour.switch(true)).map_err(|error| {
            format!(
                "cannot hook libjvm.so ({error}); a security policy such as SELinux must allow execmod"
            )
        })?)
    }

    pub fn switch_off(&self) {
        for detour in self.detours() {
            let _ = detour.switch(false);
        }
    }

    fn detours(&self) -> impl Iterator<Item = &Detour> {
        self.0.get().into_iter().flat_map(|(_, detours)| detours)
    }
}
