//! Reads fields that a provider may leave out or set to null. Such a field counts as empty.

use serde_json::Value;

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub fn number(value: &Value) -> u64 {
    value.as_u64().unwrap_or_default()
}
