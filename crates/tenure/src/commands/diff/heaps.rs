//! What grew between two heaps, as text.

use anyhow::Result;
use tenure_analysis::diff::{self, ClassChange, GrownHolder};
use tenure_session::Answer;
use tenure_session::heap::{self, Dump};

use crate::commands::Global;
use crate::output;
use crate::text::{Screen, Table, bytes, count, signed};

const HOLDERS: usize = 10;
const TEXT_CLASSES: usize = 10;
/// Text gives the path and contents of the first so many holders.
const DETAILED: usize = 3;

/// Compares two heaps and prints the result.
pub fn print_growth(
    old: &Dump,
    new: &Dump,
    limit: Option<usize>,
    global: &Global,
) -> Result<Answer<diff::Diff>> {
    let mut answer = heap::compare(old, new, limit.unwrap_or(HOLDERS), &global.session().task())?;
    let classes = answer.result.classes.len() as u64;
    answer.result.classes.truncate(global.rows(limit, TEXT_CLASSES));
    output::print(global, &answer, |diff| text(diff, classes, new, Screen::new(&answer.caveats)))?;
    Ok(answer)
}

fn text(diff: &diff::Diff, classes: u64, new: &Dump, mut screen: Screen) -> String {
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
    if classes > 0 {
        screen.heading("Classes");
        screen.add(class_table(&diff.classes, [">Shallow", ">Count", "Class"]).indented(2));
        screen.more(2, classes, diff.classes.len());
    }
    if let Some(first) = diff.holders.first() {
        screen.next(&[new.command("show", &[&first.id.to_string()])]);
    }
    screen.finish()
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
