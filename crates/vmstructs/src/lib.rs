//! HotSpot's exported layout tables and frame stepping, over any memory.
//!
//! This also runs inside the JVM, in allocation hooks: it has no dependencies, and finding a blob
//! or stepping a frame never allocates.

mod code_cache;
mod compiled;
mod error;
mod flags;
mod frame;
mod memory;
mod processor;
mod stream;
mod tables;

pub use code_cache::CodeCache;
pub use compiled::{CompiledLayout, Part};
pub use error::{Error, Result};
pub use flags::Flags;
pub use frame::{Frame, FrameKind, Step};
pub use memory::{Address, Memory};
pub use processor::Processor;
pub use stream::{Lines, Stream};
pub use tables::Tables;
