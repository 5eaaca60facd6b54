#![no_main]

use tenure_fuzzing::{Fuzzed, counters};

static TARGET: Fuzzed = Fuzzed::new(counters);
libfuzzer_sys::fuzz_target!(init: TARGET.sow(), |input| TARGET.run(input));
