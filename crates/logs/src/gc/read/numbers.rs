//! Numbers, sizes and dates as the JVM prints them, with a point or a decimal comma.

use std::time::UNIX_EPOCH;

/// More digits than this are no figure of a log, and would lose precision.
const MAX_DIGITS: usize = 19;

pub fn decimal(text: &str) -> Option<f64> {
    let (mut digits, mut count, mut point) = (0_u64, 0, None);
    for byte in text.bytes() {
        match byte {
            b'0'..=b'9' if count < MAX_DIGITS => {
                digits = digits * 10 + u64::from(byte - b'0');
                count += 1;
            }
            b'.' | b',' if point.is_none() && count > 0 => point = Some(count),
            _ => return None,
        }
    }
    let decimals = point.map_or(0, |point| count - point);
    (count > 0).then(|| digits as f64 / 10_u64.pow(decimals as u32) as f64)
}

/// Splits `Other: 0.3` into `Other: ` and the number.
pub fn trailing_decimal(text: &str) -> Option<(&str, f64)> {
    let length = text.bytes().rev().take_while(|b| matches!(b, b'0'..=b'9' | b'.' | b',')).count();
    let (before, number) = text.split_at(text.len() - length);
    Some((before, decimal(number.strip_prefix(',').unwrap_or(number))?))
}

/// Splits off a time such as `20.955ms` or `0.3 ms`.
pub fn trailing_ms(text: &str) -> Option<(&str, f64)> {
    let (before, ms) = trailing_decimal(text.strip_suffix("ms")?.trim_ascii_end())?;
    before.ends_with([' ', '\t']).then(|| (before.trim_ascii_end(), ms))
}

/// `51M`, `7168.0K(49152.0K)` or `104M(10%)`: what is in parentheses is left out.
pub fn size(text: &str) -> Option<u64> {
    let unit = text.bytes().position(|byte| byte.is_ascii_uppercase())?;
    let power = b"BKMGT".iter().position(|&known| known == text.as_bytes()[unit])?;
    Some((decimal(&text[..unit])? * (1_u64 << (10 * power)) as f64) as u64)
}

/// The sizes before and after in `51M->26M(100M)`.
pub fn transition(word: &str) -> Option<(u64, u64)> {
    let arrow = word.bytes().position(|byte| byte == b'>')?;
    Some((size(word[..arrow].strip_suffix('-')?)?, size(&word[arrow + 1..])?))
}

/// Splits the last word from what precedes it.
pub fn last_word(text: &str) -> (&str, &str) {
    text.split_at(text.bytes().rposition(|byte| byte <= b' ').map_or(0, |space| space + 1))
}

/// A worker's average in `Object Copy (ms): Min: 0.0, Avg: 0.5, Max: 0.9, …`, with its name.
pub fn worker_average(text: &str) -> Option<(&str, f64)> {
    let (name, figures) = text.split_once(':').filter(|_| !text.starts_with("GC Worker"))?;
    let name = name.strip_suffix(" (ms)")?;
    let average =
        figures.split_once('g').and_then(|(_, rest)| rest.strip_prefix(':')).unwrap_or(figures);
    Some((name, decimal(average.split_ascii_whitespace().next()?.trim_end_matches([',', ']']))?))
}

/// The Unix time of `2026-01-31T12:00:00.123+0100`.
pub fn date(text: &str) -> Option<f64> {
    let (whole, rest) = text.split_at_checked(19)?;
    let seconds = humantime::parse_rfc3339_weak(whole).ok()?.duration_since(UNIX_EPOCH).ok()?;
    let fraction = &rest[..rest.find(['+', '-', 'Z']).unwrap_or(rest.len())];
    let digits = fraction.get(1..).unwrap_or_default();
    let fraction = decimal(digits).unwrap_or(0.0) / 10_f64.powi(digits.len() as i32);
    Some(seconds.as_secs_f64() + fraction - f64::from(zone(text).unwrap_or(0)))
}

/// How far such a date is ahead of UTC, in seconds, if it has an offset.
pub fn zone(date: &str) -> Option<i32> {
    let rest = date.get(19..)?;
    let zone = &rest[rest.find(['+', '-'])?..];
    let minutes = decimal(zone.get(1..3)?)? * 60.0 + decimal(zone.get(zone.len() - 2..)?)?;
    Some(minutes as i32 * if zone.starts_with('-') { -60 } else { 60 })
}
