//! Sizes and times as users write them.

use std::time::Duration;

/// `512k`, `2G`, `1.5GiB`: powers of 1024, as in the JVM's own flags.
pub fn size(text: &str) -> Result<u64, String> {
    parse_size::Config::new()
        .with_binary()
        .parse_size(text)
        .map_err(|_| "expected a size such as 512k or 2G".to_owned())
}

/// `90s`, `1h`, or a bare number of seconds.
pub fn duration(text: &str) -> Result<Duration, String> {
    match text.parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => humantime::parse_duration(text).ok(),
    }
    .ok_or_else(|| "expected a time such as 30s, 5m or 1h".to_owned())
}

/// A limit where 0 would turn a finding into "nothing found".
pub fn at_least_one(text: &str) -> Result<usize, std::num::ParseIntError> {
    text.parse().map(std::num::NonZeroUsize::get)
}
