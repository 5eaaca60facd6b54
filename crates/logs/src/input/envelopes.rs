//! Takes a program's output back out of what captured it: the JSON lines of Docker and journald,
//! the lines of a container runtime (CRI), and a terminal's colour codes.

use std::borrow::Cow;
use std::io::{self, BufRead, Read};
use std::time::{Duration, UNIX_EPOCH};

use memchr::memmem;
use rustc_hash::FxHashMap;
use serde::Deserialize;

use super::Labels;

const CHUNK_BYTES: u64 = 256 << 10;
/// A longer line is passed on in parts, so that memory stays bounded.
const MAX_LINE_BYTES: usize = 1 << 20;
/// Docker splits lines at this length. Log shippers write the same key without the line's end, so
/// a missing line end alone does not mean that more follows.
const DOCKER_PART_BYTES: usize = 16 << 10;
const MAX_UNFINISHED_LINES: usize = 64;
const ESCAPE: u8 = 0x1b;

/// Reads as the program's own output. Text without envelopes or colours passes unchanged.
pub struct Unwrapped<R> {
    source: R,
    labels: Labels,
    /// What was read after the last line end.
    rest: Vec<u8>,
    output: io::Cursor<Vec<u8>>,
    /// The parts so far of lines that were split, by origin and stream.
    unfinished: FxHashMap<(Option<String>, String), Vec<u8>>,
    /// How the source ended. An error is returned after all that came before it.
    end: Option<io::Result<()>>,
}

/// One line, or a part of one, with what its envelope says about it.
struct Entry<'a> {
    text: Cow<'a, [u8]>,
    origin: Option<String>,
    stream: &'a str,
    date: Option<Cow<'a, str>>,
    continues: bool,
}

impl<R: Read> Unwrapped<R> {
    pub fn new(source: R, labels: Labels) -> Self {
        let (rest, output, unfinished) = Default::default();
        Unwrapped { source, labels, rest, output, unfinished, end: None }
    }

    fn refill(&mut self) {
        let mut chunk = std::mem::take(self.output.get_mut());
        chunk.clear();
        chunk.append(&mut self.rest);
        match self.source.by_ref().take(CHUNK_BYTES).read_to_end(&mut chunk) {
            Ok(length) if length as u64 == CHUNK_BYTES => {
                let lines_end = memchr::memrchr(b'\n', &chunk).map_or(0, |at| at + 1);
                if chunk.len() - lines_end < MAX_LINE_BYTES {
                    self.rest.extend(chunk.drain(lines_end..));
                }
            }
            ended => self.end = Some(ended.map(drop)),
        }
        let signs = [&[ESCAPE][..], b"{\"", b" stdout ", b" stderr "];
        if signs.iter().any(|sign| memmem::find(&chunk, sign).is_some()) {
            let wrapped = std::mem::take(&mut chunk);
            let mut start = 0;
            for end in memchr::memchr_iter(b'\n', &wrapped).map(|at| at + 1).chain([wrapped.len()])
            {
                self.unwrap_line(&wrapped[std::mem::replace(&mut start, end)..end], &mut chunk);
            }
        }
        if self.end.is_some() {
            for ((origin, _), text) in std::mem::take(&mut self.unfinished) {
                self.write_line(origin.as_deref(), None, &text, &mut chunk);
            }
        }
        self.output = io::Cursor::new(chunk);
    }

    fn unwrap_line(&mut self, line: &[u8], output: &mut Vec<u8>) {
        let Some(mut entry) = json_entry(line).or_else(|| cri_entry(line)) else {
            return write_without_colours(line, output);
        };
        if entry.continues || !self.unfinished.is_empty() {
            let key = (entry.origin.clone(), entry.stream.to_owned());
            let mut text = self.unfinished.remove(&key).unwrap_or_default();
            text.extend_from_slice(&entry.text);
            let has_room =
                text.len() < MAX_LINE_BYTES && self.unfinished.len() < MAX_UNFINISHED_LINES;
            if entry.continues && has_room {
                self.unfinished.insert(key, text);
                return;
            }
            entry.text = text.into();
        }
        self.write_line(entry.origin.as_deref(), entry.date.as_deref(), &entry.text, output);
    }

    fn write_line(&self, origin: Option<&str>, date: Option<&str>, text: &[u8], out: &mut Vec<u8>) {
        let text = text.strip_suffix(b"\n").unwrap_or(text);
        for line in text.split(|&byte| byte == b'\n') {
            if self.labels == Labels::Kept {
                let origin = origin.into_iter().flat_map(|origin| [origin, " | "]);
                let date = date.into_iter().flat_map(|date| [date, " "]);
                origin.chain(date).for_each(|part| out.extend_from_slice(part.as_bytes()));
            }
            write_without_colours(line, out);
            out.push(b'\n');
        }
    }
}

impl<R: Read> Read for Unwrapped<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.output.fill_buf()?.is_empty() {
            match &mut self.end {
                Some(end) => return std::mem::replace(end, Ok(())).map(|()| 0),
                None => self.refill(),
            }
        }
        self.output.read(buffer)
    }
}

/// Binary data stays as it is, so that callers can recognise and refuse it.
fn write_without_colours(line: &[u8], output: &mut Vec<u8>) {
    if memchr::memchr(ESCAPE, line).is_none() || line.contains(&0) {
        return output.extend_from_slice(line);
    }
    anstream::adapter::strip_bytes(line).for_each(|text| output.extend_from_slice(text));
}

/// The keys of Docker's `json-file` driver, of Fluent Bit, and of `journalctl -o json`.
#[derive(Deserialize)]
struct JsonLine<'a> {
    log: Option<String>,
    stream: Option<&'a str>,
    time: Option<serde_json::Value>,
    kubernetes: Option<Pod>,
    #[serde(rename = "MESSAGE")]
    message: Option<Message>,
    #[serde(rename = "__REALTIME_TIMESTAMP")]
    microseconds: Option<&'a str>,
    #[serde(rename = "CONTAINER_PARTIAL_MESSAGE")]
    partial: Option<&'a str>,
    #[serde(rename = "_HOSTNAME")]
    host: Option<String>,
    #[serde(rename = "CONTAINER_NAME", alias = "container_name")]
    container: Option<String>,
    #[serde(rename = "_SYSTEMD_UNIT")]
    unit: Option<String>,
}

#[derive(Deserialize)]
struct Pod {
    pod_name: Option<String>,
    container_name: Option<String>,
}

/// journald writes a message with control characters, such as colours, as a list of bytes.
#[derive(Deserialize)]
#[serde(untagged)]
enum Message {
    Text(String),
    Bytes(Vec<u8>),
}

fn json_entry(line: &[u8]) -> Option<Entry<'_>> {
    let json: JsonLine<'_> =
        serde_json::from_slice(line.starts_with(b"{").then_some(line)?).ok()?;
    let (text, continues) = match (json.log, json.message) {
        (Some(log), _) => {
            let continues = log.len() >= DOCKER_PART_BYTES && !log.ends_with('\n');
            (log.into_bytes(), continues)
        }
        (None, Some(Message::Text(text))) => (text.into_bytes(), json.partial == Some("true")),
        (None, Some(Message::Bytes(bytes))) => (bytes, json.partial == Some("true")),
        (None, None) => return None,
    };
    let names = match json.kubernetes {
        Some(pod) => [pod.pod_name, pod.container_name],
        None => [json.host, json.container.or(json.unit)],
    };
    let names: Vec<_> = names.iter().flatten().map(|name| name.trim_start_matches('/')).collect();
    let journal_date = || {
        // Formatting a time after the year 9999 would panic.
        let microseconds = json.microseconds?.parse().ok().filter(|&time| time < 1 << 57)?;
        let time = UNIX_EPOCH + Duration::from_micros(microseconds);
        Some(humantime::format_rfc3339_micros(time).to_string())
    };
    let date = json.time.and_then(|time| time.as_str().map(str::to_owned)).or_else(journal_date);
    Some(Entry {
        text: text.into(),
        origin: (!names.is_empty()).then(|| names.join("/")),
        stream: json.stream.unwrap_or_default(),
        date: date.map(Cow::Owned),
        continues,
    })
}

/// `2026-01-31T12:00:00.123456789Z stdout F text`, with `P` for all but the last part of a line.
fn cri_entry(line: &[u8]) -> Option<Entry<'_>> {
    let line = line.strip_suffix(b"\n").unwrap_or(line);
    let mut fields = line.strip_suffix(b"\r").unwrap_or(line).splitn(4, |&byte| byte == b' ');
    let mut word = || str::from_utf8(fields.next()?).ok();
    let date = word().filter(|date| super::looks_like_date(date))?;
    let stream = word().filter(|stream| matches!(*stream, "stdout" | "stderr"))?;
    let tag = word().filter(|tag| matches!(*tag, "F" | "P"))?;
    let text = fields.next().unwrap_or_default().into();
    Some(Entry { text, origin: None, stream, date: Some(date.into()), continues: tag == "P" })
}
