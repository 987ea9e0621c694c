//! Reads fields that a provider may leave out or set to null, which count as empty, and removes those it refuses.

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

/// Removes the field at a dotted path. A list on the way stands for each of its items.
pub fn remove(value: &mut Value, path: &str) {
    match (value, path.split_once('.')) {
        (Value::Array(items), _) => items.iter_mut().for_each(|item| remove(item, path)),
        (Value::Object(fields), None) => _ = fields.shift_remove(path),
        (Value::Object(fields), Some((name, rest))) => {
            fields.get_mut(name).into_iter().for_each(|inner| remove(inner, rest))
        }
        _ => {}
    }
}
