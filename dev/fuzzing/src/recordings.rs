//! Recordings, from the records to the profile and its exports.

use std::io;
use std::time::Duration;

use tenure_diagnosis::old_object_suspects;
use tenure_profile::{Detail, Format, Recording, View, compare};
use tenure_recording::{Reader, Record, Request, Settings, SnapshotReply, write_header};
use tenure_symbols::Search;

use crate::{Scratch, Target, json, seeds};

const VIEWS: [View; 6] =
    [View::Alloc, View::NativeLeaks, View::Native, View::References, View::Copies, View::Pins];

pub fn recording() -> Option<Target> {
    let mut read = records(&seeds::stored("app.tenure"));
    for record in &mut read {
        // By its id, every run would find the system's debug file for the C library, and decode it.
        if let Record::Module(module) = record {
            module.build_id = "00".to_owned();
        }
    }
    let stored = written(&read);
    Some(Target::new(vec![stored[..stored.len() / 4].into(), stored], check))
}

pub fn jfr() -> Option<Target> {
    let files: Vec<_> =
        [(8, "Parallel"), (21, "G1")].map(seeds::jfr).into_iter().collect::<Option<_>>()?;
    let edits =
        (0..6).map(|seed: u8| (0..1 + 4 * seed).map(|it| it.wrapping_mul(37) ^ seed).collect());
    let seeds = edits.chain([files[1].clone()]).collect();
    Some(Target::new(seeds, move |input| {
        let scratch = Scratch::new();
        let file = if input.starts_with(b"FLR") { input.to_vec() } else { edited(&files, input) };
        let Ok(recording) = Recording::open(&scratch.file("recording", &file)) else {
            return false;
        };
        if let Some(flight) = recording.flight_data() {
            json(&(old_object_suspects(&flight.old_objects, &[]), &flight.memory));
        }
        ask(&recording);
        true
    }))
}

/// Most of a small JFR file is the description of its events, and an edit there or a shift ends the
/// reading at once. So a short input chooses a file, and then has three bytes of place for each new byte.
fn edited(files: &[Vec<u8>], edits: &[u8]) -> Vec<u8> {
    let (choice, edits) = edits.split_first().unwrap_or((&0, &[]));
    let mut file = files[usize::from(*choice) % files.len()].clone();
    for &[low, middle, high, byte] in edits.as_chunks().0 {
        let place = u32::from_le_bytes([low, middle, high, 0]) as usize % file.len();
        file[place] = byte;
    }
    file
}

/// The lines that the command line and the agent exchange.
pub fn messages() -> Option<Target> {
    let record = Request::Record(Settings::default()).to_string();
    let seeds = [
        &record,
        "record event=jni+nativemem live interval=16k",
        "publish",
        "forked 1500",
        "failed for a reason",
    ];
    Some(Target::new(seeds.map(Vec::from).into(), |input| {
        let line = String::from_utf8_lossy(input);
        let request = line.parse::<Request>().ok();
        assert_eq!(request.as_ref().and_then(|it| it.to_string().parse().ok()), request);
        request.is_some() || SnapshotReply::parse(&line).is_some()
    }))
}

fn check(input: &[u8]) -> bool {
    let read = records(input);
    assert_eq!(records(&written(&read)), read);

    let scratch = Scratch::new();
    // The libraries that a recording names are sought in the empty folder.
    let search = Search { sysroot: Some(scratch.path().join("root")), ..Search::default() };
    let path = scratch.file("recording", input);
    Recording::open_with(&path, &search).map(|recording| ask(&recording)).is_ok()
}

fn written(records: &[Record]) -> Vec<u8> {
    let mut bytes = Vec::new();
    write_header(&mut bytes);
    records.iter().for_each(|record| record.write(&mut bytes));
    bytes
}

fn records(bytes: &[u8]) -> Vec<Record> {
    let Ok(mut reader) = Reader::new(bytes) else { return Vec::new() };
    std::iter::from_fn(|| reader.read().ok()?).collect()
}

fn ask(recording: &Recording) {
    let early = Duration::ZERO..recording.duration() / 2;
    let (sites, all) = (recording.sites(early.clone()), recording.top_sites());
    json(&(compare(&sites, &all), all));
    json(&(recording.total(), recording.classes(), recording.threads(), recording.warnings()));
    let _ = (recording.started(), recording.length(), recording.huge_arrays(early));
    json(&(recording.ledger(), recording.native_memory(), recording.leak_sites()));
    let mut detail = Detail { threads: true, ..Detail::default() };
    recording.profile(detail).write(Format::Html, io::sink()).expect("a write to nowhere");
    for view in VIEWS {
        detail.view = Some(view);
        let profile = recording.profile(detail);
        for format in [Format::Svg, Format::Collapsed, Format::Pprof] {
            profile.write(format, io::sink()).expect("a write to nowhere");
        }
    }
}
