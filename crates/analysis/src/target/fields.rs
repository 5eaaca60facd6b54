//! `Class.field`, and paths such as `App.SERVICE.profiles`.

use rayon::prelude::*;
use tenure_heap::{Class, ClassIndex, Id, Object, Type};

use super::classes::nearest_or_any;
use crate::{Inspector, TargetError};

/// The names of a class's own fields that can hold an object, static or not.
fn reference_fields(class: &Class) -> impl Iterator<Item = &String> {
    let fields = class.fields.iter().filter(|it| it.ty == Type::Object).map(|it| &it.name);
    let statics = class.statics.iter().filter(|(_, value)| value.ty == Type::Object);
    fields.chain(statics.map(|(name, _)| name)).filter(|name| !name.starts_with('<'))
}

impl Inspector<'_> {
    /// What a static field holds, or an instance field in every instance; then what further fields do.
    pub(super) fn in_field(&self, text: &str) -> Result<Vec<Object>, TargetError> {
        let heap = self.heap;
        let splits = text.rmatch_indices('.').map(|(dot, _)| (&text[..dot], &text[dot + 1..]));
        let mut splits = splits.map(|(class, path)| (self.candidates(class), class, path));
        let Some((classes, class, path)) = splits.find(|(classes, ..)| !classes.is_empty()) else {
            // It is not known which part is meant for the class.
            let parts = text.split('.').filter(|part| part.starts_with(char::is_uppercase));
            let similar = parts.chain([text]).map(|part| self.similar_classes(part));
            let similar = similar.into_iter().find(|names| !names.is_empty()).unwrap_or_default();
            return Err(TargetError::NoClass { name: text.to_owned(), similar });
        };
        let field = path.split('.').next().unwrap_or(path);
        let is_static =
            |class| heap.classes().lineage(class).any(|it| it.static_value(field).is_some());
        let has_field = |class| heap.classes().fields(class).any(|(_, it)| it.name == field);
        let holders = if classes.iter().any(|&it| is_static(it)) {
            let holders = classes.into_iter().filter(|&it| is_static(it));
            let held = |&it: &Object| {
                Some(heap.retained(heap.find(self.field_value(it, field)?.as_id()?)?))
            };
            // Of the copies of a class in several loaders, the one that holds most is meant.
            Vec::from_iter(holders.map(|it| heap.class_object(it)).max_by_key(held))
        } else if classes.iter().any(|&it| has_field(it)) {
            heap.instances(&self.with_subclasses(&classes))
        } else {
            let similar = self.similar_fields(&classes, &heap.classes()[classes[0]].name, field);
            return Err(TargetError::NoClass { name: text.to_owned(), similar });
        };
        self.follow(holders, class, path)
    }

    /// `start` is what the user called the objects, and `path` has the names of fields between dots.
    pub(crate) fn follow(
        &self,
        mut objects: Vec<Object>,
        start: &str,
        path: &str,
    ) -> Result<Vec<Object>, TargetError> {
        let (heap, mut so_far) = (self.heap, start.to_owned());
        for field in path.split('.').filter(|field| !field.is_empty()) {
            let holders = heap.in_file_order(&objects).into_par_iter();
            let values: Vec<_> = holders.filter_map(|it| self.field_value(it, field)).collect();
            if let (Some(&example), []) = (objects.first(), &values[..]) {
                let class = heap.as_class(example).unwrap_or(heap.class_of(example));
                let similar = self.similar_fields(&[class], &so_far, field);
                return Err(TargetError::NoField { name: format!("{so_far}.{field}"), similar });
            }
            objects =
                heap.sorted(values.par_iter().filter_map(|it| heap.find(it.as_id()?)).collect());
            so_far = format!("{so_far}.{field}");
        }
        Ok(objects)
    }

    /// The reference field that `Class.field` names, with the id of each class that declares it.
    pub(crate) fn declared_fields<'t>(
        &self,
        text: &'t str,
    ) -> Result<Vec<(Id, &'t str)>, TargetError> {
        let (all, text) = (self.heap.classes(), text.trim());
        let (class, field) = text.rsplit_once('.').unwrap_or((text, ""));
        let classes = self.candidates(class);
        let declarer = |&it| all.lineage(it).find(|it| reference_fields(it).any(|it| it == field));
        let found: Vec<_> = classes.iter().filter_map(declarer).map(|it| (it.id, field)).collect();
        let similar = match classes.first() {
            _ if !found.is_empty() => return Ok(found),
            Some(&first) => self.similar_fields(&classes, &all[first].name, field),
            None => self.similar_classes(class),
        };
        Err(TargetError::NoField { name: text.to_owned(), similar })
    }

    fn similar_fields(&self, classes: &[ClassIndex], holder: &str, typed: &str) -> Vec<String> {
        let lineages = classes.iter().flat_map(|&class| self.heap.classes().lineage(class));
        let names =
            lineages.flat_map(reference_fields).map(|it| (it.clone(), format!("{holder}.{it}")));
        nearest_or_any(typed, names)
    }

    pub(crate) fn with_subclasses(&self, ancestors: &[ClassIndex]) -> Vec<ClassIndex> {
        let mut is_included = vec![false; self.heap.classes().iter().len()];
        ancestors.iter().for_each(|class| is_included[class.get()] = true);
        let all = self.heap.classes().iter().filter(|(index, class)| {
            is_included[index.get()] |= class.superclass.is_some_and(|it| is_included[it.get()]);
            is_included[index.get()]
        });
        all.map(|(index, _)| index).collect()
    }
}
