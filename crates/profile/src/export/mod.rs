//! The formats that a profile is written in.

mod collapsed;
mod html;
mod pprof;
mod svg;

use std::io::{self, Write};
use std::path::Path;

use crate::{FrameKind, Profile};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Html,
    Svg,
    Collapsed,
    Pprof,
}

impl Format {
    /// The format that a file's name asks for.
    pub fn of(path: &Path) -> Option<Format> {
        let name = path.file_name()?.to_string_lossy().to_lowercase();
        let endings = [
            (".html", Format::Html),
            (".svg", Format::Svg),
            (".collapsed", Format::Collapsed),
            (".folded", Format::Collapsed),
            (".pb.gz", Format::Pprof),
            (".pprof", Format::Pprof),
        ];
        endings.into_iter().find(|(ending, _)| name.ends_with(ending)).map(|(_, format)| format)
    }
}

impl Profile {
    pub fn write(&self, format: Format, out: impl Write) -> io::Result<()> {
        let mut out = io::BufWriter::new(out);
        match format {
            Format::Html => html::write(self, &mut out),
            Format::Svg => svg::write(self, &mut out),
            Format::Collapsed => collapsed::write(self, &mut out),
            Format::Pprof => pprof::write(self, &mut out),
        }?;
        out.flush()
    }
}

/// The kinds that occur in a profile, with their names and colours. Black text must read on each.
fn legend(profile: &Profile) -> Vec<(FrameKind, &'static str, &'static str)> {
    let all = [
        (FrameKind::Java, "Java", "#8fd694"),
        (FrameKind::Field, "field or root", "#8fd694"),
        (FrameKind::Native, "C", "#f4978e"),
        (FrameKind::Jvm, "JVM", "#ecd974"),
        (FrameKind::InTlab, "object in a TLAB", "#86cfe8"),
        (FrameKind::OutsideTlab, "object outside", "#c7a5ee"),
        (FrameKind::Class, "object", "#a9b8e6"),
        (FrameKind::WeaklyHeld, "weakly held object", "#d5dcf3"),
        (FrameKind::Request, "request", "#f7c59f"),
        (FrameKind::Thread, "thread", "#d9c7b0"),
        (FrameKind::Gap, "missing frames", "#cccccc"),
    ];
    let occurs = |kind| profile.frames.all.iter().any(|frame| frame.kind == kind);
    all.into_iter().filter(|&(kind, ..)| occurs(kind)).collect()
}

/// Text for XML and HTML. XML cannot hold most control characters in any form.
fn escaped(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '&' => out.push_str("&amp;"),
            '<' => out.push_str("&lt;"),
            '>' => out.push_str("&gt;"),
            '\0'..' ' | '\u{fffe}' | '\u{ffff}' => out.extend(character.escape_default()),
            _ => out.push(character),
        }
    }
    out
}
