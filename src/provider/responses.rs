//! OpenAI Responses, used without server-side state: the whole history goes with each request.

use reqwest::Url;
use serde_json::{Value, json};

use super::{Adapter, Decoder, Delta, Endpoint, Failure, Finish, PartialReply, Request, Usage, list, number, text};
use crate::change::ContentId;
use crate::protocol::{Image, Message, Part, Reply, ToolCall, ToolResult};

/// Follows a message's text among the parts: it keeps messages apart, and holds their `phase`.
const MESSAGE_END: &str = "message_end";
/// A lower limit is refused.
const LEAST_OUTPUT: u64 = 16;

pub struct Responses;

impl Adapter for Responses {
    fn url(&self, endpoint: &Endpoint) -> Url {
        endpoint.join("responses")
    }

    fn headers(&self, endpoint: &Endpoint) -> Vec<(&'static str, String)> {
        endpoint.key.as_bearer()
    }

    fn envelope(&self, endpoint: &Endpoint, request: &Request) -> Value {
        let mut body = json!({
            "model": endpoint.model, "stream": true, "store": false, "include": ["reasoning.encrypted_content"],
            "prompt_cache_key": request.session, "instructions": request.system,
        });
        if let Some(effort) = endpoint.sent_effort() {
            body["reasoning"] = json!({"effort": effort, "summary": "auto"});
        }
        if let Some(most) = endpoint.set.max_output {
            body["max_output_tokens"] = json!(most.get().max(LEAST_OUTPUT));
        }
        if !request.tools.is_empty() {
            // Without `strict: false`, the server makes every optional field a required one.
            let flat = request.tools.iter().map(|tool| {
                json!({
                    "type": "function", "name": tool.name, "description": tool.description,
                    "parameters": tool.schema, "strict": false,
                })
            });
            body["tools"] = flat.collect();
        }
        body
    }

    fn history_field(&self) -> &'static str {
        "input"
    }

    fn constraint(&self, schema: Value) -> Value {
        json!({"text": {"format": {"type": "json_schema", "name": "reply", "schema": schema, "strict": false}}})
    }

    fn encode(&self, endpoint: &Endpoint, message: &Message, _previous: Option<&Message>) -> Vec<Value> {
        match message {
            Message::User(turn) => {
                let content = input_parts(&turn.for_model(), endpoint.sendable(&turn.images));
                vec![json!({"type": "message", "role": "user", "content": content})]
            }
            Message::Assistant(reply) => assistant(reply, endpoint.made(reply)),
            Message::Results(results) => results.iter().map(|result| call_output(endpoint, result)).collect(),
        }
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::<Items>::default()
    }
}

fn input_parts(text: &str, images: &[Image]) -> Value {
    let images = images.iter().map(|image| json!({"type": "input_image", "image_url": image.data_url()}));
    [json!({"type": "input_text", "text": text})].into_iter().chain(images).collect()
}

fn call_output(endpoint: &Endpoint, result: &ToolResult) -> Value {
    let output = match endpoint.sendable(&result.images) {
        [] => json!(result.text),
        images => input_parts(&result.text, images),
    };
    json!({"type": "function_call_output", "call_id": wire_id(&result.id), "output": output})
}

fn wire_id(id: &str) -> String {
    if id.len() <= 64 { id.into() } else { ContentId::of(id.as_bytes()).to_string() }
}

fn assistant(reply: &Reply, is_own: bool) -> Vec<Value> {
    let mut items = Vec::<Value>::new();
    for part in &reply.parts {
        match part {
            Part::Text(text) if text.trim().is_empty() => {}
            Part::Text(text) => {
                let content = json!([{"type": "output_text", "text": text, "annotations": []}]);
                items.push(json!({"type": "message", "role": "assistant", "content": content}));
            }
            // Without its `id`, a call is not tied to the reasoning before it.
            Part::Call(call) => items.push(json!({
                "type": "function_call", "call_id": wire_id(&call.id), "name": call.name,
                "arguments": call.object().to_string(), "status": "completed",
            })),
            Part::Opaque(_) if !is_own => {}
            Part::Opaque(end) if end["type"] == MESSAGE_END => {
                if let Some(message) =
                    items.last_mut().filter(|last| last["type"] == "message" && end["phase"].is_string())
                {
                    message["phase"] = end["phase"].clone();
                }
            }
            Part::Opaque(item) => items.push(item.clone()),
        }
    }
    // Reasoning is refused without the item that followed it.
    while items.pop_if(|last| last["type"] == "reasoning").is_some() {}
    items
}

#[derive(Default)]
struct Items {
    /// These three are about the item that is still open.
    has_streamed: bool,
    tool: String,
    argument_bytes: usize,
    finished_items: usize,
    is_cut: bool,
}

impl Decoder for Items {
    fn event(&mut self, event: &Value, partial: &mut PartialReply) -> Result<(), Failure> {
        Failure::within(event)?;
        let response = &event["response"];
        let delta = text(&event["delta"]);
        match text(&event["type"]).trim_start_matches("response.") {
            "output_text.delta" | "refusal.delta" => {
                self.has_streamed = true;
                partial.add_text(delta);
            }
            "reasoning_summary_text.delta" | "reasoning_text.delta" => partial.show_reasoning(delta),
            "output_item.added" => {
                self.tool = text(&event["item"]["name"]).into();
                self.argument_bytes = 0;
            }
            "function_call_arguments.delta" => {
                self.argument_bytes += delta.len();
                partial.deltas.push(Delta::Arguments { tool: self.tool.clone(), bytes: self.argument_bytes });
            }
            "output_item.done" => self.item(&event["item"], partial),
            "failed" => {
                return Failure::within(response).and(Err(Failure::transient("The provider gave up on the reply.")));
            }
            "completed" | "incomplete" => self.end(response, event["type"] == "response.incomplete", partial),
            _ => {}
        }
        Ok(())
    }
}

impl Items {
    fn item(&mut self, item: &Value, partial: &mut PartialReply) {
        self.finished_items += 1;
        match text(&item["type"]) {
            "message" => {
                if !std::mem::take(&mut self.has_streamed) {
                    list(&item["content"])
                        .iter()
                        .for_each(|part| partial.add_text(part["text"].as_str().unwrap_or(text(&part["refusal"]))));
                }
                partial.open(Part::Opaque(json!({"type": MESSAGE_END, "phase": item["phase"]})));
            }
            "function_call" => {
                // llama.cpp says `completed` even when the token limit fell inside the arguments.
                let ends_early = item["arguments"].as_str().is_some_and(|sent| {
                    !sent.trim().is_empty() && serde_json::from_str::<Value>(sent).is_err_and(|error| error.is_eof())
                });
                self.is_cut = ends_early || item["status"] == "incomplete";
                partial.add_call(
                    ToolCall {
                        id: text(&item["call_id"]).into(),
                        name: text(&item["name"]).into(),
                        ..ToolCall::default()
                    },
                    &item["arguments"],
                );
            }
            // With nothing stored on the server, reasoning can go back only in its encrypted form.
            "reasoning" if text(&item["encrypted_content"]).is_empty() => {}
            "" => {}
            _ => _ = partial.open(Part::Opaque(item.clone())),
        }
    }

    fn end(&mut self, response: &Value, is_incomplete: bool, partial: &mut PartialReply) {
        if self.finished_items == 0 {
            list(&response["output"]).iter().for_each(|item| self.item(item, partial));
        }
        let usage = &response["usage"];
        let details = &usage["input_tokens_details"];
        partial.usage = Usage {
            input: number(&usage["input_tokens"]),
            cache_read: number(&details["cached_tokens"]),
            cache_write: number(&details["cache_write_tokens"]),
            output: number(&usage["output_tokens"]),
        };
        partial.finish = Some(match text(&response["incomplete_details"]["reason"]) {
            "content_filter" => Finish::Refused("its content filter stopped the reply".into()),
            _ if is_incomplete || self.is_cut || response["status"] == "incomplete" => Finish::CutOff,
            _ => Finish::Complete,
        });
        partial.closed = true;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Protocol;
    use crate::provider::formats::decode;

    fn done(item: Value) -> Value {
        json!({"type": "response.output_item.done", "item": item})
    }

    #[test]
    fn a_call_that_ends_early_is_cut_off_whatever_the_status() {
        let call = json!({"type": "function_call", "status": "completed", "call_id": "a", "name": "f", "arguments": "{\"path\":"});
        let completion =
            decode(Protocol::OpenaiResponses, &[done(call), json!({"type": "response.completed"})]).unwrap();
        assert_eq!(completion.finish, Finish::CutOff);
    }

    #[test]
    fn messages_keep_their_phase_and_useless_reasoning_is_left_out() {
        let message = |text, phase| done(json!({"type": "message", "phase": phase, "content": [{"text": text}]}));
        let reasoning = |content| done(json!({"type": "reasoning", "summary": [], "encrypted_content": content}));
        let events = [
            reasoning(""),
            reasoning("kept"),
            message("a", "commentary"),
            message("b", "final_answer"),
            reasoning("trailing"),
            json!({"type": "response.completed"}),
        ];
        let reply = decode(Protocol::OpenaiResponses, &events).unwrap().reply;
        let marks = |is_own| {
            assistant(&reply, is_own)
                .iter()
                .map(|item| [text(&item["encrypted_content"]), text(&item["phase"])].concat())
                .collect::<Vec<_>>()
        };
        assert_eq!(marks(true), ["kept", "commentary", "final_answer"]);
        assert_eq!(marks(false), ["", ""]);
    }
}
