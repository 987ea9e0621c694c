//! The conversation, in a form that belongs to no provider.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::ids::CallId;
use super::image::Image;
use super::outcome::{HARNESS_MARK, Status};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Message {
    User(UserTurn),
    Assistant(Reply),
    /// One for each call of the reply before, in the listed order.
    Results(Vec<ToolResult>),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct UserTurn {
    /// What the harness has to tell the model.
    pub notes: Vec<String>,
    /// The user's own words; empty where only the harness speaks.
    pub text: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<Image>,
}

impl UserTurn {
    pub fn for_model(&self) -> String {
        let notes = self.notes.iter().map(|note| format!("{HARNESS_MARK} {note}"));
        notes.chain((!self.text.is_empty()).then(|| self.text.clone())).collect::<Vec<_>>().join("\n\n")
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Reply {
    /// The endpoint and model that made it. Opaque parts go back to that one alone.
    pub origin: String,
    pub parts: Vec<Part>,
}

/// The field of an opaque part that holds reasoning which no signature binds to what came before it.
pub const PLAIN_REASONING: &str = "reasoning_content";

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Part {
    Text(String),
    Call(ToolCall),
    /// Signed reasoning and the like, replayed unchanged and in place.
    Opaque(Value),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ToolCall {
    pub id: CallId,
    pub name: String,
    /// As sent, valid JSON or not.
    pub arguments: String,
    /// Opaque state that the provider attached to this call.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub extra: Value,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ToolResult {
    pub id: CallId,
    pub tool: String,
    pub text: String,
    pub status: Status,
    /// The reason that the user gave for denying the call. Like all their words, it outlasts a summary.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub user_said: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<Image>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ToolSpec {
    pub name: String,
    pub description: String,
    pub schema: Value,
}

impl Reply {
    /// Plain reasoning stays, because Kimi, MiMo and DeepSeek refuse a call without it.
    /// Returns whether anything went that its maker would have been sent.
    pub fn drop_signed(&mut self) -> bool {
        let mut has_dropped = false;
        let mut has_plain = false;
        self.parts.retain_mut(|part| match part {
            Part::Text(_) => true,
            Part::Call(call) => {
                has_dropped |= !call.extra.take().is_null();
                true
            }
            Part::Opaque(Value::Object(fields)) if fields.contains_key(PLAIN_REASONING) => {
                has_dropped |= fields.len() > 1;
                has_plain = true;
                fields.retain(|name, _| name == PLAIN_REASONING);
                true
            }
            Part::Opaque(_) => {
                has_dropped = true;
                false
            }
        });
        if has_plain {
            return has_dropped;
        }
        // With no origin, its calls get what stands in for a signature.
        let had_origin = !std::mem::take(&mut self.origin).is_empty();
        had_origin && (has_dropped || self.calls().next().is_some())
    }

    pub fn text(&self) -> String {
        self.parts.iter().filter_map(|part| if let Part::Text(text) = part { Some(&**text) } else { None }).collect()
    }

    pub fn calls(&self) -> impl Iterator<Item = &ToolCall> {
        self.parts.iter().filter_map(|part| if let Part::Call(call) = part { Some(call) } else { None })
    }
}

impl ToolCall {
    /// The arguments for replay. Servers parse the history, so broken ones go back as `{}`.
    pub fn object(&self) -> Value {
        serde_json::from_str(&self.arguments).ok().filter(Value::is_object).unwrap_or_else(|| serde_json::json!({}))
    }
}
