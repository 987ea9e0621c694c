//! OpenAI Responses, used without server-side state: the whole history goes with each request.

use serde_json::{Value, json};

use super::{Adapter, Decoder, Delta, Draft, Endpoint, Failure, Finish, Request, Usage, bearer, list, number, text};
use crate::change::ContentId;
use crate::protocol::{Image, Message, Part, Reply, ToolCall, ToolResult};

/// Follows a message's text among the parts: it keeps messages apart, and holds their `phase`.
const MESSAGE_END: &str = "message_end";
/// A lower limit is refused.
const LEAST_OUTPUT: u64 = 16;

pub struct Responses;

impl Adapter for Responses {
    fn url(&self, endpoint: &Endpoint) -> String {
        endpoint.join("responses")
    }

    fn headers(&self, endpoint: &Endpoint) -> Vec<(&'static str, String)> {
        bearer(endpoint)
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
            let flat = request.tools.iter().map(|tool| json!({"type": "function", "name": tool.name, "description": tool.description, "parameters": tool.schema, "strict": false}));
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
            Part::Text(text) => items.push(json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text, "annotations": []}]})),
            // Without its `id`, a call is not tied to the reasoning before it.
            Part::Call(call) => items.push(json!({"type": "function_call", "call_id": wire_id(&call.id), "name": call.name, "arguments": call.object().to_string(), "status": "completed"})),
            Part::Opaque(_) if !is_own => {}
            Part::Opaque(end) if end["type"] == MESSAGE_END => {
                if let Some(message) = items.last_mut().filter(|last| last["type"] == "message" && end["phase"].is_string()) {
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
    /// Of the open item: whether its text has streamed, and its tool's name and how much has come.
    has_streamed: bool,
    arguments: (String, usize),
    done: usize,
    is_cut: bool,
}

impl Decoder for Items {
    fn event(&mut self, event: &Value, draft: &mut Draft) -> Result<(), Failure> {
        Failure::within(event)?;
        let (response, delta) = (&event["response"], text(&event["delta"]));
        match text(&event["type"]).trim_start_matches("response.") {
            "output_text.delta" | "refusal.delta" => {
                self.has_streamed = true;
                draft.add_text(delta);
            }
            "reasoning_summary_text.delta" | "reasoning_text.delta" => draft.show_reasoning(delta),
            "output_item.added" => self.arguments = (text(&event["item"]["name"]).into(), 0),
            "function_call_arguments.delta" => {
                self.arguments.1 += delta.len();
                draft.deltas.push(Delta::Arguments { tool: self.arguments.0.clone(), bytes: self.arguments.1 });
            }
            "output_item.done" => self.item(&event["item"], draft),
            "failed" => {
                return Failure::within(response).and(Err(Failure::transient("The provider gave up on the reply.")));
            }
            "completed" | "incomplete" => self.end(response, event["type"] == "response.incomplete", draft),
            _ => {}
        }
        Ok(())
    }
}

impl Items {
    fn item(&mut self, item: &Value, draft: &mut Draft) {
        self.done += 1;
        match text(&item["type"]) {
            "message" => {
                if !std::mem::take(&mut self.has_streamed) {
                    list(&item["content"])
                        .iter()
                        .for_each(|part| draft.add_text(part["text"].as_str().unwrap_or(text(&part["refusal"]))));
                }
                draft.open(Part::Opaque(json!({"type": MESSAGE_END, "phase": item["phase"]})));
            }
            "function_call" => {
                // llama.cpp says `completed` even when the token limit fell inside the arguments.
                let ends_early = item["arguments"].as_str().is_some_and(|sent| {
                    !sent.trim().is_empty() && serde_json::from_str::<Value>(sent).is_err_and(|error| error.is_eof())
                });
                self.is_cut = ends_early || item["status"] == "incomplete";
                draft.add_call(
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
            _ => _ = draft.open(Part::Opaque(item.clone())),
        }
    }

    fn end(&mut self, response: &Value, is_incomplete: bool, draft: &mut Draft) {
        if self.done == 0 {
            list(&response["output"]).iter().for_each(|item| self.item(item, draft));
        }
        let (usage, details) = (&response["usage"], &response["usage"]["input_tokens_details"]);
        let (cache_read, cache_write) = (number(&details["cached_tokens"]), number(&details["cache_write_tokens"]));
        draft.usage = Usage {
            input: number(&usage["input_tokens"]),
            cache_read,
            cache_write,
            output: number(&usage["output_tokens"]),
        };
        draft.finish = Some(match text(&response["incomplete_details"]["reason"]) {
            "content_filter" => Finish::Refused("its content filter stopped the reply".into()),
            _ if is_incomplete || self.is_cut || response["status"] == "incomplete" => Finish::CutOff,
            _ => Finish::Complete,
        });
        draft.closed = true;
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
