//! A suspect, as a colleague would put it.

use tenure_analysis::names::{simple, simple_member};
use tenure_analysis::show::{ShownEntry, ShownItem};
use tenure_diagnosis::{FieldShare, Kind, Suspect};

use crate::text::{Screen, bytes, count, origins, percent, printable};

const MAX_CLASSES: usize = 3;
const MAX_FIELDS: usize = 2;
const MAX_EXAMPLE_CHARS: usize = 104;

pub fn describe(screen: &mut Screen, number: usize, suspect: &Suspect, total: u64) {
    let size = match suspect.kind {
        Kind::DirectBuffers => format!("{} off-heap", bytes(suspect.outside_heap)),
        _ => format!("{} ({})", bytes(suspect.retained), percent(suspect.retained, total)),
    };
    describe_as(screen, &format!("{number}. {size}: {}", suspect.headline), suspect);
}

pub fn describe_as(screen: &mut Screen, heading: &str, suspect: &Suspect) {
    screen.heading(heading);
    for finding in &suspect.findings {
        screen.line(&format!("   {}", finding.text));
        screen.line(&format!("   {}", finding.advice));
    }
    let fields = suspect.by_field.iter().take(MAX_FIELDS).map(|it| field(it, suspect.retained));
    let entries = suspect.entries.filter(|&it| it > 1 && suspect.kind != Kind::DirectBuffers);
    let each = entries.map(|entries| bytes(suspect.retained / entries));
    let label = if each.is_some() { "each" } else { "bytes" };
    row(screen, label, &each.into_iter().chain(fields).collect::<Vec<_>>().join(", "));
    row(screen, "such as", &example(suspect));
    if suspect.kind == Kind::ClassLoader {
        screen.path(&suspect.path, 3, false);
    } else {
        row(screen, "held by", &suspect.route.join(" → "));
        origins::creators(screen, suspect.path.root.created_by.as_deref(), 13);
    }
    let classes = suspect.contents.iter().take(MAX_CLASSES);
    let classes = classes.map(|it| {
        format!(
            "{} in {} × {}",
            bytes(it.shallow),
            count(it.count),
            it.name.rsplit('.').next().unwrap_or_default()
        )
    });
    row(screen, "made of", &classes.collect::<Vec<_>>().join(", "));
    if let Some(allocated) = &suspect.allocated {
        screen.line(&format!("   allocated by {}", origins::basis(allocated)));
        origins::sites(screen, allocated, suspect.retained, 5);
    }
}

pub fn row(screen: &mut Screen, label: &str, text: &str) {
    if !text.is_empty() {
        screen.line(&format!("   {label:9} {text}"));
    }
}

/// The share is from samples, so it has no decimals.
fn field(field: &FieldShare, whole: u64) -> String {
    let share = field.retained as f64 / whole.max(1) as f64;
    // The JDK's strings and arrays are in every heap, so their number says nothing.
    let is_common = field.class.starts_with("java.") || field.class.ends_with("[]");
    let objects = field
        .count
        .filter(|_| !is_common)
        .map(|it| format!(" ({} × {})", count(it), simple(&field.class)));
    format!(
        "{:.0}% in {}{}",
        share * 100.0,
        simple_member(&field.path),
        objects.unwrap_or_default()
    )
}

/// A map's key often tells more than its value, so there the example is one real entry.
fn example(suspect: &Suspect) -> String {
    let read = |item: &Option<ShownItem>| match item.as_ref()? {
        ShownItem::Object(it) => {
            let kind = || match (simple(&it.class), it.size, it.length) {
                (class, Some(size), _) => format!("{class}({})", count(size)),
                (class, _, Some(length)) => class.replacen("[]", &format!("[{length}]"), 1),
                (class, ..) => class,
            };
            Some(
                it.value
                    .as_ref()
                    .map(ToString::to_string)
                    .or(it.preview.clone())
                    .unwrap_or_else(kind),
            )
        }
        ShownItem::Primitive { value } => value.as_ref().map(ToString::to_string),
    };
    let example = match suspect.samples.first() {
        Some(ShownEntry::Pair { key, value }) => {
            [key, value].into_iter().filter_map(read).collect::<Vec<_>>().join(" → ")
        }
        Some(ShownEntry::Single { value }) => {
            suspect.example.clone().or(read(value)).unwrap_or_default()
        }
        None => suspect.example.clone().unwrap_or_default(),
    };
    let example = printable(&example).into_owned();
    match example.char_indices().nth(MAX_EXAMPLE_CHARS) {
        Some((end, _)) => format!("{}…", &example[..end]),
        None => example,
    }
}
