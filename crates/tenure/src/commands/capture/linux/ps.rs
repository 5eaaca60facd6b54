//! `tenure ps`.

use anyhow::Result;
use serde::Serialize;
use tenure_capture::Listed;

use crate::commands::Global;
use crate::output::{self, Caveats};
use crate::text::{self, Table};

#[derive(Serialize)]
struct Jvms {
    jvms: Vec<Jvm>,
}

#[derive(Serialize)]
struct Jvm {
    pid: u32,
    main: String,
    version: Option<String>,
    collector: Option<String>,
    heap_used: Option<u64>,
    uid: u32,
    container_pid: Option<u32>,
}

impl From<Listed> for Jvm {
    fn from(listed: Listed) -> Jvm {
        let Listed { pid, main, version, collector, heap_used, user, inner_pid, .. } = listed;
        Jvm { pid, main, version, collector, heap_used, uid: user, container_pid: inner_pid }
    }
}

pub fn ps(limit: Option<usize>, global: &Global) -> Result<()> {
    let jvms = tenure_capture::list().into_iter().take(limit.unwrap_or(usize::MAX));
    let result = Jvms { jvms: jvms.map(Jvm::from).collect() };
    output::print(global, &result, &Caveats::default(), describe)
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
