//! OpenAI Chat Completions, and the many servers that nearly speak it.

use reqwest::Url;
use serde_json::{Map, Value, json};

use super::{Adapter, Decoder, Endpoint, Failure, Finish, PartialReply, Request, Usage, list, number, text};
use crate::change::ContentId;
use crate::config::EffortStyle;
use crate::protocol::{Effort, Message, PLAIN_REASONING, Part, Reply, ToolCall, ToolSpec};

/// Among a reply's opaque fields: the thinking that came as parts of its content, and goes back as such.
const THINKING: &str = "thinking";

pub struct Chat;

impl Adapter for Chat {
    fn url(&self, endpoint: &Endpoint) -> Url {
        endpoint.join("chat/completions")
    }

    fn headers(&self, endpoint: &Endpoint) -> Vec<(&'static str, String)> {
        endpoint.key.as_bearer()
    }

    fn envelope(&self, endpoint: &Endpoint, request: &Request) -> Value {
        let mut body = json!({"model": endpoint.model, "stream": true, "stream_options": {"include_usage": true}});
        let quirks = endpoint.quirks();
        if let Some(effort) = endpoint.sent_effort() {
            match quirks.effort_style.unwrap_or_default() {
                EffortStyle::Level | EffortStyle::Budget => body["reasoning_effort"] = json!(effort),
                EffortStyle::Nested => body["reasoning"] = json!({ "effort": effort }),
                EffortStyle::Switch if effort == Effort::None => body["thinking"] = json!({"type": "disabled"}),
                EffortStyle::Switch => {
                    body["thinking"] = json!({"type": "enabled"});
                    body["reasoning_effort"] = json!(effort);
                }
            }
        }
        if let Some(most) = endpoint.set.max_output {
            body[quirks.max_output_field.as_deref().unwrap_or("max_tokens")] = json!(most);
        }
        if quirks.cache_key == Some(true) {
            body["prompt_cache_key"] = request.session.into();
        }
        if needs_cache_marks(endpoint) {
            body["cache_control"] = json!({"type": "ephemeral"});
        }
        if !request.tools.is_empty() {
            body["tools"] = request.tools.iter().map(function).collect();
        }
        body
    }

    fn constraint(&self, schema: Value) -> Value {
        json!({"response_format": {"type": "json_schema", "json_schema": {"name": "reply", "schema": schema}}})
    }

    fn opening(&self, endpoint: &Endpoint, system: &str) -> Option<Value> {
        let marked = || json!([{"type": "text", "text": system, "cache_control": {"type": "ephemeral"}}]);
        Some(json!({"role": "system", "content": if needs_cache_marks(endpoint) { marked() } else { system.into() }}))
    }

    fn encode(&self, endpoint: &Endpoint, message: &Message, previous: Option<&Message>) -> Vec<Value> {
        let needs_filler =
            endpoint.quirks().needs_reply_after_results == Some(true) && matches!(previous, Some(Message::Results(_)));
        let filler = needs_filler.then(|| json!({"role": "assistant", "content": "OK"}));
        match message {
            Message::User(turn) => {
                let content = match endpoint.sendable(&turn.images) {
                    [] => turn.for_model().into(),
                    images => {
                        let images = images
                            .iter()
                            .map(|image| json!({"type": "image_url", "image_url": {"url": image.data_url()}}));
                        [json!({"type": "text", "text": turn.for_model()})].into_iter().chain(images).collect::<Value>()
                    }
                };
                filler.into_iter().chain([json!({"role": "user", "content": content})]).collect()
            }
            Message::Assistant(reply) => assistant(endpoint, reply).or(filler).into_iter().collect(),
            Message::Results(results) => {
                let is_own = matches!(previous, Some(Message::Assistant(reply)) if endpoint.made(reply));
                let id = |id| wire_id(endpoint, id, is_own);
                let images = endpoint.images_after(results).map(|turn| self.encode(endpoint, &turn, Some(message)));
                (results.iter().map(|each| json!({"role": "tool", "tool_call_id": id(&each.id), "content": each.text})))
                    .chain(images.into_iter().flatten())
                    .collect()
            }
        }
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::<Chunks>::default()
    }
}

fn needs_cache_marks(endpoint: &Endpoint) -> bool {
    endpoint.quirks().cache_marks_for.iter().flatten().any(|start| endpoint.model.starts_with(start))
}

pub fn function(tool: &ToolSpec) -> Value {
    let function = json!({"name": tool.name, "description": tool.description, "parameters": tool.schema});
    json!({"type": "function", "function": function})
}

/// Mistral takes nine letters or digits and OpenAI at most 40 characters, except in ids of their own.
fn wire_id(endpoint: &Endpoint, id: &str, is_own: bool) -> String {
    if is_own || (endpoint.quirks().needs_short_call_ids != Some(true) && id.len() <= 40) {
        return id.into();
    }
    ContentId::of(id.as_bytes()).to_string()[..9].into()
}

fn assistant(endpoint: &Endpoint, reply: &Reply) -> Option<Value> {
    let is_own = endpoint.made(reply);
    let quirks = endpoint.quirks();
    let is_signed = is_own && reply.calls().any(|call| !call.extra.is_null());
    let encode = |call: &ToolCall| {
        let function = json!({"name": call.name, "arguments": call.object().to_string()});
        let mut item = json!({"id": wire_id(endpoint, &call.id, is_own), "type": "function", "function": function});
        if is_own && !call.extra.is_null() {
            item["extra_content"] = call.extra.clone();
        } else if !is_signed && quirks.needs_call_signatures == Some(true) {
            item["extra_content"] = json!({"google": {"thought_signature": super::gemini::UNSIGNED}});
        }
        item
    };
    let content = reply.text();
    let calls: Vec<_> = reply.calls().map(encode).collect();
    if content.trim().is_empty() && calls.is_empty() {
        return None;
    }
    let mut message = json!({"role": "assistant", "content": content});
    if !calls.is_empty() {
        message["tool_calls"] = calls.into();
    }
    if quirks.needs_reasoning_content == Some(true) {
        message[PLAIN_REASONING] = "".into();
    }
    for part in reply.parts.iter().filter(|_| is_own) {
        if let Part::Opaque(Value::Object(fields)) = part {
            fields.iter().for_each(|(name, value)| message[name] = value.clone());
        }
    }
    if let Some(Value::Array(mut parts)) = message.as_object_mut()?.shift_remove(THINKING) {
        parts.extend((!content.trim().is_empty()).then(|| json!({"type": "text", "text": content})));
        message["content"] = parts.into();
    }
    Some(message)
}

#[derive(Default)]
struct Chunks {
    /// Each call's `index` on the wire, and its place in the reply.
    calls: Vec<(Option<u64>, usize)>,
    /// `reasoning_content` must go back to the server that sent it; `reasoning` must not.
    reasoning_content: String,
    reasoning_details: Vec<Value>,
    thoughts: Vec<Thought>,
}

/// Mistral's thinking, which comes as parts of the content.
#[derive(Default)]
struct Thought {
    text: String,
    signature: Option<String>,
}

impl Thought {
    fn into_part(self) -> Value {
        let mut part = json!({"type": "thinking", "thinking": [{"type": "text", "text": self.text}]});
        if let Some(signature) = self.signature {
            part["signature"] = signature.into();
        }
        part
    }
}

impl Decoder for Chunks {
    fn event(&mut self, event: &Value, partial: &mut PartialReply) -> Result<(), Failure> {
        Failure::within(event)?;
        if let Some(usage) = [&event["usage"], &event["x_groq"]["usage"]].into_iter().find(|usage| usage.is_object()) {
            let input = number(&usage["prompt_tokens"]);
            let cached = &usage["prompt_tokens_details"];
            partial.usage = Usage {
                input,
                cache_read: number(&cached["cached_tokens"]).max(number(&usage["prompt_cache_hit_tokens"])),
                cache_write: number(&cached["cache_write_tokens"]),
                // xAI leaves reasoning out of the completion count, but not out of the total.
                output: number(&usage["completion_tokens"]).max(number(&usage["total_tokens"]).saturating_sub(input)),
            };
        }
        let choice = &event["choices"][0];
        Failure::within(choice)?;
        let delta = choice.get("delta").unwrap_or(&choice["message"]);
        self.reasoning(delta, partial);
        partial.add_text(text(&delta["content"]));
        partial.add_text(text(&delta["refusal"]));
        for part in list(&delta["content"]) {
            self.thinking(part, partial);
            partial.add_text(text(&part["text"]));
        }
        list(&delta["tool_calls"]).iter().for_each(|call| self.call(call, partial));
        partial.fills_window |=
            matches!(text(&choice["finish_reason"]), "model_length" | "model_context_window_exceeded");
        partial.finish = match text(&choice["finish_reason"]) {
            "" => return Ok(()),
            "length" | "model_length" | "model_context_window_exceeded" => Some(Finish::CutOff),
            "content_filter" | "sensitive" => Some(Finish::Refused("its content filter stopped the reply".into())),
            reason @ ("error" | "network_error" | "insufficient_system_resource") => {
                return Err(Failure::gave_up(reason));
            }
            _ => partial.finish.take().or(Some(Finish::Complete)),
        };
        Ok(())
    }

    fn close(&mut self, partial: &mut PartialReply) {
        // MiMo cuts a prompt down to its window, and then has no room for a single token.
        let wrote_nothing = partial.usage.input > 0 && partial.usage.output == 0 && partial.parts.is_empty();
        partial.fills_window |= wrote_nothing && partial.finish == Some(Finish::CutOff);
        let mut fields = Map::new();
        if !self.thoughts.is_empty() {
            fields.insert(THINKING.into(), self.thoughts.drain(..).map(Thought::into_part).collect());
        }
        if !self.reasoning_content.is_empty() {
            fields.insert(PLAIN_REASONING.into(), std::mem::take(&mut self.reasoning_content).into());
        }
        if !self.reasoning_details.is_empty() {
            fields.insert("reasoning_details".into(), std::mem::take(&mut self.reasoning_details).into());
        }
        if !fields.is_empty() {
            partial.open(Part::Opaque(fields.into()));
        }
    }
}

impl Chunks {
    fn reasoning(&mut self, delta: &Value, partial: &mut PartialReply) {
        let kept = text(&delta["reasoning_content"]);
        self.reasoning_content.push_str(kept);
        partial.show_reasoning(if kept.is_empty() { text(&delta["reasoning"]) } else { kept });
        for detail in list(&delta["reasoning_details"]).iter().filter(|detail| detail.is_object()) {
            // Text comes in fragments and its signature last; it verifies only when they are one again.
            let continues = |last: &&mut Value| {
                detail["type"] == "reasoning.text" && last["type"] == detail["type"] && last["index"] == detail["index"]
            };
            match self.reasoning_details.last_mut().filter(continues) {
                Some(last) => {
                    last["text"] = format!("{}{}", text(&last["text"]), text(&detail["text"])).into();
                    if !text(&detail["signature"]).is_empty() {
                        last["signature"] = detail["signature"].clone();
                    }
                }
                None => self.reasoning_details.push(detail.clone()),
            }
        }
    }

    /// A signature ends a thought.
    fn thinking(&mut self, part: &Value, partial: &mut PartialReply) {
        let more: String = list(&part["thinking"]).iter().map(|piece| text(&piece["text"])).collect();
        partial.show_reasoning(&more);
        if !more.is_empty() && self.thoughts.last().is_none_or(|last| last.signature.is_some()) {
            self.thoughts.push(Thought::default());
        }
        let Some(thought) = self.thoughts.last_mut() else { return };
        thought.text.push_str(&more);
        if let Some(signature) = part["signature"].as_str().filter(|signature| !signature.is_empty()) {
            thought.signature = Some(signature.into());
        }
    }

    /// A new id opens a call. Otherwise a fragment belongs to the latest call at its index.
    fn call(&mut self, delta: &Value, partial: &mut PartialReply) {
        let index = delta["index"].as_u64();
        let id = text(&delta["id"]);
        let name = text(&delta["function"]["name"]);
        let latest = self.calls.iter().rev().find(|(at, _)| index.is_none() || *at == index).map(|&(_, place)| place);
        let continued = latest.filter(|&place| {
            partial.call(place).is_some_and(|call| {
                let is_whole = || serde_json::from_str::<Map<_, _>>(&call.arguments).is_ok();
                let starts_anew = !name.is_empty() && !text(&delta["function"]["arguments"]).is_empty() && is_whole();
                (id.is_empty() || call.id.is_empty() || call.id == id) && !starts_anew
            })
        });
        let place = continued.unwrap_or_else(|| {
            let place = partial.open(Part::Call(ToolCall::default()));
            self.calls.push((index, place));
            place
        });
        let Some(call) = partial.call(place) else { return };
        for (field, value) in [(&mut call.id, id), (&mut call.name, name)] {
            if field.is_empty() {
                value.clone_into(field);
            }
        }
        if !delta["extra_content"].is_null() {
            call.extra = delta["extra_content"].clone();
        }
        partial.add_arguments(place, &delta["function"]["arguments"]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Protocol;
    use crate::provider::formats::decode;

    fn calls(deltas: &[Value]) -> Vec<String> {
        let mut events: Vec<_> =
            deltas.iter().map(|call| json!({"choices": [{"delta": {"tool_calls": [call]}}]})).collect();
        events.push(json!({"choices": [{"finish_reason": "stop"}]}));
        let reply = decode(Protocol::OpenaiChat, &events).unwrap().reply;
        reply.calls().map(|call| format!("{} {} {}", call.id, call.name, call.arguments)).collect()
    }

    #[test]
    fn empty_ids_and_names_continue_a_call() {
        let deltas = [
            json!({"index": 0, "id": "a", "function": {"name": "f", "arguments": "{\"x\""}}),
            json!({"index": 1, "id": "b", "function": {"name": "g"}}),
            json!({"index": 0, "id": "", "function": {"name": "", "arguments": ":1}"}}),
        ];
        assert_eq!(calls(&deltas), ["a f {\"x\":1}", "b g {}"]);
    }

    #[test]
    fn a_reused_or_missing_index_still_separates_calls() {
        let deltas = [
            json!({"index": 0, "id": "a", "function": {"name": "f", "arguments": {"x": 1}}}),
            json!({"index": 0, "id": "b", "function": {"name": "f", "arguments": "{"}}),
            json!({"function": {"arguments": "}"}}),
            json!({"function": {"name": "g", "arguments": "{}"}}),
        ];
        assert_eq!(calls(&deltas), ["a f {\"x\":1}", "b f {}", " g {}"]);
    }

    #[test]
    fn an_error_after_the_finish_fails_the_reply() {
        let events = [json!({"choices": [{"finish_reason": "stop"}]}), json!({"error": {"code": 502, "message": "x"}})];
        assert!(decode(Protocol::OpenaiChat, &events).is_err());
    }
}
