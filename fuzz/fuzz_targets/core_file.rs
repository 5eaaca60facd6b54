#![no_main]

use tenure_fuzzing::{Fuzzed, core_file};

static TARGET: Fuzzed = Fuzzed::new(core_file);
libfuzzer_sys::fuzz_target!(init: TARGET.sow(), |input| TARGET.run(input));
