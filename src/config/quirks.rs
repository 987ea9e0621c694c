//! Where a provider or a model departs from its protocol.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;

use serde::Deserialize;

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Quirks {
    /// `false` takes the field at this dotted path out of every request, and `true` undoes a table's `false`.
    pub send: BTreeMap<String, bool>,
    pub effort_style: Option<EffortStyle>,
    pub max_tools: Option<NonZeroUsize>,
    /// On Gemini's API: a result holds only JSON, so its images follow in a user's turn.
    pub needs_images_after_results: Option<bool>,

    // The rest are for Chat Completions.
    /// In place of `max_tokens`.
    pub max_output_field: Option<String>,
    /// It takes a `prompt_cache_key`.
    pub cache_key: Option<bool>,
    /// The starts of the names of models that cache only where they are told to.
    pub cache_marks_for: Option<Vec<String>>,
    /// Every reply in the history needs a `reasoning_content`, if only an empty one.
    pub needs_reasoning_content: Option<bool>,
    /// Every call in the history needs Gemini's signature, or what stands in for it.
    pub needs_call_signatures: Option<bool>,
    /// A user's turn cannot follow results directly.
    pub needs_reply_after_results: Option<bool>,
    /// Another model's call ids have to be nine letters or digits.
    pub needs_short_call_ids: Option<bool>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum EffortStyle {
    /// By name, in the protocol's own field.
    #[default]
    Level,
    /// As a number of thinking tokens. For Anthropic's and Gemini's protocols.
    Budget,
    /// As `reasoning.effort`. For Chat Completions.
    Nested,
    /// By name, with `thinking.type` to turn it on or off. For Chat Completions.
    Switch,
}

impl Quirks {
    pub fn or(self, mut other: Self) -> Self {
        other.send.extend(self.send);
        Self {
            send: other.send,
            effort_style: self.effort_style.or(other.effort_style),
            max_tools: self.max_tools.or(other.max_tools),
            max_output_field: self.max_output_field.or(other.max_output_field),
            cache_key: self.cache_key.or(other.cache_key),
            cache_marks_for: self.cache_marks_for.or(other.cache_marks_for),
            needs_reasoning_content: self.needs_reasoning_content.or(other.needs_reasoning_content),
            needs_images_after_results: self.needs_images_after_results.or(other.needs_images_after_results),
            needs_call_signatures: self.needs_call_signatures.or(other.needs_call_signatures),
            needs_reply_after_results: self.needs_reply_after_results.or(other.needs_reply_after_results),
            needs_short_call_ids: self.needs_short_call_ids.or(other.needs_short_call_ids),
        }
    }

    /// The dotted paths of the fields that are not sent.
    pub fn unsent(&self) -> impl Iterator<Item = &str> {
        self.send.iter().filter(|(_, is_sent)| !**is_sent).map(|(path, _)| path.as_str())
    }
}
