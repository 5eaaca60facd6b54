//! Tells what a file holds, and writes files without losing any.
//!
//! [`Kind`] is the one way to tell files apart. [`Destination`] is the one rule for what an output
//! may replace. [`Draft`] makes a file appear whole or not at all. [`DiskReserve`] keeps large
//! files from filling a disk.

mod archive;
mod compression;
mod destination;
mod draft;
mod kind;
mod page_cache;
mod positioned;
mod remover;
mod reserve;
mod text;

pub use archive::{Archive, Member};
pub use compression::{Compression, decompressed, open_decompressed};
pub use destination::{Content, Destination, Error, check_standard_output};
pub use draft::{Access, Draft};
pub use kind::Kind;
pub use page_cache::drop_cached_pages;
pub use positioned::Positioned;
pub use reserve::DiskReserve;
