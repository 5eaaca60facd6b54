//! What the JVM says of itself.

use std::ops::Range;

use tenure_capture::{Counters, JvmMemory};
use tenure_hotspot::{Class, Heap, Target, Vm};
use tenure_process::Image;
use tenure_vmstructs::{Address, CodeCache, Flags, Memory, Tables};

use crate::Result;

/// The largest `-XX:PerfDataMemorySize`.
const MAX_COUNTER_BYTES: u64 = 2 << 20;

pub struct HotSpot<'a> {
    pub memory: JvmMemory<'a>,
    tables: Tables,
    flags: Flags,
}

impl<'a> HotSpot<'a> {
    pub fn find(image: &'a dyn Image) -> Result<HotSpot<'a>> {
        let memory = JvmMemory::find(image)?;
        let tables = Tables::read(&memory, |name| memory.symbol(name))?;
        Ok(HotSpot { flags: Flags::read(&memory, &tables)?, tables, memory })
    }

    /// libjvm's variables and vtables.
    pub fn data(&self) -> Vec<Range<u64>> {
        self.memory.library_data().iter().map(|range| range.start.0..range.end.0).collect()
    }

    /// `None` under ZGC, whose heap is wherever its file is mapped.
    pub fn reserved_heap(&self) -> Result<Option<Range<u64>>> {
        if self.flags.is_on(&self.memory, "UseZGC") {
            return Ok(None);
        }
        let region = Address(self.global("Universe::_collectedHeap")?)
            + self.tables.offset("CollectedHeap::_reserved")?;
        let field = |name| self.memory.u64(region + self.tables.offset(name)?);
        let (start, words) = (field("MemRegion::_start")?, field("MemRegion::_word_size")?);
        Ok(Some(start..start.saturating_add(words.saturating_mul(8))))
    }

    pub fn max_heap(&self) -> Option<u64> {
        self.memory.u64(self.flags.address("MaxHeapSize")?).ok()
    }

    pub fn code_cache(&self) -> Result<CodeCache> {
        Ok(CodeCache::read(&self.memory, &self.tables, self.memory.processor())?)
    }

    /// The classes that were mapped from a CDS archive.
    pub fn class_archive(&self) -> Range<u64> {
        let end = |which| {
            let field = |kind| self.global(&format!("MetaspaceObj::_{kind}_metaspace_{which}"));
            field("aot").or_else(|_| field("shared")).unwrap_or(0)
        };
        end("base")..end("top")
    }

    pub fn tracks_native_memory(&self) -> bool {
        let level = || self.memory.pointer(self.flags.address("NativeMemoryTracking")?).ok();
        let level = level().and_then(|text| self.memory.c_string(text).ok());
        matches!(level.as_deref(), Some("summary" | "detail"))
    }

    /// Where the performance counters are, with or without their file.
    pub fn counter_memory(&self) -> Option<Range<u64>> {
        let range =
            self.global("PerfMemory::_start").ok()?..self.global("PerfMemory::_end").ok()?;
        (!range.is_empty() && range.end - range.start <= MAX_COUNTER_BYTES).then_some(range)
    }

    fn global(&self, field: &str) -> Result<u64> {
        Ok(self.memory.u64(self.tables.address(field)?)?)
    }
}

pub fn counters_at(image: &dyn Image, range: Range<u64>) -> Option<Counters> {
    let mut bytes = vec![0; (range.end - range.start) as usize];
    image.read(range.start, &mut bytes).ok().map(|()| Counters::from(bytes))
}

/// The bytes of all direct buffers, from the counter behind `BufferPoolMXBean`.
pub fn direct_buffer_bytes(vm: &Vm) -> Option<u64> {
    // A collection may move the counter between two reads.
    const ATTEMPTS: usize = 3;
    (0..ATTEMPTS).find_map(|attempt| {
        std::thread::sleep(std::time::Duration::from_millis(100 * attempt as u64));
        let heap = Heap::read(vm).ok()?;
        match heap.classes().iter().find(|class| *class.name == *b"java/nio/Bits") {
            Some(bits) => reserved_memory(&heap, bits),
            None => (!vm.in_gc_pause()).then_some(0),
        }
    })
}

fn reserved_memory(heap: &Heap, bits: &Class) -> Option<u64> {
    let names: [&[u8]; 2] = [b"RESERVED_MEMORY", b"reservedMemory"];
    let field = bits.fields.iter().find(|field| names.contains(&&*field.name))?;
    let mut cursor = heap.cursor();
    let value = cursor.value(bits.mirror, field)?;
    // Early updates of JDK 8 have a plain long.
    if field.primitive_size().is_some() || value == 0 {
        return Some(value);
    }
    let counter = cursor.object(Address(value))?;
    (*counter.class.name == *b"java/util/concurrent/atomic/AtomicLong").then_some(())?;
    cursor.value(counter.address, counter.class.fields.iter().find(|field| !field.is_static)?)
}
