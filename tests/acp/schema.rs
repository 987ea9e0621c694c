//! Holds what Belay sends against the protocol's own types.

use agent_client_protocol_schema::v1 as acp;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

/// `asked` is the method of the request that a response answers.
#[track_caller]
pub fn check(message: &Value, asked: Option<&str>) {
    let Some(method) = message["method"].as_str() else { return check_response(message, asked) };
    let params = &message["params"];
    match method {
        "session/update" => survives::<acp::SessionNotification>(params),
        "session/request_permission" => survives::<acp::RequestPermissionRequest>(params),
        "$/cancel_request" => survives::<acp::CancelRequestNotification>(params),
        other => panic!("no such method: {other}"),
    }
}

#[track_caller]
fn check_response(message: &Value, asked: Option<&str>) {
    let Some(result) = message.get("result") else { return survives::<acp::Error>(&message["error"]) };
    match asked {
        Some("initialize") => survives::<acp::InitializeResponse>(result),
        Some("session/new") => survives::<acp::NewSessionResponse>(result),
        Some("session/load") => survives::<acp::LoadSessionResponse>(result),
        Some("session/resume") => survives::<acp::ResumeSessionResponse>(result),
        Some("session/list") => survives::<acp::ListSessionsResponse>(result),
        Some("session/close") => survives::<acp::CloseSessionResponse>(result),
        Some("session/prompt") => survives::<acp::PromptResponse>(result),
        Some("session/set_mode") => survives::<acp::SetSessionModeResponse>(result),
        Some("session/set_config_option") => survives::<acp::SetSessionConfigOptionResponse>(result),
        Some(other) => panic!("a result for {other}"),
        None => {}
    }
}

/// The types drop a wrong field in silence, so it is not enough that they take the message.
#[track_caller]
fn survives<T: DeserializeOwned + Serialize>(sent: &Value) {
    let read = json!(serde_json::from_value::<T>(sent.clone()).unwrap());
    assert!(is_within(sent, &read), "sent {sent}\nread {read}");
}

fn is_within(sent: &Value, read: &Value) -> bool {
    match (sent, read) {
        (Value::Object(sent), Value::Object(read)) => sent.iter().all(|(key, value)| match read.get(key) {
            Some(kept) => is_within(value, kept),
            None => is_default(key, value),
        }),
        (Value::Array(sent), Value::Array(read)) => {
            sent.len() == read.len() && sent.iter().zip(read).all(|(sent, read)| is_within(sent, read))
        }
        _ => sent == read,
    }
}

/// The types leave these out when they write.
fn is_default(key: &str, value: &Value) -> bool {
    match key {
        "kind" => value == "other",
        "status" => value == "pending",
        "content" | "locations" => *value == json!([]),
        _ => false,
    }
}

#[test]
#[should_panic(expected = "sent ")]
fn a_misspelt_field_is_noticed() {
    let update = json!({"sessionUpdate": "tool_call_update", "toolCallId": "a", "status": "inProgress"});
    check(&json!({"method": "session/update", "params": {"sessionId": "s", "update": update}}), None);
}
