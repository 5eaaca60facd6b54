//! The thread that threw the `OutOfMemoryError`.

use tenure_diagnosis::{MemoryKind, OutOfMemory};

use super::suspect::row;
use crate::text::{Screen, bytes};

const MAX_FRAMES: usize = 4;

pub fn describe(screen: &mut Screen, failure: &OutOfMemory) {
    let kind = match failure.kind {
        MemoryKind::Heap => "the heap was full",
        MemoryKind::Metaspace => "Metaspace was full",
        MemoryKind::Direct => "direct memory was used up",
        MemoryKind::Threads => "no more threads could start",
        MemoryKind::HugeArrayOrMetaspace => {
            "the heap had room, so it was a huge array or Metaspace"
        }
        MemoryKind::Unknown => "the dump does not tell which memory ran out",
    };
    let thread = &failure.thread;
    let retained = bytes(thread.memory.as_ref().map_or(0, |memory| memory.held.retained));
    let name = &thread.name;
    screen.heading(&format!(
        "Thread \"{name}\" threw the OutOfMemoryError: {kind}. It retains {retained}"
    ));
    // The first frame is the error's constructor.
    let frames = thread.frames.iter().skip(1).map(|it| &it.frame);
    let own = &failure.application_frames;
    let library = frames.take_while(|&frame| own.first() != Some(frame));
    let library = library.take(if own.is_empty() { MAX_FRAMES } else { 1 });
    library.for_each(|frame| row(screen, "in", &frame.to_string()));
    own.iter().take(MAX_FRAMES).for_each(|frame| row(screen, "at", &frame.to_string()));
    row(screen, "request", failure.request.as_deref().unwrap_or_default());
    row(screen, "SQL", failure.sql.as_deref().unwrap_or_default());
}
