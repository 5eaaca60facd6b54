//! The text about the JNI ledger.

use std::fmt::Write;

use tenure_profile::{ClassCount, Frame, Holder, Holding, Ledger, PinSite, origin};

use crate::text::stack_text;
use crate::text::{STRONG, Table, bytes, count, counted, printable};

const CLASSES_IN_A_LINE: usize = 3;
const MOVERS: usize = 5;

pub fn text(ledger: &Ledger) -> String {
    if !ledger.recorded {
        return String::new();
    }
    let older = &ledger.older_refs;
    let mut text = format!(
        "\n{STRONG}JNI references not deleted: {} global, {} weak{STRONG:#}\n",
        count(ledger.global_ref_count),
        count(ledger.weak_ref_count),
    );
    list(&mut text, ledger.global_refs.iter().map(|it| (holding(it), &it.stack)));
    if older.count > 0 {
        let _ = writeln!(
            text,
            "  Older than the recording: {} global, of which {} deleted since: {}",
            count(older.count),
            count(older.deleted),
            classes(&older.classes),
        );
    }
    if !ledger.copies.is_empty() {
        let _ = writeln!(text, "\n{STRONG}JNI copies not released{STRONG:#}");
        list(&mut text, ledger.copies.iter().map(|it| (holding(it), &it.stack)));
    }
    if !ledger.pins.is_empty() {
        let _ = writeln!(text, "\n{STRONG}JNI critical sections{STRONG:#}");
        list(&mut text, ledger.pins.iter().map(|it| (pin(it), &it.stack)));
    }
    text + &moves(ledger)
}

fn list<'a>(text: &mut String, rows: impl Iterator<Item = (String, &'a Vec<Frame>)>) {
    for (number, (heading, stack)) in (1..).zip(rows) {
        let _ = write!(text, "{number:>3}. {heading}\n{}", stack_text(stack, origin(stack)));
    }
}

fn holding(holding: &Holding) -> String {
    let what = match holding.bytes {
        Some(size) => format!("{} in {}", bytes(size), counted(holding.count, "copy", "copies")),
        None => {
            format!("{} {}", count(holding.count), if holding.weak { "weak" } else { "global" })
        }
    };
    format!(
        "{STRONG}{what}{STRONG:#} of {} made: {}",
        count(holding.made),
        classes(&holding.classes)
    )
}

fn classes(all: &[ClassCount]) -> String {
    let named = all.iter().take(CLASSES_IN_A_LINE).map(|class| match all {
        [_] => printable(&class.name).into_owned(),
        _ => format!("{} {}", count(class.count), printable(&class.name)),
    });
    let more = (all.len() > CLASSES_IN_A_LINE).then(|| "...".to_owned());
    named.chain(more).collect::<Vec<_>>().join(", ")
}

fn pin(site: &PinSite) -> String {
    let mut text = format!("{STRONG}held {:.3} ms{STRONG:#}", site.held_ms);
    if site.count > 1 {
        let _ =
            write!(text, " at most; {} times, {:.1} ms in all", count(site.count), site.total_ms);
    }
    if site.still_held > 0 {
        let _ = write!(text, "; {} not released", count(site.still_held));
    }
    if site.collections_delayed > 0 {
        let waited = counted(site.collections_delayed, "collection seems", "collections seem");
        let _ = write!(text, "; {waited} to have waited");
    }
    text
}

fn moves(ledger: &Ledger) -> String {
    if ledger.moves.is_empty() {
        return String::new();
    }
    let mut table = Table::new([">Collections", ">Moves", "Object", "Held by"]).indented(2);
    let mut text = format!("\n{STRONG}Does it move?{STRONG:#}");
    for (holder, name) in
        [(Holder::GlobalRef, "global reference"), (Holder::CriticalSection, "critical section")]
    {
        let sample: Vec<_> = ledger.moves.iter().filter(|it| it.held_by == holder).collect();
        // Only a collection moves objects, so one that lived through none tells nothing.
        let tested = sample.iter().filter(|it| it.collections > 0 || it.moves > 0).count();
        let moved = sample.iter().filter(|it| it.moves > 0).count();
        let _ = match (sample.len(), tested) {
            (0, _) => Ok(()),
            (_, 0) => write!(text, " Under a {name}, none lived through a collection."),
            _ => write!(text, " Under a {name}, {moved} of {tested} moved."),
        };
        for it in sample.into_iter().take(MOVERS) {
            let place = it.stack.first().map(|frame| format!(" from {frame}")).unwrap_or_default();
            let class = it.class.as_deref().unwrap_or("an array").to_owned();
            table.row([count(it.collections), count(it.moves), class, format!("{name}{place}")]);
        }
    }
    format!("{text}\n{table}")
}
