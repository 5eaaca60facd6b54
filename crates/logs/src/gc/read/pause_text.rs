//! The message that ends a pause in unified logging. Reading it needs no state, so any thread can.

use super::decorations::Line;
use super::name_and_remarks;
use super::numbers::{last_word, trailing_ms, transition};
use super::pieces::Stamp;

/// With the collector that alone has each. ZGC's debug level has parts of pauses that are also
/// called "Pause", so under other tags than `gc` only these count.
pub const PAUSES: [(&str, Option<&str>); 16] = [
    ("Young", None),
    ("Full", None),
    ("Remark", None),
    ("Initial Mark", None),
    ("Mixed", Some("G1")),
    ("Cleanup", Some("G1")),
    ("Mark Start", Some("ZGC")),
    ("Mark End", Some("ZGC")),
    ("Relocate Start", Some("ZGC")),
    ("Init Mark", Some("Shenandoah")),
    ("Final Mark", Some("Shenandoah")),
    ("Final Evac", Some("Shenandoah")),
    ("Init Update Refs", Some("Shenandoah")),
    ("Final Update Refs", Some("Shenandoah")),
    ("Final Roots", Some("Shenandoah")),
    ("Degenerated GC", Some("Shenandoah")),
];

/// `Pause Young (Normal) (G1 Evacuation Pause) 51M->26M(100M) 20.955ms`
pub struct PauseText<'a> {
    pub stamp: Stamp,
    pub ms: f64,
    /// The heap's use before and after.
    pub sizes: Option<(u64, u64)>,
    pub kind: &'a str,
    pub cause: Option<&'a str>,
    /// A remark says that it collected only the young generation.
    pub young: bool,
    /// It is one of [`PAUSES`].
    pub is_known: bool,
    pub collector: Option<&'static str>,
}

impl<'a> PauseText<'a> {
    pub fn of(line: &Line<'a>) -> Option<PauseText<'a>> {
        let (text, ms) = trailing_ms(line.without_generation().strip_prefix("Pause ")?)?;
        let (title, sizes) = last_word(text);
        let sizes = transition(sizes);
        let (name, remarks) = name_and_remarks(if sizes.is_some() { title } else { text });
        let known = PAUSES.iter().find(|(known, _)| *known == name);
        let (mut kind, mut cause, mut young) = (name, None, false);
        for remark in remarks {
            match remark {
                "Mixed" => kind = "Mixed",
                "Young" => young = true,
                "Normal" | "Concurrent Start" | "Prepare Mixed" | "unload classes" | "Major" => {}
                _ => cause = cause.or(Some(remark)),
            }
        }
        let by_cause = cause.is_some_and(|cause| cause.starts_with("G1 ")).then_some("G1");
        let (is_known, collector) = (known.is_some(), known.and_then(|it| it.1).or(by_cause));
        Some(PauseText { stamp: line.stamp(), ms, sizes, kind, cause, young, is_known, collector })
    }
}
