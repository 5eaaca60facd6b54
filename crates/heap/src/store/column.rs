//! A mapped array of the index, whose blocks are checked when first read.

use std::fs::File;
use std::io;
use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use bytemuck::Pod;
use serde::{Deserialize, Serialize};

use super::Memory;
use super::mapping::Mapping;
use crate::{Error, interrupt};

/// Each block has a checksum, so that a question pays only for what it reads.
pub(super) const BLOCK: usize = 32 << 10;

/// Where a column lies in the file.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Section {
    pub(super) range: Range<u64>,
    pub(super) checksums: Vec<u32>,
    /// This process wrote it.
    #[serde(skip)]
    pub(super) fresh: bool,
}

pub(crate) struct Column<T> {
    mapping: Arc<Mapping>,
    checksums: Vec<u32>,
    checked: Vec<AtomicBool>,
    is_damaged: AtomicBool,
    _items: PhantomData<T>,
}

impl<T: Pod> Column<T> {
    pub fn map(file: &File, section: &Section, memory: &Memory) -> io::Result<Column<T>> {
        Ok(Column {
            mapping: memory.section(file, section.range.clone())?,
            checksums: section.checksums.clone(),
            checked: section.checksums.iter().map(|_| AtomicBool::new(section.fresh)).collect(),
            is_damaged: AtomicBool::new(false),
            _items: PhantomData,
        })
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.items().len()
    }

    #[inline]
    pub fn get(&self, index: usize) -> T {
        self.check(index * size_of::<T>() / BLOCK);
        self.items()[index]
    }

    #[inline]
    pub fn slice(&self, range: Range<usize>) -> &[T] {
        (range.start * size_of::<T>() / BLOCK..(range.end * size_of::<T>()).div_ceil(BLOCK))
            .for_each(|block| self.check(block));
        &self.items()[range]
    }

    pub fn reader(&self) -> ColumnReader<'_, T> {
        ColumnReader { column: self, first: 0, block: &[] }
    }

    pub fn all(&self) -> &[T] {
        self.slice(0..self.len())
    }

    pub fn is_damaged(&self) -> bool {
        self.is_damaged.load(Ordering::Relaxed)
    }

    /// Gives back the memory after a long read.
    pub fn release(&self) {
        self.mapping.release();
    }

    #[inline]
    fn items(&self) -> &[T] {
        bytemuck::cast_slice(self.mapping.bytes())
    }

    #[inline]
    fn check(&self, block: usize) {
        if !self.checked[block].load(Ordering::Relaxed) {
            self.verify(block);
        }
    }

    #[cold]
    fn verify(&self, block: usize) {
        if self.mapping.bytes().chunks(BLOCK).nth(block).map(crc32fast::hash)
            != Some(self.checksums[block])
        {
            self.is_damaged.store(true, Ordering::Relaxed);
            interrupt::with(Error::DamagedIndex);
        }
        self.checked[block].store(true, Ordering::Relaxed);
    }
}

/// Remembers the block that it read last, which then needs no check.
pub(crate) struct ColumnReader<'a, T> {
    column: &'a Column<T>,
    /// The index of the block's first item.
    first: usize,
    block: &'a [T],
}

impl<T: Pod> ColumnReader<'_, T> {
    #[inline]
    pub fn get(&mut self, index: usize) -> T {
        match self.block.get(index.wrapping_sub(self.first)) {
            Some(&item) => item,
            None => self.get_from_other_block(index),
        }
    }

    #[inline(never)]
    fn get_from_other_block(&mut self, index: usize) -> T {
        let items = BLOCK / size_of::<T>();
        self.first = index - index % items;
        self.block = self.column.slice(self.first..(self.first + items).min(self.column.len()));
        self.block[index - self.first]
    }
}
