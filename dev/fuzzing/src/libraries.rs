//! ELF files, their symbol tables and their DWARF.

use std::fs;
use std::process::Command;

use tenure_symbols::{Address, Module, Search, demangle, demangle_short};
use tenure_testkit::{fixture, program, stdout_of};

use crate::{Scratch, Target};

const MAX_SYMBOLS: usize = 40;
const BUILDS: [&str; 4] = ["-gdwarf-5", "-gdwarf-2", "-gdwarf-4 -gz", "-g -gdwarf64"];

pub fn elf() -> Option<Target> {
    Some(Target::new(BUILDS.into_iter().map(build).collect::<Option<_>>()?, check))
}

/// A library with inlined functions, in few bytes.
pub fn build(options: &str) -> Option<Vec<u8>> {
    let scratch = Scratch::new();
    let common = "-O2 -shared -fPIC -nostdlib -Wl,--build-id,-z,noseparate-code,-z,norelro -o lib";
    let mut cc = Command::new(program("cc")?);
    cc.current_dir(scratch.path()).args(common.split(' ')).args(options.split(' '));
    stdout_of(cc.arg(fixture("symbols/crash.c")).arg(fixture("symbols/stack.cpp")));
    fs::read(scratch.path().join("lib")).ok()
}

fn check(input: &[u8]) -> bool {
    let scratch = Scratch::new();
    let path = scratch.file("library", input);
    let search = Search { cache: Some(scratch.path().to_owned()), ..Search::default() };
    let Ok(module) = Module::open(&path, None, &search) else { return false };
    let decoded = answers(&module);
    module.has_constant(b"OpenJDK");
    module.code_could_end_at(0x1000);
    module.warnings();
    if module.save_index().unwrap_or(false) {
        assert_eq!(answers(&Module::open(&path, None, &search).expect("opened above")), decoded);
    }
    !decoded.is_empty()
}

/// The frames at some addresses of each symbol.
pub fn answers(module: &Module) -> Vec<String> {
    let mut answers = Vec::new();
    for symbol in module.symbols().into_iter().take(MAX_SYMBOLS) {
        answers.push(format!("{} {}", demangle(&symbol.name), demangle_short(&symbol.name)));
        for distance in (0..symbol.size.min(64)).step_by(3) {
            let frames = module.frames(Address(symbol.address.0.wrapping_add(distance)));
            answers.push(format!("{:?}", frames.ok()));
        }
    }
    answers
}
