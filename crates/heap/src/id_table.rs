//! A table by class id, for passes that look up the class of every object.

use rustc_hash::FxHashMap;
use tenure_hprof::Id;

const RECENT_BITS: u32 = 10;

/// Gives each id a dense number. Recent ids are found with one comparison.
#[derive(Clone)]
pub(crate) struct IdTable {
    numbers: FxHashMap<Id, u32>,
    recent: Box<[(Id, Option<u32>); 1 << RECENT_BITS]>,
}

impl Default for IdTable {
    fn default() -> Self {
        IdTable { numbers: FxHashMap::default(), recent: Box::new([(Id::NULL, None); _]) }
    }
}

impl IdTable {
    #[inline(always)]
    pub fn get(&mut self, id: Id) -> Option<usize> {
        let slot = (id.0.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - RECENT_BITS)) as usize;
        match self.recent[slot] {
            (recent, Some(number)) if recent == id => Some(number as usize),
            _ => self.remember(slot, id),
        }
    }

    #[inline(never)]
    fn remember(&mut self, slot: usize, id: Id) -> Option<usize> {
        let number = *self.numbers.get(&id)?;
        self.recent[slot] = (id, Some(number));
        Some(number as usize)
    }

    /// The id must be new. Its number is how many came before it.
    pub fn add(&mut self, id: Id) {
        self.numbers.insert(id, self.numbers.len() as u32);
    }
}
