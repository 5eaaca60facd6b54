#![no_main]

use tenure_fuzzing::{Fuzzed, jvm_memory};

static TARGET: Fuzzed = Fuzzed::new(jvm_memory);
libfuzzer_sys::fuzz_target!(init: TARGET.sow(), |input| TARGET.run(input));
