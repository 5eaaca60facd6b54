#![no_main]

use tenure_fuzzing::{Fuzzed, hprof};

static TARGET: Fuzzed = Fuzzed::new(hprof);
libfuzzer_sys::fuzz_target!(init: TARGET.sow(), |input| TARGET.run(input));
