//! The largest structure that no root leads to.

use tenure_analysis::Unrooted;

use crate::commands::heap::words::{self, Page};
use crate::text::{bytes, count};

pub fn describe(page: &mut Page, unrooted: &Unrooted) {
    let heads = match unrooted.count {
        1 => "one".to_owned(),
        many => format!("{} ×", count(many)),
    };
    let (size, class) = (bytes(unrooted.bytes), &unrooted.largest.class);
    page.heading(&format!("No root leads to {size} under {heads} {class}"));
    page.line("   The dump seems to follow a full collection, so this is probably alive, and its root is missing.");
    page.line(&format!("   the largest starts at {}", words::object(&unrooted.largest)));
    page.line("   made of");
    page.add(words::class_table(&unrooted.contents, 5));
}
