//! Finds every `Klass`.

use rustc_hash::FxHashSet;
use tenure_vmstructs::{Address, Memory, Result};

use crate::Vm;
use crate::memory::Reader;
use crate::vm::offsets;

offsets!(ByLoader {
    next_loader: "ClassLoaderData::_next",
    first: "ClassLoaderData::_klasses",
    next: "Klass::_next_link",
});

offsets!(ByDescent {
    subclass: "Klass::_subklass",
    sibling: "Klass::_next_sibling",
    layout_helper: "Klass::_layout_helper",
    array_of_instance: "InstanceKlass::_array_klasses",
    array_of_array: "ArrayKlass::_higher_dimension",
});

pub(super) fn object_class(vm: &Vm) -> Result<Address> {
    vm.target.pointer(vm.tables.address_of_any(&[
        "vmClasses::_klasses[static_cast<int>(vmClassID::Object_klass_knum)]",
        "SystemDictionary::_well_known_klasses[SystemDictionary::Object_klass_knum]",
    ])?)
}

/// An error in the list stands for classes that were lost there.
pub(super) fn all(vm: &Vm, reader: &Reader) -> Result<Vec<Result<Address>>> {
    if !vm.tables.has("ClassLoaderData::_klasses") {
        return descendants(vm, reader);
    }
    let layout = ByLoader::read(&vm.tables)?;
    let mut classes = Vec::new();
    for loader in reader.list(vm.global("ClassLoaderDataGraph::_head")?, layout.next_loader) {
        match loader.and_then(|loader| reader.pointer(loader + layout.first)) {
            Ok(first) => classes.extend(reader.list(first, layout.next)),
            Err(error) => classes.push(Err(error)),
        }
    }
    // The lists have the newest first.
    classes.reverse();
    Ok(classes)
}

/// JDK 8 exports only the tree of subclasses, which misses array classes.
fn descendants(vm: &Vm, reader: &Reader) -> Result<Vec<Result<Address>>> {
    let layout = ByDescent::read(&vm.tables)?;
    let relatives = |class: Address| -> Result<[Address; 3]> {
        let is_array = reader.i32(class + layout.layout_helper)? < 0;
        let array = if is_array { layout.array_of_array } else { layout.array_of_instance };
        let link = |offset| reader.pointer(class + offset);
        Ok([link(layout.sibling)?, link(layout.subclass)?, link(array)?])
    };
    let mut seen = FxHashSet::from_iter([Address::NULL]);
    let mut pending = vec![object_class(vm)?];
    let mut classes = Vec::new();
    while let Some(class) = pending.pop() {
        if seen.insert(class) {
            classes.push(relatives(class).map(|found| pending.extend(found)).map(|()| class));
        }
    }
    Ok(classes)
}
