//! Parsers for the JVM's text logs.

pub mod gc;
mod input;
pub mod native;

pub use input::{Labels, decode, open, open_raw};
