//! The largest structure that no root leads to.

use tenure_analysis::Unrooted;

use crate::text::{Screen, bytes, count, objects};

pub fn describe(screen: &mut Screen, unrooted: &Unrooted) {
    let heads = match unrooted.count {
        1 => "one".to_owned(),
        many => format!("{} ×", count(many)),
    };
    let (size, class) = (bytes(unrooted.bytes), &unrooted.largest.class);
    screen.heading(&format!("No root leads to {size} under {heads} {class}"));
    screen.line("   The dump seems to follow a full collection, so this is probably alive, and its root is missing.");
    screen.line(&format!("   the largest starts at {}", objects::object(&unrooted.largest)));
    screen.line("   made of");
    screen.add(objects::class_table(&unrooted.contents, 5));
}
