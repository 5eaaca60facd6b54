//! Parsers for the JVM's text logs.

mod input;
pub mod native;

pub use input::open;
