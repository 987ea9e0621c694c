//! The wire formats, from the server's side.

use serde_json::{Value, json};

use super::Reply;

pub fn listing(path: &str) -> Option<Value> {
    if path.starts_with("/empty") {
        return Some(json!({"data": []}));
    }
    match path.split('?').next()?.rsplit('/').next()? {
        "models" | "tags" => Some(
            json!({"data": [{"id": "text-embedder"}, {"id": "scripted"}, {"id": "small", "context_length": 9000}]}),
        ),
        "show" => Some(json!({"model_info": {"general.architecture": "x", "x.context_length": 20_000}})),
        _ => None,
    }
}

/// Every call and result in a request, in order: whether it is a result, its id, and its text.
fn items(value: &Value, found: &mut Vec<(bool, String, String)>) {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    match (value["role"].as_str(), value["type"].as_str()) {
        (Some("tool"), _) => found.push((true, text(&value["tool_call_id"]), text(&value["content"]))),
        (_, Some("tool_result")) => found.push((true, text(&value["tool_use_id"]), text(&value["content"]))),
        (_, Some("function_call_output")) => found.push((true, text(&value["call_id"]), text(&value["output"]))),
        (_, Some("function_call")) => found.push((false, text(&value["call_id"]), String::new())),
        (_, Some("tool_use" | "function") | None) if value["id"].is_string() => {
            found.push((false, text(&value["id"]), String::new()))
        }
        _ if value["functionCall"].is_object() => {
            found.push((false, text(&value["functionCall"]["name"]), String::new()))
        }
        _ if value["response"].is_object() => found.push((
            true,
            text(&value["name"]),
            text(&value["response"]["output"]) + &text(&value["response"]["error"]),
        )),

        _ => match value {
            Value::Array(list) => list.iter().for_each(|each| items(each, found)),
            Value::Object(fields) => fields.values().for_each(|each| items(each, found)),
            _ => {}
        },
    }
}

fn all_items(body: &Value) -> Vec<(bool, String, String)> {
    let mut found = Vec::new();
    items(body, &mut found);
    found
}

pub fn results(body: &Value) -> Vec<String> {
    all_items(body).into_iter().filter(|item| item.0).map(|item| item.2).collect()
}

/// Hosted APIs refuse a call without its result, and a result without its call.
pub fn unpaired(body: &Value) -> Option<String> {
    let ids = |wanted: bool| {
        all_items(body).into_iter().filter(|item| item.0 == wanted).map(|item| item.1).collect::<Vec<_>>()
    };
    (ids(false) != ids(true)).then(|| format!("calls {:?} have results {:?}", ids(false), ids(true)))
}

fn object(arguments: &str) -> Value {
    serde_json::from_str(arguments).unwrap_or_default()
}

pub fn events(path: &str, reply: &Reply, first_id: usize) -> Vec<String> {
    let calls: Vec<_> =
        (first_id..).zip(&reply.calls).map(|(id, (name, arguments))| (format!("call_{id}"), name, arguments)).collect();
    let mut events = Vec::new();
    if path.ends_with("/messages") || path.ends_with(":streamRawPredict") {
        events.push(json!({"type": "message_start", "message": {"usage": {"input_tokens": 100}}}));
        events.push(
            json!({"type": "content_block_start", "index": 0, "content_block": {"type": "thinking", "thinking": ""}}),
        );
        events.push(json!({"type": "content_block_delta", "index": 0, "delta": {"signature": "signed-state"}}));
        events.push(json!({"type": "content_block_delta", "index": 1, "delta": {"text": reply.text}}));
        for (index, (id, name, arguments)) in (2..).zip(&calls) {
            let block = json!({"type": "tool_use", "id": id, "name": name, "input": {}});
            events.push(json!({"type": "content_block_start", "index": index, "content_block": block}));
            events.push(json!({"type": "content_block_delta", "index": index, "delta": {"partial_json": arguments}}));
        }
        let stop = if reply.truncated { "max_tokens" } else { "end_turn" };
        events.push(json!({"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": 10}}));
    } else if path.ends_with("/responses") {
        let done = |item: Value| json!({"type": "response.output_item.done", "item": item});
        events.push(done(json!({"type": "reasoning", "id": "rs", "summary": [], "encrypted_content": "signed-state"})));
        events.push(json!({"type": "response.output_text.delta", "delta": reply.text}));
        events.extend(calls.iter().map(|(id, name, arguments)| {
            done(json!({"type": "function_call", "call_id": id, "name": name, "arguments": arguments}))
        }));
        let kind = if reply.truncated { "response.incomplete" } else { "response.completed" };
        events.push(json!({"type": kind, "response": {"usage": {"input_tokens": 100, "output_tokens": 10}}}));
    } else if path.contains(":streamGenerateContent") {
        let chunk = |part: Value| json!({"candidates": [{"content": {"parts": [part]}}]});
        events.push(chunk(json!({"text": reply.text})));
        events.extend(calls.iter().map(|(_, name, arguments)| {
            chunk(
                json!({"functionCall": {"name": name, "args": object(arguments)}, "thoughtSignature": "signed-state"}),
            )
        }));
        let stop = if reply.truncated { "MAX_TOKENS" } else { "STOP" };
        events.push(json!({"candidates": [{"finishReason": stop}], "usageMetadata": {"promptTokenCount": 100, "candidatesTokenCount": 10}}));
    } else if path.ends_with("/api/chat") {
        events.push(json!({"message": {"content": reply.text}, "done": false}));
        events.extend(calls.iter().map(|(id, name, arguments)| json!({"message": {"tool_calls": [{"id": id, "function": {"name": name, "arguments": object(arguments)}}]}})));
        events.push(json!({"done": true, "done_reason": if reply.truncated { "length" } else { "stop" }, "prompt_eval_count": 100, "eval_count": 10}));
        return events.iter().map(|event| format!("{event}\n")).collect();
    } else {
        events.push(json!({"choices": [{"delta": {"content": reply.text}}]}));
        for (index, (id, name, arguments)) in calls.iter().enumerate() {
            for call in [
                json!({"index": index, "id": id, "function": {"name": name}}),
                json!({"index": index, "function": {"arguments": arguments}}),
            ] {
                events.push(json!({"choices": [{"delta": {"tool_calls": [call]}}]}));
            }
        }
        let stop = if reply.truncated { "length" } else { "stop" };
        events.push(
            json!({"choices": [{"finish_reason": stop}], "usage": {"prompt_tokens": 100, "completion_tokens": 10, "prompt_tokens_details": {"cached_tokens": 50}}}),
        );
    }
    events.iter().map(|event| format!("data: {event}\n\n")).collect()
}
