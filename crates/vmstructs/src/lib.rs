//! HotSpot's exported layout tables and frame stepping, over any memory.
//!
//! This also runs inside the JVM, in allocation hooks: it has no dependencies, and finding a blob
//! or stepping a frame never allocates.

mod code_cache;
mod compiled;
mod error;
mod flags;
mod memory;
mod stream;
mod tables;
mod x86_64;

pub use code_cache::CodeCache;
pub use compiled::{CompiledLayout, Part};
pub use error::{Error, Result};
pub use flags::Flags;
pub use memory::{Address, Memory};
pub use stream::{Lines, Stream};
pub use tables::Tables;
pub use x86_64::{Frame, FrameKind, Step};
