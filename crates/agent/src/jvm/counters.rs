//! The JVM's performance counters about collections. `-XX:-UsePerfData` leaves none.

use tenure_vmstructs::{Address, Memory, Result};

use super::{STRUCTURES, Vm};

#[derive(Default)]
pub struct Counters {
    cause: Option<Address>,
    last_cause: Option<Address>,
    /// Of the young and the old generation; a third collector counts the pauses of marking.
    collections: Vec<Address>,
    spaces_used: Vec<Address>,
}

impl Counters {
    pub fn find(vm: &Vm) -> Result<Counters> {
        let mut counters = Counters::default();
        each(vm, |name, value| counters.note(name, value))?;
        Ok(counters)
    }

    /// The present value of any counter.
    pub fn read(vm: &Vm, wanted: &str) -> Option<u64> {
        let mut found = None;
        each(vm, |name, value| found = found.or((name == wanted).then_some(value))).ok()?;
        STRUCTURES.u64(found?).ok()
    }

    fn note(&mut self, name: &str, value: Address) {
        match name.split('.').collect::<Vec<_>>()[..] {
            ["sun", "gc", "cause"] => self.cause = Some(value),
            ["sun", "gc", "lastCause"] => self.last_cause = Some(value),
            ["sun", "gc", "collector", "0" | "1", "invocations"] => self.collections.push(value),
            ["sun", "gc", "generation", _, "space", _, "used"] => self.spaces_used.push(value),
            _ => {}
        }
    }

    pub fn is_empty(&self) -> bool {
        self.collections.is_empty()
    }

    pub fn cause(&self) -> Option<String> {
        STRUCTURES.c_string(self.cause?).ok()
    }

    pub fn last_cause(&self) -> Option<String> {
        STRUCTURES.c_string(self.last_cause?).ok()
    }

    pub fn collections(&self) -> u64 {
        sum(&self.collections)
    }

    pub fn used_bytes(&self) -> Option<u64> {
        (!self.spaces_used.is_empty()).then(|| sum(&self.spaces_used))
    }
}

fn sum(counters: &[Address]) -> u64 {
    counters.iter().filter_map(|&counter| STRUCTURES.u64(counter).ok()).sum()
}

/// Shows each counter's name and the address of its value.
fn each(vm: &Vm, mut visit: impl FnMut(&str, Address)) -> Result<()> {
    let field = |at: Address, name| STRUCTURES.u32(at + vm.tables.offset(name)?).map(u64::from);
    let prologue = STRUCTURES.pointer(vm.tables.address("PerfMemory::_prologue")?)?;
    let mut entry = prologue + field(prologue, "PerfDataPrologue::entry_offset")?;
    // The count rises before an entry is written; an unwritten one is all zeros.
    for _ in 0..field(prologue, "PerfDataPrologue::num_entries")? {
        let name = STRUCTURES.c_string(entry + field(entry, "PerfDataEntry::name_offset")?)?;
        visit(&name, entry + field(entry, "PerfDataEntry::data_offset")?);
        entry = entry + field(entry, "PerfDataEntry::entry_length")?;
    }
    Ok(())
}
