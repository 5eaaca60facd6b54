//! `tenure why`

use std::ffi::OsString;

use anyhow::Result;
use clap::Args;
use tenure_analysis::why;

use super::open::{HeapArgs, SOURCE_HELP, TARGET_HELP};
use super::words::{self, Page};
use crate::commands::Global;
use crate::commands::native::DebugArgs;
use crate::output;
use crate::text::{bytes, count, counted};

#[derive(Args)]
pub struct Why {
    #[arg(help = SOURCE_HELP)]
    source: OsString,
    #[arg(help = TARGET_HELP)]
    target: String,
    /// Print at most this many paths
    #[arg(long, value_name = "N", default_value_t = 5)]
    limit: usize,
    #[command(flatten)]
    heap: HeapArgs,
    #[command(flatten)]
    debug: DebugArgs,
}

impl Why {
    pub fn run(self, global: &Global) -> Result<()> {
        let dump = self.heap.open_for(&self.source, Some(&self.target), global)?;
        let (why, caveats) = dump.ask_with(
            || self.debug.search(global),
            |inspector, _| Ok(inspector.why(&self.target, self.limit)?),
        )?;
        output::print(global, &why, &caveats, |why| text(why, Page::new(&caveats)))
    }
}

fn text(why: &why::Why, mut page: Page) -> String {
    page.heading(&match why.objects {
        0 => format!("Nothing holds {}: it is garbage", words::object(&why.target)),
        1 => format!("{} retains {}", words::object(&why.target), bytes(why.target.retained)),
        objects => format!(
            "{} × {} are reachable, and retain {}",
            count(objects),
            why.target.class,
            bytes(why.retained)
        ),
    });
    let is_sampled = why.examined < why.objects;
    if is_sampled {
        page.faint(&format!(
            "Their split among paths is estimated from {} of them.",
            count(why.examined)
        ));
    }
    let about = if is_sampled { "~" } else { "" };
    let amount = |instances, size| {
        let instances = counted(instances, "instance", "instances");
        format!("{about}{instances}, retaining {about}{}", bytes(size))
    };
    for (number, merged) in why.paths.iter().enumerate() {
        page.heading(&match (why.objects, number) {
            (1, 0) => "Shortest path".to_owned(),
            (1, _) => "Also held".to_owned(),
            _ => amount(merged.count, merged.retained),
        });
        page.path(&merged.path, 2, false);
    }
    match why.more_instances {
        Some(more) if why.more_paths > 0 => page.heading(&format!(
            "… and {}: {}",
            counted(why.more_paths, "more path", "more paths"),
            amount(more.count, more.bytes)
        )),
        _ => page.more(0, why.paths.len() as u64 + why.more_paths, why.paths.len()),
    }
    page.finish()
}
