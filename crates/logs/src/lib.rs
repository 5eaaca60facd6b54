//! Parsers for the JVM's text logs.

pub mod gc;
mod input;
pub mod native;

pub use input::{Labels, open, open_with};
