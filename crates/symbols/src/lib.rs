//! Native address to function, file and line.
//!
//! A [`Module`] decodes each DWARF unit once, when an address first falls in it, into flat sorted
//! tables. The index in the cache is the same tables for all units together.

mod bytes;
mod debuginfod;
mod demangle;
mod dwarf;
mod elf;
mod error;
mod index;
mod module;
mod search;
mod steps;
mod symtab;
mod table;

pub use demangle::{Demangler, demangle, demangle_short};
pub use error::{Error, Unresolved};
pub use module::Module;
pub use search::Search;

/// An address as the ELF file counts it: a program counter less the load bias.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Address(pub u64);

/// One function at an address. Where code was inlined, an address has several.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Frame<Text = String> {
    /// As the linker knows it; see [`demangle()`].
    pub function: Option<Text>,
    pub file: Option<Text>,
    pub line: Option<u32>,
}

impl From<Frame<&str>> for Frame {
    fn from(Frame { function, file, line }: Frame<&str>) -> Frame {
        Frame { function: function.map(str::to_owned), file: file.map(str::to_owned), line }
    }
}

/// A function or variable of a symbol table.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Symbol {
    pub name: String,
    pub address: Address,
    pub size: u64,
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
