//! What the thread that threw an `OutOfMemoryError` was short of, and what it was working on.

use schemars::JsonSchema;
use serde::Serialize;
use tenure_analysis::threads::Thread;
use tenure_heap::{Frame, Object};

use crate::Diagnosis;

const MAX_FRAMES: usize = 8;
/// The error comes from one of so many innermost frames.
const THROWING_FRAMES: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum MemoryKind {
    Heap,
    Metaspace,
    Direct,
    Threads,
    /// The heap had room, so it was one of these.
    HugeArrayOrMetaspace,
    /// Neither the frames nor the size of the heap tell.
    Unknown,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct OutOfMemory {
    #[serde(flatten)]
    pub thread: Thread,
    pub kind: MemoryKind,
    /// The innermost of the application's own.
    pub application_frames: Vec<Frame>,
    /// The URL of the request that the thread served.
    pub request: Option<String>,
    /// The statement that is nearest to its innermost frames.
    pub sql: Option<String>,
}

impl Diagnosis<'_, '_> {
    pub fn out_of_memory(&self) -> Option<OutOfMemory> {
        let thread = self.inspector.out_of_memory_thread()?;
        let object = self.heap.find(thread.id)?;
        let frames = thread.frames.iter().map(|it| &it.frame);
        let own = frames.filter(|frame| self.inspector.application().has_frame(frame));
        let work = self.work_of(object);
        Some(OutOfMemory {
            kind: self.memory_kind(object),
            application_frames: own.take(MAX_FRAMES).cloned().collect(),
            request: work.request,
            sql: work.sql,
            thread,
        })
    }

    /// The JVM dumps before it makes the error, so the dump has no message to read.
    fn memory_kind(&self, thread: Object) -> MemoryKind {
        let frames = self.inspector.thread(thread).into_iter().flat_map(|it| self.heap.frames(it));
        let by_frame =
            frames.take(THROWING_FRAMES).find_map(|frame| match frame.function.as_str() {
                "java.nio.Bits.reserveMemory" => Some(MemoryKind::Direct),
                "java.lang.Thread.start0" => Some(MemoryKind::Threads),
                function if frame.native && function.contains(".define") => {
                    Some(MemoryKind::Metaspace)
                }
                _ => None,
            });
        let has_many_loaders = self.loaders.families.iter().any(|family| family.is_numerous());
        match (by_frame, self.had_room()) {
            (Some(MemoryKind::Metaspace), Some(false)) => MemoryKind::Heap,
            (Some(kind), _) => kind,
            (None, Some(true)) if has_many_loaders => MemoryKind::Metaspace,
            (None, Some(true)) => MemoryKind::HugeArrayOrMetaspace,
            (None, Some(false)) => MemoryKind::Heap,
            (None, None) => MemoryKind::Unknown,
        }
    }

    /// Whether under a third of the largest heap was in use; doubling an array fails only above that.
    ///
    /// The JDK keeps that size as its limit on direct memory, unless an option set another.
    fn had_room(&self) -> Option<bool> {
        let classes = self.heap.classes();
        let vm =
            classes.system("jdk.internal.misc.VM").or_else(|| classes.system("sun.misc.VM"))?;
        let properties = self.heap.find(vm.static_value("savedProps")?.as_id()?)?;
        let is = |item: tenure_analysis::Item, wanted: &str| {
            let text = item.object().and_then(|it| self.inspector.heap_text(it, 64));
            text.is_some_and(|text| text.satisfies(|it| it == wanted))
        };
        let mut entries = self.inspector.entries(properties);
        let is_set =
            entries.any(|it| is(it.key, "sun.nio.MaxDirectMemorySize") && !is(it.value, "-1"));
        let largest = u64::try_from(vm.static_value("directMemory")?.as_integer()?).ok();
        Some(self.heap.reachable_total() < largest.filter(|&size| size > 0 && !is_set)? / 3)
    }
}
