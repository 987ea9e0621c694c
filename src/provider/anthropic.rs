//! Anthropic Messages.

use std::collections::HashMap;

use reqwest::Url;
use serde_json::{Value, json};

use super::{Adapter, Decoder, Endpoint, Failure, Finish, PartialReply, Request, number, text};
use crate::change::ContentId;
use crate::config::EffortStyle;
use crate::protocol::{Effort, Image, Message, Part, Status, ToolCall, ToolResult};

/// The version that proxies and look-alike servers know too.
const VERSION: &str = "2023-06-01";
const LEAST_THINKING_TOKENS: u64 = 1024;

pub struct Anthropic;

impl Adapter for Anthropic {
    fn url(&self, endpoint: &Endpoint) -> Url {
        if endpoint.is_on_vertex() {
            return endpoint.join(&format!("models/{}:streamRawPredict", endpoint.model));
        }
        endpoint.join_versioned("v1", "messages")
    }

    fn headers(&self, endpoint: &Endpoint) -> Vec<(&'static str, String)> {
        let mut headers = endpoint.key.headers("x-api-key");
        headers.push(("anthropic-version", VERSION.into()));
        headers
    }

    fn envelope(&self, endpoint: &Endpoint, request: &Request) -> Value {
        let cache = json!({"type": "ephemeral"});
        // The top-level marker follows the end of the history, so no message has to be rewritten.
        let mut body = json!({
            "model": endpoint.model,
            "max_tokens": endpoint.most_output(),
            "stream": true,
            "cache_control": cache,
            "system": [{"type": "text", "text": request.system, "cache_control": cache}],
        });
        if let Some(effort) = endpoint.sent_effort() {
            set_effort(&mut body, effort, endpoint);
        }
        if !request.tools.is_empty() {
            // Without eager streaming, the arguments of a large write are held back until they are whole.
            let tools = request.tools.iter().map(|tool| {
                json!({
                    "name": tool.name, "description": tool.description, "input_schema": tool.schema,
                    "eager_input_streaming": true,
                })
            });
            body["tools"] = tools.collect();
        }
        if endpoint.is_on_vertex()
            && let Some(fields) = body.as_object_mut()
        {
            fields.shift_remove("model");
        }
        body
    }

    fn constraint(&self, schema: Value) -> Value {
        json!({"output_config": {"format": {"type": "json_schema", "schema": schema}}})
    }

    fn encode(&self, endpoint: &Endpoint, message: &Message, _previous: Option<&Message>) -> Vec<Value> {
        let (role, content): (_, Vec<_>) = match message {
            Message::User(turn) => {
                let images = endpoint.sendable(&turn.images).iter().map(image_block);
                ("user", images.chain(text_block(&turn.for_model())).collect())
            }
            Message::Results(results) => {
                ("user", results.iter().map(|result| result_block(endpoint, result)).collect())
            }
            Message::Assistant(reply) => {
                let block = |part: &Part| match part {
                    Part::Text(text) => text_block(text),
                    Part::Call(call) => Some(
                        json!({"type": "tool_use", "id": wire_id(&call.id), "name": call.name, "input": call.object()}),
                    ),
                    Part::Opaque(block) => endpoint.made(reply).then(|| block.clone()),
                };
                ("assistant", reply.parts.iter().filter_map(block).collect())
            }
        };
        if content.is_empty() { Vec::new() } else { vec![json!({"role": role, "content": content})] }
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::<Blocks>::default()
    }
}

fn set_effort(body: &mut Value, effort: Effort, endpoint: &Endpoint) {
    let takes_budget = endpoint.quirks().effort_style == Some(EffortStyle::Budget);
    // The budget is a part of `max_tokens`, and the answer needs the rest.
    let budget = effort.thinking_tokens().min(endpoint.most_output() * 3 / 4);
    if effort == Effort::None || (takes_budget && budget < LEAST_THINKING_TOKENS) {
        body["thinking"] = json!({"type": "disabled"});
    } else if takes_budget {
        body["thinking"] = json!({"type": "enabled", "budget_tokens": budget});
    } else {
        body["output_config"] = json!({"effort": effort.max(Effort::Low)});
        body["thinking"] = json!({"type": "adaptive", "display": "summarized"});
    }
}

/// The API sends blank text blocks, but refuses them as input.
fn text_block(text: &str) -> Option<Value> {
    (!text.trim().is_empty()).then(|| json!({"type": "text", "text": text}))
}

fn image_block(image: &Image) -> Value {
    json!({"type": "image", "source": {"type": "base64", "media_type": image.media_type, "data": image.base64}})
}

fn result_block(endpoint: &Endpoint, result: &ToolResult) -> Value {
    let content = match endpoint.sendable(&result.images) {
        [] => json!(result.text),
        images => text_block(&result.text).into_iter().chain(images.iter().map(image_block)).collect(),
    };
    // The API takes only text in a result that is marked as an error.
    let is_error = result.status != Status::Ok && content.is_string();
    json!({"type": "tool_result", "tool_use_id": wire_id(&result.id), "content": content, "is_error": is_error})
}

fn wire_id(id: &str) -> String {
    let fits = id.chars().all(|letter| letter.is_ascii_alphanumeric() || "_-".contains(letter));
    if fits { id.into() } else { ContentId::of(id.as_bytes()).to_string() }
}

#[derive(Default)]
struct Blocks {
    /// By `index`, because on some servers blocks overlap.
    places: HashMap<u64, usize>,
    /// A call's opening `input`: a placeholder, unless no fragment follows.
    inputs: Vec<(usize, Value)>,
    uncached: u64,
}

impl Decoder for Blocks {
    fn event(&mut self, event: &Value, partial: &mut PartialReply) -> Result<(), Failure> {
        Failure::within(event)?;
        match text(&event["type"]) {
            "message_start" => self.usage(&event["message"]["usage"], partial),
            "content_block_start" => self.start(number(&event["index"]), &event["content_block"], partial),
            "content_block_delta" => self.delta(number(&event["index"]), &event["delta"], partial),
            "message_delta" => {
                self.usage(&event["usage"], partial);
                partial.fills_window |= event["delta"]["stop_reason"] == "model_context_window_exceeded";
                partial.finish = finish(&event["delta"])?.or(partial.finish.take());
            }
            "message_stop" => partial.closed = true,
            _ => {}
        }
        Ok(())
    }

    fn close(&mut self, partial: &mut PartialReply) {
        for (place, input) in self.inputs.drain(..) {
            if partial.call(place).is_some_and(|call| call.arguments.is_empty()) {
                partial.add_arguments(place, &input);
            }
        }
        let is_unsigned = |block: &Value| block["type"] == "thinking" && text(&block["signature"]).is_empty();
        partial.parts.retain(|part| !matches!(part, Part::Opaque(block) if is_unsigned(block)));
    }
}

impl Blocks {
    /// The counts are cumulative, so each overwrites the last.
    fn usage(&mut self, usage: &Value, partial: &mut PartialReply) {
        let total = &mut partial.usage;
        for (field, count) in [
            ("input_tokens", &mut self.uncached),
            ("cache_read_input_tokens", &mut total.cache_read),
            ("cache_creation_input_tokens", &mut total.cache_write),
            ("output_tokens", &mut total.output),
        ] {
            *count = usage[field].as_u64().unwrap_or(*count);
        }
        total.input = self.uncached.saturating_add(total.cache_read).saturating_add(total.cache_write);
    }

    fn start(&mut self, index: u64, block: &Value, partial: &mut PartialReply) {
        let place = match text(&block["type"]) {
            "" | "text" => return partial.add_text(text(&block["text"])),
            "tool_use" => {
                let id = text(&block["id"]).into();
                let name = text(&block["name"]).into();
                let place = partial.open(Part::Call(ToolCall { id, name, ..ToolCall::default() }));
                self.inputs.push((place, block["input"].clone()));
                place
            }
            _ => partial.open(Part::Opaque(block.clone())),
        };
        self.places.insert(index, place);
    }

    fn delta(&mut self, index: u64, delta: &Value, partial: &mut PartialReply) {
        partial.add_text(text(&delta["text"]));
        partial.show_reasoning(text(&delta["thinking"]));
        let Some(&place) = self.places.get(&index) else { return };
        partial.add_arguments(place, &delta["partial_json"]);
        for field in ["thinking", "signature"] {
            if let (Some(Part::Opaque(block)), Some(more)) = (partial.parts.get_mut(place), delta[field].as_str()) {
                match &mut block[field] {
                    Value::String(so_far) => so_far.push_str(more),
                    absent => *absent = more.into(),
                }
            }
        }
    }
}

fn finish(delta: &Value) -> Result<Option<Finish>, Failure> {
    Ok(Some(match text(&delta["stop_reason"]) {
        "" => return Ok(None),
        "max_tokens" | "model_context_window_exceeded" => Finish::CutOff,
        "pause_turn" => Finish::Paused,
        "refusal" => {
            let details = ["explanation", "category"].map(|field| delta["stop_details"][field].as_str());
            Finish::Refused(details.into_iter().flatten().next().unwrap_or("it gave no reason").into())
        }
        reason @ ("schema_enforcement_failed" | "server_timeout") => {
            return Err(Failure::gave_up(reason));
        }
        _ => Finish::Complete,
    }))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Protocol;
    use crate::provider::FailureKind;
    use crate::provider::formats::decode;

    fn start(index: u64, block: Value) -> Value {
        json!({"type": "content_block_start", "index": index, "content_block": block})
    }

    fn delta(index: u64, delta: Value) -> Value {
        json!({"type": "content_block_delta", "index": index, "delta": delta})
    }

    #[test]
    fn overlapping_blocks_keep_apart_and_unsigned_thinking_goes() {
        let events = [
            json!({"type": "message_start", "message": {"usage": {"input_tokens": 5, "cache_read_input_tokens": 95}}}),
            start(0, json!({"type": "thinking", "thinking": ""})),
            start(1, json!({"type": "tool_use", "id": "a", "name": "f", "input": {}})),
            start(2, json!({"type": "tool_use", "id": "b", "name": "g", "input": {}})),
            delta(1, json!({"partial_json": "{\"x\":"})),
            delta(0, json!({"thinking": "hm"})),
            delta(1, json!({"partial_json": "1}"})),
            json!({"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": {"output_tokens": 7}}),
        ];
        let done = decode(Protocol::Anthropic, &events).unwrap();
        assert_eq!(done.reply.calls().map(|call| &*call.arguments).collect::<Vec<_>>(), ["{\"x\":1}", "{}"]);
        assert_eq!((done.reply.parts.len(), done.usage.input, done.usage.output), (2, 100, 7));
    }

    #[test]
    fn an_overload_inside_a_200_is_retried() {
        let events = [json!({"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}})];
        assert_eq!(decode(Protocol::Anthropic, &events).unwrap_err().kind, FailureKind::Transient { wait: None });
    }
}
