//! Shallow sizes. A dump holds none, so they follow from the layout of the JVM that wrote it.

mod hidden;
mod infer;
mod native_image;
mod packing;

use serde::{Deserialize, Serialize};
use tenure_hprof::Type;
use tenure_hprof::facts::{Facts, Layout};
use tenure_hprof::read::Outline;

pub use infer::{Evidence, LayoutOverride};

use crate::scan::Spacing;
use crate::{Class, ClassIndex, Classes, Options};

#[derive(Debug, Serialize, Deserialize)]
pub struct Sizes {
    pub layout: Layout,
    pub evidence: Evidence,
    /// Sizes follow MAT's formula, not the JVM.
    pub like_mat: bool,
    instances: Vec<u64>,
    /// The size of a `java.lang.Class` object before its statics.
    mirror: u64,
}

impl Sizes {
    pub(crate) fn infer(
        classes: &Classes,
        outline: &Outline,
        facts: &Facts,
        spacing: &Spacing,
        options: &Options,
    ) -> Sizes {
        let (layout, evidence) = infer::layout(classes, outline, facts, spacing, options);
        let mut sizes = Sizes {
            layout,
            evidence,
            like_mat: options.like_mat,
            instances: Vec::new(),
            mirror: 0,
        };
        if options.like_mat {
            sizes.instances = sizes.by_formula(classes);
            return sizes;
        }
        if evidence == Evidence::NativeImage {
            // Its class objects count as instances, so only the statics are left for the classes.
            sizes.instances = native_image::instance_sizes(classes, layout);
            return sizes;
        }
        sizes.instances = packing::instance_sizes(classes, layout);
        sizes.mirror =
            classes.named("java.lang.Class").next().map_or(0, |class| sizes.instance(class));
        if evidence == Evidence::Dumper {
            for (index, class) in classes.iter() {
                if let Some(&exact) = facts.instance_sizes.get(&class.id) {
                    sizes.instances[index.get()] = exact.into();
                }
            }
        }
        sizes
    }

    #[inline]
    pub fn instance(&self, class: ClassIndex) -> u64 {
        self.instances[class.get()]
    }

    #[inline]
    pub fn array(&self, element: Type, length: u64) -> u64 {
        let width = self.width(element);
        let base = round_up(
            self.layout.array_base.into(),
            if self.like_mat { self.width(Type::Object) } else { width },
        );
        self.aligned(base + length * width)
    }

    /// The bytes that a field or an element takes in the JVM.
    #[inline]
    pub fn width(&self, ty: Type) -> u64 {
        width(ty, self.layout)
    }

    /// The `java.lang.Class` object, which holds the statics. Names in `<>` are the dumper's inventions.
    pub(crate) fn class_object(&self, class: &Class) -> u64 {
        let statics =
            class.statics.iter().filter(|(name, _)| self.like_mat || !name.starts_with('<'));
        self.aligned(self.mirror + statics.map(|(_, value)| self.width(value.ty)).sum::<u64>())
    }

    /// The frames follow the fields, and then a bitmap with a bit for each slot that could be a reference.
    pub(crate) fn stack_chunk(&self, class: ClassIndex, words: u64) -> u64 {
        let stack = if self.like_mat { 0 } else { 8 * words };
        self.aligned(
            self.instance(class) + stack + (stack / self.width(Type::Object)).div_ceil(64) * 8,
        )
    }

    #[inline]
    fn aligned(&self, size: u64) -> u64 {
        round_up(size, self.layout.alignment.into())
    }

    /// MAT's formula: each class adds its fields and rounds up to a reference.
    fn by_formula(&self, classes: &Classes) -> Vec<u64> {
        let mut ends: Vec<u64> = Vec::new();
        for (_, class) in classes.iter() {
            let start = class
                .superclass
                .map_or(self.layout.header.into(), |superclass| ends[superclass.get()]);
            let fields: u64 = class.fields.iter().map(|field| self.width(field.ty)).sum();
            ends.push(round_up(start + fields, self.width(Type::Object)));
        }
        ends.into_iter().map(|end| self.aligned(end)).collect()
    }
}

#[inline]
fn width(ty: Type, layout: Layout) -> u64 {
    if ty == Type::Object {
        layout.reference.into()
    } else {
        ty.size(tenure_hprof::IdSize::Eight) as u64
    }
}

/// `unit` is a power of two, which spares a division for every array.
#[inline]
fn round_up(size: u64, unit: u64) -> u64 {
    (size + unit - 1) & !(unit - 1)
}
