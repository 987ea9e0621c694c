//! Calls for a model without dependable tool use: the server holds each reply to a JSON Schema.

use serde::Deserialize;
use serde_json::{Value, json};

use super::references::inlined;
use super::{Completion, Finish};
use crate::config::Protocol;
use crate::protocol::{Message, Part, Reply, ToolCall, ToolSpec, UserTurn};

pub fn instructions(system: &str, tools: &[ToolSpec]) -> String {
    let listed: String = tools
        .iter()
        .map(|tool| format!("- {}: {} {}\n", tool.name, tool.description, inlined(&tool.schema)["properties"]))
        .collect();
    format!("{system}\n\n{}\n{listed}", include_str!("../../assets/prompts/structured.md"))
}

/// Anthropic refuses a reply's schema that has bounds, open objects or over 24 optional fields. So there the
/// arguments are JSON in a string, which only the gate holds to the tool's schema.
fn quotes_arguments(protocol: Protocol) -> bool {
    protocol == Protocol::Anthropic
}

pub fn schema(tools: &[ToolSpec], protocol: Protocol) -> Value {
    let object = |properties: Value| {
        let names: Vec<_> = properties.as_object().into_iter().flat_map(|fields| fields.keys()).collect();
        json!({"type": "object", "properties": properties, "required": names, "additionalProperties": false})
    };
    let call = |tool: &ToolSpec| {
        object(json!({"name": {"type": "string", "enum": [tool.name]}, "arguments": inlined(&tool.schema)}))
    };
    let calls = if quotes_arguments(protocol) {
        let names: Vec<_> = tools.iter().map(|tool| &tool.name).collect();
        let arguments = json!({"type": "string", "description": "A JSON object, written as a string"});
        let items = object(json!({"name": {"type": "string", "enum": names}, "arguments": arguments}));
        json!({"type": "array", "items": items})
    } else {
        json!({"type": "array", "maxItems": 4, "items": {"anyOf": tools.iter().map(call).collect::<Value>()}})
    };
    object(json!({"calls": calls, "answer": {"type": "string"}}))
}

/// The history holds calls and results as such, and is put in this form only for the wire.
pub fn as_text(message: &Message, protocol: Protocol) -> Message {
    match message {
        Message::User(_) => message.clone(),
        Message::Assistant(reply) => {
            let arguments = |call: &ToolCall| {
                if quotes_arguments(protocol) { call.object().to_string().into() } else { call.object() }
            };
            let calls: Value =
                reply.calls().map(|call| json!({"name": call.name, "arguments": arguments(call)})).collect();
            let parts = vec![Part::Text(json!({"calls": calls, "answer": reply.text()}).to_string())];
            Message::Assistant(Reply { origin: String::new(), parts })
        }
        Message::Results(results) => {
            let images = results.iter().flat_map(|each| &each.images).cloned().collect();
            let results: Vec<_> = results
                .iter()
                .map(|each| format!("<result tool=\"{}\">\n{}\n</result>", each.tool, each.text.trim_end()))
                .collect();
            Message::User(UserTurn { text: results.join("\n"), images, ..UserTurn::default() })
        }
    }
}

/// A reply that does not fit stays text, and text never runs.
pub fn read(completion: &mut Completion) {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Written {
        #[serde(default)]
        calls: Vec<WrittenCall>,
        #[serde(default)]
        answer: String,
    }
    #[derive(Deserialize)]
    struct WrittenCall {
        name: String,
        arguments: Value,
    }
    match serde_json::from_str(&completion.reply.text()) {
        _ if completion.finish == Finish::CutOff => completion.reply.parts.clear(),
        // An answer beside calls was written before their results, so it is a guess.
        Ok(Written { calls, .. }) if !calls.is_empty() => {
            let call = |WrittenCall { name, arguments }| {
                let arguments = if let Value::String(quoted) = arguments { quoted } else { arguments.to_string() };
                Part::Call(ToolCall { name, arguments, ..ToolCall::default() })
            };
            completion.reply.parts = calls.into_iter().map(call).collect();
        }
        Ok(Written { answer, .. }) => completion.reply.parts = vec![Part::Text(answer)],
        Err(_) => {}
    }
}
