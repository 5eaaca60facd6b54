//! The functions that SQL gains. Most take an object's id first, and give NULL for NULL.

use tenure_analysis::{Inspector, TargetError};
use tenure_heap::{Heap, Object};

use crate::names::Names;
use crate::{Error, Value};

/// One call of a function.
pub struct Call<'a, 'h> {
    pub inspector: &'a Inspector<'h>,
    pub names: &'a Names<'h>,
    pub object: Object,
    /// The second argument, if the function takes one. A class's is its full name.
    pub name: &'a str,
}

/// What follows the id.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Argument {
    None,
    FieldPath,
    ClassName,
}

pub struct OfObject {
    pub name: &'static str,
    pub argument: Argument,
    pub compute: fn(&Call) -> Result<Value, Error>,
}

pub static OF_OBJECT: [OfObject; 9] = [
    OfObject { name: "field", argument: Argument::FieldPath, compute: field },
    OfObject { name: "has_field", argument: Argument::FieldPath, compute: has_field },
    OfObject { name: "instance_of", argument: Argument::ClassName, compute: instance_of },
    OfObject { name: "text", argument: Argument::None, compute: text },
    OfObject {
        name: "value",
        argument: Argument::None,
        compute: |call| whole_value(call.inspector, call.object),
    },
    OfObject {
        name: "size",
        argument: Argument::None,
        compute: |call| Ok(call.inspector.size_of(call.object).into()),
    },
    OfObject { name: "class_of", argument: Argument::None, compute: class_of },
    OfObject {
        name: "shallow",
        argument: Argument::None,
        compute: |call| Ok(call.inspector.heap.shallow(call.object).into()),
    },
    OfObject {
        name: "retained",
        argument: Argument::None,
        compute: |call| Ok(call.inspector.heap.retained(call.object).into()),
    },
];

/// The most bytes in one value. SQLite and the output each hold copies of it.
pub fn max_value_bytes(heap: &Heap) -> usize {
    const SQLITE_MAX_LENGTH: u64 = 1_000_000_000;
    (heap.max_memory() / 6).clamp(4 << 20, SQLITE_MAX_LENGTH) as usize
}

/// `a.b` is the field `b` of the object in `a`.
fn field(call: &Call) -> Result<Value, Error> {
    let heap = call.inspector.heap;
    let (mut holder, mut result) = (Some(call.object), Value::Null);
    for (place, name) in call.name.split('.').enumerate() {
        let Some(object) = holder else { return Ok(Value::Null) };
        let value = call.inspector.field_value(object, name);
        call.names.note_field(call.name, place, object, value.is_some())?;
        let Some(value) = value else { return Ok(Value::Null) };
        holder = value.as_id().and_then(|id| heap.find(id));
        result = match value.as_id() {
            Some(id) => holder.map(|_| id).into(),
            None => call.inspector.primitive_value(value).into(),
        };
    }
    Ok(result)
}

fn has_field(call: &Call) -> Result<Value, Error> {
    let (inspector, mut names) = (call.inspector, call.name.split('.'));
    let first = names.next().and_then(|name| inspector.field_value(call.object, name));
    let last = names.fold(first, |value, name| {
        inspector.field_value(inspector.heap.find(value?.as_id()?)?, name)
    });
    Ok(u64::from(last.is_some()).into())
}

fn instance_of(call: &Call) -> Result<Value, Error> {
    let heap = call.inspector.heap;
    Ok(u64::from(heap.classes().extends(heap.class_of(call.object), call.name)).into())
}

fn class_of(call: &Call) -> Result<Value, Error> {
    let heap = call.inspector.heap;
    Ok(heap.classes()[heap.class_of(call.object)].name.as_str().into())
}

fn text(call: &Call) -> Result<Value, Error> {
    Ok(match whole_value(call.inspector, call.object)? {
        number @ (Value::Integer(_) | Value::Real(_)) => Value::Text(number.to_string()),
        Value::Null => call.inspector.preview(call.object).as_deref().into(),
        other => other,
    })
}

/// A text is whole or an error, since a cut one would silently fail to match.
fn whole_value(inspector: &Inspector, object: Object) -> Result<Value, Error> {
    // A text that was cut has more characters than this, and so more bytes too.
    let limit = max_value_bytes(inspector.heap);
    match inspector.value_of(object, limit).into() {
        Value::Text(text) if text.len() > limit => {
            Err(Error::TextTooLong { id: inspector.heap.id(object), limit })
        }
        value => Ok(value),
    }
}

/// `object('Class.staticField')`: the id of a target as the other commands name it.
pub fn object(inspector: &Inspector, target: &str) -> Result<Value, TargetError> {
    match inspector.object(target) {
        Err(TargetError::EmptyField(_)) => Ok(Value::Null),
        found => Ok(inspector.heap.id(found?).into()),
    }
}
