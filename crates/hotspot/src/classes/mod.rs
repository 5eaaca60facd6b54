//! The loaded classes.

mod fields;
mod klass;
mod list;

use rustc_hash::FxHashMap;
use tenure_vmstructs::{Address, Error, Result};

pub use fields::Field;
pub(crate) use klass::Size;

use crate::Vm;
use crate::memory::Reader;
use klass::Klasses;

/// A position in [`crate::Heap::classes`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ClassIndex(pub u32);

/// How a class's objects are built.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Instance,
    /// A `java.lang.Class`, which holds its class's statics.
    Mirror,
    /// Holds frames of a virtual thread.
    StackChunk,
    ObjectArray,
    /// With HotSpot's `BasicType` of the elements.
    PrimitiveArray(u8),
}

#[derive(Debug)]
pub struct Class {
    pub index: ClassIndex,
    /// In the JVM's form and modified UTF-8: `java/lang/String`, `[I`.
    pub name: Box<[u8]>,
    /// The `java.lang.Class` object.
    pub mirror: Address,
    /// An array's is `Object`. It comes before its subclasses in the list.
    pub superclass: Option<ClassIndex>,
    pub shape: Shape,
    /// The bytes of an instance, or those before an array's first element.
    pub base_size: u32,
    /// An array's elements take `1 << element_shift` bytes.
    pub element_shift: u32,
    /// Its own, as declared.
    pub fields: Vec<Field>,
    /// The `Klass`.
    pub(crate) address: Address,
    /// The offsets of all references in an instance, inherited and injected ones too.
    pub(crate) references: Vec<u32>,
    /// The handle of the array of what its constant pool has resolved.
    pub(crate) resolved_references: Address,
    /// The `Klass` of an object array's innermost elements.
    pub(crate) bottom: Address,
    /// The `ClassLoaderData`.
    pub(crate) loader_data: Address,
}

impl Class {
    pub fn is_array(&self) -> bool {
        matches!(self.shape, Shape::ObjectArray | Shape::PrimitiveArray(_))
    }

    /// Whether its objects only plug holes in the heap.
    pub(crate) fn is_filler(&self) -> bool {
        self.name.strip_prefix(b"[L").unwrap_or(&self.name).starts_with(b"jdk/internal/vm/Filler")
    }
}

#[derive(Default)]
pub(crate) struct Classes {
    pub list: Vec<Class>,
    by_address: FxHashMap<Address, ClassIndex>,
    /// Classes that are loaded but could not be read.
    pub lost: usize,
}

impl Classes {
    /// `resolve` gives the object that a reference outside the heap names.
    pub fn read(vm: &Vm, reader: &Reader, resolve: &dyn Fn(u64) -> Address) -> Result<Classes> {
        let klasses = Klasses::new(vm, reader, resolve)?;
        let mut classes = Classes::default();
        let object = list::object_class(vm)?;
        classes.add(&klasses, object, 0)?;
        for address in list::all(vm, reader)? {
            if address.and_then(|address| classes.add(&klasses, address, 0)).is_err() {
                classes.lost += 1;
            }
        }
        Ok(classes)
    }

    #[inline]
    pub fn at(&self, klass: Address) -> Option<&Class> {
        self.by_address.get(&klass).map(|&index| self.get(index))
    }

    #[inline]
    pub fn get(&self, index: ClassIndex) -> &Class {
        &self.list[index.0 as usize]
    }

    /// A class of the JDK's own.
    pub fn named(&self, name: &str) -> Option<&Class> {
        self.list.iter().find(|class| *class.name == *name.as_bytes())
    }

    /// A class and its superclasses.
    pub fn lineage<'a>(&'a self, class: &'a Class) -> impl Iterator<Item = &'a Class> {
        std::iter::successors(Some(class), |class| class.superclass.map(|parent| self.get(parent)))
    }

    /// An instance field of the JDK's own. A subclass that repeats its name does not hide it.
    pub fn field<'a>(&'a self, class: &'a Class, name: &str) -> Option<&'a Field> {
        let fields = self.lineage(class).flat_map(|class| &class.fields);
        fields.filter(|field| !field.is_static && *field.name == *name.as_bytes()).last()
    }

    /// Adds a class after its superclasses; `None` for one that is not a loaded class.
    fn add(&mut self, klasses: &Klasses, at: Address, depth: u32) -> Result<Option<ClassIndex>> {
        if let Some(&known) = self.by_address.get(&at) {
            return Ok(Some(known));
        }
        let damaged = Error::Damaged { what: "class", at };
        let Some((mut class, parent)) = klasses.read(at)? else { return Ok(None) };
        if let Some(parent) = parent {
            if depth > 1000 {
                return Err(damaged);
            }
            let parent = self.add(klasses, parent, depth + 1)?.ok_or(damaged.clone())?;
            if !class.is_array() && self.get(parent).base_size > class.base_size {
                return Err(damaged);
            }
            class.superclass = Some(parent);
            if !class.is_array() {
                class.references.extend(&self.get(parent).references);
            }
        }
        class.index = ClassIndex(self.list.len() as u32);
        self.by_address.insert(at, class.index);
        self.list.push(class);
        Ok(self.list.last().map(|class| class.index))
    }
}
