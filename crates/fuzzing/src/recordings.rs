//! Recordings, from the records to the profile and its exports.

use std::io;
use std::time::Duration;

use tenure_profile::{Detail, Format, Recording, compare};
use tenure_recording::{Reader, Record, Request, Settings, SnapshotReply, write_header};
use tenure_symbols::Search;

use crate::{Scratch, Target, json, seeds};

pub fn recording() -> Option<Target> {
    let stored = seeds::stored("app.tenure");
    Some(Target::new(vec![stored[..stored.len() / 4].into(), stored], check))
}

/// The lines that the command line and the agent exchange.
pub fn messages() -> Option<Target> {
    let record = Request::Record(Settings::default()).to_string();
    let seeds =
        [&record, "record live interval=16k", "publish", "forked 1500", "failed for a reason"];
    Some(Target::new(seeds.map(Vec::from).into(), |input| {
        let line = String::from_utf8_lossy(input);
        let request = line.parse::<Request>().ok();
        assert_eq!(request.as_ref().and_then(|it| it.to_string().parse().ok()), request);
        request.is_some() || SnapshotReply::parse(&line).is_some()
    }))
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
