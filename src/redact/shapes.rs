//! Tokens that are known by how they start, and passwords in addresses.

use std::ops::Range;

use super::masks::is_token_byte;
use super::values;

pub const URL_PASSWORD: &str = "url-password";

#[derive(Clone, Copy, PartialEq)]
enum Body {
    /// After an opening that little else has.
    Plain,
    /// After an opening that ordinary names have too, such as `sk-spinner-double-bounce`.
    Random,
    /// Random, and with this character in it as well.
    RandomWith(u8),
    /// Capitals and digits, of exactly the least length.
    Capitals,
    /// Three parts with dots between them.
    ThreeParts,
}

pub struct Shape {
    pub opening: &'static str,
    pub kind: &'static str,
    least_length: usize,
    body: Body,
}

const fn shape(opening: &'static str, kind: &'static str, least_length: usize, body: Body) -> Shape {
    Shape { opening, kind, least_length, body }
}

pub const SHAPES: [Shape; 31] = [
    shape("ghp_", "github-token", 30, Body::Plain),
    shape("gho_", "github-token", 30, Body::Plain),
    shape("ghu_", "github-token", 30, Body::Plain),
    shape("ghs_", "github-token", 30, Body::Plain),
    shape("ghr_", "github-token", 30, Body::Plain),
    shape("github_pat_", "github-token", 30, Body::Plain),
    shape("glpat-", "gitlab-token", 20, Body::Plain),
    shape("sk-", "api-key", 20, Body::Random),
    shape("sk-ant-", "anthropic-key", 16, Body::Random),
    shape("sk-proj-", "openai-key", 15, Body::Random),
    shape("sk_live_", "stripe-key", 16, Body::Plain),
    shape("rk_live_", "stripe-key", 16, Body::Plain),
    shape("sk_test_", "stripe-test-key", 16, Body::Plain),
    shape("whsec_", "webhook-secret", 24, Body::Plain),
    shape("xoxb-", "slack-token", 20, Body::Plain),
    shape("xoxp-", "slack-token", 20, Body::Plain),
    shape("xoxa-", "slack-token", 20, Body::Plain),
    shape("xapp-", "slack-token", 20, Body::Plain),
    shape("AKIA", "aws-key", 16, Body::Capitals),
    shape("ASIA", "aws-key", 16, Body::Capitals),
    shape("AIza", "google-key", 35, Body::Plain),
    shape("ya29.", "google-token", 30, Body::RandomWith(b'.')),
    shape("npm_", "npm-token", 36, Body::Random),
    shape("pypi-", "pypi-token", 50, Body::Random),
    shape("hf_", "huggingface-token", 34, Body::Random),
    shape("gsk_", "groq-key", 40, Body::Plain),
    shape("xai-", "xai-key", 40, Body::Random),
    shape("dop_v1_", "digitalocean-token", 60, Body::Plain),
    shape("SG.", "sendgrid-key", 60, Body::RandomWith(b'.')),
    shape("eyJ", "jwt", 40, Body::ThreeParts),
    shape("hooks.slack.com/services/", "slack-webhook", 30, Body::RandomWith(b'/')),
];

/// What follows an opening, and where that ends. No other token of the same shape starts before there.
pub enum Reading {
    Token { end: usize },
    NoToken { end: usize },
}

impl Shape {
    pub fn read(&self, text: &str, start: usize) -> Reading {
        let body_start = start + self.opening.len();
        let before = &text[..start];
        if before.ends_with(|letter: char| letter.is_ascii_alphanumeric()) && !before.ends_with("\\n") {
            return Reading::NoToken { end: start };
        }
        let run_end = |from: usize, also: u8| {
            from + text.as_bytes()[from..].iter().take_while(|&&byte| is_token_byte(byte) || byte == also).count()
        };
        let end = match self.body {
            Body::Plain | Body::Random | Body::ThreeParts => run_end(body_start, b'_'),
            Body::RandomWith(also) => run_end(body_start, also),
            Body::Capitals => {
                let letters = text[body_start..].bytes().take_while(u8::is_ascii_alphanumeric);
                body_start + letters.take(self.least_length + 1).count()
            }
        };
        let mut token_end = end;
        if self.body == Body::ThreeParts {
            for _ in 0..2 {
                if !text[token_end..].starts_with('.') {
                    return Reading::NoToken { end };
                }
                token_end = run_end(token_end + 1, b'_');
            }
        }
        let body = text[body_start..token_end].trim_end_matches('.');
        if body.len() >= self.least_length && self.fits(body) {
            Reading::Token { end: body_start + body.len() }
        } else {
            Reading::NoToken { end }
        }
    }

    fn fits(&self, body: &str) -> bool {
        let has_digit = |run: &str| run.bytes().any(|byte| byte.is_ascii_digit());
        let mut runs = body.split(['-', '_', '.', '/']);
        match self.body {
            Body::Plain => runs.any(|run| has_digit(run) || run.len() >= 16) || values::is_random(body),
            Body::Random | Body::RandomWith(_) => {
                let is_opaque = |run: &str| run.len() >= 20 && !values::reads_as_words(run);
                // A token's own dashes can cut it into runs that are too short to judge.
                runs.any(is_opaque) || values::is_random(body) || (has_digit(body) && values::is_choppy(body))
            }
            Body::Capitals => body.len() == self.least_length && !body.bytes().any(|byte| byte.is_ascii_lowercase()),
            Body::ThreeParts => true,
        }
    }
}

/// `at` is the place of `://`.
pub fn url_password_at(text: &str, at: usize) -> Option<Range<usize>> {
    let found = values::url_password(&text[at..])?;
    let place = at + found.start..at + found.end;
    let password = &text[place.clone()];
    // In `http://host:8080?to=me@example.com`, it is a port.
    let after_digits = password.trim_start_matches(|letter: char| letter.is_ascii_digit());
    let is_port = after_digits.len() < password.len() && after_digits.starts_with(['?', ',', '\t']);
    (!is_port && !values::is_weak(password)).then_some(place)
}
