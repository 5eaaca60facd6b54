//! The interactive flame graph: one page that needs no network.

use std::io::{self, Write};

use serde_json::json;

use super::{escaped, legend};
use crate::Profile;

const PAGE: &str = include_str!("../../web/flame.html");
const SCRIPT: &str = include_str!("../../web/flame.js");

pub fn write(profile: &Profile, out: &mut impl Write) -> io::Result<()> {
    // The title is ours and the data goes in last, so nothing in a name is taken for a marker.
    let page =
        PAGE.replace("/*script*/", SCRIPT).replace("/*title*/", &escaped(profile.graphs[0].title));
    // Without `<`, no name can end the element that holds the data.
    let data = data(profile).replace('<', "\\u003c");
    out.write_all(page.replace("/*data*/", &data).as_bytes())
}

/// The `Data` type of flame.js.
fn data(profile: &Profile) -> String {
    let legend = legend(profile);
    let kinds = legend.iter().map(|(_, name, colour)| json!({ "name": name, "colour": colour }));
    let frames = profile.frames.all.iter().map(|frame| {
        let kind = legend.iter().position(|&(kind, ..)| kind == frame.kind);
        json!([frame.function, frame.place().unwrap_or_default(), kind])
    });
    let views = profile.graphs.iter().map(|graph| {
        json!({ "title": graph.title, "unit": graph.view.unit(), "sampled": graph.view.is_sampled() })
    });
    let head = json!({
        "subtitle": profile.subtitle,
        "warnings": profile.warnings,
        "kinds": kinds.collect::<Vec<_>>(),
        "frames": frames.collect::<Vec<_>>(),
        "views": views.collect::<Vec<_>>(),
    });
    // Millions of numbers would be large as values.
    let trees = profile.graphs.iter().map(|graph| {
        let nodes = graph.tree().into_iter().flat_map(|node| {
            [node.depth as u64, node.frame.0.into(), node.weight.bytes, node.weight.samples]
        });
        serde_json::to_string(&nodes.collect::<Vec<_>>()).unwrap_or_default()
    });
    format!("[{head},{}]", trees.collect::<Vec<_>>().join(","))
}
