//! A tool's schema as its server meant it, in JSON Schema 2020-12.
//!
//! Servers write older drafts, OpenAPI's dialect and plain mistakes, any of which a validator or a provider refuses.
//! What has a clear meaning is translated, and the rest is dropped: the server still checks its own arguments.

use std::collections::HashSet;

use serde_json::{Map, Value, json};

type Fields = Map<String, Value>;

pub fn mended(mut schema: Value) -> Value {
    if !schema.is_object() {
        schema = json!({});
    }
    visit(&mut schema, &mut |fields| {
        translate(fields);
        fields.retain(|keyword, value| is_sound(keyword, value));
    });
    let whole = schema.clone();
    visit(&mut schema, &mut |fields| {
        fields.retain(|keyword, value| keyword != "$ref" || leads_somewhere(value, &whole))
    });
    schema["type"] = "object".into();
    schema
}

#[derive(PartialEq)]
enum Holds {
    OneSchema,
    ListOfSchemas,
    NamedSchemas,
}

fn holds(keyword: &str) -> Option<Holds> {
    match keyword {
        "items" | "contains" | "additionalProperties" | "propertyNames" | "not" | "if" | "then" | "else" => {
            Some(Holds::OneSchema)
        }
        "allOf" | "anyOf" | "oneOf" | "prefixItems" => Some(Holds::ListOfSchemas),
        "properties" | "patternProperties" | "dependentSchemas" | "$defs" | "definitions" => Some(Holds::NamedSchemas),
        _ => None,
    }
}

/// Calls `change` on the schema, and then on each one inside it.
fn visit(schema: &mut Value, change: &mut dyn FnMut(&mut Fields)) {
    match schema {
        Value::Object(_) | Value::Bool(_) => {}
        // `"path": "string"`.
        Value::String(kind) => *schema = json!({ "type": kind }),
        _ => *schema = json!({}),
    }
    let Some(fields) = schema.as_object_mut() else { return };
    change(fields);
    for (keyword, value) in fields {
        match (holds(keyword), value) {
            (Some(Holds::OneSchema), inner) => visit(inner, change),
            (Some(Holds::ListOfSchemas), Value::Array(list)) => list.iter_mut().for_each(|inner| visit(inner, change)),
            (Some(Holds::NamedSchemas), Value::Object(named)) => {
                named.values_mut().for_each(|inner| visit(inner, change));
            }
            _ => {}
        }
    }
}

fn translate(fields: &mut Fields) {
    translate_type(fields);
    translate_required(fields);
    // Draft 4 has a flag beside the bound.
    for (exclusive, bound) in [("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")] {
        if fields.get(exclusive) == Some(&Value::Bool(true)) {
            rename(fields, bound, exclusive);
        }
    }
    // Before 2020-12, a list here is a tuple.
    if fields.get("items").is_some_and(Value::is_array) {
        rename(fields, "items", "prefixItems");
        rename(fields, "additionalItems", "items");
    }
}

fn rename(fields: &mut Fields, from: &str, to: &str) {
    if let Some(value) = fields.shift_remove(from) {
        fields.insert(to.into(), value);
    }
}

fn translate_type(fields: &mut Fields) {
    let is_nullable = fields.shift_remove("nullable") == Some(Value::Bool(true));
    if is_nullable
        && let Some(Value::Array(choices)) = fields.get_mut("enum")
        && !choices.contains(&Value::Null)
    {
        choices.push(Value::Null);
    }
    let Some(written) = fields.get_mut("type") else { return };
    let names = written.as_array().map_or(std::slice::from_ref(&*written), Vec::as_slice);
    let known: Option<Vec<&str>> = names.iter().map(type_name).collect();
    let mut names = known.unwrap_or_default();
    if is_nullable && !names.is_empty() {
        names.push("null");
    }
    match &*without_repeats(names) {
        [] => _ = fields.shift_remove("type"),
        [only] => *written = json!(only),
        several => *written = json!(several),
    }
}

/// `None` for a name such as `any`.
fn type_name(written: &Value) -> Option<&'static str> {
    if written.is_null() {
        return Some("null");
    }
    match &*written.as_str()?.to_ascii_lowercase() {
        "string" | "str" => Some("string"),
        "integer" | "int" | "long" => Some("integer"),
        "number" | "float" | "double" => Some("number"),
        "boolean" | "bool" => Some("boolean"),
        "array" | "list" => Some("array"),
        "object" | "dict" | "map" => Some("object"),
        "null" | "none" => Some("null"),
        _ => None,
    }
}

fn translate_required(fields: &mut Fields) {
    let listed = fields.get("required").and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str);
    // Draft 3 has a flag on each property.
    let properties = fields.get("properties").and_then(Value::as_object).into_iter().flatten();
    let flagged = properties.filter(|(_, property)| property["required"] == true).map(|(name, _)| name.as_str());
    let names = without_repeats(listed.chain(flagged).collect());
    if names.is_empty() {
        fields.shift_remove("required");
    } else {
        let names = json!(names);
        fields.insert("required".into(), names);
    }
}

fn without_repeats(mut names: Vec<&str>) -> Vec<&str> {
    let mut seen = HashSet::new();
    names.retain(|name| seen.insert(*name));
    names
}

/// Whether the keyword can stay as it is. One that nobody knows does no harm.
fn is_sound(keyword: &str, value: &Value) -> bool {
    let is_list = value.as_array().is_some_and(|list| !list.is_empty());
    match holds(keyword) {
        Some(Holds::OneSchema) => value.is_object() || value.is_boolean() || (keyword == "items" && value.is_string()),
        Some(Holds::ListOfSchemas) => is_list,
        Some(Holds::NamedSchemas) => value.is_object(),
        None => match keyword {
            // They would name another draft, or move what a reference starts from.
            "$schema" | "$id" | "id" | "additionalItems" => false,
            "enum" | "examples" => is_list,
            "title" | "description" | "format" | "$comment" => value.is_string(),
            "uniqueItems" | "deprecated" | "readOnly" | "writeOnly" => value.is_boolean(),
            "minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum" => value.is_number(),
            "minLength" | "maxLength" | "minItems" | "maxItems" | "minProperties" | "maxProperties" => {
                value.as_f64().is_some_and(|count| count >= 0.0 && count.fract() == 0.0)
            }
            "multipleOf" => value.as_f64().is_some_and(|step| step > 0.0),
            "pattern" => jsonschema::validator_for(&json!({ "pattern": value })).is_ok(),
            "default" | "const" => true,
            _ => !value.is_null(),
        },
    }
}

/// Nothing is fetched, so a reference has to stay within the schema.
fn leads_somewhere(reference: &Value, whole: &Value) -> bool {
    let Some(fragment) = reference.as_str().and_then(|reference| reference.strip_prefix('#')) else { return false };
    let is_plain_pointer = fragment.starts_with('/') && !fragment.contains('%');
    !is_plain_pointer || whole.pointer(fragment).is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The schema of the field `a`, a value that it takes, and one that it does not.
    #[track_caller]
    fn assert_means(field: Value, good: Value, bad: Value) {
        let written =
            json!({"$schema": "http://json-schema.org/draft-04/schema", "id": "a b", "properties": {"a": field}});
        let schema = mended(written);
        let validator = jsonschema::validator_for(&schema).unwrap();
        assert!(validator.is_valid(&json!({ "a": good })), "{schema}");
        assert!(!validator.is_valid(&json!({ "a": bad })), "{schema}");
    }

    #[test]
    fn an_older_draft_or_another_dialect_keeps_its_meaning() {
        assert_means(json!({"minimum": 0, "exclusiveMinimum": true}), json!(1), json!(0));
        assert_means(json!({"maximum": 5, "exclusiveMaximum": false}), json!(5), json!(6));
        let pair = json!({"items": [{"type": "string"}, {"type": "integer"}], "additionalItems": false});
        assert_means(pair.clone(), json!(["x", 1]), json!([1, "x"]));
        assert_means(pair, json!(["x", 1]), json!(["x", 1, 2]));
        assert_means(json!({"properties": {"b": {"required": true}}}), json!({"b": 1}), json!({}));
        assert_means(json!({"dependencies": {"b": ["c"]}}), json!({"b": 1, "c": 1}), json!({"b": 1}));
        assert_means(json!({"type": "STRING", "enum": ["x"], "nullable": true}), json!(null), json!("y"));
        assert_means(json!({"type": "list", "items": "int"}), json!([1]), json!(["x"]));
    }

    #[test]
    fn a_mistake_costs_only_its_own_keyword() {
        let mistakes = json!({
            "required": null, "properties": [], "enum": [], "anyOf": [], "description": 7, "examples": "x",
            "minLength": "1", "maxLength": -1, "multipleOf": 0, "items": null, "pattern": "[a-", "contains": 3,
            "$ref": "#/definitions/gone", "additionalProperties": "false", "contentMediaType": null,
        });
        for (keyword, value) in mistakes.as_object().unwrap() {
            assert_means(json!({"type": "string", keyword: value}), json!("x"), json!(1));
        }
        assert_means(json!({"type": "any", "maxLength": 1, "$ref": "other.json"}), json!(1), json!("xx"));
    }

    #[test]
    fn a_sound_schema_stays_as_it_is() {
        let schema = json!({
            "type": "object",
            "$defs": {"name": {"type": ["string", "null"], "pattern": "^(?!admin)", "default": null}},
            "properties": {
                "id": {"$ref": "#/$defs/name"},
                "required": {"const": {"type": "int", "id": null}},
                "nullable": {"$ref": "#"},
            },
            "required": ["id"],
            "additionalProperties": false,
        });
        assert_eq!(mended(schema.clone()).to_string(), schema.to_string());
    }
}
