//! `tenure top`

use std::ffi::OsString;

use anyhow::Result;
use clap::Args;
use tenure_analysis::top::{self, Branch};

use super::open::{HeapArgs, SOURCE_HELP};
use super::origins;
use super::words::{self, Page};
use crate::commands::Global;
use crate::commands::native::DebugArgs;
use crate::output;
use crate::text::{Table, bytes, count, counted, percent};

#[derive(Args)]
pub struct Top {
    #[arg(help = SOURCE_HELP)]
    source: OsString,
    /// List what this dominates: an object id (0x…), a class's instances, or Class.staticField
    #[arg(long, value_name = "TARGET")]
    under: Option<String>,
    /// Also tell what the target's objects retain together, which walks the whole heap
    #[arg(long, requires = "under")]
    retained_set: bool,
    /// Open the largest branches to this many levels
    #[arg(long, value_name = "N", default_value_t = 4, value_parser = clap::value_parser!(u8).range(1..=40))]
    depth: u8,
    /// List at most this many objects
    #[arg(long, value_name = "N", default_value_t = 20)]
    limit: usize,
    #[command(flatten)]
    heap: HeapArgs,
    #[command(flatten)]
    debug: DebugArgs,
}

impl Top {
    pub fn run(self, global: &Global) -> Result<()> {
        let under = self.under.as_deref();
        let dump = self.heap.open_for(&self.source, under, global)?;
        let (top, caveats) = dump.ask_with(
            || self.debug.search(global),
            |inspector, _| {
                Ok(inspector.top(under, self.limit, self.depth.into(), self.retained_set)?)
            },
        )?;
        output::print(global, &top, &caveats, |top| text(top, under, Page::new(&caveats)))
    }
}

fn text(top: &top::Top, under: Option<&str>, mut page: Page) -> String {
    let dominated = counted(top.dominated, "object", "objects");
    let reachable = bytes(top.reachable_total);
    let share = percent(top.retained, top.reachable_total);
    let retained = format!("{} ({share} of {reachable})", bytes(top.retained));
    page.heading(&match (under, top.targets) {
        (Some(target), Some(1)) => {
            format!("{target} retains {retained}, and directly dominates {dominated}")
        }
        (Some(target), Some(targets)) => {
            let targets = count(targets);
            format!("{targets} × {target} retain {retained}, and directly dominate {dominated}")
        }
        _ => format!("{reachable} are reachable, under {dominated}"),
    });
    if let Some(set) = top.retained_set {
        page.line(&format!(
            "Without them {} in {} would go.",
            bytes(set.bytes),
            counted(set.count, "object", "objects")
        ));
    }
    if top.dominated > 0 {
        tables(&mut page, top);
    }
    origins::section(&mut page, top.allocated.as_ref(), top.retained);
    page.finish()
}

fn tables(page: &mut Page, top: &top::Top) {
    let site = if top.allocated.is_some() { "Most allocated at" } else { "" };
    let mut table = Table::new([">Retained", ">Share", "Id", "Object", site]);
    top.objects.iter().for_each(|branch| add_branch(&mut table, branch, 0, top.reachable_total));
    page.add(table);
    page.more(0, top.dominated, top.objects.len());
    if top.dominated > top.objects.len() as u64 {
        page.heading("All of them, by class");
        let mut table = Table::new([">Retained", ">Share", ">Count", "Class"]);
        for class in &top.classes {
            table.row([
                bytes(class.retained),
                percent(class.retained, top.reachable_total),
                count(class.count),
                class.name.clone(),
            ]);
        }
        page.add(table);
        page.more(0, top.classes.len() as u64 + top.more_classes, top.classes.len());
    }
}

fn add_branch(table: &mut Table<5>, branch: &Branch, depth: usize, whole: u64) {
    let indent = if depth == 0 { String::new() } else { format!("{}└ ", "  ".repeat(depth - 1)) };
    let via = branch.via.as_ref().map(|via| format!("{via}: ")).unwrap_or_default();
    let object = &branch.object;
    let site = branch.allocated.as_ref().and_then(|allocated| allocated.sites.first());
    table.row([
        bytes(object.retained),
        percent(object.retained, whole),
        object.id.to_string(),
        format!("{indent}{via}{}", words::what(object)),
        site.map(|site| origins::brief(site, object.retained)).unwrap_or_default(),
    ]);
    branch.children.iter().for_each(|child| add_branch(table, child, depth + 1, whole));
    if let Some(more) = branch.more_children {
        let text = format!("{}└ … and {} more", "  ".repeat(depth), count(more.count));
        table.row([
            bytes(more.bytes),
            percent(more.bytes, whole),
            String::new(),
            text,
            String::new(),
        ]);
    }
}
