//! A line per stack: frames from the root with `;` between them, a space, the weight.

use std::collections::BTreeMap;
use std::io::{self, Write};

use crate::{Profile, View};

pub fn write(profile: &Profile, out: &mut impl Write) -> io::Result<()> {
    // The format has no escapes.
    let label =
        |frame: &crate::Frame| frame.to_string().replace(|c: char| c == ';' || c.is_control(), "_");
    let labels: Vec<_> = profile.frames.all.iter().map(label).collect();
    // Tools add up all lines, so a block may stand on only one.
    let has = |view| profile.graphs.iter().any(|graph| graph.view == view);
    let twice = (has(View::Native) && has(View::NativeLeaks)).then_some(if profile.live {
        View::Native
    } else {
        View::NativeLeaks
    });
    let graphs: Vec<_> = profile.graphs.iter().filter(|graph| Some(graph.view) != twice).collect();
    for graph in &graphs {
        let root =
            if graphs.len() > 1 { format!("[{}];", graph.view.name()) } else { String::new() };
        let mut lines = BTreeMap::<Vec<&str>, u64>::new();
        for stack in &graph.stacks {
            let frames = stack.frames.iter().map(|frame| labels[frame.0 as usize].as_str());
            let weight = lines.entry(frames.collect()).or_default();
            *weight = weight.saturating_add(stack.weight.bytes);
        }
        for (frames, weight) in lines {
            writeln!(out, "{root}{} {weight}", frames.join(";"))?;
        }
    }
    Ok(())
}
