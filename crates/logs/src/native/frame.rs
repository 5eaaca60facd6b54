//! One line of a native stack.

use super::hex;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Location {
    /// `[libjvm.so+0x1234]`: from the library's lowest mapping.
    InLibrary { name: String, offset: u64 },
    /// An address in the process.
    Absolute(u64),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NativeFrame {
    /// From 1.
    pub line_number: usize,
    /// The offset in the log just past the line's last visible character.
    pub line_end: usize,
    pub location: Location,
    /// False for the instruction that crashed; every other frame points past a call.
    pub is_return_address: bool,
    /// Of a native memory report, not of a crash.
    pub is_tracked: bool,
    /// Whether the JVM printed a function.
    pub named: bool,
    /// How far into that function, by the JVM's account.
    pub offset_in_function: Option<u64>,
}

/// Follows the log far enough to tell the crashing instruction from return addresses.
#[derive(Default)]
pub(super) struct Stacks {
    top: Top,
    at_problematic_frame: bool,
    /// Where a bare address in brackets is a lock or the like, and no frame.
    in_crash_report: bool,
}

#[derive(Default)]
enum Top {
    /// An excerpt: its first frame is taken for the crash.
    #[default]
    Unknown,
    /// The JVM gave up by itself, or crashed outside native libraries.
    NotNative,
    At(Location),
}

impl Stacks {
    pub fn read(&mut self, line: &str, line_number: usize, line_end: usize) -> Option<NativeFrame> {
        let crash = crash_frame(line);
        if self.at_problematic_frame && !line.trim().is_empty() {
            self.top = crash.as_ref().map_or(Top::NotNative, |(at, _)| Top::At(at.clone()));
            self.at_problematic_frame = false;
        } else if line.contains("Problematic frame:") {
            self.at_problematic_frame = true;
        } else if ["Internal Error (", "Out of Memory Error ("].iter().any(|s| line.contains(s)) {
            self.top = Top::NotNative;
        } else if let (Top::Unknown, Some((at, _))) = (&self.top, &crash) {
            self.top = Top::At(at.clone());
        }
        self.in_crash_report =
            crash.is_some() || (self.in_crash_report && !line.contains("Native Memory Tracking"));
        let tracked = || tracked_frame(line).filter(|_| !self.in_crash_report);
        let is_tracked = crash.is_none();
        let (location, rest) = crash.or_else(tracked)?;
        Some(NativeFrame {
            line_number,
            line_end,
            is_return_address: !matches!(&self.top, Top::At(top) if *top == location),
            is_tracked,
            location,
            named: rest.contains("+0x") && !rest.trim_start().starts_with("in "),
            offset_in_function: offset_in_function(rest),
        })
    }
}

/// `V  [libjvm.so+0x1234]  Name+0x12`, or with `C` for any other library.
fn crash_frame(line: &str) -> Option<(Location, &str)> {
    line.match_indices('[').find_map(|(at, _)| {
        let before = line[..at].trim_end().strip_suffix(['V', 'C'])?;
        if before.ends_with(|c: char| c.is_alphanumeric()) {
            return None;
        }
        let (inside, rest) = line[at + 1..].split_once(']')?;
        let (name, offset) = inside.rsplit_once("+0x")?;
        Some((Location::InLibrary { name: name.to_owned(), offset: hex(offset)? }, rest))
    })
}

/// `[0x00007f0123456789] Name+0x12`. A compiled Java frame's `[0x…+0x…]` and a region's
/// `[0x… - 0x…]` hold more than one number; a thread's line goes on before its bracket.
fn tracked_frame(line: &str) -> Option<(Location, &str)> {
    let (before, after) = line.split_once("[0x")?;
    let (address, rest) = after.split_once(']')?;
    let alone = !before.contains("0x") && matches!(address.len(), 8 | 16);
    Some((Location::Absolute(hex(address).filter(|_| alone)?), rest))
}

/// `None` also where the log was cut in the middle of the number.
fn offset_in_function(rest: &str) -> Option<u64> {
    let (function, digits) = rest.split_once("+0x")?;
    let is_library = function.contains(" in ") || function.starts_with("in ");
    hex(digits.split_once(char::is_whitespace)?.0).filter(|_| !is_library)
}
