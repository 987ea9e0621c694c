//! The body of a reply, through the framing and each format's decoder.

use clap::ValueEnum;
use serde_json::Value;

use super::frames::Frames;
use super::{formats, schemas, structured};
use crate::config::Protocol;
use crate::fuzz::{Target, piece_size};
use crate::protocol::ToolSpec;

pub const STREAMS: Target = Target {
    seeds: &[
        br#"data: {"choices":[{"delta":{"content":"a","reasoning_details":[{"type":"reasoning.text"}],"tool_calls":[{"index":0,"id":"a","function":{"name":"f","arguments":"{}"}}]},"finish_reason":"stop"}],"usage":{"prompt_tokens":1,"completion_tokens":18446744073709551615}}

data: [DONE]

"#,
        br#"event: x
data: {"type":"content_block_start","index":0,"content_block":{"type":"thinking"}}

: ping
data: {"type":"content_block_delta","index":0,
data: "delta":{"type":"signature_delta","signature":"s"}}

{"type":"content_block_start","index":1,"content_block":{"type":"tool_use","id":"a","name":"f"}}
{"type":"content_block_delta","index":1,"delta":{"type":"input_json_delta","partial_json":"{}"}}
{"type":"message_delta","delta":{"stop_reason":"tool_use"},"usage":{"input_tokens":18446744073709551615}}
{"type":"message_stop"}
"#,
        br#"data: {"type":"response.output_item.done","item":{"type":"function_call","arguments":"{"}}

data: {"type":"response.completed","response":{"usage":{"input_tokens":1}}}
"#,
        br#"data: {"candidates":[{"content":{"parts":[{"text":"a","thoughtSignature":"s"},{"functionCall":{"name":"f"}}]},"finishReason":"STOP"}],"usageMetadata":{"candidatesTokenCount":18446744073709551615}}
"#,
        br#"{"message":{"content":"{\"calls\":[{\"name\":\"f\",\"arguments\":{}}]}"}}
{"done":true}
"#,
        b"event: error\r\ndata: {\"message\":\"context length is 12 \xc3\xa9\",\"details\":[{\"retryDelay\":\"3s\"}]}\r\n\r\n",
    ],
    run: |body| {
        let whole = events(body, usize::MAX);
        assert_eq!(whole, events(body, piece_size(body)));
        for &protocol in Protocol::value_variants() {
            if let Ok(mut completion) = formats::decode(protocol, whole.as_deref().unwrap_or_default()) {
                structured::read(&mut completion);
            }
        }
    },
};

fn events(body: &[u8], piece: usize) -> Option<Vec<Value>> {
    let mut frames = Frames::default();
    let mut events = Vec::new();
    for chunk in body.chunks(piece).map(Some).chain([None]) {
        events.extend(frames.feed(chunk).ok()?);
    }
    Some(events)
}

/// Puts a tool's schema into each form in which it is sent.
pub fn send_schema(tool: &ToolSpec) {
    for protocol in [Protocol::OpenaiChat, Protocol::Anthropic] {
        let cleaned = schemas::cleaned(tool, protocol);
        assert_eq!(cleaned.schema["type"], "object");
        structured::schema(&[cleaned], protocol);
    }
}
