//! A log that was cut anywhere, at either end, has no value that the whole one lacks.

use tenure_logs::gc::LogReader;
use tenure_logs::native::NativeLog;

fn cuts_invent_nothing(logs: &[Vec<u8>], step: usize, read: fn(&[u8]) -> Vec<String>) {
    let mut found = 0;
    for log in logs {
        let whole = read(log);
        found += whole.len();
        for at in (0..log.len()).step_by(step) {
            for value in [read(&log[..at]), read(&log[at..])].concat() {
                let around = &log[at.saturating_sub(60)..log.len().min(at + 60)];
                assert!(whole.contains(&value), "{value}, cut amid {}", around.escape_ascii());
            }
        }
    }
    assert!(found > 30, "{found}");
}

fn pauses(text: &[u8]) -> Vec<String> {
    let mut reader = LogReader::default();
    reader.read("log", text).unwrap();
    let timeline = reader.finish().pop().unwrap_or_default().timeline;
    let pauses = timeline.pauses.iter().map(|pause| format!("{} ms", pause.ms));
    pauses.chain(timeline.heap.iter().map(|heap| format!("{} bytes", heap.used))).collect()
}

fn frames(text: &[u8]) -> Vec<String> {
    NativeLog::parse(text).frames.iter().map(|frame| format!("{:?}", frame.location)).collect()
}

fn check(step: usize) {
    if let Some(logs) = tenure_fuzzing::crash_log() {
        cuts_invent_nothing(&logs.seeds, step, frames);
    }
    if let Some(logs) = tenure_fuzzing::gc_log() {
        cuts_invent_nothing(&logs.seeds, 7 * step, pauses);
    }
}

#[test]
fn the_sizes_of_eden_are_never_taken_for_the_heaps() {
    let log = b"1.0: [GC pause (G1 Evacuation Pause) (young), 0.002 secs]
   [Eden: 12.0M(12.0M)->0.0B(15.0M) Survivors: 1.0M->1.0M Heap: 14.0M(23.0M)->2.0M(23.0M)]";
    assert_eq!(pauses(log), ["2 ms", "2097152 bytes"]);
    (log.len() - 80..log.len()).for_each(|end| assert_eq!(pauses(&log[..end]), ["2 ms"]));
}

#[test]
fn some_cuts() {
    check(31);
}

#[test]
#[ignore = "soak"]
fn many_cuts_of_logs() {
    check(1);
}
