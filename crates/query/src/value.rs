//! One cell of a table.

use std::fmt;

use schemars::JsonSchema;
use serde::Serialize;
use tenure_analysis::Scalar;
use tenure_heap::Id;

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum Value {
    Null,
    Integer(i64),
    Real(f64),
    Text(String),
}

impl Value {
    /// An id is text, but SQL reads `0x1f` without quotes as a number.
    pub(crate) fn as_id(&self) -> Option<Id> {
        match self {
            Value::Text(text) => text.parse().ok(),
            Value::Integer(number) => Some(Id(*number as u64)),
            _ => None,
        }
    }

    /// The memory that it takes.
    pub fn bytes(&self) -> usize {
        size_of::<Value>() + self.as_text().map_or(0, str::len)
    }

    pub(crate) fn as_text(&self) -> Option<&str> {
        if let Value::Text(text) = self { Some(text) } else { None }
    }

    /// An enum by its name in JSON.
    pub(crate) fn word(word: impl fmt::Debug) -> Value {
        let mut name = String::new();
        for letter in format!("{word:?}").chars() {
            name.extend((letter.is_uppercase() && !name.is_empty()).then_some('_'));
            name.push(letter.to_ascii_lowercase());
        }
        Value::Text(name)
    }
}

/// Null is empty.
impl fmt::Display for Value {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Value::Null => Ok(()),
            Value::Integer(number) => write!(out, "{number}"),
            Value::Real(number) => write!(out, "{number:?}"),
            Value::Text(text) => out.write_str(text),
        }
    }
}

impl From<Id> for Value {
    fn from(id: Id) -> Value {
        if id == Id::NULL { Value::Null } else { Value::Text(id.to_string()) }
    }
}

impl From<u64> for Value {
    fn from(number: u64) -> Value {
        Value::Integer(number as i64)
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Value {
        Value::Text(text.to_owned())
    }
}

impl From<Scalar> for Value {
    fn from(scalar: Scalar) -> Value {
        match scalar {
            Scalar::Boolean(truth) => Value::Integer(truth.into()),
            Scalar::Integer(number) => Value::Integer(number),
            Scalar::Number(number) => Value::Real(number),
            Scalar::Text(text) | Scalar::Word(text) => Value::Text(text),
        }
    }
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Value {
        value.map_or(Value::Null, Into::into)
    }
}
