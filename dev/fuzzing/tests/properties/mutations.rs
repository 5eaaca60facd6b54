//! The fuzzer's targets, on the same mutations of their seeds in every run.

use std::panic::{AssertUnwindSafe, catch_unwind};

use fastrand::Rng;
use tenure_fuzzing::Target;

const EXTREMES: [&[u8]; 7] = [
    &[0; 8],
    &[0xff; 8],
    &[0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0x01],
    &[0x7f, 0xff, 0xff, 0xff],
    b"18446744073709551615",
    b"-1e999",
    "é".as_bytes(),
];

fn mutate(bytes: &mut Vec<u8>, random: &mut Rng) {
    let (at, from) = (random.usize(..=bytes.len()), random.usize(..=bytes.len()));
    let piece = match random.u8(..3) {
        0 => vec![random.u8(..)],
        1 => random.choice(EXTREMES).unwrap().to_vec(),
        _ => bytes[from..].iter().copied().take(1 << random.u8(..7)).collect(),
    };
    let end = bytes.len().min(at + piece.len());
    match random.u8(..16) {
        0 => bytes.truncate(at),
        1 => drop(bytes.drain(at..end)),
        2..5 => drop(bytes.splice(at..at, piece)),
        _ => drop(bytes.splice(at..end, piece)),
    }
}

fn withstands(name: &str, target: Option<Target>, rounds: u64) {
    let Some(target) = target else { return };
    let mut results = 0;
    for round in 0..rounds {
        let mut random = Rng::with_seed(round);
        let mut input = random.choice(&target.seeds).unwrap().clone();
        (0..1 << (round % 4)).for_each(|_| mutate(&mut input, &mut random));
        let Ok(gave_result) = catch_unwind(AssertUnwindSafe(|| target.check(&input))) else {
            let path = format!("{}/{name}-{round}", env!("CARGO_TARGET_TMPDIR"));
            std::fs::write(&path, input).unwrap();
            panic!("the input is in {path}");
        };
        results += u64::from(gave_result);
    }
    assert!(results > rounds / 16, "only {results} of {rounds} inputs got past the first checks");
}

macro_rules! rounds {
    ($($target:ident: $rounds:literal,)+) => {
        $(#[test] fn $target() {
            withstands(stringify!($target), tenure_fuzzing::$target(), $rounds);
        })+
    };
}

rounds! {
    hprof: 200,
    carried: 60,
    messages: 500,
    heap_index: 40,
    core_file: 500,
    counters: 500,
    recording: 100,
    jfr: 100,
    elf: 300,
    symbol_index: 200,
    crash_log: 500,
    gc_log: 300,
}

#[test]
fn jvm_memory() {
    withstands("jvm_memory", tenure_fuzzing::memory_of(&[(25, "G1")]), 30);
}

/// Instrumented, this target is too slow to try much.
#[test]
#[ignore = "soak"]
fn many_edits_of_cores() {
    let Some(mut target) = tenure_fuzzing::jvm_memory() else { return };
    let mut random = Rng::with_seed(0);
    let noise = |number| (0..400 << (number % 4)).map(|_| random.u8(..)).collect();
    target.seeds = (0..4000).map(noise).collect();
    withstands("jvm_memory", Some(target), 1000);
}
