#![no_main]

use tenure_fuzzing::{Fuzzed, messages};

static TARGET: Fuzzed = Fuzzed::new(messages);
libfuzzer_sys::fuzz_target!(init: TARGET.sow(), |input| TARGET.run(input));
