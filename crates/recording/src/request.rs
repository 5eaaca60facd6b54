//! What the command line asks of the agent: a line of text, a verb and then options.

use std::fmt;
use std::str::FromStr;

/// The JVM's own default for the mean bytes between samples.
pub const DEFAULT_INTERVAL: u32 = 512 * 1024;

/// Ends a recording in good order. A closed connection ends it too.
pub const STOP: &str = "stop\n";

/// Where a loaded agent listens, in the JVM's own view of files and pids.
pub fn socket_path(pid: u32) -> String {
    format!("/tmp/.tenure_pid{pid}")
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Request {
    Record(Settings),
}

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

impl fmt::Display for Request {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Request::Record(settings) = self;
        write!(out, "record event=alloc interval={}", settings.interval)?;
        [(settings.live, "live"), (settings.final_gc, "gc"), (!settings.native_frames, "no-cstack")]
            .iter()
            .filter(|(wanted, _)| *wanted)
            .try_for_each(|(_, option)| write!(out, " {option}"))
    }
}

impl FromStr for Request {
    type Err = String;

    fn from_str(line: &str) -> Result<Request, String> {
        let mut words = line.split_whitespace();
        match words.next().unwrap_or_default() {
            "record" => {
                let mut settings = Settings::default();
                words.try_for_each(|option| settings.set(option))?;
                Ok(Request::Record(settings))
            }
            verb => Err(format!("the agent knows no request `{verb}`")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_survives_its_text() {
        let settings = Settings { interval: 7, live: true, final_gc: true, native_frames: false };
        let request = Request::Record(settings);
        assert_eq!(request.to_string().parse(), Ok(request));
    }

    #[test]
    fn intervals_take_units_and_fit_the_jvm() {
        assert_eq!(["0", "64K", "1g"].map(interval), [Some(0), Some(65536), Some(1 << 30)]);
        assert_eq!(["2g", "-1", "", "1x"].map(interval), [None; 4]);
    }
}
