//! Turns class records into a table in which every object's class exists.

use rustc_hash::FxHashMap;
use tenure_hprof::read::{Damage, LossKind, Outline};
use tenure_hprof::{self as hprof, Id, Type, Value};

use super::sweep::Sweep;
use crate::class::source_form;
use crate::{Class, ClassIndex, ClassKind, Classes, Field};

/// Far beyond real hierarchies; it ends cycles and keeps walks up the family short.
const MAX_HIERARCHY_DEPTH: usize = 500;

pub(super) fn names(outline: &Outline) -> FxHashMap<Id, String> {
    outline
        .classes
        .iter()
        .filter_map(|class| Some((class.id, source_form(&outline.string(class.name)?))))
        .collect()
}

pub(super) struct Table {
    pub classes: Classes,
    pub by_id: FxHashMap<Id, ClassIndex>,
    pub primitive_arrays: [ClassIndex; 12],
}

impl Table {
    pub fn new(
        outline: &Outline,
        names: &FxHashMap<Id, String>,
        sweep: &Sweep,
        like_mat: bool,
        damage: &mut Vec<Damage>,
    ) -> Table {
        let mut table = Table {
            classes: Classes(Vec::new()),
            by_id: FxHashMap::default(),
            primitive_arrays: [ClassIndex(0); 12],
        };
        let name_of =
            |id: Id| names.get(&id).cloned().unwrap_or_else(|| format!("unknown-class-{id}"));
        let records: FxHashMap<Id, &hprof::Class> =
            sweep.classes.iter().map(|(_, class)| (class.id, class)).collect();
        let depth = |class: &hprof::Class| {
            std::iter::successors(Some(class), |class| records.get(&class.superclass).copied())
                .take(MAX_HIERARCHY_DEPTH)
                .count()
        };
        let mut ordered: Vec<_> =
            sweep.classes.iter().map(|(offset, class)| (depth(class), *offset, class)).collect();
        ordered.sort_by_key(|&(depth, offset, _)| (depth, offset));
        for (depth, offset, record) in ordered {
            if table.by_id.contains_key(&record.id) {
                continue;
            }
            let superclass = table
                .by_id
                .get(&record.superclass)
                .copied()
                .filter(|_| depth < MAX_HIERARCHY_DEPTH);
            if superclass.is_none()
                && record.superclass != Id::NULL
                && sweep.instances.contains_key(&record.id)
            {
                let what = format!(
                    "the superclass of {} is missing, so its inherited fields are lost",
                    name_of(record.id)
                );
                damage.push(Damage { offset, kind: LossKind::References, what });
            }
            let mut class = from_record(outline, record, name_of(record.id), superclass);
            if !like_mat {
                class.statics.extend(security_references(record));
            }
            table.add(class);
        }

        let mut missing: Vec<Id> =
            sweep.instances.keys().chain(sweep.object_arrays.keys()).copied().collect();
        missing.sort_unstable();
        for id in missing {
            if table.by_id.contains_key(&id) {
                continue;
            }
            let mut class = stand_in(id, name_of(id));
            // Arrays need no record to be read whole, and the old hprof agent writes few.
            match sweep.instances.get(&id) {
                Some(tally) => {
                    let what = format!(
                        "class {} has no record, so the fields of its {} instances are lost",
                        class.name, tally.count
                    );
                    let kind = match tally.longest < outline.id_size.bytes() {
                        true => LossKind::Values,
                        false => LossKind::References,
                    };
                    damage.push(Damage { offset: tally.first_offset, kind, what });
                }
                None => class.kind = ClassKind::Array(Type::Object),
            }
            table.add(class);
        }
        for element in Type::PRIMITIVES {
            table.primitive_arrays[element as usize] =
                table.system_class(&format!("{}[]", element.name()));
        }
        table.system_class("java.lang.Class");
        table
    }

    fn add(&mut self, class: Class) -> ClassIndex {
        let index = ClassIndex(self.classes.0.len() as u32);
        self.by_id.entry(class.id).or_insert(index);
        self.classes.0.push(class);
        index
    }

    /// A class that records imply without naming its id.
    fn system_class(&mut self, name: &str) -> ClassIndex {
        let known = self.classes.named(name).next();
        known.unwrap_or_else(|| self.add(stand_in(Id::NULL, name.to_owned())))
    }
}

fn from_record(
    outline: &Outline,
    record: &hprof::Class,
    name: String,
    superclass: Option<ClassIndex>,
) -> Class {
    let text =
        |id: Id| outline.string(id).map_or_else(|| format!("unknown-field-{id}"), Into::into);
    Class {
        superclass,
        loader: record.loader,
        fields: record
            .fields
            .iter()
            .map(|field| Field { name: text(field.name), ty: field.ty })
            .collect(),
        statics: record.statics.iter().map(|field| (text(field.name), field.value)).collect(),
        recorded_size: record.instance_bytes,
        recorded: true,
        ..stand_in(record.id, name)
    }
}

/// A class keeps these alive as it does its statics.
fn security_references(record: &hprof::Class) -> impl Iterator<Item = (String, Value)> {
    [("<signers>", record.signers), ("<protection_domain>", record.protection_domain)]
        .into_iter()
        .filter(|&(_, id)| id != Id::NULL)
        .map(|(name, id)| (name.to_owned(), Value::object(id)))
}

fn stand_in(id: Id, name: String) -> Class {
    let element = |name: &str| {
        Type::PRIMITIVES.into_iter().find(|ty| ty.name() == name).unwrap_or(Type::Object)
    };
    let kind =
        name.strip_suffix("[]").map_or(ClassKind::Instance, |name| ClassKind::Array(element(name)));
    Class {
        id,
        name,
        kind,
        superclass: None,
        loader: Id::NULL,
        fields: Vec::new(),
        statics: Vec::new(),
        recorded_size: 0,
        recorded: false,
    }
}
