#![no_main]

use tenure_fuzzing::{Fuzzed, symbol_index};

static TARGET: Fuzzed = Fuzzed::new(symbol_index);
libfuzzer_sys::fuzz_target!(init: TARGET.sow(), |input| TARGET.run(input));
