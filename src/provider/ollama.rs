//! Ollama's own API, the only one of its APIs that can set the window and refuse to overflow it.

use reqwest::Url;
use serde_json::{Value, json};

use super::references::inlined;
use super::{Adapter, Decoder, Endpoint, Failure, Finish, PartialReply, Request, Usage, chat, list, number, text};
use crate::protocol::{Effort, Message, Part, ToolCall, ToolResult, ToolSpec};

pub struct Ollama;

impl Adapter for Ollama {
    fn url(&self, endpoint: &Endpoint) -> Url {
        endpoint.join_versioned("api", "chat")
    }

    fn headers(&self, endpoint: &Endpoint) -> Vec<(&'static str, String)> {
        endpoint.key.as_bearer()
    }

    fn envelope(&self, endpoint: &Endpoint, request: &Request) -> Value {
        // By default Ollama drops the oldest messages without a word, the task among them.
        let mut body = json!({
            "model": endpoint.model, "stream": true, "truncate": false, "shift": false,
            "options": {"num_ctx": endpoint.window()},
        });
        if let Some(effort) = endpoint.sent_effort() {
            body["think"] = if effort == Effort::None { json!(false) } else { json!(effort) };
        }
        if let Some(most) = endpoint.set.max_output {
            body["options"]["num_predict"] = json!(most);
        }
        if !request.tools.is_empty() {
            let plain = |tool: &ToolSpec| {
                chat::function(&ToolSpec { schema: bounds_in_words(&inlined(&tool.schema)), ..tool.clone() })
            };
            body["tools"] = request.tools.iter().map(plain).collect();
        }
        body
    }

    fn constraint(&self, schema: Value) -> Value {
        json!({ "format": schema })
    }

    fn opening(&self, _endpoint: &Endpoint, system: &str) -> Option<Value> {
        Some(json!({"role": "system", "content": system}))
    }

    fn encode(&self, endpoint: &Endpoint, message: &Message, _previous: Option<&Message>) -> Vec<Value> {
        let with = |mut message: Value, field: &str, items: Vec<Value>| {
            if !items.is_empty() {
                message[field] = items.into();
            }
            vec![message]
        };
        let images = |images| endpoint.sendable(images).iter().map(|image| json!(image.base64)).collect();
        match message {
            Message::User(turn) => {
                with(json!({"role": "user", "content": turn.for_model()}), "images", images(&turn.images))
            }
            Message::Assistant(reply) => {
                let mut message = json!({"role": "assistant", "content": reply.text()});
                if let Some(Part::Opaque(thinking)) = reply.parts.last().filter(|_| endpoint.made(reply)) {
                    message["thinking"] = thinking.clone();
                }
                let call = |call: &ToolCall| json!({"id": call.id, "function": {"name": call.name, "arguments": call.object()}});
                with(message, "tool_calls", reply.calls().map(call).collect())
            }
            Message::Results(results) => {
                let result = |each: &ToolResult| {
                    json!({
                        "role": "tool", "content": each.text, "tool_name": each.tool, "tool_call_id": each.id,
                    })
                };
                results.iter().flat_map(|each| with(result(each), "images", images(&each.images))).collect()
            }
        }
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::<Lines>::default()
    }
}

/// Ollama keeps few keywords, and drops the rest.
fn bounds_in_words(schema: &Value) -> Value {
    let mut fields = schema.as_object().cloned().unwrap_or_default();
    let bounds = ["default", "minimum", "maximum", "pattern"]
        .into_iter()
        .filter_map(|word| Some(format!("{word} {}", fields.get(word)?)));
    let words: Vec<_> =
        fields.get("description").map(|words| text(words).to_owned()).into_iter().chain(bounds).collect();
    fields.extend((!words.is_empty()).then(|| ("description".into(), words.join("; ").into())));
    for (keyword, value) in &mut fields {
        let inner: Vec<_> = match (keyword.as_str(), value) {
            ("properties", Value::Object(named)) => named.values_mut().collect(),
            ("anyOf", Value::Array(choices)) => choices.iter_mut().collect(),
            ("items", single) => vec![single],
            _ => continue,
        };
        inner.into_iter().for_each(|each| *each = bounds_in_words(each));
    }
    fields.into()
}

#[derive(Default)]
struct Lines {
    thinking: String,
}

impl Decoder for Lines {
    fn event(&mut self, event: &Value, partial: &mut PartialReply) -> Result<(), Failure> {
        Failure::within(event)?;
        let message = &event["message"];
        self.thinking.push_str(text(&message["thinking"]));
        partial.show_reasoning(text(&message["thinking"]));
        partial.add_text(text(&message["content"]));
        for call in list(&message["tool_calls"]) {
            let id = text(&call["id"]).into();
            let name = text(&call["function"]["name"]).into();
            partial.add_call(ToolCall { id, name, ..ToolCall::default() }, &call["function"]["arguments"]);
        }
        if event["done"] == true {
            partial.usage = Usage {
                input: number(&event["prompt_eval_count"]),
                output: number(&event["eval_count"]),
                ..Usage::default()
            };
            partial.finish = Some(if event["done_reason"] == "length" { Finish::CutOff } else { Finish::Complete });
            partial.closed = true;
        }
        Ok(())
    }

    fn close(&mut self, partial: &mut PartialReply) {
        if !self.thinking.is_empty() {
            partial.open(Part::Opaque(std::mem::take(&mut self.thinking).into()));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn references_and_bounds_survive() {
        let schema = json!({"$defs": {"N": {"type": "integer", "minimum": 1}}, "properties": {"n": {"$ref": "#/$defs/N"}, "again": {"$ref": "#"}}});
        assert_eq!(bounds_in_words(&inlined(&schema))["properties"]["n"]["description"], "minimum 1");
    }
}
