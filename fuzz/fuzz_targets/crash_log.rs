#![no_main]

use tenure_fuzzing::{Fuzzed, crash_log};

static TARGET: Fuzzed = Fuzzed::new(crash_log);
libfuzzer_sys::fuzz_target!(init: TARGET.sow(), |input| TARGET.run(input));
