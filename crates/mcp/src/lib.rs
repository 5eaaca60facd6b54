//! A Model Context Protocol server on standard input and output, for coding agents.
//!
//! A tool is its arguments' type, whose comments the agent reads. Answers are the commands' JSON, cut to a page.

mod page;
mod server;
mod sources;
mod tools;

pub use server::serve;

/// What the person who set the server up allows. An agent cannot change it.
#[derive(Clone, Copy)]
pub struct Permissions {
    /// Answers may have a heap's strings, numbers and thread names.
    pub values: bool,
    /// Running JVMs may be listed, measured and dumped.
    pub live: bool,
}
