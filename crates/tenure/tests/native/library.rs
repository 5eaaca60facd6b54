//! The C++ library that the lookups are tested on.

use tenure_testkit::{fixture, program};

use crate::{Outcome, Scratch};

impl Scratch {
    pub fn with_library(options: &str) -> Option<Scratch> {
        program("g++").and(program("addr2line"))?;
        let scratch = Scratch::new();
        scratch.build("lib.so", options);
        Some(scratch)
    }

    pub fn build(&self, name: &str, options: &str) {
        let sources = fixture("symbols");
        self.shell(&format!(
            "cp '{}'/*pp . && g++ -g -O2 -shared -fPIC -fvisibility=hidden -ffunction-sections \
             -Wl,--gc-sections,--build-id {options} shapes.cpp stack.cpp -o {name}",
            sources.display()
        ));
    }

    /// Every byte of the fixture's own functions, by `nm`, as arguments.
    pub fn addresses(&self, file: &str) -> String {
        let symbols = self.shell(&format!("nm -S {file} | grep -E ' [tTW] (_Z|measure)'"));
        let bytes = symbols.lines().flat_map(|line| {
            let mut numbers = line.split(' ').map(|word| u64::from_str_radix(word, 16).unwrap());
            let start = numbers.next().unwrap();
            start..start + numbers.next().unwrap()
        });
        bytes.map(|address| format!("{address:#x} ")).collect()
    }

    /// What GNU addr2line says, but for discriminators.
    pub fn expected(&self, arguments: &str) -> String {
        self.shell(&format!("addr2line {arguments} | sed 's/ (discriminator [0-9]*)//'"))
    }

    /// All that is known of each address, without the cache.
    pub fn lookup(&self, arguments: &str, addresses: &str) -> Outcome {
        self.run(&format!("symbolize --no-cache -fiCap {arguments} {addresses}"))
    }
}
