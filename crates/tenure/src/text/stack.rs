//! A stack in a few lines of text.

use tenure_profile::{Frame, FrameKind};

use crate::text::{FAINT, printable};

const CALLERS: usize = 3;
/// Of the frames inside the origin, this many are shown at each end.
const ENDS: usize = 6;

/// Innermost first, down to a few callers of `origin`. If that is in a library, the frame that called
/// the library follows. Where Java called the JVM, only the way in is shown.
pub fn stack_text(stack: &[Frame], origin: Option<&Frame>) -> String {
    let has_java = stack.iter().any(|frame| frame.kind == FrameKind::Java);
    let in_jvm = |a: &Frame, b: &Frame| has_java && a.kind == FrameKind::Jvm && b.kind == a.kind;
    let stack: Vec<_> = stack.chunk_by(in_jvm).filter_map(<[Frame]>::last).collect();
    let at = stack.iter().position(|&frame| has_java && Some(frame) == origin);
    let user = at.and_then(|at| (at..stack.len()).find(|&it| stack[it].is_user_of(stack[at])));
    let end = at.unwrap_or(stack.len());
    let is_shown = |index: usize| {
        index < ENDS.min(end)
            || (end.saturating_sub(ENDS)..=end + CALLERS).contains(&index)
            || user.is_some_and(|user| (user - 1..=user).contains(&index))
    };
    let mut text = String::new();
    for (index, frame) in stack.iter().enumerate() {
        let stands_out = has_java && [at, user].contains(&Some(index));
        let style = if stands_out || !has_java { anstyle::Style::new() } else { FAINT };
        if is_shown(index) {
            text += &format!("      {style}at {}{style:#}\n", printable(&frame.to_string()));
        } else if is_shown(index - 1) {
            text += &format!("      {FAINT}...{FAINT:#}\n");
        }
    }
    text
}
