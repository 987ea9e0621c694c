//! Calls for a model without dependable tool use: the server holds each reply to a JSON Schema.

use serde::Deserialize;
use serde_json::{Value, json};

use super::references::inlined;
use super::{Completion, Finish};
use crate::protocol::{Message, Part, Reply, ToolCall, ToolSpec, UserTurn};

pub fn instructions(system: &str, tools: &[ToolSpec]) -> String {
    let listed: String = tools
        .iter()
        .map(|tool| format!("- {}: {} {}\n", tool.name, tool.description, inlined(&tool.schema)["properties"]))
        .collect();
    format!("{system}\n\n{}\n{listed}", include_str!("../../assets/prompts/structured.md"))
}

pub fn schema(tools: &[ToolSpec]) -> Value {
    let object = |properties: Value| {
        let names: Vec<_> = properties.as_object().into_iter().flat_map(|fields| fields.keys()).collect();
        json!({"type": "object", "properties": properties, "required": names, "additionalProperties": false})
    };
    let call = |tool: &ToolSpec| {
        object(json!({"name": {"type": "string", "enum": [tool.name]}, "arguments": inlined(&tool.schema)}))
    };
    let calls = json!({"type": "array", "maxItems": 4, "items": {"anyOf": tools.iter().map(call).collect::<Value>()}});
    object(json!({"calls": calls, "answer": {"type": "string"}}))
}

/// The history holds calls and results as such, and is put in this form only for the wire.
pub fn as_text(message: &Message) -> Message {
    match message {
        Message::User(_) => message.clone(),
        Message::Assistant(reply) => {
            let calls: Value =
                reply.calls().map(|call| json!({"name": call.name, "arguments": call.object()})).collect();
            let parts = vec![Part::Text(json!({"calls": calls, "answer": reply.text()}).to_string())];
            Message::Assistant(Reply { origin: String::new(), parts })
        }
        Message::Results(results) => {
            let results: Vec<_> = results
                .iter()
                .map(|each| format!("<result tool=\"{}\">\n{}\n</result>", each.tool, each.text.trim_end()))
                .collect();
            Message::User(UserTurn { text: results.join("\n"), ..UserTurn::default() })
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
                Part::Call(ToolCall { name, arguments: arguments.to_string(), ..ToolCall::default() })
            };
            completion.reply.parts = calls.into_iter().map(call).collect();
        }
        Ok(Written { answer, .. }) => completion.reply.parts = vec![Part::Text(answer)],
        Err(_) => {}
    }
}
