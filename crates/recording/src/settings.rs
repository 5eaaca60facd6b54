//! What a recording is to hold.

use std::fmt;

use crate::Events;

/// The JVM's own default for the mean bytes between samples.
pub const DEFAULT_INTERVAL: u32 = 512 * 1024;

const EVENTS: [&str; 3] = ["alloc", "nativemem", "jni"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Settings {
    /// Allocations on the Java heap.
    pub alloc: bool,
    pub nativemem: bool,
    pub jni: bool,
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
        Settings {
            alloc: true,
            nativemem: false,
            jni: false,
            interval: DEFAULT_INTERVAL,
            live: false,
            final_gc: false,
            native_frames: true,
        }
    }
}

impl Settings {
    /// Applies one option, such as `interval=64k` or `event=alloc+jni`.
    pub fn set(&mut self, option: &str) -> Result<(), String> {
        match option.split_once('=').unwrap_or((option, "")) {
            ("event", events) => {
                let named = |name| events.split('+').any(|event| event == name);
                if !events.split('+').all(|event| EVENTS.contains(&event)) {
                    return Err(format!("`{option}` takes {}, joined by +", EVENTS.join(", ")));
                }
                [self.alloc, self.nativemem, self.jni] = EVENTS.map(named);
            }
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

    pub fn events(&self) -> Events {
        Events { alloc: self.alloc, nativemem: self.nativemem, jni: self.jni }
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
        let events = EVENTS.into_iter().zip([self.alloc, self.nativemem, self.jni]);
        let events: Vec<_> = events.filter_map(|(name, wanted)| wanted.then_some(name)).collect();
        write!(out, "event={} interval={}", events.join("+"), self.interval)?;
        [(self.live, "live"), (self.final_gc, "gc"), (!self.native_frames, "no-cstack")]
            .iter()
            .filter(|(wanted, _)| *wanted)
            .try_for_each(|(_, option)| write!(out, " {option}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn settings_survive_their_text() {
        let (alloc, nativemem, jni, native_frames) = (false, true, true, false);
        let settings = Settings {
            alloc,
            nativemem,
            jni,
            interval: 7,
            live: true,
            final_gc: true,
            native_frames,
        };
        let mut read = Settings::default();
        settings.to_string().split(' ').for_each(|option| read.set(option).unwrap());
        assert_eq!(read, settings);
        assert!(read.set("event=alloc+cpu").is_err());
    }

    #[test]
    fn intervals_take_units_and_fit_the_jvm() {
        assert_eq!(["0", "64K", "1g"].map(interval), [Some(0), Some(65536), Some(1 << 30)]);
        assert_eq!(["2g", "-1", "", "1x"].map(interval), [None; 4]);
    }
}
