//! What a session knows of its secrets, and the masking and unmasking of text with that.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashSet};
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use parking_lot::RwLock;
use serde_json::Value;

use super::known::Known;
use super::matcher::Matcher;
use super::restore::Restorer;
use super::{masks, settled};

#[derive(Default)]
pub struct Redactor {
    state: RwLock<State>,
}

#[derive(Default)]
struct State {
    /// In the order of learning, so that a value with two names keeps its mask.
    known: Arc<Vec<Known>>,
    seen: HashSet<Known>,
    /// Only those that would otherwise be masked.
    file_names: BTreeSet<String>,
    /// Built when it is first needed after a change.
    matcher: OnceLock<Arc<Matcher>>,
}

impl std::fmt::Debug for Redactor {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str("Redactor")
    }
}

impl Redactor {
    pub fn learn(&self, secrets: impl IntoIterator<Item = Known>) {
        let mut state = self.state.write();
        for secret in secrets {
            if state.seen.insert(secret.clone()) {
                Arc::make_mut(&mut state.known).push(secret);
                state.matcher.take();
            }
        }
    }

    /// It grows with each new secret.
    pub fn known_count(&self) -> usize {
        self.state.read().known.len()
    }

    /// Takes paths that exist, one a line. Their names are not masked from now on, or nobody could ask for those files.
    pub fn spare_names(&self, paths: &str) {
        let matcher = self.matcher();
        let is_boundary = ['/', '\n'];
        for secret in matcher.find(paths) {
            let start = paths[..secret.place.start].rfind(is_boundary).map_or(0, |at| at + 1);
            let end = paths[secret.place.end..].find(is_boundary).map_or(paths.len(), |at| secret.place.end + at);
            let mut state = self.state.write();
            if state.file_names.insert(paths[start..end].into()) {
                state.matcher.take();
            }
        }
    }

    /// Where the secrets in `text` are, in order.
    pub fn places(&self, text: &str) -> Vec<Range<usize>> {
        self.matcher().find(text).into_iter().map(|secret| secret.place).collect()
    }

    /// It keeps every line ending, and changes nothing in text that it has masked before.
    pub fn mask<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.mask_unless(text, &|| false).unwrap_or_default()
    }

    /// For a text of any size. `None` if it was cancelled.
    pub fn mask_unless<'a>(&self, text: &'a str, is_cancelled: &dyn Fn() -> bool) -> Option<Cow<'a, str>> {
        if text.is_empty() {
            return Some(text.into());
        }
        let matcher = self.matcher();
        let found = matcher.find_unless(text, is_cancelled)?;
        if found.is_empty() {
            return Some(text.into());
        }
        let mut masked = String::with_capacity(text.len());
        let mut done = 0;
        for secret in found {
            if is_cancelled() {
                return None;
            }
            masked.push_str(&text[done..secret.place.start]);
            done = secret.place.end;
            masked.push_str(&masks::mask_for(secret.label, &text[secret.place]));
        }
        masked.push_str(&text[done..]);
        Some(masked.into())
    }

    pub fn mask_in_place(&self, text: &mut String) {
        if let Cow::Owned(masked) = self.mask(text) {
            *text = masked;
        }
    }

    pub fn mask_json(&self, value: &mut Value) {
        match value {
            Value::String(text) => self.mask_in_place(text),
            Value::Array(items) => {
                for item in items {
                    self.mask_json(item);
                }
            }
            Value::Object(fields) => {
                for field in fields.values_mut() {
                    self.mask_json(field);
                }
            }
            _ => {}
        }
    }

    /// Puts the real values back into `text`, for the masks of the secrets that `original` holds.
    /// Fails with any other mask.
    pub fn unmask(&self, text: &str, original: &str) -> Result<String, String> {
        self.unmask_as(text, original, |value| value.into())
    }

    /// Like `unmask`, but each value is written as `written` says.
    pub fn unmask_as(&self, text: &str, original: &str, written: impl Fn(&str) -> String) -> Result<String, String> {
        if masks::brackets(text).next().is_none() {
            return Ok(text.into());
        }
        let known = self.state.read().known.clone();
        let matcher = self.matcher();
        let found = matcher.find(original);
        let mut restorer = Restorer::new(original, &found, &known);
        if restorer.lacks_a_mask_of(text) {
            restorer.add_earlier_masks(text, &found, &known);
        }
        let mut restored = String::new();
        let mut done = 0;
        for (place, value) in restorer.resolve(text)? {
            restored.push_str(&text[done..place.start]);
            restored.push_str(&written(value));
            done = place.end;
        }
        Ok(restored + &text[done..])
    }

    /// How much of a text that is still arriving can be shown: the rest may be the start of a secret.
    pub fn settled_length(&self, text: &str) -> usize {
        settled::length(text, &self.matcher())
    }

    /// Shared, so that no lock is held during a long search.
    fn matcher(&self) -> Arc<Matcher> {
        let state = self.state.read();
        state.matcher.get_or_init(|| Arc::new(Matcher::new(&state.known, &state.file_names))).clone()
    }
}
