//! `tenure mcp`

use anyhow::Result;
use clap::Args;

use super::Global;

#[derive(Args)]
pub struct Mcp {
    /// Put the heap's strings, numbers and thread names into answers
    #[arg(long)]
    values: bool,
    /// Let the agent list, measure and dump running JVMs, where that needs no long pause
    #[arg(long)]
    live: bool,
}

impl Mcp {
    pub fn run(self, global: &Global) -> Result<()> {
        tenure_mcp::serve(
            global.session(),
            tenure_mcp::Permissions { values: self.values, live: self.live },
        )
    }
}
