//! Fills in a schema's `$ref`s, for where it is nested in another or the server drops them.

use serde_json::{Map, Value};

const MOST_DEPTH: usize = 6;
/// Each level multiplies the copies, so a schema of 4 kB could come to gigabytes.
const MOST_COPIED_BYTES: usize = 1 << 20;

/// What refers back to itself, or lies too deep, takes anything there. The gate still holds a call to the real schema.
pub fn inlined(schema: &Value) -> Value {
    let without_definitions = |mut schema: Value| {
        if let Some(fields) = schema.as_object_mut() {
            fields.retain(|key, _| key != "$defs" && key != "definitions");
        }
        schema
    };
    let body = without_definitions(schema.clone());
    let fill_to = |depth| Filler { root: schema, open: vec!["#"], depth, room: MOST_COPIED_BYTES }.fill(&body);
    without_definitions((1..=MOST_DEPTH).rev().find_map(fill_to).unwrap_or_default())
}

struct Filler<'a> {
    root: &'a Value,
    /// The references that are being filled in, after the root's own.
    open: Vec<&'a str>,
    depth: usize,
    room: usize,
}

impl<'a> Filler<'a> {
    /// `None` if the copies need more room.
    fn fill(&mut self, part: &'a Value) -> Option<Value> {
        if self.open.len() > 1 {
            self.room = self.room.checked_sub(own_bytes(part))?;
        }
        let fields = match part {
            Value::Object(fields) => fields,
            Value::Array(items) => return items.iter().map(|item| self.fill(item)).collect(),
            plain => return Some(plain.clone()),
        };
        let reference = part["$ref"].as_str();
        let mut filled = Map::new();
        if let Some(reference) = reference.filter(|each| !self.open.contains(each) && self.open.len() < self.depth)
            && let Some(target) = reference.strip_prefix('#').and_then(|pointer| self.root.pointer(pointer))
        {
            self.open.push(reference);
            if let Value::Object(copy) = self.fill(target)? {
                filled = copy;
            }
            self.open.pop();
        }
        for (key, value) in fields.iter().filter(|(key, _)| reference.is_none() || *key != "$ref") {
            filled.insert(key.clone(), self.fill(value)?);
        }
        Some(filled.into())
    }
}

/// Roughly, as JSON, and without the values inside it.
fn own_bytes(value: &Value) -> usize {
    const PUNCTUATION: usize = 4;
    match value {
        Value::Object(fields) => PUNCTUATION + fields.keys().map(String::len).sum::<usize>(),
        other => PUNCTUATION + other.as_str().map_or(0, str::len),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_reference_keeps_its_own_words_and_a_cycle_ends() {
        let node = json!({"properties": {"next": {"$ref": "#/$defs/N"}}});
        let schema = json!({"$defs": {"N": node}, "oneOf": [{"$ref": "#/$defs/N", "description": "d"}]});
        assert_eq!(inlined(&schema), json!({"oneOf": [{"properties": {"next": {}}, "description": "d"}]}));
    }

    #[test]
    fn references_that_multiply_are_filled_in_less_deeply() {
        let level = |next: usize| {
            let properties: Value =
                (0..20).map(|at| (format!("p{at}"), json!({"$ref": format!("#/$defs/{next}")}))).collect();
            json!({"properties": properties})
        };
        let mut schema = level(0);
        schema["$defs"] = (0..MOST_DEPTH).map(|depth| (depth.to_string(), level(depth + 1))).collect();
        let whole = inlined(&schema);
        assert!(whole.to_string().len() < 2 * MOST_COPIED_BYTES);
        assert!(whole["properties"]["p19"]["properties"]["p19"]["properties"].is_object());
    }
}
