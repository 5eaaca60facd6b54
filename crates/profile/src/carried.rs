//! The stacks that a heap dump carries, with their names.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;
use schemars::JsonSchema;
use serde::Serialize;
use tenure_recording::{End, Reader, Record, StackId};
use tenure_symbols::Search;

use crate::frame::FrameIndex;
use crate::sites::{self, innermost_shared};
use crate::{Frame, FrameKind, Recording};

/// A result shows this many of a stack's innermost frames.
const MAX_FRAMES: usize = 48;

#[derive(Default)]
pub struct CarriedStacks {
    recording: Recording,
    places: FxHashMap<StackId, usize>,
}

/// A place in the program, and how it was reached.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct Origin {
    /// The frame of `stack` that tells most. None if the stack is not known.
    pub frame: Option<Frame>,
    /// Innermost first.
    pub stack: Vec<Frame>,
}

impl CarriedStacks {
    /// `buffer` is a recording without an end. What follows any damage is left out.
    pub fn read(buffer: &[u8], search: &Search) -> CarriedStacks {
        let Ok(mut reader) = Reader::new(buffer) else { return CarriedStacks::default() };
        let (mut ids, mut is_damaged) = (Vec::new(), false);
        let records =
            std::iter::from_fn(|| reader.read().inspect_err(|_| is_damaged = true).ok()?);
        let definitions = records.filter(|record| match record {
            Record::Stack(stack) => {
                ids.push(stack.id);
                true
            }
            Record::Start(_) | Record::Events(_) | Record::Sampler(_) => true,
            Record::Note(_) | Record::Module(_) => true,
            Record::JavaFrame(_) | Record::NativeFrame(_) | Record::GapFrame(_) => true,
            _ => false,
        });
        let whole = definitions.chain([End::default().into()]).map(Ok);
        let mut recording = crate::load::from_records(whole, search).unwrap_or_default();
        recording
            .notes
            .extend(is_damaged.then(|| "some of the stacks in this dump are damaged".into()));
        CarriedStacks {
            places: ids.into_iter().zip(0..recording.stacks.len()).collect(),
            recording,
        }
    }

    /// It has the recording's settings, and no samples.
    pub fn recording(&self) -> &Recording {
        &self.recording
    }

    /// Why stacks or their names are missing.
    pub fn notes(&self) -> &[String] {
        &self.recording.notes
    }

    /// Groups items by the frames from their allocation out to the application's first. Each group
    /// has the frames that all of its stacks share. The heaviest comes first.
    pub fn sites<T>(
        &self,
        items: impl IntoIterator<Item = (StackId, T)>,
        weight: impl Fn(&T) -> u64,
        limit: usize,
    ) -> Vec<(Origin, Vec<T>)> {
        let frames = &self.recording.frames;
        let mut sites = FxHashMap::<&[FrameIndex], (&[FrameIndex], Vec<T>)>::default();
        for (id, item) in items {
            // The JVM's way to its allocator differs between the interpreter and each compiler.
            let stack = self.stack(id);
            let asker = stack.iter().rposition(|&frame| frames[frame].kind != FrameKind::Jvm);
            let stack = asker.map_or(stack, |asker| &stack[..=asker]);
            let (shared, items) =
                sites.entry(self.recording.site_of(stack)).or_insert((stack, Vec::new()));
            *shared = innermost_shared(shared, stack);
            items.push(item);
        }
        let mut sites: Vec<_> = sites.into_values().collect();
        sites.sort_by_cached_key(|(shared, items)| {
            (Reverse(items.iter().map(&weight).fold(0, u64::saturating_add)), *shared)
        });
        let origin = |shared| self.origin(shared, sites::origin);
        sites.into_iter().take(limit).map(|(shared, items)| (origin(shared), items)).collect()
    }

    /// The stack that made a JNI reference. Its frame is the first that is not the JVM's.
    pub fn creator(&self, id: StackId) -> Origin {
        let is_caller = |frame: &&Frame| matches!(frame.kind, FrameKind::Native | FrameKind::Java);
        self.origin(self.stack(id), |stack| stack.iter().find(is_caller).or(stack.first()))
    }

    fn stack(&self, id: StackId) -> &[FrameIndex] {
        self.places.get(&id).map_or(&[], |&place| &self.recording.stacks[place])
    }

    fn origin(&self, stack: &[FrameIndex], telling: impl Fn(&[Frame]) -> Option<&Frame>) -> Origin {
        let mut stack = self.recording.innermost_first(stack);
        let frame = telling(&stack).cloned();
        stack.truncate(MAX_FRAMES);
        Origin { frame, stack }
    }
}
