//! Gemini's own API.

use reqwest::Url;
use serde_json::{Value, json};

use super::endpoint::with_parameter;
use super::{
    Adapter, Decoder, Endpoint, Failure, FailureKind, Finish, PartialReply, Request, Usage, list, number, text,
};
use crate::config::EffortStyle;
use crate::protocol::{Effort, Image, Message, Part, Reply, Status, ToolCall};

/// What Gemini takes in place of a signature, on a call that another model made.
pub const UNSIGNED: &str = "skip_thought_signature_validator";

pub struct Gemini;

impl Adapter for Gemini {
    fn url(&self, endpoint: &Endpoint) -> Url {
        let model = endpoint.model.trim_start_matches("models/");
        let url = endpoint.join_versioned("v1beta", &format!("models/{model}:streamGenerateContent"));
        with_parameter(url, "alt", "sse")
    }

    fn headers(&self, endpoint: &Endpoint) -> Vec<(&'static str, String)> {
        endpoint.key.headers("x-goog-api-key")
    }

    fn envelope(&self, endpoint: &Endpoint, request: &Request) -> Value {
        let mut body = json!({"systemInstruction": {"parts": [{"text": request.system}]}});
        if let Some(effort) = endpoint.sent_effort() {
            body["generationConfig"]["thinkingConfig"] = match effort {
                Effort::None => json!({"thinkingBudget": 0}),
                level if endpoint.quirks().effort_style == Some(EffortStyle::Budget) => {
                    json!({"includeThoughts": true, "thinkingBudget": level.thinking_tokens()})
                }
                level => json!({"includeThoughts": true, "thinkingLevel": level.to_string().to_uppercase()}),
            };
        }
        if let Some(most) = endpoint.set.max_output {
            body["generationConfig"]["maxOutputTokens"] = json!(most);
        }
        if !request.tools.is_empty() {
            let declared = request.tools.iter().map(
                |tool| json!({"name": tool.name, "description": tool.description, "parametersJsonSchema": tool.schema}),
            );
            body["tools"] = json!([{"functionDeclarations": declared.collect::<Value>()}]);
        }
        body
    }

    fn history_field(&self) -> &'static str {
        "contents"
    }

    fn constraint(&self, schema: Value) -> Value {
        json!({"generationConfig": {"responseMimeType": "application/json", "responseJsonSchema": schema}})
    }

    fn encode(&self, endpoint: &Endpoint, message: &Message, previous: Option<&Message>) -> Vec<Value> {
        let (role, parts): (_, Vec<_>) = match message {
            Message::User(turn) => {
                let images = endpoint.sendable(&turn.images).iter().map(image_part);
                ("user", [json!({"text": turn.for_model()})].into_iter().chain(images).collect())
            }
            Message::Assistant(reply) => ("model", model_parts(reply, endpoint.made(reply))),
            Message::Results(results) => {
                let own = match previous {
                    Some(Message::Assistant(reply)) if endpoint.made(reply) => Some(reply),
                    _ => None,
                };
                let responses = results.iter().map(|result| {
                    let field = if result.status == Status::Ok { "output" } else { "error" };
                    let call = own.and_then(|reply| reply.calls().find(|call| call.id == result.id));
                    let mut response = with_id(json!({"name": result.tool, "response": {field: result.text}}), call);
                    if has_images_in_results(endpoint) && !endpoint.sendable(&result.images).is_empty() {
                        response["parts"] = result.images.iter().map(image_part).collect();
                    }
                    json!({ "functionResponse": response })
                });
                if let Some(images) = endpoint.images_after(results).filter(|_| !has_images_in_results(endpoint)) {
                    let responses = json!({"role": "user", "parts": responses.collect::<Value>()});
                    return [vec![responses], self.encode(endpoint, &images, None)].concat();
                }
                ("user", responses.collect())
            }
        };
        if parts.is_empty() { Vec::new() } else { vec![json!({"role": role, "parts": parts})] }
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::new(Self)
    }
}

fn image_part(image: &Image) -> Value {
    json!({"inlineData": {"mimeType": image.media_type, "data": image.base64}})
}

fn has_images_in_results(endpoint: &Endpoint) -> bool {
    endpoint.quirks().needs_images_after_results != Some(true)
}

/// An id goes back only where Gemini gave one.
fn with_id(mut object: Value, call: Option<&ToolCall>) -> Value {
    if let Some(id) = call.and_then(|call| call.extra["id"].as_str()) {
        object["id"] = id.into();
    }
    object
}

fn model_parts(reply: &Reply, is_own: bool) -> Vec<Value> {
    let mut parts = Vec::<Value>::new();
    let mut is_first_call = true;
    for part in &reply.parts {
        match part {
            Part::Text(text) => parts.push(json!({ "text": text })),
            Part::Call(call) => {
                let function = with_id(json!({"name": call.name, "args": call.object()}), is_own.then_some(call));
                let mut part = json!({ "functionCall": function });
                let stand_in = (std::mem::take(&mut is_first_call) && !is_own).then_some(UNSIGNED);
                if let Some(signature) = call.extra["thoughtSignature"].as_str().filter(|_| is_own).or(stand_in) {
                    part["thoughtSignature"] = signature.into();
                }
                parts.push(part);
            }
            Part::Opaque(_) if !is_own => {}
            Part::Opaque(signed) => {
                // A signed piece of text goes back as the part that it came in, and not a second time.
                if let Some(Value::String(before)) =
                    parts.last_mut().and_then(|last| last.get_mut("text")).filter(|_| signed["thought"] != true)
                {
                    before.truncate(before.strip_suffix(text(&signed["text"])).map_or(before.len(), str::len));
                }
                parts.push(signed.clone());
            }
        }
    }
    parts.retain(|part| *part != json!({"text": ""}));
    parts
}

impl Decoder for Gemini {
    fn event(&mut self, event: &Value, partial: &mut PartialReply) -> Result<(), Failure> {
        Failure::within(event)?;
        if let usage @ Value::Object(_) = &event["usageMetadata"] {
            let output = number(&usage["candidatesTokenCount"]).saturating_add(number(&usage["thoughtsTokenCount"]));
            partial.usage = Usage {
                input: number(&usage["promptTokenCount"]),
                cache_read: number(&usage["cachedContentTokenCount"]),
                cache_write: 0,
                output,
            };
        }
        let candidate = &event["candidates"][0];
        for part in list(&candidate["content"]["parts"]) {
            if let Some(call) = part.get("functionCall").filter(|call| call.is_object()) {
                let extra = json!({"id": call["id"], "thoughtSignature": part["thoughtSignature"]});
                partial.add_call(
                    ToolCall {
                        id: text(&call["id"]).into(),
                        name: text(&call["name"]).into(),
                        extra,
                        ..ToolCall::default()
                    },
                    &call["args"],
                );
                continue;
            }
            if part["thought"] == true {
                partial.show_reasoning(text(&part["text"]))
            } else {
                partial.add_text(text(&part["text"]))
            }
            if part["thoughtSignature"].is_string() {
                partial.open(Part::Opaque(part.clone()));
            }
        }
        partial.finish = finish(event)?.or(partial.finish.take());
        Ok(())
    }
}

fn finish(event: &Value) -> Result<Option<Finish>, Failure> {
    let candidate = &event["candidates"][0];
    let block_reason = event["promptFeedback"]["blockReason"].as_str();
    let reason = block_reason.unwrap_or(text(&candidate["finishReason"]));
    let said = || format!("{reason} {}", text(&candidate["finishMessage"])).trim_end().to_owned();
    Ok(Some(match reason {
        "" | "FINISH_REASON_UNSPECIFIED" => return Ok(None),
        "MISSING_THOUGHT_SIGNATURE" => return Err(Failure { kind: FailureKind::StaleSignature, message: said() }),
        _ if block_reason.is_some() => Finish::Refused(said()),
        "STOP" => Finish::Complete,
        "MAX_TOKENS" | "CONTINUATION" => Finish::CutOff,
        "MALFORMED_FUNCTION_CALL" | "MALFORMED_RESPONSE" | "UNEXPECTED_TOOL_CALL" | "TOO_MANY_TOOL_CALLS" | "OTHER" => {
            return Err(Failure::gave_up(&said()));
        }
        _ => Finish::Refused(said()),
    }))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Protocol;
    use crate::provider::formats::decode;

    #[test]
    fn signatures_go_back_on_the_parts_that_carried_them() {
        let parts = json!([{"text": "One "}, {"text": "two", "thoughtSignature": "s1"}, {"functionCall": {"name": "f", "args": {}}, "thoughtSignature": "s2"}, {"functionCall": {"name": "g", "args": {}, "id": "7"}}]);
        let reply =
            decode(Protocol::Gemini, &[json!({"candidates": [{"content": {"parts": parts}, "finishReason": "STOP"}]})])
                .unwrap()
                .reply;
        assert_eq!((reply.text(), json!(model_parts(&reply, true))), ("One two".into(), parts));
        let foreign = json!(model_parts(&reply, false)).to_string();
        assert_eq!((foreign.matches("thoughtSignature").count(), foreign.contains(UNSIGNED)), (1, true));
    }

    #[test]
    fn a_blocked_prompt_is_a_refusal() {
        let completion = decode(Protocol::Gemini, &[json!({"promptFeedback": {"blockReason": "OTHER"}})]).unwrap();
        assert_eq!(completion.finish, Finish::Refused("OTHER".into()));
    }
}
