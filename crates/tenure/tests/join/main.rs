//! Dumps that carry the agent's samples and its JNI ledger.

mod forged;
#[cfg(target_os = "linux")]
mod live;

use serde_json::Value;

fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap_or_else(|| panic!("not a list: {value}"))
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("not a number: {value}"))
}
