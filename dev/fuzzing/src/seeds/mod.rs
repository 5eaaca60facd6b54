//! Real inputs, made small.

mod jvms;
mod slices;

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;

pub use jvms::{Setup, core, counters, gc_log, heap_dump, jfr};
pub use slices::Whole;

/// A file that the tests of compatibility keep.
pub fn stored(name: &str) -> Vec<u8> {
    std::fs::read(tenure_testkit::fixture("release/0.1.0").join(name)).expect("a stored file")
}

pub fn gzip(bytes: &[u8], level: u32) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::new(level));
    encoder.write_all(bytes).and_then(|()| encoder.finish()).expect("a write to memory")
}

/// The same bytes on every run, for targets whose input is a list of edits.
pub fn noise(lengths: impl IntoIterator<Item = usize>) -> Vec<Vec<u8>> {
    let mut random = fastrand::Rng::with_seed(1);
    lengths.into_iter().map(|length| (0..length).map(|_| random.u8(..)).collect()).collect()
}
