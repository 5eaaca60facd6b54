//! Sizes, counts and untrusted text, as every face prints them.

use std::borrow::Cow;

use indicatif::{HumanBytes, HumanCount};

/// Text from a heap or a log, with whatever could steer a terminal or reorder a line escaped.
pub fn printable(text: &str) -> Cow<'_, str> {
    let steers =
        |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(steers) {
        return Cow::Borrowed(text);
    }
    text.chars()
        .map(|c| if steers(c) { c.escape_default().to_string() } else { c.to_string() })
        .collect()
}

pub fn bytes(size: u64) -> String {
    HumanBytes(size).to_string()
}

pub fn count(number: u64) -> String {
    HumanCount(number).to_string()
}

/// `1 thread`, `1,200 threads`.
pub fn counted(number: u64, one: &str, many: &str) -> String {
    format!("{} {}", count(number), if number == 1 { one } else { many })
}

pub fn percent(part: u64, whole: u64) -> String {
    format!("{:.1}%", 100.0 * part as f64 / whole.max(1) as f64)
}

/// A word as it must be typed in this system's shell, for suggested commands.
pub fn shell_word(word: &str) -> Cow<'_, str> {
    if cfg!(windows) { windows_word(word) } else { posix_word(word) }
}

/// Double quotes work in both shells, but PowerShell expands `$` in them. It is then the one served.
fn windows_word(word: &str) -> Cow<'_, str> {
    let plain = |c: char| c.is_ascii_alphanumeric() || r"_-+./:\".contains(c);
    if !word.is_empty() && word.chars().all(plain) {
        Cow::Borrowed(word)
    } else if word.contains(['$', '`', '"', '%', '“', '”', '„']) || word.ends_with('\\') {
        // PowerShell takes typographic quotes for quotes too.
        let doubled = |c| std::iter::repeat_n(c, 1 + usize::from("'‘’‚‛".contains(c)));
        Cow::Owned(format!("'{}'", printable(word).chars().flat_map(doubled).collect::<String>()))
    } else {
        Cow::Owned(format!("\"{}\"", printable(word)))
    }
}

#[test]
fn words_are_quoted_for_windows() {
    let typed = [r"C:\dumps\a.hprof", r"C:\My dumps\a", "Map$Entry", "it's $5"].map(windows_word);
    assert_eq!(typed, [r"C:\dumps\a.hprof", r#""C:\My dumps\a""#, "'Map$Entry'", "'it''s $5'"]);
}

fn posix_word(word: &str) -> Cow<'_, str> {
    let plain = |c: char| c.is_ascii_alphanumeric() || "_-+./:=@,".contains(c);
    if !word.is_empty() && word.chars().all(plain) {
        Cow::Borrowed(word)
    } else {
        Cow::Owned(format!("'{}'", printable(word).replace('\'', r"'\''")))
    }
}

pub fn signed(delta: i64, unit: fn(u64) -> String) -> String {
    format!("{}{}", if delta < 0 { '-' } else { '+' }, unit(delta.unsigned_abs()))
}

/// `a`, `a and b`, `a, b and c`.
pub fn listed(names: &[String]) -> String {
    match names {
        [rest @ .., last] if !rest.is_empty() => format!("{} and {last}", rest.join(", ")),
        _ => names.concat(),
    }
}
