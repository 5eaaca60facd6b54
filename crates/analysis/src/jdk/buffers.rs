//! The native memory behind direct buffers.

use std::ops::Range;

use rayon::prelude::*;
use tenure_heap::{Amount, Instance};

use crate::Inspector;

pub(crate) const DIRECT_BUFFER: &str = "java.nio.DirectByteBuffer";

/// The addresses of a buffer that has its own. A slice or a view has an attachment, and a mapped
/// file's buffer a descriptor. A cleaner proves nothing: Netty's buffers have none.
pub(crate) fn own_memory(buffer: &Instance) -> Option<Range<u64>> {
    (buffer.object("att").is_none() && buffer.object("fd").is_none()).then_some(())?;
    let start = buffer.integer("address")? as u64;
    Some(start..start.checked_add(u64::try_from(buffer.integer("capacity")?).ok()?)?)
}

impl Inspector<'_> {
    /// Of the reachable buffers. Memory that several wrap counts once.
    pub(crate) fn direct_memory(&self) -> Amount {
        let heap = self.heap;
        let classes = heap.classes().named(DIRECT_BUFFER);
        let classes: Vec<_> = classes.filter(|&it| heap.class_use(it).live.count > 0).collect();
        let buffers = if classes.is_empty() { Vec::new() } else { heap.instances(&classes) };
        let mut ranges: Vec<_> =
            buffers.par_iter().filter_map(|&buffer| own_memory(&heap.instance(buffer)?)).collect();
        ranges.sort_unstable_by_key(|range| range.start);
        let mut counted = 0;
        let uncounted = |range: Range<u64>| {
            let bytes = range.end.saturating_sub(range.start.max(counted));
            counted = counted.max(range.end);
            Amount { count: u64::from(bytes > 0), bytes }
        };
        ranges.into_iter().map(uncounted).sum()
    }
}
