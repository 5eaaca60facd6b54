//! Objects and paths in words, as every heap command prints them.

use tenure_analysis::show::{ShownEntry, ShownItem};
use tenure_analysis::{Brief, ClassRow, ObjectKind, Path, Scalar, Step, StepKind, Totals};
use tenure_heap::Evidence;

use super::{Screen, Table, bytes, count, counted};

impl Screen {
    /// With `fold`, the way to the class of the last static field is left out.
    pub fn path(&mut self, path: &Path, indent: usize, fold: bool) {
        let class = path
            .steps
            .iter()
            .rposition(|step| step.is_static)
            .map_or(0, |field| field.saturating_sub(1));
        let skipped = if fold { class } else { 0 };
        let mut table = Table::new(["", "", ""]).indented(indent + 2);
        for (number, step) in path.steps.iter().enumerate().skip(skipped) {
            let via = if number == skipped && skipped > 0 { "…".to_owned() } else { via(step) };
            table.row([via, step.class.clone(), step.id.to_string()]);
        }
        self.line(&format!("{:indent$}from {}", "", path.root.description));
        super::origins::creators(self, path.root.created_by.as_deref(), indent + 2);
        self.add(table);
    }
}

fn via(step: &Step) -> String {
    let repeat = step.repeat.map(|repeat| format!(" ×{}", count(repeat))).unwrap_or_default();
    match step.via_kind {
        StepKind::Root => String::new(),
        StepKind::Static => format!("static {}", step.via),
        StepKind::Element | StepKind::Implied => format!("{}{repeat}", step.via),
        StepKind::Field => format!(".{}{repeat}", step.via),
    }
}

/// The class, with an array's length, a collection's size or a value.
pub fn what(object: &Brief) -> String {
    let class = match (object.length, object.class.split_once("[]")) {
        (Some(length), Some((element, rest))) => format!("{element}[{length}]{rest}"),
        _ => object.class.clone(),
    };
    match (&object.value, object.size) {
        (Some(value), _) => format!("{class} {value}"),
        (_, Some(size)) => format!("{class} of {}", counted(size, "entry", "entries")),
        _ => class,
    }
}

pub fn object(object: &Brief) -> String {
    format!("{} {}", what(object), object.id)
}

/// A string or a box as its value alone, anything else with its first fields and its id.
pub fn value(held: Option<&Brief>) -> String {
    match held {
        None => "null".to_owned(),
        Some(Brief { value: Some(value), kind: ObjectKind::Text | ObjectKind::Box, .. }) => {
            value.to_string()
        }
        Some(Brief { preview: Some(preview), id, .. }) => format!("{preview} {id}"),
        Some(held) => object(held),
    }
}

pub fn entry(entry: &ShownEntry) -> String {
    let item = |item: &Option<ShownItem>| match item {
        None => value(None),
        Some(ShownItem::Object(object)) => value(Some(object)),
        Some(ShownItem::Primitive { value }) => {
            value.as_ref().map_or("…".to_owned(), Scalar::to_string)
        }
    };
    match entry {
        ShownEntry::Pair { key, value } => format!("{} → {}", item(key), item(value)),
        ShownEntry::Single { value } => item(value),
    }
}

pub fn class_table(classes: &[ClassRow], indent: usize) -> Table<3> {
    let mut table = Table::new([">", ">", ""]).indented(indent);
    classes.iter().for_each(|class| {
        table.row([bytes(class.shallow), format!("{} ×", count(class.count)), class.name.clone()])
    });
    table
}

pub fn layout(totals: &Totals) -> String {
    let from = match totals.layout_from {
        _ if totals.like_mat => "Eclipse MAT's formula",
        Evidence::Override => "as given",
        Evidence::Dumper => "as the JVM had it",
        Evidence::NativeImage => "a GraalVM native image",
        Evidence::UnsafeConstants => "from the JDK's constants",
        Evidence::Addresses => "inferred from addresses",
        Evidence::Assumed => "assumed; --layout overrides it",
    };
    let layout = totals.layout;
    format!(
        "{}-byte headers, {}-byte references, {}-byte alignment ({from})",
        layout.header, layout.reference, layout.alignment
    )
}
