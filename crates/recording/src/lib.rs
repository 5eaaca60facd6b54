//! The format that the agent writes and the command line reads, and how the two talk.
//!
//! `docs/recording-format.md` describes both. This crate is compiled into the agent, so it depends on nothing.

pub mod carried;
mod create;
mod field;
mod read;
mod record;
mod request;
mod settings;

pub use create::create;
pub use read::{ReadError, Reader};
pub use record::*;
pub use request::*;
pub use settings::*;

/// The first bytes of every recording. The line ends show a transfer in text mode.
pub const MAGIC: [u8; 10] = *b"\x89TENURE\r\n\n";

/// Follows the magic. It changes only if an older reader would misread a file: new records and new fields do not.
const VERSION: u8 = 1;

/// Appends what every recording starts with.
pub fn write_header(out: &mut Vec<u8>) {
    out.extend(MAGIC);
    out.push(VERSION);
}
