#![no_main]

use tenure_fuzzing::{Fuzzed, carried};

static TARGET: Fuzzed = Fuzzed::new(carried);
libfuzzer_sys::fuzz_target!(init: TARGET.sow(), |input| TARGET.run(input));
