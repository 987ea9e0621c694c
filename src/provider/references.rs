//! Fills in a schema's `$ref`s, for where it is nested in another or the server drops them.

use serde_json::{Map, Value};

const MOST_DEPTH: usize = 6;

/// What refers back to itself takes anything there. The gate still holds a call to the real schema.
pub fn inlined(schema: &Value) -> Value {
    let mut whole = fill(schema, schema, &mut vec!["#"]);
    whole.as_object_mut().into_iter().for_each(|fields| fields.retain(|key, _| key != "$defs" && key != "definitions"));
    whole
}

fn fill<'a>(part: &'a Value, root: &'a Value, open: &mut Vec<&'a str>) -> Value {
    let fields = match part {
        Value::Object(fields) => fields,
        Value::Array(items) => return items.iter().map(|item| fill(item, root, open)).collect(),
        plain => return plain.clone(),
    };
    let reference = part["$ref"].as_str();
    let mut filled = Map::new();
    if let Some(reference) = reference.filter(|reference| !open.contains(reference) && open.len() < MOST_DEPTH)
        && let Some(target) = reference.strip_prefix('#').and_then(|pointer| root.pointer(pointer))
    {
        open.push(reference);
        filled = fill(target, root, open).as_object().cloned().unwrap_or_default();
        open.pop();
    }
    let own = fields.iter().filter(|(key, _)| reference.is_none() || *key != "$ref");
    filled.extend(own.map(|(key, value)| (key.clone(), fill(value, root, open))));
    filled.into()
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
}
