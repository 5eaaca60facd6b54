//! `tenure ps`.

use anyhow::Result;
use clap::Args;
use tenure_analysis::Window;
use tenure_session::Answer;
use tenure_session::capture::{Jvms, list_jvms};

use super::Global;
use crate::output;
use crate::text::{self, Table};

#[derive(Args)]
pub struct Ps {
    /// List at most this many; 0 is all
    #[arg(long, value_name = "N", value_parser = tenure_session::units::limit)]
    limit: Option<usize>,
}

impl Ps {
    pub fn run(self, global: &Global) -> Result<()> {
        let jvms = list_jvms(self.limit.map_or(Window::ALL, Window::first))?;
        output::print(global, &Answer::without_caveats(jvms), describe)
    }
}

fn describe(result: &Jvms) -> String {
    if result.jvms.is_empty() {
        return "No JVM found. Those of other users show only to root.\n".to_owned();
    }
    let mut table = Table::new([">pid", ">uid", "version", "collector", ">heap used", "main"]);
    let known = |text: Option<String>| text.unwrap_or_else(|| "?".to_owned());
    for jvm in &result.jvms {
        let container = jvm.container_pid.map(|pid| format!("  (pid {pid} in its container)"));
        table.row([
            jvm.pid.to_string(),
            jvm.uid.to_string(),
            known(jvm.version.clone()),
            known(jvm.collector.clone()),
            known(jvm.heap_used.map(text::bytes)),
            format!("{}{}", jvm.main, container.unwrap_or_default()),
        ]);
    }
    table.to_string()
}
