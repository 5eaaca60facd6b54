//! A line per stack: frames from the root with `;` between them, the class, a space, the bytes.

use std::collections::BTreeMap;
use std::io::{self, Write};

use crate::Profile;

pub fn write(profile: &Profile, out: &mut impl Write) -> io::Result<()> {
    // The format has no escapes.
    let label =
        |frame: &crate::Frame| frame.to_string().replace(|c: char| c == ';' || c.is_control(), "_");
    let labels: Vec<_> = profile.frames.all.iter().map(label).collect();
    let mut lines = BTreeMap::<Vec<&str>, u64>::new();
    for stack in &profile.stacks {
        let frames = stack.frames.iter().map(|frame| labels[frame.0 as usize].as_str());
        let bytes = lines.entry(frames.collect()).or_default();
        *bytes = bytes.saturating_add(stack.weight.bytes);
    }
    lines.iter().try_for_each(|(frames, bytes)| writeln!(out, "{} {bytes}", frames.join(";")))
}
