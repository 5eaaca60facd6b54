//! Everything that a heap dump holds: the threads, the roots, and the objects that they reach.

use rustc_hash::FxHashSet;
use tenure_vmstructs::{Address, Result};

use crate::collector::Movement;
use crate::stack::Unwinder;
use crate::trace::{Findings, Tracer, Walker};
use crate::{Heap, LocalKind, Marks, Progress, Root, RootKind, Thread, Threads, roots};

pub struct Survey {
    pub threads: Threads,
    pub roots: Vec<Root>,
    pub marks: Marks,
    /// Why something is missing.
    pub partial: Vec<String>,
    pub warnings: Vec<String>,
    virtual_threads: Vec<Address>,
}

impl Survey {
    /// `with_garbage` adds the objects that nothing reaches, where the heap can be walked.
    pub fn take(heap: &Heap, with_garbage: bool, progress: Progress) -> Result<Survey> {
        let mut threads = Threads::read(heap)?;
        let (roots, missing_roots) = global_roots(heap, &threads)?;
        let tracer = Tracer::new(heap, &threads.stacks, progress);
        let locals = || threads.list.iter().flat_map(|thread| &thread.locals);
        let starts = (roots.iter().map(|root| root.object))
            .chain(threads.list.iter().map(|thread| thread.object))
            .chain(locals().filter(|local| local.is_certain).map(|local| local.object))
            .chain(class_members(heap));
        let mut findings = tracer.trace(starts);

        // A guess may be a stale address, so what lies behind it is not counted as damage.
        let walker = Walker { heap, marks: &tracer.marks, gaps: &threads.gaps };
        let mut cursor = heap.cursor();
        let guesses: FxHashSet<_> =
            locals().filter(|local| !local.is_certain).map(|local| local.object).collect();
        let guesses =
            guesses.into_iter().filter(|&guess| walker.could_start_object(&mut cursor, guess));
        findings.virtual_threads.extend(tracer.trace(guesses).virtual_threads);
        let marks = tracer.marks;
        for thread in &mut threads.list {
            thread.locals.retain(|local| marks.is_traced(local.object));
        }

        let mut partial: Vec<_> =
            threads.partial.iter().cloned().chain(losses(&findings)).collect();
        partial.extend(missing_roots.map(|what| format!("{what} could not be read")));
        let walker = Walker { heap, marks: &marks, gaps: &threads.gaps };
        let warnings =
            with_garbage.then(|| add_garbage(&walker, progress)).flatten().into_iter().collect();
        let mounted: FxHashSet<_> = threads.list.iter().map(|thread| thread.object).collect();
        let mut virtual_threads = findings.virtual_threads;
        virtual_threads.retain(|thread| !mounted.contains(thread));
        virtual_threads.sort_unstable();
        Ok(Survey { threads, roots, marks, partial, warnings, virtual_threads })
    }

    /// The virtual threads that nothing runs at present. There may be millions.
    pub fn unmounted<'s>(&'s self, heap: &'s Heap) -> impl Iterator<Item = Thread> + 's {
        let mut unwinder = Unwinder::new(heap, &self.threads.stacks);
        self.virtual_threads.iter().filter_map(move |&object| {
            let mut thread = self.threads.unmounted(&mut unwinder, object)?;
            thread.locals.retain(|local| self.marks.is_traced(local.object));
            Some(thread)
        })
    }
}

fn global_roots(heap: &Heap, threads: &Threads) -> Result<(Vec<Root>, Option<&'static str>)> {
    let cursor = &mut heap.cursor();
    let (mut roots, missing) = roots::globals(cursor, &threads.stacks.handles)?;
    // The VM's handles on its threads say no more than the thread roots do.
    let running: FxHashSet<_> = threads.list.iter().map(|thread| thread.object).collect();
    roots.retain(|root| root.kind != RootKind::Internal || !running.contains(&root.object));
    roots.extend(roots::boot_classes(heap));

    let monitors = &threads.monitors;
    let locals = threads.list.iter().flat_map(|thread| &thread.locals);
    let in_frames = locals.filter(|local| local.kind == LocalKind::Monitor && local.is_certain);
    let owned = threads.inflated.iter().filter_map(|&monitor| {
        monitors.owner(cursor, monitor).and_then(|_| monitors.object(cursor, monitor))
    });
    let locked = in_frames.map(|local| local.object).chain(owned);
    roots.extend(locked.map(|object| Root { kind: RootKind::Monitor, object }));
    roots.sort_unstable();
    roots.dedup();
    Ok((roots, missing))
}

/// Every loaded class is written, so what it holds is too, even if its loader is garbage.
fn class_members(heap: &Heap) -> Vec<Address> {
    let mut cursor = heap.cursor();
    let mut members = Vec::new();
    for class in heap.classes() {
        members.extend([class.mirror, cursor.handle(class.resolved_references)]);
        let statics =
            class.fields.iter().filter(|field| field.is_static && field.primitive_size().is_none());
        members.extend(statics.filter_map(|field| cursor.value(class.mirror, field)).map(Address));
    }
    members
}

fn losses(findings: &Findings) -> impl Iterator<Item = String> {
    let losses = [
        (findings.unreadable, "objects whose memory is missing"),
        (findings.invalid, "references that lead to no object"),
    ];
    losses
        .into_iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, what)| format!("{what}: {count}"))
}

/// Returns a warning if garbage was left out.
fn add_garbage(walker: &Walker, progress: Progress) -> Option<String> {
    match walker.heap.references.movement {
        Movement::None => Some(walker.mark_garbage(progress))
            .filter(|&lost| lost > 0)
            .map(|lost| format!("{lost} bytes of garbage could not be walked, and are left out")),
        Movement::Forwarded(_) => {
            Some("garbage is left out: the collector was moving objects".to_owned())
        }
        Movement::Coloured(_) => {
            Some("garbage is left out: ZGC's heap cannot be walked".to_owned())
        }
    }
}
