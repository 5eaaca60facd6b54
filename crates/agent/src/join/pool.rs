//! Holds the instances of one of our classes, with some made ahead for when the heap is tight.

use super::classes::Class;
use crate::heap_room::HeapRoom;
use crate::jvm::{Jni, Object};
use crate::survivors::Slot;

/// The length of the outer array and of each row: small, so that no allocation of ours is large.
const ROW: usize = 512;
const ROW_BYTES: u64 = 8 * ROW as u64 + 24;

pub struct Pool {
    class: &'static Class,
    rows: usize,
    vacant: Vec<Slot>,
    spares: Vec<Slot>,
}

impl Pool {
    pub fn new(class: &'static Class) -> Pool {
        Pool { class, rows: 0, vacant: Vec::new(), spares: Vec::new() }
    }

    pub fn spares(&self) -> usize {
        self.spares.len()
    }

    /// Makes spares, as far as there is room, until there are `wanted`.
    pub fn stock(&mut self, jni: Jni, room: &mut HeapRoom, wanted: usize) {
        while self.spares.len() < wanted
            && let Some(slot) = self.make(jni, room)
        {
            self.spares.push(slot);
        }
    }

    /// A blank instance: a new one if there is room, or else a spare.
    pub fn take(&mut self, jni: Jni, room: &mut HeapRoom) -> Option<Slot> {
        self.make(jni, room).or_else(|| self.spares.pop())
    }

    /// Sets the `long` fields. The series, which is the first, comes last: it makes the rest count.
    pub fn fill(&self, jni: Jni, slot: Slot, values: &[u64]) -> Option<()> {
        let fields = self.class.fields.iter().zip(values).rev();
        self.edit(jni, slot, |it| {
            fields.for_each(|(&field, &value)| jni.set_long(it, field, value))
        })
    }

    pub fn edit(&self, jni: Jni, slot: Slot, edit: impl FnOnce(Object)) -> Option<()> {
        jni.with_local_frame(|| jni.element(self.row(jni, slot)?, slot.column()).map(edit))
    }

    pub fn discard(&mut self, jni: Jni, room: &mut HeapRoom, slot: Slot) {
        // A dump may have it as garbage, so it leaves its series.
        self.fill(jni, slot, &[0]);
        self.put(jni, slot, || Some(Object::NULL));
        self.vacant.push(slot);
        room.give_back(self.class.bytes);
    }

    /// Leaves everything on it to the collector.
    pub fn clear(self, jni: Jni) {
        if let Some(class) = jni.strengthen(&self.class.handle) {
            jni.set_static_object(class, self.class.pool, Object::NULL);
        }
    }

    fn make(&mut self, jni: Jni, room: &mut HeapRoom) -> Option<Slot> {
        if self.vacant.is_empty() {
            self.add_row(jni, room)?;
        }
        let (slot, class) = (*self.vacant.last()?, self.class);
        room.spend(jni, class.bytes, || self.put(jni, slot, || class.instantiate(jni)))?;
        self.vacant.pop()
    }

    fn put(&self, jni: Jni, slot: Slot, object: impl FnOnce() -> Option<Object>) -> Option<()> {
        jni.with_local_frame(|| {
            jni.set_element(self.row(jni, slot)?, slot.column(), object()?);
            Some(())
        })
    }

    fn row(&self, jni: Jni, slot: Slot) -> Option<Object> {
        let rows = jni.static_object(jni.strengthen(&self.class.handle)?, self.class.pool)?;
        jni.element(rows, slot.0 as usize / ROW)
    }

    fn add_row(&mut self, jni: Jni, room: &mut HeapRoom) -> Option<()> {
        (self.rows < ROW).then_some(())?;
        let allocate = || {
            let class = jni.strengthen(&self.class.handle)?;
            let row = jni.new_array(class, ROW)?;
            if self.rows == 0 {
                let rows = jni.new_array(jni.local_class(row), ROW)?;
                jni.set_static_object(class, self.class.pool, rows);
            }
            jni.set_element(jni.static_object(class, self.class.pool)?, self.rows, row);
            Some(())
        };
        let bytes = if self.rows == 0 { 2 * ROW_BYTES } else { ROW_BYTES };
        room.spend(jni, bytes, || jni.with_local_frame(allocate))?;
        let places = self.rows * ROW..(self.rows + 1) * ROW;
        self.vacant.extend(places.rev().map(|place| Slot(place as u32)));
        self.rows += 1;
        Some(())
    }
}

impl Slot {
    fn column(self) -> usize {
        self.0 as usize % ROW
    }
}
