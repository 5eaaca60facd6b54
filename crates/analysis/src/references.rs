//! The references out of an object, each with its name.

use tenure_heap::{Contents, Id, Instance, Link, Object, Strength, Type, Value};

use crate::Inspector;
use crate::path::Via;

#[derive(Clone, Copy, Debug)]
pub struct Reference<'h> {
    pub target: Object,
    pub target_id: Id,
    /// A field's name, or one of `<class>`, `<super>`, `<loader>`, `<defined class>` and `<local>`.
    /// `None` in an array.
    pub field: Option<&'h str>,
    pub index: Option<u32>,
    pub strength: Strength,
}

impl<'h> Inspector<'h> {
    /// The edges of the graph that leave an object.
    pub fn references(&self, from: Object) -> Box<dyn Iterator<Item = Reference<'h>> + '_> {
        let heap = self.heap;
        match heap.contents(from) {
            Contents::Instance(instance) => {
                Box::new(self.instance_references(from, &instance).into_iter())
            }
            Contents::Class(class) => {
                let statics = heap.classes()[class].statics.iter();
                let statics = statics.map(|(name, value)| (name.as_str(), *value));
                Box::new(self.named_edges(from, statics).into_iter())
            }
            Contents::Array(array) if array.element == Type::Object => {
                let class = heap.class_object(heap.class_of(from));
                let to_class = heap.references(from).take(1).filter(move |link| {
                    link.to == class && heap.root_kinds(class).next().is_none()
                });
                let elements = (0..).zip(array.into_values()).filter_map(|(index, value)| {
                    let target_id = value.as_id()?;
                    let (target, index) = (heap.find(target_id)?, Some(index));
                    let strength = Strength::Strong;
                    Some(Reference { target, target_id, field: None, index, strength })
                });
                Box::new(to_class.map(|link| self.implied(link)).chain(elements))
            }
            Contents::Array(_) => Box::new(heap.references(from).map(|link| self.implied(link))),
        }
    }

    /// As `references`, for an instance that has been read already.
    pub fn instance_references<'i>(
        &self,
        from: Object,
        instance: &Instance<'i>,
    ) -> Vec<Reference<'i>> {
        self.named_edges(from, instance.fields().map(|(field, value)| (field.name.as_str(), value)))
    }

    /// Pairs the fields with the edges, which leave out some fields and add what no field holds.
    fn named_edges<'f>(
        &self,
        from: Object,
        fields: impl Iterator<Item = (&'f str, Value)>,
    ) -> Vec<Reference<'f>> {
        let mut links: Vec<_> = self.heap.references(from).collect();
        let mut references = Vec::with_capacity(links.len());
        for (name, value) in fields {
            let Some(target_id) = value.as_id() else { continue };
            let Some(target) = self.heap.find(target_id) else { continue };
            let is_edge = |link: &Link| link.to == target && link.strength != Strength::Local;
            if let Some(place) = links.iter().position(is_edge) {
                let (field, strength) = (Some(name), links.remove(place).strength);
                references.push(Reference { target, target_id, field, index: None, strength });
            }
        }
        references.extend(links.into_iter().map(|link| self.implied(link)));
        references
    }

    /// An edge that no field stands for.
    fn implied(&self, link: Link) -> Reference<'static> {
        let heap = self.heap;
        let via = match (heap.as_class(link.from), heap.as_class(link.to)) {
            (_, Some(class)) if class == heap.class_of(link.from) => Via::Class,
            _ if self.defines(link.from, link.to) => Via::DefinedClass,
            (Some(_), Some(_)) => Via::Superclass,
            (Some(_), None) => Via::Loader,
            (None, _) => Via::Local(tenure_heap::RootKind::JavaFrame, None),
        };
        let strength = if link.strength.is_weak() { link.strength } else { Strength::Strong };
        let (target_id, field) = (heap.id(link.to), Some(via.name()));
        Reference { target: link.to, target_id, field, index: None, strength }
    }
}
