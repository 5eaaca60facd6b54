//! The functions that SQL gains. Most take an object's id first, and give NULL for NULL.

use tenure_analysis::{Inspector, TargetError};
use tenure_heap::Object;

use crate::Value;

pub struct OfObject {
    pub name: &'static str,
    /// Whether a name follows the id.
    pub takes_name: bool,
    pub compute: fn(&Inspector, Object, &str) -> Value,
}

pub static OF_OBJECT: [OfObject; 8] = [
    OfObject { name: "field", takes_name: true, compute: field },
    OfObject {
        name: "instance_of",
        takes_name: true,
        compute: |it, object, name| {
            u64::from(it.heap.classes().extends(it.heap.class_of(object), it.full_class_name(name)))
                .into()
        },
    },
    OfObject { name: "text", takes_name: false, compute: text },
    OfObject {
        name: "value",
        takes_name: false,
        compute: |it, object, _| it.value_of(object).into(),
    },
    OfObject {
        name: "size",
        takes_name: false,
        compute: |it, object, _| it.size_of(object).into(),
    },
    OfObject {
        name: "class_of",
        takes_name: false,
        compute: |it, object, _| it.heap.classes()[it.heap.class_of(object)].name.as_str().into(),
    },
    OfObject {
        name: "shallow",
        takes_name: false,
        compute: |it, object, _| it.heap.shallow(object).into(),
    },
    OfObject {
        name: "retained",
        takes_name: false,
        compute: |it, object, _| it.heap.retained(object).into(),
    },
];

fn field(inspector: &Inspector, object: Object, path: &str) -> Value {
    let Some(value) = inspector.field_value(object, path) else { return Value::Null };
    match value.as_id() {
        Some(id) => inspector.heap.find(id).map(|_| id).into(),
        None => Inspector::primitive(value).into(),
    }
}

fn text(inspector: &Inspector, object: Object, _: &str) -> Value {
    match inspector.value_of(object).into() {
        number @ (Value::Integer(_) | Value::Real(_)) => Value::Text(number.to_string()),
        other => other,
    }
}

/// `object('Class.staticField')`: the id of a target as the other commands name it.
pub fn object(inspector: &Inspector, target: &str) -> Result<Value, TargetError> {
    match inspector.object(target) {
        Err(TargetError::EmptyField(_)) => Ok(Value::Null),
        found => Ok(inspector.heap.id(found?).into()),
    }
}
