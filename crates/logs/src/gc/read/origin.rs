//! Which pod, container or service wrote a line, where a capture holds the output of several.

use crate::input::looks_like_date;

/// Kubernetes allows 253 characters in a pod's name, but real ones stay far below this.
const MAX_NAME_BYTES: usize = 160;

/// Splits a line into the name of its origin, which is empty if it has none, and the rest.
pub fn split(line: &str) -> (&str, &str) {
    let found = match line.as_bytes().first() {
        Some(b'[') => kubectl(line),
        Some(b'0'..=b'9') => syslog(line).or_else(|| compose(line)),
        Some(b'a'..=b'z' | b'A'..=b'Z') => {
            compose(line).or_else(|| syslog(line)).or_else(|| stern(line))
        }
        _ => None,
    };
    found.unwrap_or(("", line))
}

/// `kubectl logs --prefix`: `[pod/web-a/app] text`.
fn kubectl(line: &str) -> Option<(&str, &str)> {
    let (name, rest) = line.strip_prefix("[pod/")?.split_once(']')?;
    Some((name, rest.strip_prefix(' ').unwrap_or(rest)))
}

/// `docker compose logs`: `web-1  | text`. JSON lines are unwrapped to this form too.
fn compose(line: &str) -> Option<(&str, &str)> {
    let (name, rest) = first_word(line)?;
    let rest = rest.trim_ascii_start().strip_prefix('|')?;
    // Other tools put a time or a line number before the bar.
    let is_name = name.contains(char::is_alphabetic) && !looks_like_date(name);
    is_name.then(|| (name, rest.strip_prefix(' ').unwrap_or(rest)))
}

/// `Jan 31 12:00:00 host java[12]: text`, or with an ISO date, which the line keeps.
/// The name leaves out the process id, so that a service that restarts stays one origin.
fn syslog(line: &str) -> Option<(&str, &str)> {
    let after_date = match line.as_bytes() {
        [b'A'..=b'Z', _, _, b' ', _, _, b' ', _, _, b':', _, _, b':', ..] => line.get(7..)?,
        _ if looks_like_date(line) => line,
        _ => return None,
    };
    let (_, names) = first_word(after_date).filter(|(time, _)| !time.ends_with(':'))?;
    let (host, rest) = first_word(names).filter(|(host, _)| !host.contains(['[', ':']))?;
    let (program, _) = first_word(rest)?.0.strip_suffix("]:")?.split_once('[')?;
    Some((&names[..host.len() + 1 + program.len()], line))
}

/// stern: `web-5d4b7-x2x8k app text`.
fn stern(line: &str) -> Option<(&str, &str)> {
    let is_name = |word: &str| word.bytes().all(|b| matches!(b, b'a'..=b'z' | b'0'..=b'9' | b'-'));
    let (pod, rest) = first_word(line).filter(|(pod, _)| is_name(pod) && pod.contains('-'))?;
    let (container, rest) = first_word(rest).filter(|(container, _)| is_name(container))?;
    Some((&line[..pod.len() + 1 + container.len()], rest))
}

fn first_word(text: &str) -> Option<(&str, &str)> {
    let end = memchr::memchr(b' ', &text.as_bytes()[..text.len().min(MAX_NAME_BYTES)])?;
    Some((&text[..end], &text[end + 1..]))
}
