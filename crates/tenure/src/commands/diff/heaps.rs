//! What grew between two heaps, as text.

use anyhow::Result;
use tenure_analysis::diff::steady::SteadyHolder;
use tenure_analysis::diff::{self, ClassChange, GrownHolder};
use tenure_session::Answer;
use tenure_session::heap::{Dump, HeapDiff};

use crate::commands::Global;
use crate::output;
use crate::text::{Markdown, Screen, Table, bytes, count, signed};

pub const HOLDERS: usize = 10;
const TEXT_CLASSES: usize = 10;
/// Text gives the path and contents of the first so many holders.
const DETAILED: usize = 3;
/// Of a longer series, text gives so many figures from each end.
const FIGURES_AT_EACH_END: usize = 3;

/// `new` is the last of the heaps.
pub fn print_growth(
    answer: &mut Answer<HeapDiff>,
    new: &Dump,
    limit: Option<usize>,
    global: &Global,
) -> Result<()> {
    if global.json {
        answer.result.diff.classes.truncate(limit.unwrap_or(usize::MAX));
    }
    output::print(global, answer, |_| text(answer, limit, new))
}

pub fn text(answer: &Answer<HeapDiff>, limit: Option<usize>, new: &Dump) -> String {
    let (HeapDiff { diff, steady, .. }, mut screen) =
        (&answer.result, Screen::new(&answer.caveats));
    totals(&mut screen, diff);
    match steady {
        Some(steady) => steady_holders(&mut screen, steady),
        None => holders(&mut screen, diff),
    }
    if !diff.classes.is_empty() {
        screen.heading("Classes");
        classes(&mut screen, diff, limit);
    }
    let first = match steady {
        Some(steady) => steady.first().and_then(|it| Some(it.path.steps.last()?.id)),
        None => diff.holders.first().map(|it| it.id),
    };
    first.iter().for_each(|id| screen.next(&[new.command("show", &[&id.to_string()])]));
    screen.finish()
}

pub fn markdown(answer: &Answer<HeapDiff>, limit: Option<usize>) -> String {
    let HeapDiff { diff, steady, budgets } = &answer.result;
    let mut document = Markdown::new("Heap growth", &answer.caveats);
    document.section("Summary", |screen| {
        totals(screen, diff);
        budgets.iter().for_each(|budget| screen.line(&budget.sentence()));
    });
    if let Some(steady) = steady {
        document.section("What grew at every step", |screen| steady_holders(screen, steady));
    }
    document.section("Holders that grew", |screen| holders(screen, diff));
    document.section("Classes", |screen| classes(screen, diff, limit));
    document.finish()
}

pub fn steady_holders(screen: &mut Screen, steady: &[SteadyHolder]) {
    if steady.is_empty() {
        screen.line("No holder grew at every step.");
    }
    for (number, holder) in (1..).zip(steady) {
        let rate = holder
            .bytes_per_s
            .map(|rate| format!(", or {} an hour", bytes((rate * 3600.0) as u64)));
        screen.heading(&format!(
            "{number}. {} grew at every step: by {} in all{}",
            holder.holder,
            bytes(holder.growth),
            rate.unwrap_or_default()
        ));
        screen.line(&format!("   retained {}", series(&holder.retained, bytes)));
        screen.line(&format!("   entries  {}", series(&holder.entries, count)));
        if !holder.shared_with.is_empty() {
            screen.line(&format!(
                "   What it shares with {} is split evenly.",
                holder.shared_with.join(", ")
            ));
        }
        if number <= DETAILED {
            screen.path(&holder.path, 3, true);
        }
    }
}

fn series(figures: &[u64], unit: fn(u64) -> String) -> String {
    let mut words: Vec<_> = figures.iter().map(|&figure| unit(figure)).collect();
    if words.len() > 2 * FIGURES_AT_EACH_END + 1 {
        words.splice(FIGURES_AT_EACH_END..words.len() - FIGURES_AT_EACH_END, ["…".to_owned()]);
    }
    words.join(" → ")
}

fn classes(screen: &mut Screen, diff: &diff::Diff, limit: Option<usize>) {
    let shown = &diff.classes[..diff.classes.len().min(limit.unwrap_or(TEXT_CLASSES))];
    screen.add(class_table(shown, [">Shallow", ">Count", "Class"]).indented(2));
    screen.more(2, diff.classes.len() as u64, shown.len());
}

fn totals(screen: &mut Screen, diff: &diff::Diff) {
    let (before, after) = (diff.old.reachable_total, diff.new.reachable_total);
    let growth = after.wrapping_sub(before) as i64;
    screen.heading(&format!(
        "Reachable: {} → {} ({}, {} objects)",
        bytes(before),
        bytes(after),
        signed(growth, bytes),
        signed(diff.objects_delta, count)
    ));
    if growth != diff.bytes_delta {
        screen.faint(&format!(
            "{} of that is in class objects.",
            signed(growth - diff.bytes_delta, bytes)
        ));
    }
}

fn holders(screen: &mut Screen, diff: &diff::Diff) {
    if diff.holders.is_empty() {
        screen.line("No holder grew.");
    }
    for (number, holder) in diff.holders.iter().enumerate().take(DETAILED) {
        screen.heading(&format!(
            "{}. {} grew by {}{}",
            number + 1,
            holder.field,
            bytes(holder.own_delta.unsigned_abs()),
            besides(holder)
        ));
        screen.line(&format!(
            "   {}; retained {} → {}",
            change(holder),
            bytes(holder.retained_before),
            bytes(holder.retained_after)
        ));
        let others: Vec<_> =
            holder.held_by.iter().filter(|&other| *other != holder.field).cloned().collect();
        if !others.is_empty() {
            screen.line(&format!("   Also held by {}.", others.join(", ")));
        }
        screen.path(&holder.path, 3, true);
        screen.line("   added");
        screen.add(class_table(&holder.added, [">", ">", ""]).indented(5));
    }
    if let Some(others) = diff.holders.get(DETAILED..).filter(|others| !others.is_empty()) {
        screen.heading("Also grew");
        let mut table = Table::new([">", "", ""]).indented(2);
        others.iter().for_each(|holder| {
            let what = change(holder) + &besides(holder);
            table.row([signed(holder.own_delta, bytes), holder.field.clone(), what])
        });
        screen.add(table);
    }
}

/// The growth that is listed under other holders.
fn besides(holder: &GrownHolder) -> String {
    match holder.retained_delta - holder.own_delta {
        0 => String::new(),
        inner => format!(
            ", besides {} under {}",
            bytes(inner.unsigned_abs()),
            holder.includes.join(", ")
        ),
    }
}

fn change(holder: &GrownHolder) -> String {
    let class = &holder.family.class;
    let objects = match (holder.count_before, holder.count_after) {
        (1, 1) => class.clone(),
        (0, 1) => format!("a new {class}"),
        (before, after) => {
            format!("{} → {} {}", count(before), count(after), holder.family)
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
