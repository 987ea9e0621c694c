//! A file's text for an edit, with one character in place of each secret.
//!
//! The model cannot see into a secret, so its edit must not match there: that would make it ambiguous
//! for no visible reason, or change the secret unnoticed.

use std::collections::{HashMap, HashSet};

use super::redactor::Redactor;

/// The two planes that Unicode leaves to private use.
const FIRST_STAND_IN: char = '\u{f0000}';

pub struct StandIns<'a> {
    redactor: &'a Redactor,
    original: &'a str,
    text: String,
    letters: HashMap<&'a str, char>,
}

impl<'a> StandIns<'a> {
    /// `old` and `new` are the texts of the edit. No character of theirs becomes a stand-in.
    pub fn new(redactor: &'a Redactor, original: &'a str, old: &str, new: &str) -> Self {
        let places = redactor.places(original);
        let mut letters = HashMap::new();
        let mut text = String::with_capacity(original.len());
        let mut done = 0;
        if !places.is_empty() {
            let all = [original, old, new].into_iter().flat_map(str::chars);
            let taken: HashSet<_> = all.filter(|&letter| letter >= FIRST_STAND_IN).collect();
            let mut free = (FIRST_STAND_IN..=char::MAX).filter(|letter| !taken.contains(letter));
            for place in places {
                let value = &original[place.clone()];
                let Some(letter) = letters.get(value).copied().or_else(|| free.next()) else { continue };
                letters.insert(value, letter);
                text.push_str(&original[done..place.start]);
                text.push(letter);
                done = place.end;
            }
        }
        text.push_str(&original[done..]);
        Self { redactor, original, text, letters }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// `typed` with a stand-in for each mask. Fails as `Redactor::unmask` does.
    pub fn for_masks(&self, typed: &str) -> Result<String, String> {
        let written = |value: &str| self.letters.get(value).map_or_else(|| value.into(), char::to_string);
        self.redactor.unmask_as(typed, self.original, written)
    }

    /// Whether `typed` has one of the file's secrets in full.
    pub fn is_spelled_out_in(&self, typed: &str) -> bool {
        self.letters.keys().any(|value| typed.contains(value))
    }

    /// `edited` with the secret for each stand-in.
    pub fn restore(&self, edited: String) -> String {
        if self.letters.is_empty() {
            return edited;
        }
        let values: HashMap<_, _> = self.letters.iter().map(|(value, letter)| (*letter, *value)).collect();
        let mut restored = String::with_capacity(edited.len());
        for letter in edited.chars() {
            let value = if letter >= FIRST_STAND_IN { values.get(&letter) } else { None };
            match value {
                Some(value) => restored.push_str(value),
                None => restored.push(letter),
            }
        }
        restored
    }
}
