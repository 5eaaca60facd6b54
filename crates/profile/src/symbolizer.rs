//! Gives native frames their functions, files and lines.

use std::path::Path;

use rustc_hash::FxHashMap;
use tenure_recording::{Function, Module, ModuleId, NativeFrame, Symbols};
use tenure_symbols::{Address, Search, demangle_short};

#[derive(Default)]
pub struct Symbolizer {
    modules: FxHashMap<ModuleId, tenure_symbols::Module>,
}

impl Symbolizer {
    /// Opens a module at `path`. False if it is not there, or is of another build.
    pub fn add(&mut self, module: &Module, path: &Path, search: &Search) -> bool {
        let byte = |pair| u8::from_str_radix(str::from_utf8(pair).ok()?, 16).ok();
        let build_id: Option<Vec<u8>> = module.build_id.as_bytes().chunks(2).map(byte).collect();
        let opened = tenure_symbols::Module::open(path, build_id.as_deref(), search);
        opened.map(|opened| self.modules.insert(module.id, opened)).is_ok()
    }

    pub fn symbols(&self, frame: &NativeFrame) -> Option<Symbols> {
        let found = self.modules.get(&frame.module)?.frames(Address(frame.address)).ok()?;
        let functions = found.into_iter().rev().map(|frame| {
            let name = demangle_short(&frame.function?).into_owned();
            Some(Function { name, file: frame.file, line: frame.line })
        });
        let functions: Vec<_> = functions.flatten().collect();
        (!functions.is_empty()).then_some(Symbols { frame: frame.id, functions })
    }
}
