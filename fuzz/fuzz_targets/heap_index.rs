#![no_main]

use tenure_fuzzing::{Fuzzed, heap_index};

static TARGET: Fuzzed = Fuzzed::new(heap_index);
libfuzzer_sys::fuzz_target!(init: TARGET.sow(), |input| TARGET.run(input));
