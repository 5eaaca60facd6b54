//! The gzipped protocol buffer that pprof reads, with the sample types of Go's heap profiles.

use std::io::{self, Write};
use std::time::SystemTime;

use flate2::Compression;
use flate2::write::GzEncoder;
use prost::Message;
use rustc_hash::FxHashMap;

use crate::recording::Weight;
use crate::{FrameKind, Profile, View};

#[derive(Message)]
struct Document {
    #[prost(message, repeated, tag = "1")]
    sample_types: Vec<ValueType>,
    #[prost(message, repeated, tag = "2")]
    samples: Vec<Sample>,
    #[prost(message, repeated, tag = "3")]
    mappings: Vec<Mapping>,
    #[prost(message, repeated, tag = "4")]
    locations: Vec<Location>,
    #[prost(message, repeated, tag = "5")]
    functions: Vec<Function>,
    #[prost(string, repeated, tag = "6")]
    strings: Vec<String>,
    #[prost(uint64, tag = "9")]
    time_nanos: u64,
    #[prost(uint64, tag = "10")]
    duration_nanos: u64,
    #[prost(message, optional, tag = "11")]
    period_type: Option<ValueType>,
    #[prost(uint64, tag = "12")]
    period: u64,
    #[prost(uint64, repeated, tag = "13")]
    comments: Vec<u64>,
    #[prost(uint64, tag = "14")]
    default_sample_type: u64,
}

#[derive(Message)]
struct ValueType(#[prost(uint64, tag = "1")] u64, #[prost(uint64, tag = "2")] u64);

#[derive(Message)]
struct Sample {
    #[prost(uint64, repeated, tag = "1")]
    locations: Vec<u64>,
    #[prost(uint64, repeated, tag = "2")]
    values: Vec<u64>,
    #[prost(message, repeated, tag = "3")]
    labels: Vec<Label>,
}

#[derive(Message)]
struct Label(#[prost(uint64, tag = "1")] u64, #[prost(uint64, tag = "2")] u64);

/// Says that the frames are symbolised, so that pprof looks for no program.
#[derive(Message)]
struct Mapping {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(bool, tag = "7")]
    has_functions: bool,
}

#[derive(Message)]
struct Location {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(uint64, tag = "2")]
    mapping: u64,
    #[prost(message, repeated, tag = "4")]
    lines: Vec<Line>,
}

#[derive(Message)]
struct Line {
    #[prost(uint64, tag = "1")]
    function: u64,
    #[prost(uint32, tag = "2")]
    line: u32,
}

#[derive(Message)]
struct Function {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(uint64, tag = "2")]
    name: u64,
    #[prost(uint64, tag = "4")]
    file: u64,
}

pub fn write(profile: &Profile, out: &mut impl Write) -> io::Result<()> {
    let mut gzip = GzEncoder::new(out, Compression::default());
    gzip.write_all(&document(profile).encode_to_vec())?;
    gzip.finish().map(drop)
}

fn document(profile: &Profile) -> Document {
    let mut document = Document { strings: vec![String::new()], ..Document::default() };
    let mut indexes = FxHashMap::from_iter([(String::new(), 0)]);
    let mut text = |text: &str| {
        *indexes.entry(text.to_owned()).or_insert_with_key(|text| {
            document.strings.push(text.clone());
            document.strings.len() as u64 - 1
        })
    };
    let types: Vec<_> =
        profile.graphs.iter().map(|it| sample_types(it.view, profile.live)).collect();
    document.sample_types =
        types.concat().iter().map(|(name, unit)| ValueType(text(name), text(unit))).collect();
    document.default_sample_type = types[0].last().map_or(0, |(name, _)| text(name));
    document.mappings.push(Mapping { id: 1, has_functions: true });
    for (id, frame) in (1..).zip(&profile.frames.all) {
        let (name, file) = (text(&frame.function), text(frame.file.as_deref().unwrap_or_default()));
        document.functions.push(Function { id, name, file });
        let lines = vec![Line { function: id, line: frame.line.unwrap_or(0) }];
        document.locations.push(Location { id, mapping: 1, lines });
    }
    for (index, graph) in profile.graphs.iter().enumerate() {
        for stack in &graph.stacks {
            let Weight { samples, objects, bytes, .. } = stack.weight;
            let own = [samples, objects.round() as u64, bytes];
            let mut values = vec![0; types[..index].iter().map(|it| it.len()).sum()];
            values.extend(&own[own.len() - types[index].len()..]);
            values.resize(document.sample_types.len(), 0);
            let tlab = match stack.frames.last().map(|&class| profile.frames[class].kind) {
                Some(FrameKind::InTlab) => "inside",
                Some(FrameKind::OutsideTlab) => "outside",
                _ => "unknown",
            };
            let mut labels = vec![Label(text("thread"), text(&stack.thread))];
            labels.extend((graph.view == View::Alloc).then(|| Label(text("tlab"), text(tlab))));
            let locations = stack.frames.iter().rev().map(|frame| u64::from(frame.0) + 1).collect();
            document.samples.push(Sample { locations, values, labels });
        }
    }
    let started = profile.started.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
    document.time_nanos = started.as_nanos() as u64;
    document.duration_nanos = profile.length.as_nanos() as u64;
    document.period_type = Some(ValueType(text("space"), text("bytes")));
    document.period = profile.interval;
    document.comments =
        [&profile.subtitle].into_iter().chain(&profile.warnings).map(|line| text(line)).collect();
    document
}

/// Names and units: the last of samples, objects and the view's own amount.
fn sample_types(view: View, live: bool) -> &'static [(&'static str, &'static str)] {
    match view {
        View::Alloc if live => {
            &[("samples", "count"), ("inuse_objects", "count"), ("inuse_space", "bytes")]
        }
        View::Alloc => {
            &[("samples", "count"), ("alloc_objects", "count"), ("alloc_space", "bytes")]
        }
        View::NativeLeaks => &[("native_inuse_objects", "count"), ("native_inuse_space", "bytes")],
        View::Native => &[("native_alloc_objects", "count"), ("native_alloc_space", "bytes")],
        View::References => &[("jni_refs", "count")],
        View::Copies => &[("jni_copies_space", "bytes")],
        View::Pins => &[("jni_pinned", "nanoseconds")],
    }
}
