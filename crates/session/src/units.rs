//! Sizes and times as users write them.

use std::time::Duration;

use tenure_analysis::budgets::Allowance;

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

/// A number of rows, where 0 means all.
pub fn limit(text: &str) -> Result<usize, std::num::ParseIntError> {
    text.parse().map(|rows| if rows == 0 { usize::MAX } else { rows })
}

/// A size, or a percentage.
pub fn allowance(text: &str) -> Result<Allowance, String> {
    let is_share = |share: &f64| share.is_finite() && *share >= 0.0;
    match text.trim().strip_suffix('%') {
        Some(share) => share.trim().parse().ok().filter(is_share).map(Allowance::Percent),
        None => size(text).ok().map(Allowance::Bytes),
    }
    .ok_or_else(|| "expected a size such as 200m, or a share such as 10%".to_owned())
}
