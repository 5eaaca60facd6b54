//! Recordings, from the records to the profile and its exports.

use std::fs;
use std::io;
use std::time::Duration;

use tenure_profile::{Detail, Format, Recording, compare};
use tenure_recording::{Reader, Record, write_header};
use tenure_symbols::Search;
use tenure_testkit::fixture;

use crate::{Scratch, Target, json};

pub fn recording() -> Option<Target> {
    let stored = fs::read(fixture("release/0.1.0/app.tenure")).expect("a stored recording");
    Some(Target::new(vec![stored[..stored.len() / 4].into(), stored], check))
}

fn check(input: &[u8]) -> bool {
    let read = records(input);
    let mut again = Vec::new();
    write_header(&mut again);
    read.iter().for_each(|record| record.write(&mut again));
    assert_eq!(records(&again), read);

    let scratch = Scratch::new();
    // The libraries that a recording names are sought in the empty folder.
    let search = Search { sysroot: Some(scratch.path().join("root")), ..Search::default() };
    let path = scratch.file("recording", input);
    Recording::open_with(&path, &search).map(|recording| ask(&recording)).is_ok()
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
    let mut detail = Detail::default();
    detail.threads = true;
    let profile = recording.profile(detail);
    for format in [Format::Html, Format::Svg, Format::Collapsed, Format::Pprof] {
        profile.write(format, io::sink()).expect("a write to nowhere");
    }
}
