//! JSON as the pages read it.

use serde::Serialize;
use serde_json::{Value, json};

/// JavaScript's numbers are exact up to here.
const MAX_EXACT_INTEGER: u64 = 1 << 53;

/// An integer that JavaScript would round becomes `{"digits": "…"}`.
pub fn for_browser(result: impl Serialize) -> Value {
    let mut value = serde_json::to_value(result).expect("results are plain data");
    each(&mut value, &mut |value| {
        if value.as_i64().is_some_and(|number| number.unsigned_abs() > MAX_EXACT_INTEGER) {
            *value = json!({ "digits": value.to_string() });
        }
    });
    value
}

/// Visits a value, then what it contains.
pub fn each(value: &mut Value, visit: &mut impl FnMut(&mut Value)) {
    visit(value);
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| each(item, visit)),
        Value::Object(members) => members.values_mut().for_each(|member| each(member, visit)),
        _ => {}
    }
}
