//! What a recording is to hold.

use std::fmt;

/// The JVM's own default for the mean bytes between samples.
pub const DEFAULT_INTERVAL: u32 = 512 * 1024;

#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Settings {
    /// Mean bytes between samples; 0 samples every object.
    pub interval: u32,
    /// Follow each sampled object until it is collected.
    pub live: bool,
    /// Collect garbage when asked to stop, which makes `live` exact.
    pub final_gc: bool,
    pub native_frames: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Settings { interval: DEFAULT_INTERVAL, live: false, final_gc: false, native_frames: true }
    }
}

impl Settings {
    /// Applies one option, such as `interval=64k` or `live`.
    pub fn set(&mut self, option: &str) -> Result<(), String> {
        match option.split_once('=').unwrap_or((option, "")) {
            ("event", "alloc") => {}
            ("interval", size) => {
                self.interval = interval(size)
                    .ok_or_else(|| format!("`{option}` needs a size below 2g, such as 512k"))?;
            }
            ("live", "") => self.live = true,
            ("gc", "") => self.final_gc = true,
            ("cstack", "") => self.native_frames = true,
            ("no-cstack", "") => self.native_frames = false,
            _ => return Err(format!("the agent knows no option `{option}`")),
        }
        Ok(())
    }
}

fn interval(text: &str) -> Option<u32> {
    let digits = text.trim_end_matches(char::is_alphabetic);
    let unit = match text[digits.len()..].to_ascii_lowercase().as_str() {
        "" => 1,
        "k" => 1 << 10,
        "m" => 1 << 20,
        "g" => 1 << 30,
        _ => return None,
    };
    digits.parse::<i32>().ok()?.checked_mul(unit)?.try_into().ok()
}

/// The options that [`Settings::set`] takes, with spaces between.
impl fmt::Display for Settings {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "event=alloc interval={}", self.interval)?;
        [(self.live, "live"), (self.final_gc, "gc"), (!self.native_frames, "no-cstack")]
            .iter()
            .filter(|(wanted, _)| *wanted)
            .try_for_each(|(_, option)| write!(out, " {option}"))
    }
}
