//! The roots that belong to no thread.

mod handles;
pub(crate) mod monitors;
mod storage;

pub(crate) use handles::HandleBlocks;
use tenure_vmstructs::{Address, Memory, Result};

use crate::{Cursor, Heap, Shape};

/// Statics of `Universe` that hold references, in the releases before its storages.
const UNIVERSE_FIELDS: [&str; 7] = [
    "_mirrors[0]",
    "_main_thread_group",
    "_system_thread_group",
    "_the_empty_class_klass_array",
    "_null_ptr_exception_instance",
    "_arithmetic_exception_instance",
    "_vm_exception",
];
/// How many words from those the ones that are not exported may lie.
const UNIVERSE_MARGIN: i64 = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum RootKind {
    /// A JNI global reference, or one of the VM's that it files with those, and its handle.
    Global(Address),
    /// A class of the boot loader, which is never unloaded.
    BootClass,
    /// A thread has locked it or waits for it.
    Monitor,
    /// The VM holds it for its threads or its tools.
    Internal,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Root {
    pub kind: RootKind,
    pub object: Address,
}

pub(crate) fn boot_classes<'h>(heap: &'h Heap) -> impl Iterator<Item = Root> + 'h {
    // `Object` is the first class.
    let boot_loader = heap.classes().first().map(|object| object.loader_data);
    let classes = heap.classes().iter();
    classes
        .filter(move |class| !class.is_array() && Some(class.loader_data) == boot_loader)
        .map(|class| Root { kind: RootKind::BootClass, object: class.mirror })
}

/// JNI's global references and the VM's own handles. The second result names what was not found.
pub(crate) fn globals(
    cursor: &mut Cursor,
    blocks: &HandleBlocks,
) -> Result<(Vec<Root>, Option<&'static str>)> {
    let vm = cursor.heap.vm;
    let jni = vm.global("JNIHandles::_global_handles")?;
    let mut roots = universe(cursor);
    if let Ok(deleted) = vm.global("JNIHandles::_deleted_handle") {
        for (slot, _) in blocks.slots(&cursor.reader, jni) {
            let object = cursor.handle(slot);
            // A free slot holds the address of the next free one.
            if object != deleted && cursor.heap.spaces.holding(object).is_some() {
                roots.push(Root { kind: RootKind::Global(slot), object });
            }
        }
        return Ok((roots, None));
    }
    let storages = storage::strong(&cursor.reader, jni);
    let mut missing = None;
    for storage in &storages {
        let Ok(slots) = storage.slots(&cursor.reader) else {
            missing = Some("some of the VM's global references");
            continue;
        };
        let is_global = storage.name.ends_with("Global");
        roots.extend(slots.into_iter().filter_map(|slot| {
            let kind = if is_global { RootKind::Global(slot) } else { RootKind::Internal };
            Some(Root { kind, object: cursor.handle(slot).non_null()? })
        }));
    }
    let lacks = |name| storages.iter().all(|storage| storage.name != name);
    if lacks("JNI Global") {
        missing = Some("the JNI global references");
    } else if lacks("VM Global") && !vm.tables.has("Universe::_main_thread_group") {
        missing = Some("the VM's own global references");
    }
    Ok((roots, missing))
}

/// The preallocated exceptions, the mirrors of primitive types and their kin.
fn universe(cursor: &mut Cursor) -> Vec<Root> {
    let heap = cursor.heap;
    let exported =
        UNIVERSE_FIELDS.map(|field| heap.vm.tables.address(&format!("Universe::{field}")).ok());
    let around =
        |&field: &Address| (-UNIVERSE_MARGIN..UNIVERSE_MARGIN).map(move |words| field.words(words));
    let mut slots: Vec<Address> = exported.iter().flatten().flat_map(around).collect();
    slots.sort();
    slots.dedup();
    let root = |slot: Address| {
        let object = cursor.handle(slot);
        // The bounds of the heap are kept nearby, and look like references to its first object.
        let is_bound = heap.spaces.holding(object)?.start == cursor.reader.pointer(slot).ok()?;
        // Compaction often puts a primitive type's mirror there, which is a root whatever the slot.
        let is_mirror =
            cursor.object(object).is_some_and(|it| matches!(it.class.shape, Shape::Mirror));
        let is_sure =
            exported.contains(&Some(slot)) || (is_mirror && cursor.is_primitive_mirror(object));
        let is_reference = (is_sure || !is_bound) && cursor.is_plausible(object);
        is_reference.then_some(Root { kind: RootKind::Global(slot), object })
    };
    slots.into_iter().filter_map(root).collect()
}
