//! The copy of a tool's schema that is sent. One schema that a service refuses fails every request, so the
//! copy may accept more than the original does. The gate still holds each call to the original.

use serde_json::{Map, Value, json};

use super::references::inlined;
use super::{list, text};
use crate::config::Protocol;
use crate::protocol::ToolSpec;

const TYPES: [&str; 7] = ["object", "array", "string", "number", "integer", "boolean", "null"];
const COMBINERS: [&str; 3] = ["allOf", "anyOf", "oneOf"];

type Schema = Map<String, Value>;

pub fn cleaned(tool: &ToolSpec, protocol: Protocol) -> ToolSpec {
    // Merging the root's branches moves what references point at.
    let is_composed = COMBINERS.iter().chain(&["$ref"]).any(|keyword| tool.schema.get(keyword).is_some());
    let original = if is_composed { inlined(&tool.schema) } else { tool.schema.clone() };
    let mut root = merged(clean(&original, &original));
    root.retain(|keyword, _| !matches!(keyword.as_str(), "not" | "enum" | "const"));
    root.insert("type".into(), "object".into());
    root.entry("properties").or_insert(json!({}));
    if protocol == Protocol::Anthropic {
        describe_odd_names(&mut root);
    }
    ToolSpec { name: tool.name.clone(), description: tool.description.clone(), schema: root.into() }
}

/// Valid in the 2020-12 draft, whatever draft it was written in and however sloppily.
fn clean(schema: &Value, root: &Value) -> Schema {
    let mut cleaned = Schema::new();
    for (keyword, value) in schema.as_object().into_iter().flatten() {
        if let Some(value) = clean_keyword(keyword, value, root) {
            cleaned.insert(keyword.clone(), value);
        }
    }
    let is_array = |kind: &Value| kind == "array" || list(kind).contains(&json!("array"));
    if cleaned.get("type").is_some_and(is_array) {
        cleaned.entry("items").or_insert(json!({}));
    }
    if let Some(pattern) = schema["pattern"].as_str().filter(|pattern| !is_portable(pattern)) {
        describe(&mut cleaned, &format!("Must match the pattern {pattern}"));
    }
    cleaned
}

/// `None` leaves the keyword out.
fn clean_keyword(keyword: &str, value: &Value, root: &Value) -> Option<Value> {
    let one = |schema: &Value| Value::from(clean(schema, root));
    let each = |schemas: &Value| Some(list(schemas).iter().map(one).collect::<Vec<_>>()).filter(|all| !all.is_empty());
    let kept_if = |is_valid: bool| is_valid.then(|| value.clone());
    let is_type = |kind: &Value| TYPES.contains(&text(kind));
    match keyword {
        "properties" | "$defs" | "definitions" | "dependentSchemas" => {
            Some(value.as_object()?.iter().map(|(name, schema)| (name.clone(), one(schema))).collect())
        }
        "patternProperties" => {
            let portable = value.as_object()?.iter().filter(|(pattern, _)| is_portable(pattern));
            Some(portable.map(|(pattern, schema)| (pattern.clone(), one(schema))).collect())
        }
        "allOf" | "anyOf" | "oneOf" | "prefixItems" => each(value).map(Value::from),
        // Older drafts write a tuple so.
        "items" if value.is_array() => each(value).map(|choices| json!({ "anyOf": choices })),
        "additionalProperties" | "unevaluatedProperties" if value.is_boolean() => Some(value.clone()),
        "items"
        | "additionalProperties"
        | "unevaluatedProperties"
        | "propertyNames"
        | "contains"
        | "not"
        | "if"
        | "then"
        | "else" => value.is_object().then(|| one(value)),
        "type" => kept_if(is_type(value) || (!list(value).is_empty() && list(value).iter().all(is_type))),
        "required" => Some(distinct(value.as_array()?.iter().filter(|name| name.is_string())).into()),
        "$ref" => kept_if(text(value).strip_prefix('#').is_some_and(|pointer| root.pointer(pointer).is_some())),
        "pattern" => kept_if(is_portable(text(value))),
        "enum" | "examples" => kept_if(!list(value).is_empty()),
        "description" | "title" | "format" => kept_if(value.is_string()),
        "minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum" | "multipleOf" => kept_if(value.is_number()),
        "minLength" | "maxLength" | "minItems" | "maxItems" | "minProperties" | "maxProperties" => {
            kept_if(value.is_u64())
        }
        "uniqueItems" | "deprecated" | "readOnly" | "writeOnly" => kept_if(value.is_boolean()),
        "$schema" | "$id" | "id" | "additionalItems" => None,
        "const" | "default" => Some(value.clone()),
        _ => kept_if(!value.is_null()),
    }
}

/// OpenAI refuses lookarounds and Unicode classes. llama.cpp makes a grammar of a pattern, and also
/// refuses one that is not anchored, or that refers back.
fn is_portable(pattern: &str) -> bool {
    let has_special_group = pattern.replace("(?:", "").contains("(?");
    let is_special =
        |escaped: &str| escaped.starts_with(|letter: char| "pPkbBAzZ".contains(letter) || letter.is_numeric());
    let has_special_escape = pattern.split('\\').skip(1).any(is_special);
    pattern.starts_with('^') && pattern.ends_with('$') && !has_special_group && !has_special_escape
}

/// One object with the properties of all of its branches. Which go together is said in words.
fn merged(mut schema: Schema) -> Schema {
    for keyword in COMBINERS {
        let Some(Value::Array(branches)) = schema.shift_remove(keyword) else { continue };
        let branches: Vec<Value> =
            branches.iter().filter_map(Value::as_object).map(|branch| merged(branch.clone()).into()).collect();
        let mut required = schema.get("required").map(list).unwrap_or_default().to_vec();
        for branch in &branches {
            for (name, property) in branch["properties"].as_object().into_iter().flatten() {
                let known = &mut schema.entry("properties").or_insert(json!({}))[name];
                add_choice(known, property);
            }
            let is_always_needed = |name: &&Value| {
                keyword == "allOf" || branches.iter().all(|each| list(&each["required"]).contains(name))
            };
            required.extend(list(&branch["required"]).iter().filter(is_always_needed).cloned());
        }
        schema.insert("required".into(), distinct(&required).into());
        let words: Vec<_> = branches.iter().map(if keyword == "allOf" { description_of } else { outline }).collect();
        match keyword {
            "allOf" => describe(&mut schema, words.join(" ").trim()),
            _ => describe(&mut schema, &format!("Give one of these sets of fields: {}", words.join("; or "))),
        }
    }
    schema
}

fn add_choice(known: &mut Value, property: &Value) {
    if known.is_null() {
        *known = property.clone();
        return;
    }
    let is_bare_choice = known.as_object().is_some_and(|fields| fields.len() == 1 && fields.contains_key("anyOf"));
    let mut choices = if is_bare_choice { list(&known["anyOf"]).to_vec() } else { vec![known.clone()] };
    if !choices.contains(property) {
        choices.push(property.clone());
        *known = json!({ "anyOf": choices });
    }
}

fn description_of(branch: &Value) -> String {
    text(&branch["description"]).into()
}

/// `(kind="file", path, line?) Its description.`
fn outline(branch: &Value) -> String {
    let required: Vec<_> = list(&branch["required"]).iter().map(text).collect();
    let named = branch["properties"].as_object().into_iter().flat_map(Map::keys).map(String::as_str);
    let optional = named.filter(|name| !required.contains(name)).map(|name| format!("{name}?"));
    let with_value = |name: &&str| {
        let property = &branch["properties"][name];
        match (property.get("const"), list(&property["enum"])) {
            (Some(only), _) | (None, [only]) => format!("{name}={only}"),
            _ => (*name).to_owned(),
        }
    };
    let fields: Vec<_> = required.iter().map(with_value).chain(optional).collect();
    format!("({}) {}", fields.join(", "), description_of(branch)).trim_end().into()
}

/// Anthropic refuses a parameter with a name such as `$filter` or `ids[]`, but lets the model write one.
fn describe_odd_names(root: &mut Schema) {
    let is_plain = |name: &str| {
        (1..=64).contains(&name.len())
            && name.chars().all(|letter| letter.is_ascii_alphanumeric() || "_.-".contains(letter))
    };
    let Some(Value::Object(properties)) = root.get_mut("properties") else { return };
    let (plain, odd): (Schema, Schema) = std::mem::take(properties).into_iter().partition(|(name, _)| is_plain(name));
    *properties = plain;
    if !odd.is_empty() {
        root.shift_remove("additionalProperties");
        describe(root, &format!("It also has these properties: {}", Value::from(odd)));
    }
}

fn describe(schema: &mut Schema, more: &str) {
    let words = format!("{}\n{more}", schema.get("description").map(text).unwrap_or_default());
    if !more.is_empty() {
        schema.insert("description".into(), words.trim_start().into());
    }
}

fn distinct<'a>(values: impl IntoIterator<Item = &'a Value>) -> Vec<Value> {
    let mut seen = std::collections::HashSet::new();
    values.into_iter().filter(|value| seen.insert(text(value))).cloned().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sent(schema: Value, protocol: Protocol) -> Value {
        let tool = ToolSpec { name: "t".into(), description: String::new(), schema };
        let sent = cleaned(&tool, protocol).schema;
        assert!(jsonschema::draft202012::meta::is_valid(&sent), "{sent}");
        sent
    }

    fn property(schema: Value) -> Value {
        sent(json!({"properties": {"a": schema}}), Protocol::OpenaiChat)["properties"]["a"].take()
    }

    #[test]
    fn a_sound_schema_goes_as_it_is() {
        let properties = json!({
            "pattern": {"type": "string", "pattern": "^(?:a|b)\\d+$", "default": null},
            "oneOf": {"oneOf": [{"$ref": "#/$defs/N"}, {"type": ["object", "null"]}]},
        });
        let schema = json!({"type": "object", "properties": properties, "required": ["pattern"], "additionalProperties": false, "$defs": {"N": {"minimum": 1}}});
        assert_eq!(sent(schema.clone(), Protocol::Anthropic).to_string(), schema.to_string());
    }

    #[test]
    fn the_roots_branches_become_one_object() {
        let file = json!({"properties": {"kind": {"const": "file"}, "path": {"type": "string"}}, "required": ["kind", "path"]});
        let link = json!({"properties": {"kind": {"const": "link"}, "url": {"type": "string"}}, "required": ["kind"]});
        let owned = json!({"properties": {"owner": {"type": "string"}}, "required": ["owner"]});
        let schema = json!({"$defs": {"F": file}, "allOf": [owned, {"oneOf": [{"$ref": "#/$defs/F"}, link]}]});
        let string = json!({"type": "string"});
        let expected = json!({
            "type": "object",
            "properties": {"owner": string, "kind": {"anyOf": [{"const": "file"}, {"const": "link"}]}, "path": string, "url": string},
            "required": ["owner", "kind"],
            "description": "Give one of these sets of fields: (kind=\"file\", path); or (kind=\"link\", url?)",
        });
        assert_eq!(sent(schema, Protocol::OpenaiResponses), expected);
    }

    #[test]
    fn what_is_missing_is_filled_in() {
        for schema in [json!({}), json!(true), json!({"type": "object", "properties": null, "required": null})] {
            assert_eq!(sent(schema, Protocol::OpenaiChat), json!({"type": "object", "properties": {}}));
        }
        let nested =
            property(json!({"anyOf": [{"type": ["array", "null"]}, {"type": "array", "items": {"type": "array"}}]}));
        assert_eq!([&nested["anyOf"][0]["items"], &nested["anyOf"][1]["items"]["items"]], [&json!({}); 2]);
    }

    #[test]
    fn a_pattern_that_a_service_refuses_is_put_in_words() {
        for pattern in ["^(?!\\.)a$", "^a(?<=a)$", "^\\p{L}+$", "^(a)\\1$", "unanchored"] {
            let words = format!("A name.\nMust match the pattern {pattern}");
            assert_eq!(
                property(json!({"description": "A name.", "pattern": pattern})),
                json!({ "description": words })
            );
        }
    }

    #[test]
    fn older_drafts_and_slips_are_mended() {
        let slips = json!({"type": "any", "required": true, "exclusiveMinimum": true, "enum": [], "$ref": "#/nowhere", "description": null});
        assert_eq!(property(slips), json!({}));
        let tuple = property(json!({"type": "array", "items": [{"type": "string"}]}));
        assert_eq!(tuple["items"], json!({"anyOf": [{"type": "string"}]}));
    }

    #[test]
    fn anthropic_gets_an_odd_name_in_words() {
        let schema = json!({"properties": {"$top": {"type": "integer"}, "a": {}}, "additionalProperties": false});
        let words = r#"It also has these properties: {"$top":{"type":"integer"}}"#;
        let expected = json!({"type": "object", "properties": {"a": {}}, "description": words});
        assert_eq!(sent(schema.clone(), Protocol::Anthropic), expected);
        assert!(sent(schema, Protocol::Gemini)["properties"]["$top"].is_object());
    }
}
