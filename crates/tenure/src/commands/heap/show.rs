//! `tenure show`

use std::ffi::OsString;

use anyhow::Result;
use clap::Args;
use tenure_analysis::show::{Elements, Held, Shown};
use tenure_heap::Strength;

use super::open::{HeapArgs, SOURCE_HELP, TARGET_HELP};
use super::origins;
use super::words::{self, Page};
use crate::commands::Global;
use crate::commands::native::DebugArgs;
use crate::output;
use crate::text::{Table, bytes, count, counted};

#[derive(Args)]
pub struct Show {
    #[arg(help = SOURCE_HELP)]
    source: OsString,
    #[arg(help = TARGET_HELP)]
    target: String,
    /// List at most this many elements, entries and referrers
    #[arg(long, value_name = "N", default_value_t = 20)]
    limit: usize,
    #[command(flatten)]
    heap: HeapArgs,
    #[command(flatten)]
    debug: DebugArgs,
}

impl Show {
    pub fn run(self, global: &Global) -> Result<()> {
        let dump = self.heap.open_for(&self.source, Some(&self.target), global)?;
        let (shown, caveats) = dump.ask_with(
            || self.debug.search(global),
            |inspector, _| Ok(inspector.show(inspector.object(&self.target)?, self.limit)),
        )?;
        output::print(global, &shown, &caveats, |shown| {
            text(shown, self.limit, Page::new(&caveats))
        })
    }
}

fn text(shown: &Shown, limit: usize, mut page: Page) -> String {
    let object = &shown.object;
    page.heading(&words::object(object));
    page.line(&match shown.reachable {
        true => format!(
            "{} shallow; retains {} in {}",
            bytes(object.shallow),
            bytes(object.retained),
            counted(shown.retained_objects, "object", "objects")
        ),
        false => format!(
            "{} shallow; unreachable, so the next collection can free it",
            bytes(object.shallow)
        ),
    });
    shown
        .roots
        .iter()
        .for_each(|&kind| page.line(&format!("It is a GC root: {}", words::root_kind(kind))));
    shown
        .dominator
        .iter()
        .for_each(|dominator| page.line(&format!("Dominated by {}", words::object(dominator))));
    if let Some(entries) = shown.entries.as_ref().filter(|entries| !entries.is_empty()) {
        page.heading("Entries");
        entries.iter().for_each(|entry| page.line(&format!("  {}", words::entry(entry))));
        page.more(2, object.size.unwrap_or(0), entries.len());
    }
    if let Some(array) = &shown.array {
        elements(&mut page, array, object.length.unwrap_or(0), limit);
    }
    if !shown.fields.is_empty() {
        page.heading(if object.class.starts_with("class ") { "Static fields" } else { "Fields" });
        page.add(held_table(shown.fields.iter().map(|field| (field.name.clone(), &field.held))));
    }
    origins::section(&mut page, shown.allocated.as_ref(), object.retained);
    if shown.referrer_count > 0 {
        page.heading(&counted(shown.referrer_count, "referrer", "referrers"));
        let mut table = Table::new(["", "", ""]).indented(2);
        for referrer in &shown.referrers {
            let note = match referrer.strength {
                _ if !referrer.reachable => "(garbage)".to_owned(),
                Strength::Strong | Strength::Local => String::new(),
                weaker => format!("({weaker:?})").to_lowercase(),
            };
            table.row([
                referrer.via.clone(),
                format!("of {}", words::object(&referrer.object)),
                note,
            ]);
        }
        page.add(table);
        page.more(2, shown.referrer_count, shown.referrers.len());
    }
    if let Some(path) = shown.path.as_ref() {
        page.heading("Shortest path");
        page.path(path, 2, true);
    }
    page.finish()
}

fn elements(page: &mut Page, array: &Elements, length: u32, limit: usize) {
    if array.elements_by_class.is_empty() && array.non_null > 0 {
        let values: Vec<_> = array.elements.iter().map(|element| held(&element.held)).collect();
        page.heading("Elements");
        values.chunks(10).for_each(|values| page.line(&format!("  {}", values.join(", "))));
    } else {
        let objects: u64 = array.elements_by_class.iter().map(|class| class.count).sum();
        let distinct = if objects < array.non_null {
            format!(", and hold {}", counted(objects, "object", "different objects"))
        } else {
            String::new()
        };
        page.heading(&format!(
            "{} of its {} elements are not null{distinct}",
            count(array.non_null),
            count(length.into())
        ));
        let classes = &array.elements_by_class[..array.elements_by_class.len().min(limit)];
        page.add(words::class_table(classes, 2));
        page.more(2, array.elements_by_class.len() as u64, classes.len());
        if !array.elements.is_empty() {
            page.heading("Elements");
            page.add(held_table(
                array
                    .elements
                    .iter()
                    .map(|element| (format!("[{}]", element.index), &element.held)),
            ));
        }
    }
    page.more(2, array.non_null, array.elements.len());
}

fn held_table<'a>(rows: impl Iterator<Item = (String, &'a Held)>) -> Table<3> {
    let mut table = Table::new(["", ">", ""]).indented(2);
    rows.for_each(|(name, value)| {
        table.row([
            name,
            value.object.as_ref().map(|object| bytes(object.retained)).unwrap_or_default(),
            held(value),
        ])
    });
    table
}

fn held(held: &Held) -> String {
    match (&held.object, &held.value) {
        (None, Some(value)) => words::scalar(value),
        (object, _) => words::value(object.as_ref()),
    }
}
