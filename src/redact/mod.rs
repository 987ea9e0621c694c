//! Masks secrets: values that are known to be secret, and text that has the shape of a token or key.

pub mod known;

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::LazyLock;

use known::Known;
use parking_lot::RwLock;
use regex::bytes::Regex;
use serde_json::Value;

use crate::change::ContentId;

const OPENER: &str = "[secret:";
const KEY_END: &str = "PRIVATE KEY";
/// How a token starts, and the least length of what follows.
const SHAPES: &[(&str, usize)] = &[
    ("ghp_", 30),
    ("gho_", 30),
    ("ghu_", 30),
    ("ghs_", 30),
    ("ghr_", 30),
    ("github_pat_", 30),
    ("glpat-", 20),
    ("sk-", 20),
    ("sk_live_", 16),
    ("rk_live_", 16),
    ("sk_test_", 16),
    ("whsec_", 24),
    ("xoxb-", 20),
    ("xoxp-", 20),
    ("xoxa-", 20),
    ("xapp-", 20),
    ("AKIA", 16),
    ("ASIA", 16),
    ("AIza", 35),
    ("ya29.", 30),
    ("npm_", 36),
    ("pypi-", 50),
    ("hf_", 34),
    ("gsk_", 40),
    ("xai-", 40),
    ("dop_v1_", 60),
    ("SG.", 60),
    ("eyJ", 40),
    ("hooks.slack.com/services/", 30),
];

/// Only finds where a token may start; a full pattern for each would be slow to compile.
static STARTS: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(
        &SHAPES.iter().map(|(start, _)| regex::escape(start)).chain(["://".into()]).collect::<Vec<_>>().join("|"),
    )
    .ok()
});

#[derive(Default)]
pub struct Redactor {
    known: RwLock<Vec<Known>>,
}

impl std::fmt::Debug for Redactor {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str("Redactor")
    }
}

/// A secret's place in a text, and the mask that stands for it.
type Found = (Range<usize>, String);

/// The hash tells values apart, so that an edit that names a mask can be put right.
fn mask_for(label: &str, value: &str) -> String {
    let label = label.replace(|letter: char| !is_token_letter(letter), "");
    format!("{OPENER}{label}-{:.4}]", ContentId::of(value.as_bytes()).to_string())
}

fn is_token_letter(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || "_-".contains(letter)
}

fn token_at(text: &str, start: usize) -> Option<Range<usize>> {
    if text[start..].starts_with("://") {
        return known::url_password(&text[start..])
            .filter(|found| !known::is_weak(&text[start..][found.clone()]))
            .map(|found| start + found.start..start + found.end);
    }
    let (opening, least) = SHAPES.iter().find(|(opening, _)| text[start..].starts_with(opening))?;
    let rest = &text[start + opening.len()..];
    let has_dots = matches!(*opening, "eyJ" | "SG." | "ya29.");
    let body = rest[..rest
        .find(|letter| {
            !(is_token_letter(letter) || (has_dots && letter == '.') || (opening.ends_with('/') && letter == '/'))
        })
        .unwrap_or(rest.len())]
        .trim_end_matches('.');
    let has = |class: fn(&u8) -> bool| body.as_bytes().iter().any(class);
    let fits = match *opening {
        "AKIA" | "ASIA" => body.len() == 16 && !has(u8::is_ascii_lowercase),
        "eyJ" => body.matches('.').count() == 2,
        // These also open ordinary names, such as `sk-spinner-double-bounce`.
        "sk-" | "hf_" | "npm_" | "pypi-" | "xai-" | "SG." => {
            body.split(['-', '_']).any(|run| run.len() >= 20)
                || (has(u8::is_ascii_digit) && has(u8::is_ascii_uppercase))
        }
        _ => true,
    };
    let before = text[..start].strip_suffix("\\n").map_or(&text[..start], |_| "");
    (fits && body.len() >= *least && !before.ends_with(|letter: char| letter.is_ascii_alphanumeric()))
        .then_some(start..start + opening.len() + body.len())
}

/// The runs of base 64 in a private key, line by line, so that line numbers stay true. Either end
/// of the key may be missing from the text.
fn key_bodies(text: &str) -> Vec<Range<usize>> {
    let is_base64 = |letter: char| letter.is_ascii_alphanumeric() || "+/=".contains(letter);
    let (mut bodies, mut done) = (Vec::new(), 0);
    let marks: Vec<_> = text.match_indices(KEY_END).map(|(at, _)| at).collect();
    let is_mark = |at: usize, word: &str| {
        text[..at].rsplit_once("-----").is_some_and(|(_, label)| label.len() < 24 && label.starts_with(word))
    };
    for (number, &at) in marks.iter().enumerate() {
        let next = marks.get(number + 1).copied();
        let (block, is_closed) = match () {
            () if is_mark(at, "BEGIN") => (
                at + KEY_END.len()..next.unwrap_or(text.len()).min(text.floor_char_boundary(at + 16_000)),
                next.is_some_and(|next| is_mark(next, "END")),
            ),
            () if is_mark(at, "END") && done < at => {
                (text.floor_char_boundary(at.saturating_sub(16_000)).max(done)..at, false)
            }
            () => continue,
        };
        let (mut offset, mut was_long) = (block.start, false);
        for piece in text[block.clone()].split_inclusive(|letter| !is_base64(letter)) {
            let run = piece.trim_end_matches(|letter| !is_base64(letter));
            let escape = usize::from(text[..offset].ends_with('\\') && !run.is_empty());
            let is_mixed = run.contains(char::is_uppercase) && (run.contains(char::is_lowercase) || is_closed);
            if (run.len() >= 40 && is_mixed)
                || (is_closed && (run.len() >= 20 || (was_long && run.len() >= 4 && is_mixed)))
            {
                bodies.push(offset + escape..offset + run.len());
                was_long = run.len() >= 40;
            }
            offset += piece.len();
        }
        done = block.end;
    }
    bodies
}

/// Each line of a private key, which a command could print without the lines around it.
pub fn in_key_file(text: &str) -> Vec<Known> {
    key_bodies(text).into_iter().flat_map(|place| Known::value("private-key", &text[place])).take(200).collect()
}

pub fn has_secret_shape(text: &str) -> bool {
    !shapes(text).is_empty()
}

fn shapes(text: &str) -> Vec<Found> {
    let starts = STARTS.iter().flat_map(|starts| starts.find_iter(text.as_bytes()));
    let mut done = 0;
    let tokens = starts.filter_map(|start| {
        (start.start() >= done).then(|| token_at(text, start.start())).flatten().inspect(|place| done = place.end)
    });
    let labelled = tokens
        .map(|place| (place, "token"))
        .collect::<Vec<_>>()
        .into_iter()
        .chain(key_bodies(text).into_iter().map(|place| (place, "private-key")));
    labelled.map(|(place, label)| (place.clone(), mask_for(label, &text[place]))).collect()
}

impl Redactor {
    pub fn learn(&self, secrets: impl IntoIterator<Item = Known>) {
        let mut known = self.known.write();
        for secret in secrets {
            if !known.iter().any(|each| each.needle == secret.needle) {
                known.push(secret);
            }
        }
    }

    /// In order, and none overlapping another.
    fn find(&self, text: &str) -> Vec<Found> {
        let mut found = Vec::new();
        for Known { name, needle, secret } in self.known.read().iter() {
            let places = text.match_indices(needle).map(|(at, _)| at + secret.start..at + secret.end);
            found.extend(places.map(|place| (place.clone(), mask_for(name, &text[place]))));
        }
        found.extend(shapes(text));
        found.sort_by_key(|(place, _)| (place.start, std::cmp::Reverse(place.end)));
        found.dedup_by(|(later, _), (earlier, _)| {
            let overlaps = later.start < earlier.end;
            earlier.end = if overlaps { earlier.end.max(later.end) } else { earlier.end };
            overlaps
        });
        found
    }

    pub fn mask<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let (mut out, mut done) = (String::new(), 0);
        for (place, mask) in self.find(text) {
            out.extend([&text[done..place.start], &mask]);
            done = place.end;
        }
        if done == 0 { text.into() } else { (out + &text[done..]).into() }
    }

    pub fn mask_in_place(&self, text: &mut String) {
        if let Cow::Owned(masked) = self.mask(text) {
            *text = masked;
        }
    }

    pub fn mask_json(&self, value: &mut Value) {
        match value {
            Value::String(text) => self.mask_in_place(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.mask_json(item)),
            Value::Object(fields) => fields.values_mut().for_each(|field| self.mask_json(field)),
            _ => {}
        }
    }

    /// Puts the real values back into `text`, for the masks of the secrets that `original` holds.
    /// Fails with any other mask, which could only overwrite or stand in for a value.
    pub fn unmask(&self, text: &str, original: &str) -> Result<String, String> {
        if !text.contains(OPENER) {
            return Ok(text.into());
        }
        let mut values = BTreeMap::<String, BTreeSet<&str>>::new();
        self.find(original)
            .into_iter()
            .for_each(|(place, mask)| _ = values.entry(mask).or_default().insert(&original[place]));
        // The hash is short, so two values can share a mask. Which one is meant would be a guess.
        let certain =
            values.iter().filter_map(|(mask, values)| Some((mask, values.first().filter(|_| values.len() == 1)?)));
        let restored = certain.fold(text.to_owned(), |text, (mask, value)| text.replace(mask, value));
        let is_mask = |candidate: &&str| {
            let inner = candidate[OPENER.len()..].trim_end_matches(']');
            let hash = inner.rsplit_once('-').map_or("", |(_, hash)| hash);
            // A model may leave the hash out.
            let is_shortened = self.known.read().iter().any(|known| known.name == inner);
            (is_shortened || (hash.len() == 4 && hash.bytes().all(|byte| byte.is_ascii_hexdigit())))
                && !original.contains(candidate)
        };
        let candidates =
            restored.match_indices(OPENER).filter_map(|(at, _)| restored[at..].split_inclusive(']').next());
        match candidates.into_iter().find(is_mask) {
            Some(stray) => Err(stray.into()),
            None => Ok(restored),
        }
    }

    /// How much of a text that is still arriving can be shown: the rest may be the start of a secret.
    pub fn settled_length(&self, text: &str) -> usize {
        let word =
            text.rfind(|letter: char| !letter.is_ascii_graphic()).map_or(0, |at| text.ceil_char_boundary(at + 1));
        let mut end = if text.len() - word > 4096 { text.len() } else { word };
        if let Some(begin) = text
            .rfind("-----BEGIN")
            .filter(|&at| text.len() - at < 16_000 && text[at..end.max(at)].matches("-----").count() < 4)
        {
            end = end.min(begin);
        }
        for Known { needle, .. } in
            self.known.read().iter().filter(|each| !each.needle.chars().all(|letter| letter.is_ascii_graphic()))
        {
            let from = text.floor_char_boundary(end.saturating_sub(needle.len()));
            let overlaps = |at: &usize| {
                text.is_char_boundary(*at)
                    && (needle.starts_with(&text[*at..])
                        || (text[*at..].starts_with(needle) && at + needle.len() > end))
            };
            end = (from..end).find(overlaps).unwrap_or(end);
        }
        end
    }
}

/// Text that is masked as it arrives, however it is cut.
#[derive(Default)]
pub struct Stream {
    held: String,
}

impl Stream {
    /// Returns what can be shown now. `None` is the end of the text.
    pub fn feed(&mut self, more: Option<&str>, redactor: &Redactor) -> String {
        self.held.extend(more);
        let end = if more.is_some() { redactor.settled_length(&self.held) } else { self.held.len() };
        redactor.mask(self.held.drain(..end).as_str()).into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn redactor() -> Redactor {
        let redactor = Redactor::default();
        redactor.learn(known::in_dotenv(
            "DB_PASSWORD='open sesame 42'\r\nexport ADMIN_PASS=admin # weak\nPORT=8080\nURL=pg://me:s3cr3t-pw@db\n",
        ));
        redactor
    }

    fn secrets() -> [String; 5] {
        let body = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7";
        let key = format!("-----BEGIN {KEY_END}-----\n{body}\n{body}\nAb3=\n-----END {KEY_END}-----");
        [
            "open sesame 42".into(),
            "s3cr3t-pw".into(),
            format!("ghp_{}", "a1B2".repeat(9)),
            format!("AKIA{}", "Q7".repeat(8)),
            key,
        ]
    }

    #[test]
    fn secrets_are_masked_however_the_text_is_split() {
        let (redactor, text) = (redactor(), format!("a {} z", secrets().join(" and ")));
        let whole = redactor.mask(&text);
        assert_eq!((whole.matches(OPENER).count(), whole.lines().count()), (7, text.lines().count()));
        for piece in 1..20 {
            let (mut shown, mut held) = (String::new(), String::new());
            for chunk in text.as_bytes().chunks(piece) {
                held.push_str(std::str::from_utf8(chunk).unwrap());
                let settled: String = held.drain(..redactor.settled_length(&held)).collect();
                shown.push_str(&redactor.mask(&settled));
            }
            assert_eq!(shown + &redactor.mask(&held), whole);
        }
    }

    #[test]
    fn ordinary_text_is_left_alone() {
        let text = "da39a3ee5e6b4b0d3255bfef95601890afd80709 123e4567-e89b-12d3-a456-426614174000 admin 8080 task-1234567890abcdefABCDEF12 \
            sk-spinner-double-bounce-outer let token = next_token(); http://user:password@host";
        assert_eq!(redactor().mask(text), text);
        assert!(redactor().mask("ADMIN_PASS=admin").starts_with("ADMIN_PASS=[secret:"));
    }

    #[test]
    fn a_mask_goes_back_as_its_value_or_not_at_all() {
        let (redactor, original) = (redactor(), secrets().join("\n"));
        let masked = redactor.mask(&original);
        assert_eq!(redactor.unmask(&masked, &original), Ok(original.clone()));
        assert!(redactor.unmask(&masked, "another file").is_err());
    }

    #[test]
    fn fuzz_masking_keeps_the_lines_and_unmasking_gives_the_text_back() {
        let key =
            format!("-----BEGIN RSA PRIVATE KEY-----\n{}\nAb3=\n-----END RSA PRIVATE KEY-----", "Zq9x".repeat(16));
        let token = format!(
            "URL=postgres://u:pass-word-9@h/d # é\nexport A_KEY=\"two words 12\"\nghp_{} sk-{}",
            "a1B".repeat(12),
            "x9Y".repeat(9)
        );
        crate::fuzz::each_case(&[&key, &token], |bytes, _| {
            let (text, redactor) = (String::from_utf8_lossy(bytes), Redactor::default());
            redactor.learn(known::in_dotenv(&text));
            let masked = redactor.mask(&text);
            assert!(text.is_char_boundary(redactor.settled_length(&text)));
            assert_eq!(masked.matches('\n').count(), text.matches('\n').count());
            match redactor.unmask(&masked, &text) {
                Ok(restored) => assert_eq!(restored, text),
                Err(shared) => {
                    let found = redactor.find(&text).into_iter().filter(|(_, mask)| *mask == shared);
                    assert!(found.map(|(place, _)| &text[place]).collect::<BTreeSet<_>>().len() > 1);
                }
            }
        });
    }

    #[test]
    fn a_mask_that_two_values_share_is_refused_rather_than_guessed() {
        let (redactor, [one, other]) = (Redactor::default(), [23, 52].map(|number| format!("ghp_{number:030}")));
        let mask = redactor.mask(&one);
        assert_eq!(redactor.mask(&other), mask);
        assert_eq!(redactor.unmask(&mask, &format!("{one} {one}")), Ok(one.clone()));
        assert_eq!(redactor.unmask(&mask, &format!("{one} {other}")), Err(mask.into()));
    }

    #[test]
    fn odd_secrets_are_masked_and_ordinary_settings_are_not() {
        let redactor = Redactor::default();
        let secret = "A_PASSWORD='$up3r-S3cret'\nURL=postgres://u:pa/ss-9981@h/d\nB_SECRET=\"ab\\\"cd-7712\"\n//registry/:_authToken=abc-def-123\n";
        let plain = "SORT_KEY=created_at\nTENANT=123e4567-e89b-12d3-a456-426614174000\nMODEL=claude-sonnet-4-5-20250929\nC_KEY=\"x\n\ny";
        redactor.learn(known::in_dotenv(&[secret, plain].concat()));
        for value in ["$up3r-S3cret", "pa/ss-9981", "ab\"cd-7712", "abc-def-123"] {
            assert!(redactor.mask(value).starts_with(OPENER), "{value}");
        }
        let code = "row.created_at 123e4567-e89b-12d3-a456-426614174000 claude-sonnet-4-5-20250929";
        assert_eq!((redactor.mask(code), redactor.mask(plain).lines().count()), (code.into(), 6));
    }
}
