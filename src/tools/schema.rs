//! Schemas: made from argument types, and held against what a model sends.

use jsonschema::Validator;
use jsonschema::error::ValidationErrorKind;
use schemars::JsonSchema;
use serde_json::{Map, Value};

use super::Rejection;
use crate::protocol::{Check, Mark, ToolSpec};
use crate::text;

const MOST_ARGUMENT_BYTES: usize = 4 << 20;

/// Keeps to the few keywords that every provider takes, and that cost the fewest tokens.
pub fn spec<T: JsonSchema>(name: &str) -> ToolSpec {
    let mut schema = schemars::schema_for!(T).to_value();
    let description = schema["description"].as_str().unwrap_or_default().replace('\n', " ");
    if let Some(fields) = schema.as_object_mut() {
        fields.retain(|key, _| !matches!(key.as_str(), "$schema" | "title" | "description"));
    }
    for property in schema["properties"].as_object_mut().into_iter().flat_map(Map::values_mut) {
        if let Some(optional) = property["type"].get(0).cloned() {
            property["type"] = optional;
        }
        if let Some(fields) = property.as_object_mut() {
            fields.retain(|key, value| key != "format" && !value.is_null() && *value != false);
        }
    }
    ToolSpec { name: name.into(), description, schema }
}

pub fn compile(schema: &Value) -> Result<Validator, String> {
    jsonschema::validator_for(schema).map_err(|error| error.to_string())
}

/// Drops absent fields, and writes 120.0 as 120.
pub fn tidied(mut arguments: Value) -> Value {
    if let Some(fields) = arguments.as_object_mut() {
        fields.retain(|_, value| !value.is_null());
        for value in fields.values_mut() {
            if let Some(whole) = value.as_f64().filter(|number| value.is_f64() && number.fract() == 0.0) {
                *value = (whole as i64).into();
            }
        }
    }
    arguments
}

/// The arguments, and the checks that they passed.
pub fn validate(spec: &ToolSpec, validator: &Validator, sent: &str) -> Result<(Value, Vec<Check>), Rejection> {
    let reject = |problem: String| Rejection::invalid(format!("{problem} Call it as {}.", signature(spec)));
    if sent.len() > MOST_ARGUMENT_BYTES {
        return Err(Rejection::invalid("The arguments are over 4 MB. Do the work in smaller calls."));
    }
    let mut arguments: Value =
        serde_json::from_str(sent).map_err(|error| reject(format!("The arguments are not valid JSON: {error}.")))?;
    let mut checks = vec![Mark::Passed.says("schema")];
    if !validator.is_valid(&arguments) {
        repair("arguments", &mut arguments, &spec.schema, &mut checks);
    }
    let problems: Vec<_> = validator.iter_errors(&arguments).take(6).map(|error| describe(&error)).collect();
    if problems.is_empty() { Ok((arguments, checks)) } else { Err(reject(problems.join(" "))) }
}

pub fn validate_as_any_object(spec: &ToolSpec, sent: &str) -> Result<(Value, Vec<Check>), Rejection> {
    let any_object = compile(&serde_json::json!({"type": "object"})).map_err(Rejection::invalid)?;
    let (arguments, _) = validate(spec, &any_object, sent)?;
    Ok((arguments, vec![Mark::Caution.says("the schema is broken, so only the server checks the arguments")]))
}

fn describe(error: &jsonschema::ValidationError) -> String {
    let field = error.instance_path().to_string().trim_start_matches('/').replace('/', ".");
    let problem = match error.kind() {
        ValidationErrorKind::AdditionalProperties { unexpected } => {
            format!("there is no field `{}`", unexpected.join("` or `"))
        }
        _ => error.masked_with(text::clip(&error.instance().to_string(), 60)).to_string(),
    };
    if field.is_empty() { format!("Arguments: {problem}.") } else { format!("`{field}`: {problem}.") }
}

fn is_required(schema: &Value, field: &str) -> bool {
    schema["required"].as_array().is_some_and(|required| required.iter().any(|each| each == field))
}

/// `read_file(path: string, offset?: integer)`.
fn signature(spec: &ToolSpec) -> String {
    let fields = spec.schema["properties"].as_object().into_iter().flatten().map(|(name, field)| {
        let optional = if is_required(&spec.schema, name) { "" } else { "?" };
        format!("{name}{optional}: {}", field["type"].as_str().unwrap_or("any"))
    });
    format!("{}({})", spec.name, fields.collect::<Vec<_>>().join(", "))
}

/// Whether the schema names this type.
fn allows(schema: &Value, kind: &str) -> bool {
    let listed = |keyword: &str| schema[keyword].as_array().into_iter().flatten();
    schema["type"] == kind
        || listed("type").any(|each| each == kind)
        || listed("anyOf").chain(listed("oneOf")).any(|choice| allows(choice, kind))
}

/// Accepts a value whose intended type is beyond doubt, such as `"5"` for 5, and notes the repair.
fn repair(name: &str, value: &mut Value, schema: &Value, checks: &mut Vec<Check>) {
    let parsed = value.as_str().and_then(|text| serde_json::from_str::<Value>(text).ok());
    let mended = parsed.filter(|parsed| {
        !allows(schema, "string")
            && match parsed {
                Value::Number(number) => allows(schema, "number") || (number.is_i64() && allows(schema, "integer")),
                Value::Bool(_) => allows(schema, "boolean"),
                Value::Array(_) => allows(schema, "array"),
                Value::Object(_) => allows(schema, "object"),
                _ => false,
            }
    });
    if let Some(mended) = mended {
        let [from, to] = [&*value, &mended].map(|each| text::clip(&each.to_string(), 30));
        checks.push(Mark::Caution.says(format!("repaired {name}: {from} → {to}")));
        *value = mended;
    }
    match value {
        Value::Object(fields) => {
            fields.retain(|field, value| {
                !value.is_null() || is_required(schema, field) || allows(&schema["properties"][field], "null")
            });
            fields.iter_mut().for_each(|(field, value)| repair(field, value, &schema["properties"][field], checks));
        }
        Value::Array(items) => items.iter_mut().for_each(|item| repair(name, item, &schema["items"], checks)),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::tools::edit_file::EditFile;
    use crate::tools::read_file::ReadFile;

    fn validated(sent: &str) -> Result<(Value, Vec<Check>), Rejection> {
        let spec = spec::<ReadFile>("read_file");
        validate(&spec, &compile(&spec.schema).unwrap(), sent)
    }

    #[test]
    fn an_obvious_type_is_repaired_and_the_repair_is_shown() {
        let (arguments, checks) = validated(r#"{"path": "5", "offset": "5", "limit": null}"#).unwrap();
        assert_eq!(arguments, json!({"path": "5", "offset": 5}));
        assert_eq!(checks[1].text, "repaired offset: \"5\" → 5");
    }

    #[test]
    fn each_of_several_edits_is_offered_replace_all() {
        let edit = &spec::<EditFile>("edit_file").schema["properties"]["edits"]["items"];
        assert_eq!(edit["properties"]["replace_all"], json!({"type": "boolean"}));
        assert_eq!(edit["required"], json!(["old_text", "new_text"]));
    }

    #[test]
    fn a_repair_keeps_a_null_that_means_something() {
        let count = json!({"anyOf": [{"type": "integer"}, {"type": "null"}]});
        let schema = json!({"properties": {"n": count, "owner": {"type": ["string", "null"]}}});
        let spec = ToolSpec { name: "assign".into(), description: String::new(), schema };
        let repaired = validate(&spec, &compile(&spec.schema).unwrap(), r#"{"n": "5", "owner": null}"#);
        assert_eq!(repaired.unwrap().0, json!({"n": 5, "owner": null}));
    }

    #[test]
    fn references_choices_and_lookahead_are_enforced() {
        let label = json!({"type": "string", "pattern": "^(?!admin)[a-z]+$"});
        let owner = json!({"anyOf": [{"$ref": "#/$defs/label"}, {"type": "integer"}]});
        for draft in ["http://json-schema.org/draft-07/schema#", "https://json-schema.org/draft/2020-12/schema"] {
            let properties = json!({"owner": owner, "parent": {"$ref": "#"}});
            let schema = json!({"$schema": draft, "$defs": {"label": label}, "properties": properties});
            let validator = compile(&schema).unwrap();
            assert!(validator.is_valid(&json!({"owner": "ada", "parent": {"owner": 7}})));
            assert!(!validator.is_valid(&json!({"owner": "administrator"})));
            assert!(!validator.is_valid(&json!({"parent": {"owner": true}})));
        }
    }

    #[test]
    fn a_reference_to_itself_does_not_recurse_for_ever() {
        let circle = json!({"a": {"$ref": "#/$defs/b"}, "b": {"allOf": [{"$ref": "#/$defs/a"}]}});
        let schema = json!({"$defs": circle, "$ref": "#/$defs/a", "required": ["id"]});
        let validator = compile(&schema).unwrap();
        assert!(validator.is_valid(&json!({"id": 1})));
        assert_eq!(validator.iter_errors(&json!({})).count(), 1);
    }

    #[test]
    fn a_rejection_names_every_bad_field_and_the_right_form() {
        let message = validated(r#"{"file": "a", "offset": "five"}"#).unwrap_err().message;
        for part in
            ["no field `file`", "\"path\" is a required", "`offset`: \"five\"", "read_file(path: string, offset?"]
        {
            assert!(message.contains(part), "{message}");
        }
    }
}
