//! The parts of a compiled method, which have moved from release to release.

use crate::{Address, Error, Memory, Result, Tables};

/// How to find a part of a blob: the blob or a pointer in it, plus perhaps an offset in it.
#[derive(Clone, Copy)]
pub struct Part {
    pointer: Option<u64>,
    offset: Option<u64>,
}

impl Part {
    /// The first of several forms, each a pointer field and an offset field, that is exported.
    pub fn read(tables: &Tables, forms: &[(&str, &str)]) -> Result<Part> {
        let field =
            |name: &str| (!name.is_empty()).then(|| tables.offset(&format!("nmethod::{name}")));
        let form = |&(pointer, offset): &(&str, &str)| {
            Ok(Part { pointer: field(pointer).transpose()?, offset: field(offset).transpose()? })
        };
        let none = Err(Error::Missing("nmethod".to_owned()));
        forms.iter().fold(none, |found, next| found.or_else(|_| form(next)))
    }

    pub fn of<M: Memory + ?Sized>(self, memory: &M, blob: Address) -> Result<Address> {
        let base = self.pointer.map_or(Ok(blob), |field| memory.pointer(blob + field))?;
        let offset = self.offset.map_or(Ok(0), |field| memory.i32(blob + field))?;
        Ok(base + offset as u64)
    }
}

/// What the compiler notes about the calls in a method.
pub struct CompiledLayout {
    pub code: Part,
    /// A row for each call, in rising order.
    pub pcs: Part,
    pub pcs_end: Part,
    pub scopes: Part,
    /// The methods that scopes name, counted from 1.
    pub metadata: Part,
    pub pc_size: u64,
    /// Fields of a row.
    pub pc_offset: u64,
    pub pc_scope: u64,
}

impl CompiledLayout {
    pub fn read(tables: &Tables) -> Result<CompiledLayout> {
        let part = |forms: &[(&str, &str)]| Part::read(tables, forms);
        let data = "_immutable_data";
        Ok(CompiledLayout {
            code: part(&[("_code_begin", ""), ("", "_code_offset")])?,
            pcs: part(&[(data, "_scopes_pcs_offset"), ("", "_scopes_pcs_offset")])?,
            pcs_end: part(&[(data, "_scopes_data_offset"), ("", "_dependencies_offset")])?,
            scopes: part(&[
                (data, "_scopes_data_offset"),
                ("_scopes_data_begin", ""),
                ("", "_scopes_data_offset"),
            ])?,
            metadata: part(&[("_mutable_data", "_relocation_size"), ("", "_metadata_offset")])?,
            pc_size: tables.size("PcDesc")?,
            pc_offset: tables.offset("PcDesc::_pc_offset")?,
            pc_scope: tables.offset("PcDesc::_scope_decode_offset")?,
        })
    }
}
