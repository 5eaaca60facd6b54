//! What would be freed if some fields were null.

use tenure_heap::{Amount, Contents, Link, Strength, Value};

use crate::{Inspector, TargetError};

impl Inspector<'_> {
    /// A name is `Class.field`. An instance field is cleared in every instance, a subclass's too.
    pub(crate) fn freed_if_cleared(&self, names: &[String]) -> Result<Amount, TargetError> {
        let (heap, classes) = (self.heap, self.heap.classes());
        let mut cleared = Vec::new();
        for name in names {
            cleared.extend(self.declared_fields(name)?);
        }
        let is_cleared = |class, field: &str| cleared.contains(&(class, field));
        let declares_one = |class| cleared.iter().any(|&(declarer, _)| declarer == class);
        let is_affected: Vec<_> = classes
            .iter()
            .map(|(it, _)| classes.lineage(it).any(|it| declares_one(it.id)))
            .collect();
        // A reference stays if a field that is not cleared holds the same object.
        let cuts = |fields: &mut dyn Iterator<Item = (bool, Value)>, link: &Link| {
            let holding = fields.filter(|(_, value)| self.item(*value).object() == Some(link.to));
            holding.map(|(is_cleared, _)| is_cleared).reduce(|all, one| all && one) == Some(true)
        };
        Ok(heap.freed_without(&[], |from| {
            let class = heap.as_class(from).unwrap_or(heap.class_of(from));
            let contents = is_affected[class.get()].then(|| heap.contents(from));
            move |link: &Link| match &contents {
                _ if link.strength == Strength::Local => false,
                Some(Contents::Instance(instance)) => {
                    let fields = classes.fields(class).zip(instance.fields());
                    let marked = |((by, _), (it, value)): (
                        (&tenure_heap::Class, _),
                        (&tenure_heap::Field, _),
                    )| { (is_cleared(by.id, &it.name), value) };
                    cuts(&mut fields.map(marked), link)
                }
                Some(Contents::Class(_)) => {
                    let (id, statics) = (classes[class].id, classes[class].statics.iter());
                    cuts(&mut statics.map(|(name, value)| (is_cleared(id, name), *value)), link)
                }
                _ => false,
            }
        }))
    }
}
