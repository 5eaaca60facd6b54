//! The messages of `-Xlog:gc*`, JDK 9 and later.

use std::sync::{Arc, LazyLock};

use rustc_hash::FxHashSet;

use super::decorations::{self, Line};
use super::numbers::{last_word, size, trailing_ms, transition, worker_average};
use super::pause_text::{PAUSES, PauseText};
use super::{Sink, name_and_remarks, shenandoah};
use crate::gc::{HeapSample, Pause, Phase, Reach};

/// How the messages under plain `gc` begin that hold nothing we use.
const REMARKS: &str = "Trigger|Cancel|Heuristics|Min heap|Using|Initializ|To-space exhausted|\
    Attempting|Failed to allocate|Soft Max|Consider -XX|Periodic GC|Upgrad|Degenerated GC|\
    Terminating|Coalescing|Free|Good progress|Bad progress|Uncommit|Clearing|Heap|Safepointing|\
    Allocation Throttle|Evacuation Reserve";

/// The tags after `gc` whose lines are detail.
const DETAIL_TAGS: &str = "start|heap|phases|cpu|task|metaspace|marking|init|stats|ergo|age|ref|\
    reloc|load|mmu|nmethod|free|exit|alloc|thread|stringtable|stringdedup|remset|humongous|\
    region|plab|tlab|ihop|refine|verify|promotion|jni|cds|director|barrier|workgang|periodic|\
    classhisto|compaction|scavenge|sweep|survivor|liveness|freelist|state|metadata|bot|arguments";

#[derive(Default)]
pub struct Parser {
    /// Of the pause in progress, which is logged after them.
    phases: Vec<Phase>,
    phases_of: Option<u32>,
    /// An old collection has ended; the next young one shows what it left.
    old_collected: bool,
    /// From ZGC's tables since its last sample.
    reclaimed: Option<u64>,
    live: Vec<(Option<u32>, u64)>,
    lacks_tables: bool,
    shenandoah: shenandoah::Cycle,
    /// The pauses that began and have not ended.
    announced: Vec<Announcement>,
}

struct Announcement {
    id: Option<u32>,
    kind: Arc<str>,
    file: Arc<str>,
    line: u64,
}

impl Parser {
    pub fn read(&mut self, text: &str, line: &Line<'_>, sink: &mut Sink) {
        if let Some(collector) = decorations::collector(line.message) {
            sink.collector(collector);
            sink.pieces.start_jvm();
        }
        if line.id.is_none() || sink.pieces.is_fresh() {
            sink.pieces.observe(line.stamp());
        }
        sink.log.mentions_collections |= line.id.is_some();
        if !self.understand(line, sink) && !line.verbose {
            sink.unknown(sink.line, text);
        }
    }

    /// Comes after the timeline is put together, since a pause may end in the next rotated file.
    pub fn finish(self, sink: &mut Sink) {
        if self.lacks_tables {
            let warning = "the allocation rate leaves out what was allocated during ZGC's cycles, \
                           and its pauses are only logged with -Xlog:gc*";
            sink.log.warnings.push(warning.to_owned());
        }
        if self.announced.is_empty() {
            return;
        }
        // Since JDK 11, a mixed collection is announced as a young one.
        let young = sink.name("Young");
        let pauses = sink.log.timeline.pauses.iter();
        let ended: FxHashSet<_> = pauses
            .map(|pause| {
                (pause.id, if &*pause.kind == "Mixed" { &young } else { &pause.kind }.clone())
            })
            .collect();
        for Announcement { id, kind, file, line } in self.announced {
            let text = format!("Pause {kind} begins here, and never ends");
            if !ended.contains(&(id, if &*kind == "Mixed" { young.clone() } else { kind })) {
                sink.unknown_in(&file, line, &text);
            }
        }
    }

    fn announce(&mut self, id: Option<u32>, pause: &str, sink: &mut Sink) {
        let kind = name_and_remarks(pause).0;
        if PAUSES.iter().any(|(known, _)| *known == kind) {
            let (kind, file) = (sink.name(kind), sink.file.clone());
            self.announced.push(Announcement { id, kind, file, line: sink.line });
        }
    }

    fn understand(&mut self, line: &Line<'_>, sink: &mut Sink) -> bool {
        let message = line.without_generation();
        let (main, phases, heap) = match line.tags {
            None => (true, true, true),
            Some("") => (true, false, false),
            Some("phases") => (false, true, false),
            Some("heap") => (false, false, true),
            Some(tags) => {
                match (tags, message.strip_prefix("Pause ")) {
                    ("start", Some(pause)) => self.announce(line.id, pause, sink),
                    ("ergo", _) => self.shenandoah.detail(message),
                    _ => {}
                }
                static KNOWN: LazyLock<FxHashSet<&str>> =
                    LazyLock::new(|| DETAIL_TAGS.split('|').collect());
                return KNOWN
                    .contains(&tags[..tags.bytes().position(|b| b == b',').unwrap_or(tags.len())]);
            }
        };
        if let Some(pause) = message.strip_prefix("Pause ").filter(|_| main || phases) {
            // Without tags, only the missing time tells the line that announces a pause.
            if line.tags.is_none() && !pause.contains('>') && trailing_ms(pause).is_none() {
                self.announce(line.id, pause, sink);
                return true;
            }
            if main {
                self.announced.pop_if(|start| start.id == line.id);
            }
            return self.pause(line, sink).is_some();
        }
        if line.tags.is_none() {
            self.shenandoah.detail(message);
        }
        if message.starts_with("Concurrent ") {
            self.concurrent(line, message, sink);
            return true;
        }
        if main && self.zgc_event(line, message, sink) {
            return true;
        }
        if heap {
            self.heap_detail(line.id, message, sink);
        }
        if phases {
            self.phase(line.id, message, sink);
        }
        line.tags != Some("") || REMARKS.split('|').any(|start| message.starts_with(start))
    }

    fn pause(&mut self, line: &Line<'_>, sink: &mut Sink) -> Option<()> {
        let PauseText { stamp, mut ms, sizes, kind, cause, young, is_known, collector } =
            *line.pause.as_ref()?;
        if !is_known && (line.tags != Some("") || kind.contains('>')) {
            return (line.tags != Some("")).then_some(());
        }
        collector.iter().for_each(|name| sink.collector(name));
        let mut reach = self.reach(kind, cause, young, sizes.is_some());
        let end_s = sink.pieces.pause_time(stamp);
        let start_s = end_s - ms / 1000.0;
        let piece = sink.pieces.current();
        self.shenandoah.pause(kind, cause, piece);
        // Before JDK 13, Serial and CMS log a full collection inside the young one that failed.
        if let Some(inner) = piece.pauses.last()
            && inner.id > line.id
            && (&*inner.kind, kind) == ("Full", "Young")
            && inner.ms <= ms
        {
            ms = ((ms - inner.ms) * 1000.0).round() / 1000.0;
            piece.heap.pop();
            reach = Reach::Whole;
        }
        piece.heap.extend(sizes.map(|sizes| sample(end_s, sizes, reach)));
        let phases = self.phases.drain(..).filter(|_| self.phases_of == line.id).collect();
        let (kind, cause) = (sink.name(kind), cause.map(|cause| sink.name(cause)));
        sink.pieces.add(Pause { at_s: start_s, ms, kind, cause, id: line.id, phases });
        Some(())
    }

    fn reach(&mut self, kind: &str, cause: Option<&str>, young: bool, sized: bool) -> Reach {
        let evacuates = matches!(kind, "Young") || (kind == "Initial Mark" && cause.is_some());
        let reach = match kind {
            "Degenerated GC" if young => Reach::Young,
            "Full" | "Degenerated GC" => Reach::Whole,
            "Mixed" => Reach::SomeOld,
            _ if evacuates && self.old_collected => Reach::SomeOld,
            _ if evacuates => Reach::Young,
            _ => Reach::Nothing,
        };
        self.old_collected = sized && kind == "Cleanup";
        reach
    }

    fn concurrent(&mut self, line: &Line<'_>, message: &str, sink: &mut Sink) {
        let cycles = &mut sink.pieces.current().cycles;
        cycles.extend(line.id.filter(|id| cycles.last() != Some(id)));
        let Some((text, _)) = trailing_ms(message) else { return };
        self.old_collected |= text == "Concurrent Sweep";
        let Some(sizes) = transition(last_word(text).1) else { return };
        let at_s = sink.pieces.observe(line.stamp());
        self.shenandoah.concurrent(text, at_s, sizes, sink.pieces.current());
    }

    /// A stall, or the start or end of a cycle: `Major Collection (Warmup) 12M(25%)->18M(38%)`.
    fn zgc_event(&mut self, line: &Line<'_>, message: &str, sink: &mut Sink) -> bool {
        if message.starts_with("Allocation Stall") || message.starts_with("Relocation Stall") {
            return trailing_ms(message).map(|(_, ms)| sink.log.timeline.stalls.push(ms)).is_some();
        }
        let reach = match message.split_at_checked(16).map(|(start, _)| start) {
            Some("Garbage Collecti" | "Major Collection") => Reach::Whole,
            Some("Minor Collection") => Reach::Nothing,
            _ => return false,
        };
        sink.collector("ZGC");
        let Some(sizes) = message.rsplit(' ').take(2).find_map(transition) else { return true };
        let mut sample = sample(sink.pieces.observe(line.stamp()), sizes, reach);
        self.lacks_tables |= self.reclaimed.is_none() && sink.pieces.current().pauses.is_empty();
        sample.freed = self.reclaimed.take().or(sample.freed);
        // A major collection may go over the young generation twice; the old one comes last.
        let own = self.live.iter().rev().filter(|(id, _)| *id == line.id);
        sample.live = own.take(2).map(|&(_, bytes)| bytes).reduce(u64::saturating_add);
        self.live.retain(|(id, _)| *id != line.id);
        sink.pieces.current().heap.push(sample);
        true
    }

    fn heap_detail(&mut self, id: Option<u32>, message: &str, sink: &mut Sink) {
        let last_size = |row: &str| row.split_ascii_whitespace().rev().find_map(size);
        if let Some(bytes) = message.strip_prefix("Reclaimed:").and_then(last_size) {
            self.reclaimed = Some(bytes.saturating_add(self.reclaimed.unwrap_or(0)));
        } else if let Some(row) = message.strip_prefix("Live:") {
            // The first figure is the one at the end of marking. Few cycles overlap.
            self.live.drain(..self.live.len().saturating_sub(8));
            self.live.extend(row.split_whitespace().find_map(size).map(|bytes| (id, bytes)));
        } else if message.starts_with("DefNew:") {
            sink.collector("Serial");
        } else if message.starts_with("PSYoungGen:") {
            sink.collector("Parallel");
        }
    }

    /// `Evacuate Collection Set: 20.3ms`, `Phase 1: Mark live objects 14.039ms`
    fn phase(&mut self, id: Option<u32>, message: &str, sink: &mut Sink) {
        let timed = trailing_ms(message).or_else(|| worker_average(message));
        let Some((name, ms)) = timed.filter(|_| id.is_some()) else { return };
        if std::mem::replace(&mut self.phases_of, id) != id {
            self.phases.clear();
        }
        self.phases.push(Phase { name: sink.name(name.strip_suffix(':').unwrap_or(name)), ms });
    }
}

pub fn sample(at_s: f64, (before, after): (u64, u64), reach: Reach) -> HeapSample {
    HeapSample { freed: Some(before.saturating_sub(after)), ..HeapSample::new(at_s, after, reach) }
}
