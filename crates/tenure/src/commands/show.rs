//! `tenure show`

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use tenure_analysis::show::{Elements, Held, ShowQuestion, Shown};
use tenure_analysis::{ObjectKind, Window};
use tenure_heap::Strength;
use tenure_session::heap::SavedContents;
use tenure_session::output::is_standard_output;

use super::Global;
use crate::args::{DebugArgs, HeapArgs, SOURCE_HELP, TARGET_HELP};
use crate::output;
use crate::text::{Screen, Table, bytes, count, counted, objects, origins, printable};

#[derive(Args)]
pub struct Show {
    #[arg(help = SOURCE_HELP)]
    source: OsString,
    #[arg(help = TARGET_HELP)]
    target: String,
    /// List only the elements and entries that have these words, in any case
    #[arg(long, value_name = "WORDS")]
    filter: Option<String>,
    /// Save a string as UTF-8, or an array of primitives as it is; - is standard output
    #[arg(short, long, value_name = "FILE", conflicts_with = "filter")]
    output: Option<PathBuf>,
    /// List at most this many elements, entries and referrers; 0 is all
    #[arg(long, value_name = "N", default_value_t = 20, value_parser = tenure_session::units::limit)]
    limit: usize,
    #[command(flatten)]
    heap: HeapArgs,
    #[command(flatten)]
    debug: DebugArgs,
}

impl Show {
    pub fn run(self, global: &Global) -> Result<()> {
        let options = self.heap.options_with(&self.debug);
        let dump = global.session().open_heap_for(&self.source, &self.target, &options)?;
        if let Some(path) = &self.output {
            let answer = dump.save_contents(&self.target, path)?;
            let sentence = |saved: &SavedContents| {
                format!("Wrote {} to {}\n", bytes(saved.bytes), printable(&saved.output))
            };
            return output::print_beside(global, is_standard_output(path), &answer, sentence);
        }
        let question =
            ShowQuestion { target: self.target, filter: self.filter.unwrap_or_default() };
        let answer = dump.ask(&question, Window::first(self.limit))?;
        output::print(global, &answer, |result| {
            text(result, self.limit, Screen::new(&answer.caveats))
        })
    }
}

fn text(shown: &Shown, limit: usize, mut screen: Screen) -> String {
    let object = &shown.object;
    screen.heading(&objects::object(object));
    screen.line(&match shown.reachable {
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
    shown.roots.iter().for_each(|kind| screen.line(&format!("It is a GC root: {kind}")));
    shown
        .dominator
        .iter()
        .for_each(|dominator| screen.line(&format!("Dominated by {}", objects::object(dominator))));
    let matches = shown.filtered.as_ref().map(|it| it.total);
    matches.iter().for_each(|&it| {
        screen.line(&format!("{} the filter", counted(it, "member passes", "members pass")))
    });
    if let Some(entries) = shown.entries.as_ref().filter(|entries| !entries.is_empty()) {
        screen.heading("Entries");
        entries.iter().for_each(|entry| screen.line(&format!("  {}", objects::entry(entry))));
        screen.more(2, matches.or(object.size).unwrap_or(0), entries.len());
    }
    if let Some(array) = &shown.array {
        elements(&mut screen, array, object.length.unwrap_or(0), limit);
        screen.more(2, matches.unwrap_or(array.non_null), array.elements.len());
    }
    if !shown.fields.is_empty() {
        screen.heading(if object.kind == ObjectKind::Class { "Static fields" } else { "Fields" });
        screen.add(held_table(shown.fields.iter().map(|field| (field.name.clone(), &field.held))));
    }
    origins::section(&mut screen, shown.allocated.as_ref(), object.retained);
    if shown.referrer_count > 0 {
        screen.heading(&counted(shown.referrer_count, "referrer", "referrers"));
        let mut table = Table::new(["", "", ""]).indented(2);
        for referrer in &shown.referrers {
            let note = match referrer.strength {
                _ if !referrer.reachable => "(garbage)".to_owned(),
                Strength::Strong | Strength::Local => String::new(),
                weaker => format!("({weaker:?})").to_lowercase(),
            };
            table.row([
                referrer.via.clone(),
                format!("of {}", objects::object(&referrer.object)),
                note,
            ]);
        }
        screen.add(table);
        screen.more(2, shown.referrer_count, shown.referrers.len());
    }
    if let Some(path) = shown.path.as_ref() {
        screen.heading("Shortest path");
        screen.path(path, 2, true);
    }
    screen.finish()
}

fn elements(screen: &mut Screen, array: &Elements, length: u32, limit: usize) {
    if array.elements_by_class.is_empty() && array.non_null > 0 {
        let values: Vec<_> = array.elements.iter().map(|element| held(&element.held)).collect();
        screen.heading("Elements");
        values.chunks(10).for_each(|values| screen.line(&format!("  {}", values.join(", "))));
    } else {
        let different: u64 = array.elements_by_class.iter().map(|class| class.count).sum();
        let distinct = if different < array.non_null {
            format!(", and hold {}", counted(different, "object", "different objects"))
        } else {
            String::new()
        };
        screen.heading(&format!(
            "{} of its {} elements are not null{distinct}",
            count(array.non_null),
            count(length.into())
        ));
        let classes = &array.elements_by_class[..array.elements_by_class.len().min(limit)];
        screen.add(objects::class_table(classes, 2));
        screen.more(2, array.elements_by_class.len() as u64, classes.len());
        if !array.elements.is_empty() {
            screen.heading("Elements");
            screen.add(held_table(
                array
                    .elements
                    .iter()
                    .map(|element| (format!("[{}]", element.index), &element.held)),
            ));
        }
    }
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
        (None, Some(value)) => value.to_string(),
        (object, _) => objects::value(object.as_ref()),
    }
}
