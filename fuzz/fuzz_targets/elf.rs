#![no_main]

use tenure_fuzzing::{Fuzzed, elf};

static TARGET: Fuzzed = Fuzzed::new(elf);
libfuzzer_sys::fuzz_target!(init: TARGET.sow(), |input| TARGET.run(input));
