//! Reads one `Klass`.

use tenure_vmstructs::{Address, Error, Memory, Result};

use super::fields::Fields;
use super::{Class, ClassIndex, Shape, list};
use crate::Vm;
use crate::memory::Reader;
use crate::vm::offsets;

const T_OBJECT: u8 = 12;

offsets!(Layout {
    layout_helper: "Klass::_layout_helper",
    name: "Klass::_name",
    mirror: "Klass::_java_mirror",
    superclass: "Klass::_super",
    loader_data: "InstanceKlass::_class_loader_data",
    state: "InstanceKlass::_init_state",
    constants: "InstanceKlass::_constants",
    cache: "ConstantPool::_cache",
    resolved: "ConstantPoolCache::_resolved_references" | "ConstantPool::_resolved_references",
    bottom: "ObjArrayKlass::_bottom_klass",
});

/// What a class's layout helper says of its objects.
pub(crate) struct Size {
    pub shape: Shape,
    pub base: u32,
    pub element_shift: u32,
}

impl Size {
    pub fn decode(layout_helper: i32, reference_size: u32) -> Option<Size> {
        if layout_helper >= 0 {
            // The lowest bit asks for the slow way of allocating.
            let base = layout_helper as u32 & !7;
            let size = Size { shape: Shape::Instance, base, element_shift: 0 };
            return (8..1 << 26).contains(&base).then_some(size);
        }
        let [shift, element, base, _] = layout_helper.to_le_bytes();
        let (shape, element_shift) = match element {
            T_OBJECT => (Shape::ObjectArray, reference_size.ilog2()),
            4..=11 => (Shape::PrimitiveArray(element), u32::from(element & 3)),
            _ => return None,
        };
        let is_sound = element_shift == shift.into() && (12..=24).contains(&base);
        is_sound.then_some(Size { shape, base: base.into(), element_shift })
    }
}

pub(super) struct Klasses<'a> {
    vm: &'a Vm<'a>,
    reader: &'a Reader<'a>,
    resolve: &'a dyn Fn(u64) -> Address,
    layout: Layout,
    fields: Fields,
    object_class: Address,
    reference_size: u32,
    loaded: i64,
    /// Where a mirror names its `Klass`.
    mirror_klass: u64,
    mirror_is_handle: bool,
    mirrors_are_moving: bool,
    resolved_is_in_cache: bool,
}

impl<'a> Klasses<'a> {
    pub fn new(
        vm: &'a Vm<'a>,
        reader: &'a Reader<'a>,
        resolve: &'a dyn Fn(u64) -> Address,
    ) -> Result<Klasses<'a>> {
        let tables = &vm.tables;
        Ok(Klasses {
            vm,
            reader,
            resolve,
            layout: Layout::read(tables)?,
            fields: Fields::new(tables)?,
            object_class: list::object_class(vm)?,
            reference_size: if vm.is_on("UseCompressedOops") { 4 } else { 8 },
            loaded: tables.constant("InstanceKlass::loaded")?,
            mirror_klass: reader.u32(tables.address("java_lang_Class::_klass_offset")?)?.into(),
            mirror_is_handle: tables.is_handle("Klass::_java_mirror"),
            mirrors_are_moving: vm.in_gc_pause(),
            resolved_is_in_cache: tables.has("ConstantPoolCache::_resolved_references"),
        })
    }

    /// A class and the `Klass` of its superclass; `None` while it is being loaded.
    pub fn read(&self, at: Address) -> Result<Option<(Class, Option<Address>)>> {
        let (reader, layout) = (self.reader, &self.layout);
        let layout_helper = reader.i32(at + layout.layout_helper)?;
        if layout_helper >= 0 && i64::from(reader.u8(at + layout.state)?) < self.loaded {
            return Ok(None);
        }
        let Some(mirror) = self.mirror(at)? else { return Ok(None) };
        let size = Size::decode(layout_helper, self.reference_size)
            .ok_or(Error::Damaged { what: "class", at })?;
        let mut class = Class {
            index: ClassIndex(0),
            name: self.vm.symbol(reader, at + layout.name)?,
            mirror,
            superclass: None,
            shape: size.shape,
            base_size: size.base,
            element_shift: size.element_shift,
            fields: Vec::new(),
            address: at,
            references: Vec::new(),
            resolved_references: Address::NULL,
            bottom: at,
            loader_data: reader.pointer(at + layout.loader_data)?,
        };
        if class.shape == Shape::ObjectArray {
            class.bottom = reader.pointer(at + layout.bottom)?;
        }
        if class.is_array() {
            return Ok(Some((class, Some(self.object_class))));
        }
        self.read_members(&mut class)?;
        Ok(Some((class, reader.pointer(at + layout.superclass)?.non_null())))
    }

    fn mirror(&self, klass: Address) -> Result<Option<Address>> {
        let mut reference = self.reader.u64(klass + self.layout.mirror)?;
        if self.mirror_is_handle && reference != 0 {
            reference = self.reader.u64(Address(reference))?;
        }
        // An old version of a redefined class may share the mirror of the present one.
        let is_its_own = |mirror: &Address| {
            self.mirrors_are_moving
                || self.reader.pointer(*mirror + self.mirror_klass).unwrap_or(klass) == klass
        };
        Ok((self.resolve)(reference).non_null().filter(is_its_own))
    }

    fn read_members(&self, class: &mut Class) -> Result<()> {
        let (reader, layout) = (self.reader, &self.layout);
        class.shape = match &*class.name {
            b"java/lang/Class" => Shape::Mirror,
            b"jdk/internal/vm/StackChunk" => Shape::StackChunk,
            _ => Shape::Instance,
        };
        let pool = reader.pointer(class.address + layout.constants)?;
        class.fields = self.fields.read(self.vm, reader, class.address, pool)?;
        for field in class.fields.iter().filter(|field| !field.is_static) {
            let size = field.primitive_size().unwrap_or(self.reference_size);
            if field.offset < 8 || field.offset.saturating_add(size) > class.base_size {
                return Err(Error::Damaged { what: "field of the class", at: class.address });
            }
            class.references.extend(field.primitive_size().is_none().then_some(field.offset));
        }
        let holder = match self.resolved_is_in_cache {
            true => reader.pointer(pool + layout.cache)?,
            false => pool,
        };
        if !holder.is_null() {
            class.resolved_references = reader.pointer(holder + layout.resolved)?;
        }
        Ok(())
    }
}
