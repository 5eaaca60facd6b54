//! A pass over the contents of every reachable object, on all cores.

use std::sync::atomic::{AtomicUsize, Ordering};

use tenure_hprof::Type;
use tenure_hprof::read::{Progress, Record, Records};

use crate::contents::or_interrupt;
use crate::graph::Node;
use crate::id_table::IdTable;
use crate::{Array, ClassIndex, Heap, Instance, Object};

/// What a pass over the whole heap shows of each reachable object.
pub trait Visit: Send {
    fn instance(&mut self, object: Object, instance: &Instance);
    fn array(&mut self, object: Object, array: &Array, pieces: &mut Pieces);
}

/// The contents of the array that is being visited, big-endian.
pub struct Pieces<'a, 'input>(&'a mut Records<'input>);

impl Pieces<'_, '_> {
    #[inline]
    pub fn next_piece(&mut self) -> Option<&[u8]> {
        Some(or_interrupt(self.0.elements())).filter(|piece| !piece.is_empty())
    }
}

impl Heap {
    /// Shows every reachable instance and array to one of several visitors, which work in parallel.
    pub fn visit<V: Visit>(
        &self,
        phase: &str,
        progress: Progress,
        visitor: impl Fn() -> V + Sync,
    ) -> Vec<V> {
        let next = AtomicUsize::new(0);
        // The column of shapes is in the tree's order, so reading it in the file's would miss the cache.
        let (mut class_ids, mut classes) = (IdTable::default(), Vec::new());
        for (index, class) in self.classes().iter() {
            if class_ids.get(class.id).is_none() {
                class_ids.add(class.id);
                classes.push(index);
            }
        }
        rayon::broadcast(|_| {
            let (mut visitor, mut records) =
                (visitor(), Records::new(&self.input, self.census().id_size));
            let mut class_ids = class_ids.clone();
            while let Some((first, chunk)) =
                self.meta.chunks.get(next.fetch_add(1, Ordering::Relaxed))
            {
                self.check_cancel();
                progress(phase, chunk.start, self.input.end());
                records.enter(chunk.clone());
                self.visit_chunk(&mut records, *first, (&mut class_ids, &classes), &mut visitor);
            }
            visitor
        })
    }

    fn visit_chunk(
        &self,
        records: &mut Records,
        first: Node,
        (class_ids, classes): (&mut IdTable, &[ClassIndex]),
        visitor: &mut impl Visit,
    ) {
        let reachable = |node: Node| self.columns.reachable.get(node.get() / 64);
        let (mut next, mut rank) = (first, reachable(first).members_before(first));
        let mut next_if_reachable = || {
            let node = next;
            next.0 += 1;
            reachable(node).contains(node).then(|| {
                rank += 1;
                (node, self.columns.objects.get(rank - 1))
            })
        };
        while let Some(record) = or_interrupt(records.next_record()) {
            let (id, element, length) = match record {
                Record::Root(_) | Record::Class(_) | Record::Other => continue,
                _ if self.is_own(&record) => continue,
                Record::Instance { id, class, fields } => {
                    if let Some((node, object)) = next_if_reachable() {
                        let known = class_ids.get(class).map(|number| classes[number]);
                        let class = known.unwrap_or_else(|| self.class_of(object));
                        let instance =
                            Instance { id, class, node, heap: self, data: fields.into() };
                        visitor.instance(object, &instance);
                    }
                    continue;
                }
                Record::ObjectArray { id, length, .. } => (id, Type::Object, length),
                Record::PrimitiveArray { id, element, length } => (id, element, length),
            };
            let Some((_, object)) = next_if_reachable() else { continue };
            let data = records.elements_range();
            let array = Array { id, element, length, heap: self, data, first_bytes: Vec::new() };
            visitor.array(object, &array, &mut Pieces(records));
        }
    }
}
