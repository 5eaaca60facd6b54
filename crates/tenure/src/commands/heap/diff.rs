//! `tenure diff`

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Result, bail};
use clap::Args;
use tenure_analysis::Inspector;
use tenure_analysis::diff::{self, ClassChange, Holder};

use super::open::{Dump, HeapArgs};
use super::words::{self, Page, signed};
use crate::commands::{Global, profile};
use crate::exit::{OVER_BUDGET, UsageError};
use crate::output::{self, Caveats};
use crate::text::{Table, bytes, count};
use crate::units;

const HOLDERS: usize = 10;
const TEXT_CLASSES: usize = 10;
/// Text gives the path and contents of the first so many holders.
const DETAILED: usize = 3;

#[derive(Args)]
pub struct Diff {
    /// The earlier heap (a pid, a core or an HPROF file), or a recording
    old: OsString,
    /// The later one
    new: OsString,
    /// Exit with 3 if the reachable bytes grew by more than this; a partial input fails too
    #[arg(long, value_name = "SIZE", value_parser = units::size)]
    max_growth: Option<u64>,
    /// List at most this many holders and classes [default: 10; all classes with --json]
    #[arg(long, value_name = "N", value_parser = units::at_least_one)]
    limit: Option<usize>,
    #[command(flatten)]
    heap: HeapArgs,
}

impl Diff {
    pub fn run(self, global: &Global) -> Result<ExitCode> {
        let (old, new) = (Path::new(&self.old), Path::new(&self.new));
        match (profile::is_recording(old), profile::is_recording(new)) {
            (true, true) => return profile::diff(old, new, self.limit, self.max_growth, global),
            (false, false) => {}
            _ => bail!(UsageError(
                "a recording and a heap cannot be compared; give two of a kind".to_owned()
            )),
        }
        if self.old == "-" && self.new == "-" {
            bail!(UsageError("only one of the two can be standard input".to_owned()));
        }
        let (old, new) = (self.heap.open(&self.old, global)?, self.heap.open(&self.new, global)?);
        let (diff, caveats) = print_growth(&old, &new, self.limit, global)?;
        match self.max_growth {
            Some(budget) if diff.bytes_delta > 0 && diff.bytes_delta.unsigned_abs() > budget => {
                output::tell(&format!(
                    "Instances and arrays grew by {}, past the budget of {}.",
                    bytes(diff.bytes_delta.unsigned_abs()),
                    bytes(budget)
                ));
                Ok(ExitCode::from(OVER_BUDGET))
            }
            Some(_) if caveats.partial => bail!(
                "an input is partial, so it cannot show that the growth is within --max-growth; take the dump again"
            ),
            _ => Ok(ExitCode::SUCCESS),
        }
    }
}

/// Compares two heaps and prints the result.
pub fn print_growth(
    old: &Dump,
    new: &Dump,
    limit: Option<usize>,
    global: &Global,
) -> Result<(diff::Diff, Caveats)> {
    let (mut diff, caveats) = compare(old, new, limit.unwrap_or(HOLDERS))?;
    let classes = diff.classes.len() as u64;
    diff.classes.truncate(limit.unwrap_or(if global.json { usize::MAX } else { TEXT_CLASSES }));
    output::print(global, &diff, &caveats, |diff| text(diff, classes, new, Page::new(&caveats)))?;
    Ok((diff, caveats))
}

fn compare(old: &Dump, new: &Dump, limit: usize) -> Result<(diff::Diff, Caveats)> {
    let ((diff, new_caveats), old_caveats) = old.ask(|old, _| {
        old.heap.release_memory();
        new.ask(|new, progress| {
            let (old, new) = (Inspector::new(old.heap), Inspector::new(new.heap));
            Ok(diff::compare_with_progress(&old, &new, limit, progress))
        })
    })?;
    let sides = [("old", &old_caveats), ("new", &new_caveats)];
    let warnings = sides.iter().flat_map(|(side, caveats)| {
        caveats.warnings.iter().map(move |warning| format!("the {side} heap: {warning}"))
    });
    let mut caveats = Caveats {
        partial: old_caveats.partial || new_caveats.partial,
        warnings: warnings.collect(),
    };
    if diff.old.totals.layout != diff.new.totals.layout {
        caveats
            .warnings
            .push("the two JVMs lay out objects differently, which alone changes sizes".to_owned());
    }
    Ok((diff, caveats))
}

fn text(diff: &diff::Diff, classes: u64, new: &Dump, mut page: Page) -> String {
    let (before, after) = (diff.old.reachable_total, diff.new.reachable_total);
    let growth = after.wrapping_sub(before) as i64;
    page.heading(&format!(
        "Reachable: {} → {} ({}, {} objects)",
        bytes(before),
        bytes(after),
        signed(growth, bytes),
        signed(diff.objects_delta, count)
    ));
    if growth != diff.bytes_delta {
        page.faint(&format!(
            "{} of that is in class objects.",
            signed(growth - diff.bytes_delta, bytes)
        ));
    }
    if diff.holders.is_empty() {
        page.line("No holder grew.");
    }
    for (number, holder) in diff.holders.iter().enumerate().take(DETAILED) {
        page.heading(&format!(
            "{}. {} grew by {}{}",
            number + 1,
            holder.field,
            bytes(holder.own_delta.unsigned_abs()),
            besides(holder)
        ));
        page.line(&format!(
            "   {}; retained {} → {}",
            change(holder),
            bytes(holder.retained_before),
            bytes(holder.retained_after)
        ));
        let others: Vec<_> =
            holder.held_by.iter().filter(|&other| *other != holder.field).cloned().collect();
        if !others.is_empty() {
            page.line(&format!("   Also held by {}.", others.join(", ")));
        }
        page.path(&holder.path, 3, true);
        page.line("   added");
        page.add(class_table(&holder.added, [">", ">", ""]).indented(5));
    }
    if let Some(others) = diff.holders.get(DETAILED..).filter(|others| !others.is_empty()) {
        page.heading("Also grew");
        let mut table = Table::new([">", "", ""]).indented(2);
        others.iter().for_each(|holder| {
            let what = change(holder) + &besides(holder);
            table.row([signed(holder.own_delta, bytes), holder.field.clone(), what])
        });
        page.add(table);
    }
    if classes > 0 {
        page.heading("Classes");
        page.add(class_table(&diff.classes, [">Shallow", ">Count", "Class"]).indented(2));
        page.more(2, classes, diff.classes.len());
    }
    if let Some(first) = diff.holders.first() {
        page.next(&[new.command("show", &[&first.id.to_string()])]);
    }
    page.finish()
}

/// The growth that is listed under other holders.
fn besides(holder: &Holder) -> String {
    match holder.retained_delta - holder.own_delta {
        0 => String::new(),
        inner => format!(
            ", besides {} under {}",
            bytes(inner.unsigned_abs()),
            holder.includes.join(", ")
        ),
    }
}

fn change(holder: &Holder) -> String {
    let class = &holder.family.class;
    let objects = match (holder.count_before, holder.count_after) {
        (1, 1) => class.clone(),
        (0, 1) => format!("a new {class}"),
        (before, after) => {
            format!("{} → {} {}", count(before), count(after), words::family(&holder.family))
        }
    };
    match holder.length_before.zip(holder.length_after) {
        Some((before, after)) => format!(
            "{objects}, {} {} → {}",
            if class.ends_with("[]") { "length" } else { "size" },
            count(before),
            count(after)
        ),
        None => objects,
    }
}

fn class_table(classes: &[ClassChange], headings: [&str; 3]) -> Table<3> {
    let mut table = Table::new(headings);
    classes.iter().for_each(|class| {
        table.row([
            signed(class.shallow_delta, bytes),
            signed(class.count_delta, count),
            class.name.clone(),
        ])
    });
    table
}
