//! The Java heap and the generated code.

use tenure_process::Mapping;
use tenure_vmstructs::Address;

use super::Space;
use crate::PartName::{CodeCache, GcStructures, JavaHeap, JavaHeapAliases};
use crate::Result;
use crate::claims::Claims;
use crate::hotspot::HotSpot;

/// In JDK 11 ZGC keeps its mark stacks at a fixed address, which no structure holds.
const Z_MARK_STACKS: u64 = 0x1500_0000_0000;

pub fn claim_heap(space: &Space, hotspot: &HotSpot, claims: &mut Claims) -> Result<()> {
    match hotspot.reserved_heap()? {
        Some(reserved) => claims.claim(reserved, JavaHeap),
        None => {
            claim_heap_file(space, claims);
            let mark_stacks = space.anonymous().find(|mapping| mapping.start == Z_MARK_STACKS);
            claims.claim(mark_stacks.unwrap_or_default(), GcStructures);
        }
    }
    Ok(())
}

/// ZGC maps each page of its file up to three times. The first resident view is the heap.
fn claim_heap_file(space: &Space, claims: &mut Claims) {
    let is_heap = |mapping: &&Mapping| {
        let name = mapping.path.as_ref().and_then(|path| path.file_name());
        name.is_some_and(|name| name.to_string_lossy().contains("java_heap"))
    };
    let mut seen_offsets = Claims::default();
    for view in space.mappings.iter().filter(is_heap) {
        let shift = view.start.wrapping_sub(view.offset);
        for run in space.resident.within(view.start..view.end) {
            let offsets = run.start.wrapping_sub(shift)..run.end.wrapping_sub(shift);
            for new in seen_offsets.gaps(offsets.clone()) {
                claims.claim(new.start.wrapping_add(shift)..new.end.wrapping_add(shift), JavaHeap);
            }
            seen_offsets.claim(offsets, JavaHeap);
        }
        claims.claim(view.start..view.end, JavaHeapAliases);
    }
}

pub fn claim_code(space: &Space, hotspot: &HotSpot, claims: &mut Claims) -> Result<()> {
    let code = hotspot.code_cache()?;
    for mapping in space.mappings.iter().filter(|mapping| mapping.executable) {
        if code.contains(Address(mapping.start)) {
            claims.claim(mapping.start..mapping.end, CodeCache);
        }
    }
    Ok(())
}
