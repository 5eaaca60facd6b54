//! `tenure top`

use std::ffi::OsString;

use anyhow::Result;
use clap::Args;
use tenure_analysis::Window;
use tenure_analysis::top::{self, Branch, Freed, TopQuestion};
use tenure_words::listed;

use super::Global;
use crate::args::{DebugArgs, HeapArgs, SOURCE_HELP};
use crate::output;
use crate::text::{Screen, Table, bytes, count, counted, objects, origins, percent};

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
    /// Tell what would be freed if these fields were null, in every instance; it walks the whole heap
    #[arg(long, value_name = "Class.field", num_args = 1.., conflicts_with = "under")]
    if_cleared: Vec<String>,
    /// Open the largest branches to this many levels
    #[arg(long, value_name = "N", default_value_t = 4, value_parser = clap::value_parser!(u8).range(1..=40))]
    depth: u8,
    /// List at most this many objects; 0 is all
    #[arg(long, value_name = "N", default_value_t = 20, value_parser = tenure_session::units::limit)]
    limit: usize,
    #[command(flatten)]
    heap: HeapArgs,
    #[command(flatten)]
    debug: DebugArgs,
}

impl Top {
    pub fn run(self, global: &Global) -> Result<()> {
        let under = self.under.as_deref();
        let options = self.heap.options_with(&self.debug);
        let dump =
            global.session().open_heap_for(&self.source, under.unwrap_or_default(), &options)?;
        let (depth, retained_set) = (self.depth.into(), self.retained_set);
        let if_cleared = self.if_cleared.clone();
        let question = TopQuestion { under: self.under.clone(), depth, retained_set, if_cleared };
        let answer = dump.ask(&question, Window::first(self.limit))?;
        output::print(global, &answer, |top| match &top.freed {
            Some(freed) => {
                cleared(freed, top.reachable_total, &self.if_cleared, Screen::new(&answer.caveats))
            }
            None => text(top, under, Screen::new(&answer.caveats)),
        })
    }
}

fn cleared(freed: &Freed, total: u64, fields: &[String], mut screen: Screen) -> String {
    let (size, objects) = (bytes(freed.bytes), counted(freed.objects, "object", "objects"));
    let share = format!("{} of {}", percent(freed.bytes, total), bytes(total));
    screen
        .heading(&format!("Clearing {} would free {size} ({share}) in {objects}", listed(fields)));
    if let Some(held) = &freed.still_held {
        screen.line(&format!(
            "{}, which retains {}, would still be held by",
            held.object.class,
            bytes(held.object.retained)
        ));
        screen.path(&held.path, 2, true);
    } else if freed.bytes < total / 100 {
        screen.line("What other fields, threads or running methods also hold is not freed; `tenure why` shows them.");
    }
    screen.finish()
}

fn text(top: &top::Top, under: Option<&str>, mut screen: Screen) -> String {
    let dominated = counted(top.dominated, "object", "objects");
    let reachable = bytes(top.reachable_total);
    let share = percent(top.retained, top.reachable_total);
    let retained = format!("{} ({share} of {reachable})", bytes(top.retained));
    screen.heading(&match (under, top.targets) {
        (Some(target), Some(1)) => {
            format!("{target} retains {retained}, and directly dominates {dominated}")
        }
        (Some(target), Some(targets)) => {
            let targets = count(targets);
            format!("The {targets} objects of {target} retain {retained}, and directly dominate {dominated}")
        }
        _ => format!("{reachable} are reachable, under {dominated}"),
    });
    if let Some(set) = top.retained_set {
        screen.line(&format!(
            "Without them {} in {} would go.",
            bytes(set.bytes),
            counted(set.count, "object", "objects")
        ));
    }
    if top.dominated > 0 {
        tables(&mut screen, top);
    }
    origins::section(&mut screen, top.allocated.as_ref(), top.retained);
    screen.finish()
}

fn tables(screen: &mut Screen, top: &top::Top) {
    let site = if top.allocated.is_some() { "Most allocated at" } else { "" };
    let mut table = Table::new([">Retained", ">Share", "Id", "Object", site]);
    top.objects.iter().for_each(|branch| add_branch(&mut table, branch, 0, top.reachable_total));
    screen.add(table);
    screen.more(0, top.dominated, top.objects.len());
    if top.dominated > top.objects.len() as u64 {
        screen.heading("All of them, by class");
        let mut table = Table::new([">Retained", ">Share", ">Count", "Class"]);
        for class in &top.classes {
            let retained = class.retained.unwrap_or_default();
            table.row([
                bytes(retained),
                percent(retained, top.reachable_total),
                count(class.count),
                class.name.clone(),
            ]);
        }
        screen.add(table);
        screen.more(0, top.classes.len() as u64 + top.more_classes, top.classes.len());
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
        format!("{indent}{via}{}", objects::what(object)),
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
