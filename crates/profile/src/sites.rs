//! Allocation sites, and how they change.
//!
//! A site is a class with the frames from its allocation out to the application's first: the callers
//! of `ArrayList.grow` are separate sites, and the many ways into one of them are not.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

use rustc_hash::FxHashMap;
use schemars::JsonSchema;
use serde::Serialize;

use crate::frame::FrameIndex;
use crate::recording::{Index, Sample, Weight, share};
use crate::{Frame, FrameKind, Recording, Share};

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Site {
    pub class: String,
    pub bytes: u64,
    /// Null where the samples tell no sizes, as is `largest`.
    pub objects: Option<u64>,
    pub samples: u64,
    pub outside_tlab_bytes: u64,
    /// The size of the biggest sampled object.
    pub largest: Option<u64>,
    /// The frame that names it: the application's innermost, if it has one.
    pub origin: Option<Frame>,
    /// The frames that all of its samples share, innermost first.
    pub stack: Vec<Frame>,
}

#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct SiteChange {
    pub class: String,
    pub old_bytes: u64,
    pub new_bytes: u64,
    pub bytes_delta: i64,
    pub old_samples: u64,
    pub new_samples: u64,
    pub old_largest: u64,
    pub new_largest: u64,
    /// Innermost first; with the new lines, if the site still exists.
    pub stack: Vec<Frame>,
}

impl SiteChange {
    /// See [`origin`].
    pub fn origin(&self) -> Option<&Frame> {
        origin(&self.stack)
    }
}

/// The first frame of the application's own code; or else of a library, of the JDK, or of native code.
pub fn origin(stack: &[Frame]) -> Option<&Frame> {
    let first = |is_wanted: fn(&Frame) -> bool| stack.iter().find(|frame| is_wanted(frame));
    (first(Frame::is_own).or_else(|| first(Frame::is_application)))
        .or_else(|| first(|frame| frame.kind == FrameKind::Java))
        .or_else(|| native_origin(stack))
        .or(stack.first())
}

/// The C or C++ code that wanted the memory, past `strdup`, `operator new` and their like.
pub fn native_origin(stack: &[Frame]) -> Option<&Frame> {
    let mut inner = stack.iter().take_while(|frame| frame.kind != FrameKind::Java);
    inner.find(|frame| frame.kind == FrameKind::Native && !frame.is_runtime())
}

impl Recording {
    /// All that was allocated in a window of time, whether or not it survived. Most bytes first.
    pub fn sites(&self, window: Range<Duration>) -> Vec<Site> {
        self.sites_of(self.during(window))
    }

    /// The sites that make up [`Recording::total`]. Most bytes first.
    pub fn top_sites(&self) -> Vec<Site> {
        self.sites_of(self.counted())
    }

    /// The same bytes, by the application's innermost method.
    pub fn methods(&self) -> Vec<Share> {
        self.shares_by_stack(self.counted(), |stack| {
            origin(stack).map(|frame| frame.function.clone())
        })
    }

    /// `name` gets a stack with its innermost frame first. Most bytes come first.
    pub(crate) fn shares_by_stack<'a>(
        &self,
        samples: impl Iterator<Item = &'a Sample>,
        name: impl Fn(&[Frame]) -> Option<String>,
    ) -> Vec<Share> {
        let (mut by_stack, mut by_name) =
            (FxHashMap::<Index, Weight>::default(), BTreeMap::<_, Weight>::new());
        samples.for_each(|sample| *by_stack.entry(sample.stack).or_default() += Weight::of(sample));
        for (stack, weight) in by_stack {
            *by_name
                .entry(name(&self.innermost_first(&stack.of(&self.stacks)[..])))
                .or_default() += weight;
        }
        let mut shares: Vec<_> = by_name
            .into_iter()
            .map(|(name, it)| share(name.as_deref().unwrap_or("[unknown]"), it))
            .collect();
        shares.sort_by_key(|share| Reverse(share.bytes));
        shares
    }

    pub(crate) fn sites_of<'a>(&self, samples: impl Iterator<Item = &'a Sample>) -> Vec<Site> {
        let mut by_stack = FxHashMap::<(Index, Index), Weight>::default();
        for sample in samples {
            *by_stack.entry((sample.class, sample.stack)).or_default() += Weight::of(sample);
        }
        let mut by_site = BTreeMap::<_, (&[FrameIndex], Weight)>::new();
        for ((class, stack), weight) in by_stack {
            let stack = &stack.of(&self.stacks)[..];
            let site = (class, self.site_of(stack));
            let (shared, sum) = by_site.entry(site).or_insert((stack, Weight::default()));
            *shared = innermost_shared(shared, stack);
            *sum += weight;
        }
        let sites = by_site.into_iter().map(|((class, _), (shared, weight))| Site {
            class: class.of(&self.classes).clone(),
            bytes: weight.bytes,
            objects: weight.estimated_objects(),
            samples: weight.samples,
            outside_tlab_bytes: weight.outside_tlab,
            largest: weight.estimated_objects().map(|_| weight.largest),
            origin: origin(&self.innermost_first(shared)).cloned(),
            stack: self.innermost_first(shared),
        });
        let mut sites: Vec<_> = sites.collect();
        sites.sort_by_key(|site| Reverse(site.bytes));
        sites
    }

    /// The frames from the application's innermost one to the allocation.
    pub(crate) fn site_of<'s>(&self, stack: &'s [FrameIndex]) -> &'s [FrameIndex] {
        let last = |is_wanted: fn(&Frame) -> bool| {
            stack.iter().rposition(|&frame| is_wanted(&self.frames[frame]))
        };
        let own = last(Frame::is_own).or_else(|| last(Frame::is_application));
        &stack[own.unwrap_or(0)..]
    }
}

pub(crate) fn innermost_shared<'s>(
    one: &'s [FrameIndex],
    other: &[FrameIndex],
) -> &'s [FrameIndex] {
    let alike = one.iter().rev().zip(other.iter().rev()).take_while(|(a, b)| a == b);
    &one[one.len() - alike.count()..]
}

/// Matches sites by class and functions, since lines move between builds. Most growth first.
pub fn compare(old: &[Site], new: &[Site]) -> Vec<SiteChange> {
    let mut changes = BTreeMap::<_, SiteChange>::new();
    // The biggest new site comes first, and gives the stack.
    for (site, is_new) in
        new.iter().map(|site| (site, true)).chain(old.iter().map(|site| (site, false)))
    {
        let change = changes.entry(identity(site)).or_insert_with(|| SiteChange {
            class: site.class.clone(),
            stack: site.stack.clone(),
            ..SiteChange::default()
        });
        let (bytes, samples, largest) = match is_new {
            true => (&mut change.new_bytes, &mut change.new_samples, &mut change.new_largest),
            false => (&mut change.old_bytes, &mut change.old_samples, &mut change.old_largest),
        };
        *bytes = bytes.saturating_add(site.bytes);
        *samples += site.samples;
        *largest = site.largest.unwrap_or(0).max(*largest);
        change.bytes_delta = change.new_bytes.wrapping_sub(change.old_bytes) as i64;
    }
    let mut changes: Vec<_> = changes.into_values().collect();
    changes.sort_by_key(|change| Reverse(change.bytes_delta));
    changes
}

fn identity(site: &Site) -> (&str, Vec<&str>) {
    let own = site
        .stack
        .iter()
        .position(Frame::is_own)
        .or_else(|| site.stack.iter().position(Frame::is_application));
    let frames = &site.stack[..own.map_or(site.stack.len(), |own| own + 1)];
    // The JVM's frames differ between its builds.
    let frames =
        frames.iter().filter(|frame| matches!(frame.kind, FrameKind::Java | FrameKind::Native));
    (&site.class, frames.map(|frame| frame.function.as_str()).collect())
}
