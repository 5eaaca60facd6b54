//! The text about native memory.

use std::fmt::Write;

use tenure_profile::{NativeMemory, origin};

use crate::text::stack_text;
use crate::text::{STRONG, Table, bytes, count, counted, percent, printable};

/// `interval` is the mean bytes between samples, where that is known.
pub fn text(native: &NativeMemory, interval: Option<u64>) -> String {
    if !native.recorded {
        return String::new();
    }
    let mut text = format!(
        "\n{STRONG}Native memory: {} not freed{STRONG:#} of {} allocated, estimated from {}{}\n",
        bytes(native.unfreed_bytes),
        bytes(native.allocated_bytes),
        counted(native.samples, "sample", "samples"),
        interval.map(|it| format!(" at one per {}", bytes(it))).unwrap_or_default(),
    );
    if native.leaks.is_empty() {
        return text;
    }
    let mut table =
        Table::new([">Bytes", ">Share", ">Blocks", ">Samples", "Called from"]).indented(2);
    for it in &native.callers {
        let share = percent(it.bytes, native.unfreed_bytes);
        table.row([
            bytes(it.bytes),
            share,
            it.objects.map(count).unwrap_or_default(),
            count(it.samples),
            it.name.clone(),
        ]);
    }
    let _ = writeln!(text, "{table}");
    for (number, leak) in (1..).zip(&native.leaks) {
        let _ = write!(
            text,
            "{number:>3}. {STRONG}{}{STRONG:#} ({}) from {}, {}, {:.1} to {:.1} s old\n{}",
            bytes(leak.bytes),
            percent(leak.bytes, native.unfreed_bytes),
            printable(&leak.function),
            counted(leak.samples, "sample", "samples"),
            leak.newest_s,
            leak.oldest_s,
            stack_text(&leak.stack, origin(&leak.stack)),
        );
    }
    text
}
