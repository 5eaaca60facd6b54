//! The text about native memory.

use std::fmt::Write;

use tenure_profile::{NativeMemory, origin};

use super::shares;
use crate::text::stack_text;
use crate::text::{STRONG, bytes, counted, percent, printable};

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
    text += &shares("Allocated at", "Blocks", &native.lines, native.unfreed_bytes);
    text += &(shares("Called from", "Blocks", &native.callers, native.unfreed_bytes) + "\n");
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
