#![no_main]

use tenure_fuzzing::{Fuzzed, jfr};

static TARGET: Fuzzed = Fuzzed::new(jfr);
libfuzzer_sys::fuzz_target!(init: TARGET.sow(), |input| TARGET.run(input));
