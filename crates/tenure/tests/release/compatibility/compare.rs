//! Finds what a JSON result has lost. New keys are no loss.

use std::mem::discriminant;

use serde_json::{Value, json};

#[derive(Clone, Copy, PartialEq)]
pub enum Keep {
    Values,
    /// Of two runs: null may stand for anything, and a row need only resemble some row.
    Types,
}

/// The path of each loss.
pub fn lost(old: &Value, new: &Value, keep: Keep) -> Vec<String> {
    let under = |key: &dyn std::fmt::Display, losses: Vec<String>| -> Vec<String> {
        losses.iter().map(|loss| format!("/{key}{loss}")).collect()
    };
    let is_kept = match (old, new, keep) {
        (Value::Object(old), Value::Object(new), _) => {
            let of_key = |(key, old)| match new.get::<String>(key) {
                Some(new) => under(key, lost(old, new, keep)),
                None => vec![format!("/{key} is gone")],
            };
            return old.iter().flat_map(of_key).collect();
        }
        (Value::Array(old), Value::Array(new), Keep::Values) if old.len() == new.len() => {
            let rows = old.iter().zip(new).enumerate();
            return rows.flat_map(|(row, (old, new))| under(&row, lost(old, new, keep))).collect();
        }
        (Value::Array(old), Value::Array(new), Keep::Types) => {
            let of_row = |old| new.iter().map(|new| lost(old, new, keep)).min_by_key(Vec::len);
            return old.iter().filter_map(of_row).flatten().collect();
        }
        (_, _, Keep::Types) => {
            old.is_null() || new.is_null() || discriminant(old) == discriminant(new)
        }
        // The last digit of a fraction depends on the system's mathematics library.
        (Value::Number(old), Value::Number(new), _) if old.is_f64() => {
            let (old, new) = (old.as_f64().unwrap(), new.as_f64().unwrap());
            (old - new).abs() <= old.abs() * 1e-12
        }
        _ => old == new,
    };
    if is_kept { Vec::new() } else { vec![format!(" was {old}, and is {new}")] }
}

#[test]
fn losses_are_found_and_additions_are_not() {
    let old = json!({"a": [{"b": 1, "c": 0.5}], "d": "x"});
    let more = json!({"a": [{"b": 1, "c": 0.5, "e": 1}], "d": "x", "f": 2});
    assert_eq!(lost(&old, &more, Keep::Values), [""; 0]);
    let changed = json!({"a": [{"b": 2, "c": "half"}]});
    assert_eq!(
        lost(&old, &changed, Keep::Values),
        ["/a/0/b was 1, and is 2", "/a/0/c was 0.5, and is \"half\"", "/d is gone"]
    );
    assert_eq!(lost(&old, &changed, Keep::Types), ["/a/c was 0.5, and is \"half\"", "/d is gone"]);
}
