//! Whether there is room for our classes. Without it, defining one is an `OutOfMemoryError`.

use tenure_vmstructs::{Address, Flags, Memory, Result};

use crate::jvm::{Own, Vm};

const MARGIN: u64 = 1 << 20;

/// As of the last collection, which in a Metaspace near its limit is never long ago.
pub fn is_nearly_full(vm: &Vm) -> bool {
    let Ok(flags) = Flags::read(&Own, &vm.tables) else { return false };
    let is_near = |(space, limit): (&str, &str)| {
        let committed = Own.u64(counter(vm, &format!("sun.gc.{space}.capacity")).ok()??).ok()?;
        Some(committed > 0 && committed + MARGIN > Own.u64(flags.address(limit)?).ok()?)
    };
    [("metaspace", "MaxMetaspaceSize"), ("compressedclassspace", "CompressedClassSpaceSize")]
        .into_iter()
        .any(|space| is_near(space) == Some(true))
}

fn counter(vm: &Vm, wanted: &str) -> Result<Option<Address>> {
    let at = |base: Address, field| Own.u32(base + vm.tables.offset(field)?).map(u64::from);
    let Some(start) = Own.pointer(vm.tables.address("PerfMemory::_prologue")?)?.non_null() else {
        return Ok(None);
    };
    let mut entry = start + at(start, "PerfDataPrologue::entry_offset")?;
    for _ in 0..at(start, "PerfDataPrologue::num_entries")? {
        if Own.c_string(entry + at(entry, "PerfDataEntry::name_offset")?)? == wanted {
            return Ok(Some(entry + at(entry, "PerfDataEntry::data_offset")?));
        }
        entry = entry + at(entry, "PerfDataEntry::entry_length")?;
    }
    Ok(None)
}
