#![no_main]

use tenure_fuzzing::{Fuzzed, recording};

static TARGET: Fuzzed = Fuzzed::new(recording);
libfuzzer_sys::fuzz_target!(init: TARGET.sow(), |input| TARGET.run(input));
