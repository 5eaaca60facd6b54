//! Crash logs, native memory reports and GC logs. Windows's line ends must change nothing.

use std::fs;

use tenure_logs::gc::{GcLog, LogReader};
use tenure_logs::native::{Location, Maps, NativeLog};
use tenure_testkit::corpus;

use crate::seeds::{self, Setup};
use crate::{Target, json};

const CRASH_LOGS: [&str; 5] =
    ["jdk11_linux_x64", "jdk11_windows", "jdk25_linux_x64", "jdk8_no_symbols", "jdk8_ppc64le"];
const HEADINGS: [&str; 3] = ["# A fatal error", "Native frames:", "Dynamic libraries:"];
const LINES_OF_A_PART: usize = 14;
const MEMORY_REPORT: &str = "Native Memory Tracking:\n\nDetails:\n\n\
    [0x00007f3c5e8a1b2c] os::malloc(unsigned long, MEMFLAGS)+0x8c\n\
    [0x00007f3c5e8a1c00] in libjvm.so+0xa1c00\n\
    [0x00007f3c4d000123]\n\
    (malloc=1024KB type=Other #1)\n";

const COLLECTORS: [Setup; 9] = [
    (8, "Serial"),
    (8, "Parallel"),
    (8, "ConcMarkSweep"),
    (8, "G1"),
    (11, "Parallel"),
    (17, "Z"),
    (21, "Shenandoah"),
    (25, "G1"),
    (25, "Z"),
];
const EXCERPT: usize = 6000;

pub fn crash_log() -> Option<Target> {
    let mut seeds = vec![MEMORY_REPORT.into()];
    for name in CRASH_LOGS {
        let log = fs::read(corpus(&format!("logs/hs_err_{name}.log"))?).ok()?;
        let log = String::from_utf8_lossy(&log);
        let parts = HEADINGS.into_iter().filter_map(|heading| Some(&log[log.find(heading)?..]));
        let lines = parts.flat_map(|part| part.split_inclusive('\n').take(LINES_OF_A_PART));
        seeds.push(lines.collect::<String>().into());
    }
    Some(Target::new(seeds, |input| {
        let found = native_frames(input);
        assert_eq!(native_frames(&with_crlf(input)), found);
        !found.is_empty()
    }))
}

fn native_frames(text: &[u8]) -> Vec<String> {
    let log = NativeLog::parse(text);
    Maps::parse(text);
    let frames = log.frames.iter().map(|frame| {
        assert!(frame.line_end <= text.len());
        let libraries = match &frame.location {
            Location::InLibrary { name, .. } => log.maps.named(name),
            Location::Absolute(address) => log.maps.containing(*address).into_iter().collect(),
        };
        format!("{} {:?} {libraries:?} {:?}", frame.line_number, frame.location, log.vm_release)
    });
    frames.collect()
}

pub fn gc_log() -> Option<Target> {
    let mut seeds = vec![slowing_log()];
    for setup in COLLECTORS {
        seeds.extend(seeds::gc_log(setup)?.chunks(EXCERPT).take(3).map(Vec::from));
    }
    seeds.retain(|seed| seed.len() > EXCERPT / 2);
    Some(Target::new(seeds, |input| {
        let found = timeline(input);
        assert_eq!(timeline(&with_crlf(input)), found);
        found.is_some()
    }))
}

/// Enough pauses for a shift to be found.
fn slowing_log() -> Vec<u8> {
    let line = |n| {
        let (after, ms) = if n < 60 { (10, 2 + n % 2) } else { (90, 40 + n % 3) };
        format!("[{n}.0s][info][gc] GC({n}) Pause Full (A) 99M->{after}M(99M) {ms}.0ms\n")
    };
    (0..120).map(line).collect::<String>().into()
}

fn timeline(text: &[u8]) -> Option<String> {
    let mut reader = LogReader::default();
    reader.read("log", text).expect("a read from memory");
    let log = reader.finish().into_iter().find(GcLog::is_understood)?;
    let timeline = &log.timeline;
    assert!(timeline.pauses.is_sorted_by_key(|pause| pause.at_s));
    assert!(
        timeline.pauses.iter().all(|it| it.at_s.is_finite() && it.ms.is_finite() && it.ms >= 0.0)
    );
    let live = timeline.live_size();
    let live_shifts = live.as_ref().map(|live| timeline.live_shifts(live));
    let found = (timeline.summary(), timeline.pause_shifts(), live, live_shifts, &log.unknown);
    Some(json(&found))
}

fn with_crlf(text: &[u8]) -> Vec<u8> {
    let mut changed = Vec::with_capacity(2 * text.len());
    for &byte in text {
        if byte == b'\n' && changed.last() != Some(&b'\r') {
            changed.push(b'\r');
        }
        changed.push(byte);
    }
    changed
}
