//! Finds the blob of generated code that holds an address.

use std::ops::Range;

use crate::{Address, Error, FrameKind, Memory, Processor, Result, Tables};

/// In a segment map, marks a segment that belongs to no block.
const FREE_SEGMENT: u8 = 0xff;
const ACC_NATIVE: u16 = 0x100;

struct CodeHeap {
    reserved: Range<Address>,
    /// Where the heap keeps the end of its committed part, which grows.
    committed_end: Address,
    /// A byte per segment: how far back to go on the way to its block's first segment.
    segment_map: Address,
    segment_shift: u32,
}

/// The JVM's generated code.
pub struct CodeCache {
    pub processor: &'static Processor,
    heaps: Vec<CodeHeap>,
    interpreter: Range<Address>,
    /// Where Java code returns to the stub through which the VM calls it.
    call_stub_return: Address,
    block_used: u64,
    block_header: u64,
    blob_name: u64,
    blob_size: u64,
    blob_frame_size: u64,
    nmethod_method: u64,
    method_access_flags: u64,
}

impl CodeCache {
    /// Needs a JVM that has generated its interpreter and stubs.
    pub fn read<M: Memory + ?Sized>(
        memory: &M,
        tables: &Tables,
        processor: &'static Processor,
    ) -> Result<CodeCache> {
        let queue = memory.pointer(tables.address("AbstractInterpreter::_code")?)?;
        if queue.is_null() {
            return Err(Error::Unsupported("the JVM has not finished starting"));
        }
        let interpreter = memory.pointer(queue + tables.offset("StubQueue::_stub_buffer")?)?;
        let length = memory.u32(queue + tables.offset("StubQueue::_buffer_limit")?)?;
        let heaps = heap_addresses(memory, tables)?.into_iter();
        Ok(CodeCache {
            processor,
            heaps: heaps.map(|heap| CodeHeap::read(memory, tables, heap)).collect::<Result<_>>()?,
            interpreter: interpreter..interpreter + length.into(),
            call_stub_return: memory
                .pointer(tables.address("StubRoutines::_call_stub_return_address")?)?,
            block_used: tables.offset("HeapBlock::Header::_used")?,
            block_header: tables.size("HeapBlock")?,
            blob_name: tables.offset("CodeBlob::_name")?,
            blob_size: tables.offset("CodeBlob::_size")?,
            blob_frame_size: tables.offset("CodeBlob::_frame_size")?,
            nmethod_method: tables.offset("nmethod::_method")?,
            method_access_flags: tables.offset("Method::_access_flags")?,
        })
    }

    /// Whether `pc` is in the space reserved for generated code. Reads no memory.
    pub fn contains(&self, pc: Address) -> bool {
        self.heaps.iter().any(|heap| heap.reserved.contains(&pc))
    }

    /// The `CodeBlob` that holds `pc`.
    pub fn find_blob<M: Memory + ?Sized>(&self, memory: &M, pc: Address) -> Option<Address> {
        let heap = self.heaps.iter().find(|heap| heap.reserved.contains(&pc))?;
        let block = heap.block_of(memory, pc)?;
        if memory.u8(block + self.block_used).ok()? == 0 {
            return None;
        }
        let blob = block + self.block_header;
        (pc.since(blob) < memory.u32(blob + self.blob_size).ok()?.into()).then_some(blob)
    }

    /// What kind of frame runs at `pc`; `None` outside generated code.
    pub fn frame_kind<M: Memory + ?Sized>(&self, memory: &M, pc: Address) -> Option<FrameKind> {
        if self.interpreter.contains(&pc) {
            return Some(FrameKind::Interpreted);
        }
        if pc == self.call_stub_return {
            return Some(FrameKind::Entry);
        }
        let blob = self.find_blob(memory, pc)?;
        // Only its name tells a compiled method in every release, without symbols.
        let mut name = [0; 8];
        memory.read(memory.pointer(blob + self.blob_name).ok()?, &mut name).ok()?;
        Some(match &name {
            b"nmethod\0" | b"native n" => FrameKind::Compiled(blob),
            _ => FrameKind::Stub(blob),
        })
    }

    /// The words that a frame of this blob takes; `None` if it has no fixed size.
    pub(crate) fn frame_words<M: Memory + ?Sized>(&self, memory: &M, blob: Address) -> Option<i64> {
        memory.i32(blob + self.blob_frame_size).ok().filter(|&words| words > 0).map(i64::from)
    }

    pub(crate) fn method_of<M: Memory + ?Sized>(
        &self,
        memory: &M,
        code: Address,
    ) -> Option<Address> {
        memory.pointer(code + self.nmethod_method).ok()?.non_null()
    }

    pub(crate) fn is_native<M: Memory + ?Sized>(&self, memory: &M, method: Address) -> bool {
        memory.u16(method + self.method_access_flags).is_ok_and(|flags| flags & ACC_NATIVE != 0)
    }
}

fn heap_addresses<M: Memory + ?Sized>(memory: &M, tables: &Tables) -> Result<Vec<Address>> {
    if let Ok(only) = tables.address("CodeCache::_heap") {
        return Ok(vec![memory.pointer(only)?]);
    }
    let list = memory.pointer(tables.address("CodeCache::_heaps")?)?;
    let length =
        tables.offset_of_any(&["GrowableArrayBase::_len", "GenericGrowableArray::_len"])?;
    let count = memory.u32(list + length)?;
    if count > 16 {
        return Err(Error::Damaged { what: "list of code heaps", at: list });
    }
    let data = memory.pointer(list + tables.offset("GrowableArray<int>::_data")?)?;
    (0..count).map(|index| memory.pointer(data.words(index.into()))).collect()
}

impl CodeHeap {
    fn read<M: Memory + ?Sized>(memory: &M, tables: &Tables, heap: Address) -> Result<CodeHeap> {
        let space = heap + tables.offset("CodeHeap::_memory")?;
        let map = heap + tables.offset("CodeHeap::_segmap")?;
        let low = tables.offset("VirtualSpace::_low")?;
        let end = memory.pointer(space + tables.offset("VirtualSpace::_high_boundary")?)?;
        Ok(CodeHeap {
            reserved: memory.pointer(space + low)?..end,
            committed_end: space + tables.offset("VirtualSpace::_high")?,
            segment_map: memory.pointer(map + low)?,
            segment_shift: memory.u32(heap + tables.offset("CodeHeap::_log2_segment_size")?)? & 31,
        })
    }

    fn block_of<M: Memory + ?Sized>(&self, memory: &M, pc: Address) -> Option<Address> {
        if pc >= memory.pointer(self.committed_end).ok()? {
            return None;
        }
        let mut segment = pc.since(self.reserved.start) >> self.segment_shift;
        loop {
            match memory.u8(self.segment_map + segment).ok()? {
                0 => return Some(self.reserved.start + (segment << self.segment_shift)),
                FREE_SEGMENT => return None,
                back => segment = segment.checked_sub(back.into())?,
            }
        }
    }
}
