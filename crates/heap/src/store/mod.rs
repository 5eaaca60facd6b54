//! Where the big arrays live: in memory while they fit, and in the index file.

mod allocator;
mod bound;
mod cache;
mod column;
mod file;
mod mapping;
mod memory;
mod resident;
mod spill;

pub use allocator::SpillingAllocator;
pub(crate) use allocator::return_freed_memory;
pub use bound::{OutOfMemory, enforce_memory_bound, on_out_of_memory, report_out_of_memory};
pub(crate) use cache::{Fingerprint, Slot};
pub(crate) use column::{Column, ColumnReader, Section};
pub(crate) use file::{IndexWriter, SectionWriter, read_meta};
pub(crate) use mapping::Buffer;
pub(crate) use memory::Memory;
pub use resident::available_memory;
