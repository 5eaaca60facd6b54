//! Threads that are a suspect by their number, and what some threads are doing.

use itertools::Itertools;
use rustc_hash::FxHashMap;
use tenure_analysis::{HeapText, Inspector, names};
use tenure_heap::{Frame, Object};
use tenure_words::count;

const MIN_THREADS: usize = 100;
/// One pool may well have hundreds of idle workers.
const MIN_IDLE_WORKERS: usize = 1000;
/// So many threads of a family are asked what they run.
const ASKED: usize = 64;

/// Threads with like names, in the same method of the application or in none.
pub struct Family<'h> {
    pub threads: Vec<Object>,
    pub name: HeapText,
    pub frame: Option<&'h Frame>,
    /// The class of which each runs an object of its own, where no object is common to them.
    pub runs: Option<&'h str>,
    pub is_virtual: bool,
}

#[derive(Default)]
pub struct Families<'h> {
    pub all: Vec<Family<'h>>,
    of_thread: FxHashMap<Object, usize>,
}

impl<'h> Families<'h> {
    pub fn new(inspector: &Inspector<'h>) -> Self {
        let mut families = Families::default();
        if inspector.heap.threads().len() < MIN_THREADS {
            return families;
        }
        let function = |thread| own_frame(inspector, thread).map(|frame| &frame.function);
        let keyed =
            inspector.name_patterns().into_iter().map(|(it, name)| ((name, function(it)), it));
        for ((name, _), threads) in keyed.into_group_map().into_iter().sorted() {
            let asked = &threads[..threads.len().min(ASKED)];
            let receivers = asked.iter().map(|&it| receivers(inspector, it)).collect_vec();
            let shared = crate::commonest(receivers.iter().flatten());
            let is_one_pool = shared.is_some_and(|(_, threads)| 2 * threads > asked.len());
            let frames = asked.iter().filter_map(|&it| own_frame(inspector, it));
            let frame = crate::commonest(frames).map(|(frame, _)| frame);
            let blockers = asked.iter().filter(|&&it| takes_from_queue(inspector, it));
            let queue =
                crate::commonest(blockers.filter_map(|&it| inspector.field(it, "parkBlocker")));
            let is_one_queue = queue.is_some_and(|(_, threads)| 2 * threads > asked.len());
            let is_idle = is_one_queue || (is_one_pool && frame.is_none());
            if threads.len() < if is_idle { MIN_IDLE_WORKERS } else { MIN_THREADS } {
                continue;
            }
            let own = receivers[0].iter().map(|&it| inspector.class(it).name.as_str());
            let subclass = Some(inspector.class(threads[0]).name.as_str())
                .filter(|&it| it != "java.lang.Thread");
            // A subclass with its own `run` is the task itself.
            let outermost =
                inspector.thread(threads[0]).and_then(|it| inspector.heap.frames(it).last());
            let is_task =
                |class: &&str| outermost.is_some_and(|it| names::package(&it.function) == *class);
            let runs = subclass.filter(is_task).or(own.min_by_key(|class| class.contains('$')));
            let runs = runs.filter(|_| !is_one_pool);
            let class = inspector.heap.class_of(threads[0]);
            let is_virtual = inspector.heap.classes().extends(class, "java.lang.BaseVirtualThread");
            families.of_thread.extend(threads.iter().map(|&it| (it, families.all.len())));
            families.all.push(Family { threads, name, frame, runs, is_virtual });
        }
        families
    }

    pub fn of(&self, thread: Object) -> Option<usize> {
        self.of_thread.get(&thread).copied()
    }
}

/// Whether the thread waits for work.
fn takes_from_queue(inspector: &Inspector, thread: Object) -> bool {
    let mut frames = inspector.thread(thread).into_iter().flat_map(|it| inspector.heap.frames(it));
    frames.any(|frame| {
        frame.function.starts_with("java.util.concurrent.")
            && ["Queue.take", "Queue.poll", "Deque.takeFirst"]
                .iter()
                .any(|it| frame.function.ends_with(it))
    })
}

/// The application's innermost frame.
pub fn own_frame<'h>(inspector: &Inspector<'h>, thread: Object) -> Option<&'h Frame> {
    let mut frames = inspector.heap.frames(inspector.thread(thread)?);
    frames.find(|frame| inspector.application().has_frame(frame))
}

/// The objects whose methods the outermost frames run, the outermost first: the thread's task or pool.
fn receivers(inspector: &Inspector, object: Object) -> Vec<Object> {
    const OUTERMOST_FRAMES: usize = 5;
    let (heap, Some(thread)) = (inspector.heap, inspector.thread(object)) else {
        return Vec::new();
    };
    let depth = heap.frames(thread).len();
    let outer = thread.locals.iter().filter_map(|&(_, id, frame)| Some((frame?, heap.find(id)?)));
    let outer =
        outer.filter(|&(frame, it)| it != object && frame as usize + OUTERMOST_FRAMES >= depth);
    let is_receiver = |&(frame, it): &(u32, Object)| {
        let class = inspector.frame(object, Some(frame)).map(|it| names::package(&it.function));
        class.is_some_and(|class| heap.classes().extends(heap.class_of(it), class))
    };
    outer.filter(is_receiver).sorted().rev().map(|(_, it)| it).unique().collect()
}

/// `MailService.smtp (App.java:8)`
pub fn place(frame: &Frame) -> String {
    let source =
        frame.file.as_ref().zip(frame.line).map(|(file, line)| format!(" ({file}:{line})"));
    names::simple_member(&frame.function) + &source.unwrap_or_default()
}

/// What a thread does, in a word that follows "is".
pub fn activity(inspector: &Inspector, thread: Object) -> &'static str {
    let top = inspector.thread(thread).and_then(|it| inspector.heap.frames(it).next());
    match inspector.dumped_state(thread) {
        _ if top.is_some_and(|it| it.function.starts_with("java.lang.Thread.sleep")) => "asleep",
        Some("BLOCKED") => "blocked",
        Some("RUNNABLE") => "busy",
        _ => "waiting",
    }
}

/// `all 4 workers are asleep in MailService.smtp (App.java:8)`, if any is in the application's code.
pub fn doing(inspector: &Inspector, workers: &[Object]) -> Option<String> {
    let at =
        workers.iter().filter_map(|&it| Some((activity(inspector, it), own_frame(inspector, it)?)));
    let ((activity, frame), alike) = crate::commonest(at)?;
    let who = match (alike as u64, workers.len() as u64) {
        (1, 1) => "its only worker is".to_owned(),
        (1, all) => format!("1 of its {} workers is", count(all)),
        (some, all) if some == all => format!("all {} workers are", count(all)),
        (some, all) => format!("{} of its {} workers are", count(some), count(all)),
    };
    Some(format!("{who} {activity} in {}", place(frame)))
}
