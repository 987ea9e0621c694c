//! Puts a file's secrets back where text that is meant for that file names them by their masks.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use super::keys;
use super::known::Known;
use super::masks::{self, Bracket, SHORT_HASH, is_token_byte};
use super::matcher::Found;
use super::shapes::{self, SHAPES};

/// The first release's label for every token and for a password in an address.
const FORMER_LABEL: &str = "token";

/// The masks that stand for something in one file.
pub struct Restorer<'a> {
    original: &'a str,
    /// `None` for a mask that stands for two things, since which is meant would be a guess.
    values: HashMap<String, Option<&'a str>>,
    /// What looks like a mask, and is the file's own text.
    literal: HashSet<&'a str>,
    labels: HashSet<&'a str>,
}

impl<'a> Restorer<'a> {
    pub fn new(original: &'a str, found: &[Found], known: &'a [Known]) -> Self {
        let kinds = SHAPES.iter().map(|shape| shape.kind).chain([keys::LABEL, shapes::URL_PASSWORD]);
        let mut restorer = Self {
            original,
            values: HashMap::new(),
            literal: masks::brackets(original).map(|bracket| &original[bracket.place]).collect(),
            labels: known.iter().map(|secret| secret.name.as_str()).chain(kinds).collect(),
        };
        for secret in found {
            let value = &original[secret.place.clone()];
            restorer.add(masks::mask_for(secret.label, value), value);
        }
        restorer
    }

    /// Whether `text` has a mask that the file would not be shown with now.
    pub fn lacks_a_mask_of(&self, text: &str) -> bool {
        masks::brackets(text).any(|bracket| !self.values.contains_key(&text[bracket.place]))
    }

    /// A conversation can hold masks from before a variable was known or a file was named like it, and from
    /// the first release, which had short hashes and masked more.
    pub fn add_earlier_masks(&mut self, text: &str, found: &[Found], known: &'a [Known]) {
        let original = self.original;
        let wanted: HashSet<_> = masks::brackets(text)
            .map(|bracket| &text[bracket.place])
            .filter(|mask| !self.values.contains_key(*mask) && !self.literal.contains(mask))
            .collect();
        let wanted_forms = |label: &str, value: &str| {
            let mut forms = vec![masks::with_digits(label, value, SHORT_HASH), masks::mask_for(label, value)];
            forms.retain(|mask| wanted.contains(mask.as_str()));
            forms
        };
        let mut earlier = Vec::new();
        for secret in found {
            let value = &original[secret.place.clone()];
            let kinds = SHAPES.iter().filter(|shape| value.starts_with(shape.opening)).map(|shape| shape.kind);
            for label in kinds.chain([secret.label, FORMER_LABEL, shapes::URL_PASSWORD]) {
                earlier.push((wanted_forms(label, value), value));
            }
        }
        for word in original.split(|letter: char| !letter.is_ascii() || !is_token_byte(letter as u8)) {
            if word.len() >= 20 && SHAPES.iter().any(|shape| word.starts_with(shape.opening)) {
                earlier.push((wanted_forms(FORMER_LABEL, word), word));
            }
        }
        for secret in known {
            let value = secret.secret_text();
            let forms = wanted_forms(&secret.name, value);
            // The first release gave two overlapping secrets the mask of the first. Restoring it would lose the second.
            let is_cut_short =
                |each: &Found| each.place.len() > value.len() && original[each.place.clone()].starts_with(value);
            if !forms.is_empty() && original.contains(value) && !found.iter().any(is_cut_short) {
                earlier.push((forms, value));
            }
        }
        for (forms, value) in earlier {
            for mask in forms {
                self.add(mask, value);
            }
        }
    }

    /// Each mask in `text`, with its value. Fails with a mask that stands for nothing here, which
    /// could only overwrite a value or stand in for one.
    pub fn resolve(&self, text: &str) -> Result<Vec<(Range<usize>, &'a str)>, String> {
        let mut resolved = Vec::new();
        for bracket in masks::brackets(text) {
            let mask = &text[bracket.place.clone()];
            match (self.values.get(mask), self.literal.contains(mask)) {
                (Some(Some(value)), false) => resolved.push((bracket.place, *value)),
                (Some(_), _) => return Err(mask.into()),
                (None, false) if self.is_meant_as_mask(&bracket) => return Err(mask.into()),
                (None, _) => {}
            }
        }
        Ok(resolved)
    }

    fn add(&mut self, mask: String, value: &'a str) {
        let meant = self.values.entry(mask).or_insert(Some(value));
        if *meant != Some(value) {
            *meant = None;
        }
    }

    /// A model may leave the hash out.
    fn is_meant_as_mask(&self, bracket: &Bracket) -> bool {
        bracket.has_hash() || self.labels.contains(bracket.inner)
    }
}
