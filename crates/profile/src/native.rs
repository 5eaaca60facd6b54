//! Native memory: what was allocated, and what was never freed.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Serialize;

use crate::frame::FrameIndex;
use crate::recording::{Sample, Weight, share};
use crate::{Frame, FrameKind, Recording, Share, Site, native_origin, origin};

/// Sizes are estimates.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct NativeMemory {
    pub recorded: bool,
    pub allocated_bytes: u64,
    pub samples: u64,
    pub unfreed_bytes: u64,
    /// Most bytes first.
    pub leaks: Vec<Leak>,
    /// The same bytes, by the line of C or C++ that asked for them, or else by the Java method.
    pub lines: Vec<Share>,
    /// The same bytes, by the Java method that led to them.
    pub callers: Vec<Share>,
}

/// The blocks from one stack that were not freed when the recording ended.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Leak {
    pub bytes: u64,
    pub blocks: u64,
    pub samples: u64,
    /// `malloc`, `mmap` and so on.
    pub function: String,
    /// How long before the end the first and the last sample were allocated.
    pub oldest_s: f64,
    pub newest_s: f64,
    /// The code that asked for the memory, past `strdup`, `operator new` and their like.
    pub origin: Option<Frame>,
    /// Innermost first.
    pub stack: Vec<Frame>,
}

impl Recording {
    pub fn native_memory(&self) -> NativeMemory {
        let mut by_stack = BTreeMap::<_, (Weight, Duration, Duration)>::new();
        let mut by_caller = BTreeMap::<_, Weight>::new();
        for block in &self.unfreed_blocks {
            let stack = &block.stack.of(&self.stacks)[..];
            let (weight, first, last) = by_stack.entry((stack, block.class)).or_insert((
                Weight::default(),
                block.at,
                block.at,
            ));
            *weight += Weight::of(block);
            (*first, *last) = (block.at.min(*first), block.at.max(*last));
            *by_caller.entry(self.caller(stack)).or_default() += Weight::of(block);
        }
        let age = |at| self.end.saturating_sub(at).as_secs_f64();
        let leaks = by_stack.into_iter().map(|((stack, function), (weight, first, last))| Leak {
            bytes: weight.bytes,
            blocks: weight.objects.round() as u64,
            samples: weight.samples,
            function: function.of(&self.classes).clone(),
            oldest_s: age(first),
            newest_s: age(last),
            origin: requester(&self.innermost_first(stack)).cloned(),
            stack: self.innermost_first(stack),
        });
        let mut leaks: Vec<_> = leaks.collect();
        leaks.sort_by_key(|leak| Reverse(leak.bytes));
        let mut callers: Vec<_> = by_caller.into_iter().map(|(name, it)| share(name, it)).collect();
        callers.sort_by_key(|caller| Reverse(caller.bytes));
        let allocated = Weight::sum(self.allocated_blocks());
        NativeMemory {
            recorded: self.events.nativemem,
            allocated_bytes: allocated.bytes,
            samples: allocated.samples,
            unfreed_bytes: Weight::sum(self.unfreed_blocks.iter()).bytes,
            leaks,
            lines: self.shares_by_stack(self.unfreed_blocks.iter(), |stack| {
                requester(stack).map(ToString::to_string)
            }),
            callers,
        }
    }

    /// The unfreed blocks as sites, whose class is the allocating function. Most bytes first.
    pub fn leak_sites(&self) -> Vec<Site> {
        self.sites_of(self.unfreed_blocks.iter())
    }

    /// Without those that were carried over from earlier files.
    pub(crate) fn allocated_blocks(&self) -> impl Iterator<Item = &Sample> {
        self.blocks.iter().filter(|block| block.at >= self.start.from)
    }

    /// The application's innermost frame, or else the JDK's.
    fn caller(&self, stack: &[FrameIndex]) -> &str {
        let mut frames = stack.iter().map(|&frame| &self.frames[frame]);
        let own = frames
            .clone()
            .rfind(|frame| frame.is_own())
            .or_else(|| frames.clone().rfind(|frame| frame.is_application()));
        match own.or_else(|| frames.clone().rfind(|frame| frame.kind == FrameKind::Java)) {
            Some(frame) => &frame.function,
            None if frames.any(|frame| frame.kind == FrameKind::Jvm) => "[the JVM]",
            None => "[native threads]",
        }
    }
}

fn requester(stack: &[Frame]) -> Option<&Frame> {
    native_origin(stack).or_else(|| origin(stack))
}
