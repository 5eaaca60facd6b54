//! The native memory behind direct buffers.

use std::cmp::Reverse;
use std::ops::Range;

use rayon::prelude::*;
use tenure_heap::{Amount, Instance, Object};

use crate::Inspector;

pub(crate) const DIRECT_BUFFER: &str = "java.nio.DirectByteBuffer";

impl Inspector<'_> {
    /// The addresses of a buffer that has its own. A slice or a view has an attachment, and a mapped
    /// file's buffer a descriptor. Netty's buffers own theirs without a cleaner.
    pub(crate) fn own_memory(&self, object: Object, buffer: &Instance) -> Option<Range<u64>> {
        (buffer.object("att").is_none() && buffer.object("fd").is_none()).then_some(())?;
        (buffer.object("cleaner").is_some() || !self.is_the_jdks(object)).then_some(())?;
        let start = buffer.integer("address")? as u64;
        Some(start..start.checked_add(u64::try_from(buffer.integer("capacity")?).ok()?)?)
    }

    /// The JDK wraps its mappings of `lib/modules` and of the counters in buffers without a descriptor.
    fn is_the_jdks(&self, buffer: Object) -> bool {
        let heap = self.heap;
        let holders = std::iter::successors(heap.holder(buffer), |&object| heap.holder(object));
        let name = |it| &heap.classes()[heap.as_class(it).unwrap_or(heap.class_of(it))].name;
        let owner = holders.map(name).find(|name| !name.starts_with("java.nio."));
        owner.is_some_and(|name| name.starts_with("jdk.internal.") || name.starts_with("sun."))
    }

    pub(crate) fn direct_memory(&self) -> Amount {
        self.direct_buffers().iter().map(|&(_, bytes)| Amount::one(bytes)).sum()
    }

    /// The reachable buffers with the bytes that each owns. Memory that several wrap counts once.
    pub fn direct_buffers(&self) -> Vec<(Object, u64)> {
        let heap = self.heap;
        let classes = heap.classes().named(DIRECT_BUFFER);
        let classes: Vec<_> = classes.filter(|&it| heap.class_use(it).live.count > 0).collect();
        let buffers = if classes.is_empty() { Vec::new() } else { heap.instances(&classes) };
        let with_memory = |&it| Some((it, self.own_memory(it, &heap.instance(it)?)?));
        shared_out(buffers.par_iter().filter_map(with_memory).collect())
    }
}

/// Gives each byte to the first buffer that wraps it, and drops those that get none.
pub(crate) fn shared_out(mut buffers: Vec<(Object, Range<u64>)>) -> Vec<(Object, u64)> {
    buffers.sort_unstable_by_key(|(object, range)| (range.start, Reverse(range.end), *object));
    let mut counted = 0;
    let share = |(object, range): (Object, Range<u64>)| {
        let bytes = range.end.saturating_sub(range.start.max(counted));
        counted = counted.max(range.end);
        (bytes > 0).then_some((object, bytes))
    };
    buffers.into_iter().filter_map(share).collect()
}
