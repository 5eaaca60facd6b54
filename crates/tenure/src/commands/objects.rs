//! `tenure objects`

use std::ffi::OsString;

use anyhow::Result;
use clap::{Args, ValueEnum};
use tenure_analysis::sets::{By, Group, ObjectSet, SetQuestion};
use tenure_analysis::{Brief, Window};

use super::Global;
use crate::args::{HeapArgs, SOURCE_HELP};
use crate::output;
use crate::text::{Screen, Table, bytes, count, counted, objects, shell_word};

/// A value may be a whole page of text. JSON has more of it.
const MAX_NAME_CHARS: usize = 200;

#[derive(Args)]
pub struct Objects {
    #[arg(help = SOURCE_HELP)]
    source: OsString,
    /// A class, a path of fields, or any other set; see below
    set: String,
    /// Group the objects, or their neighbours by class
    #[arg(long, value_enum, value_name = "KEY")]
    by: Option<Key>,
    /// Group them by the value of this field, or of a path such as customer.country
    #[arg(long, value_name = "FIELD", conflicts_with = "by")]
    by_field: Option<String>,
    /// Also tell what they retain together, which walks the whole heap
    #[arg(long)]
    retained_set: bool,
    /// List at most this many objects or groups; 0 is all
    #[arg(long, value_name = "N", default_value_t = 20, value_parser = tenure_session::units::limit)]
    limit: usize,
    #[command(flatten)]
    heap: HeapArgs,
}

#[derive(Clone, Copy, ValueEnum)]
enum Key {
    Class,
    /// All that they retain, by class
    Retained,
    /// The objects that refer to them, by class
    Referrers,
    /// The objects that they refer to, by class
    References,
    /// Their immediate dominators, by class
    Dominators,
    /// The same, looking through collections and arrays
    Owners,
    /// The field that holds each
    Holder,
    /// The size of a collection or an array
    Size,
    /// The used share of a collection's slots
    Fill,
    /// The text of a string, the number in a box, and so on
    Value,
}

impl Objects {
    pub fn run(self, global: &Global) -> Result<()> {
        let by = self.by.map(|key| match key {
            Key::Class => By::Class,
            Key::Retained => By::Retained,
            Key::Referrers => By::Referrers,
            Key::References => By::References,
            Key::Dominators => By::Dominators,
            Key::Owners => By::Owners,
            Key::Holder => By::Holder,
            Key::Size => By::Size,
            Key::Fill => By::Fill,
            Key::Value => By::Value,
        });
        let dump = global.session().open_heap_for(&self.source, &self.set, &self.heap.options())?;
        let by = by.or(self.by_field.as_ref().map(|_| By::Value));
        let question = SetQuestion {
            target: self.set,
            by,
            field: self.by_field.unwrap_or_default(),
            retained_set: self.retained_set,
        };
        let answer = dump.ask(&question, Window::first(self.limit))?;
        output::print(global, &answer, |set| text(set, by.is_some(), Screen::new(&answer.caveats)))
    }
}

fn text(set: &ObjectSet, is_grouped: bool, mut screen: Screen) -> String {
    let Group { count: total, shallow, retained, .. } = set.whole;
    let members = counted(total, "object", "objects");
    screen.heading(&format!(
        "{members}: {} shallow, {} retained",
        bytes(shallow),
        bytes(retained.unwrap_or(0))
    ));
    if let Some(together) = set.retained_set {
        screen.line(&format!(
            "Together they retain {} in {}",
            bytes(together.bytes),
            counted(together.count, "object", "objects")
        ));
    }
    if is_grouped && set.groups.is_empty() {
        screen.line("There is nothing to group them by.");
    } else if is_grouped {
        screen.add(group_table(&set.groups, "Group"));
        screen.more(2, set.total_groups, set.groups.len());
        set.groups.iter().take(1).for_each(|it| {
            screen.faint(&format!("The first group is the set {}", shell_word(&it.set)))
        });
    } else if total > 0 {
        let mut table = Table::new([">Retained", ">Shallow", "Object"]).indented(2);
        let described = |it: &Brief| {
            if it.preview.is_some() { objects::value(Some(it)) } else { objects::object(it) }
        };
        set.objects
            .iter()
            .for_each(|it| table.row([bytes(it.retained), bytes(it.shallow), described(it)]));
        screen.add(table);
        screen.more(2, total, set.objects.len());
    }
    screen.finish()
}

pub fn group_table(groups: &[Group], title: &str) -> Table<5> {
    let heading = |heading, figure: fn(&Group) -> Option<u64>| {
        if groups.iter().any(|it| figure(it).is_some()) { heading } else { "" }
    };
    let (retained, dominated) =
        (heading(">Retained", |it| it.retained), heading(">Dominated", |it| it.dominated));
    let mut table = Table::new([retained, ">Shallow", ">Count", dominated, title]).indented(2);
    for it in groups {
        let (retained, dominated) = (
            it.retained.map(bytes).unwrap_or_default(),
            it.dominated.map(count).unwrap_or_default(),
        );
        table.row([
            retained,
            bytes(it.shallow),
            count(it.count),
            dominated,
            it.name.chars().take(MAX_NAME_CHARS).collect(),
        ]);
    }
    table
}
