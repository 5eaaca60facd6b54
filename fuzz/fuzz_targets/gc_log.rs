#![no_main]

use tenure_fuzzing::{Fuzzed, gc_log};

static TARGET: Fuzzed = Fuzzed::new(gc_log);
libfuzzer_sys::fuzz_target!(init: TARGET.sow(), |input| TARGET.run(input));
