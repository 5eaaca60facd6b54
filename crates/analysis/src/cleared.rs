//! The heap as it would be if some fields were null.

use tenure_heap::{Class, Contents, Field, Id, Link, Object, Strength, Value};

use crate::{Inspector, TargetError};

/// An instance field is cleared in every instance, a subclass's too.
pub(crate) struct ClearedFields<'a, 'h> {
    inspector: &'a Inspector<'h>,
    /// With the class that declares each.
    fields: Vec<(Id, &'a str)>,
    /// By class.
    is_affected: Vec<bool>,
}

impl<'a, 'h> ClearedFields<'a, 'h> {
    /// A name is `Class.field`.
    pub fn new(inspector: &'a Inspector<'h>, names: &'a [String]) -> Result<Self, TargetError> {
        let (classes, mut fields) = (inspector.heap.classes(), Vec::new());
        for name in names {
            fields.extend(inspector.declared_fields(name)?);
        }
        let declares_one = |class: &Class| fields.iter().any(|&(declarer, _)| declarer == class.id);
        let is_affected =
            classes.iter().map(|(it, _)| classes.lineage(it).any(declares_one)).collect();
        Ok(ClearedFields { inspector, fields, is_affected })
    }

    /// The objects that the fields hold now.
    pub fn contents(&self) -> impl Iterator<Item = Object> {
        let heap = self.inspector.heap;
        let classes = heap.classes().iter().map(|(class, _)| class);
        let affected: Vec<_> = classes.filter(|class| self.is_affected[class.get()]).collect();
        let instances = heap.instances(&affected);
        let holders = affected.into_iter().map(|class| heap.class_object(class)).chain(instances);
        holders.flat_map(|from| heap.references(from).filter(self.cuts(from)).map(|link| link.to))
    }

    /// Tells which of an object's references are gone. One stays if another field holds the same object.
    pub fn cuts(&self, from: Object) -> impl Fn(&Link) -> bool {
        let (heap, classes) = (self.inspector.heap, self.inspector.heap.classes());
        let class = heap.as_class(from).unwrap_or(heap.class_of(from));
        let is_cleared = |class: &Class, field: &str| self.fields.contains(&(class.id, field));
        let values: Vec<(bool, Value)> = match self.is_affected[class.get()]
            .then(|| heap.contents(from))
        {
            Some(Contents::Instance(instance)) => {
                let marked = |((by, _), (it, value)): ((&Class, _), (&Field, _))| {
                    (is_cleared(by, &it.name), value)
                };
                classes.fields(class).zip(instance.fields()).map(marked).collect()
            }
            Some(Contents::Class(_)) => {
                let statics = classes[class].statics.iter();
                statics.map(|(name, value)| (is_cleared(&classes[class], name), *value)).collect()
            }
            _ => Vec::new(),
        };
        move |link| {
            let holding =
                values.iter().filter(|(_, it)| self.inspector.item(*it).object() == Some(link.to));
            let is_cut = holding.map(|&(is_cleared, _)| is_cleared).reduce(|all, one| all && one);
            link.strength != Strength::Local && is_cut == Some(true)
        }
    }
}
