//! Why a request failed, in the provider's own words, and whether trying again can help.

use std::time::{Duration, SystemTime};

use reqwest::StatusCode;
use reqwest::header::HeaderMap;
use serde_json::{Value, json};

use super::{Endpoint, list, text};
use crate::text::clip;

#[derive(Debug)]
pub struct Failure {
    pub kind: FailureKind,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FailureKind {
    Transient {
        wait: Option<Duration>,
    },
    /// Nothing listens there. Worth a try or two, in case a server is restarting.
    Unreachable,
    /// The prompt does not fit, with the window where the provider names it.
    Overflow {
        window: Option<u64>,
    },
    /// Replayed reasoning no longer matches the history.
    StaleSignature,
    Fatal,
}

/// Codes that waiting does not cure, although they come with a 429 or a 500.
const FINAL_CODES: &[&str] = &[
    "insufficient_quota",
    "credit_balance_exhausted",
    "spend_limit",
    "usage_limit_exceeded",
    "billing_error",
    "authentication_error",
    "permission_error",
    "not_found_error",
    "model_not_found",
    "invalid_api_key",
    "perday",
    "policy",
    "invalid_prompt",
    "image",
];
const FINAL_PHRASES: &[&str] = &["--jinja", "does not support tools", "failed to parse tool call arguments"];
const OVERFLOW_PHRASES: &[&str] = &[
    "prompt is too long",
    "context_length_exceeded",
    "exceeds the context window",
    "exceeds the context length",
    "maximum context length",
    "maximum prompt length",
    "reduce the length of the messages",
    "exceeds the available context size",
    "exceed_context_size_error",
    "greater than the context length",
    "input token count",
    "request_too_large",
    "exceed context limit",
    "input is too long",
    "longer than the model's context length",
    "exceeded model token limit",
    "prompt too long",
    "prompt exceeds max length",
    "context window exceed",
    "context_window_exceeded",
    "context length exceeded",
    "range of input length should be",
    "prompt token count of",
    "max_prompt_tokens_exceeded",
    "maximum allowed input length",
    "configured context size",
    "too many tokens",
];
/// A rate limit may speak of tokens much as an overflow does, and does not always come with a 429.
const RATE_LIMIT_PHRASES: &[&str] =
    &["rate limit", "rate_limit", "throttl", "too many requests", "please wait", "per minute", "per day"];
const UNKNOWN_FIELD_PHRASES: &[&str] = &[
    "extra inputs are not permitted",
    "unrecognized request argument",
    "unknown parameter",
    "unsupported parameter",
    "unknown name",
];
const SIGNATURE_PHRASES: &[&str] =
    &["bound to a different conversation", "invalid `signature`", "thought signature", "invalid_encrypted_content"];

impl Failure {
    pub fn fatal(message: impl Into<String>) -> Self {
        Self { kind: FailureKind::Fatal, message: message.into() }
    }

    pub fn transient(message: impl Into<String>) -> Self {
        Self { kind: FailureKind::Transient { wait: None }, message: message.into() }
    }

    pub fn gave_up(reason: &str) -> Self {
        Self::transient(format!("The provider gave up on the reply: {reason}."))
    }

    pub fn from_transport(error: &reqwest::Error, endpoint: &Endpoint) -> Self {
        let causes = std::iter::successors(Some(error as &dyn std::error::Error), |error| error.source());
        let cause = causes.last().map(ToString::to_string).unwrap_or_default();
        if error.is_builder() || cause.contains("certificate") {
            return Self::fatal(format!("Cannot send to {}: {cause}.", endpoint.address()));
        }
        if error.is_connect() {
            let advice = if endpoint.is_local() { "Is the server running?" } else { "Check the address and network." };
            let message = format!("Cannot reach {}: {cause}. {advice}", endpoint.address());
            return Self { kind: FailureKind::Unreachable, message };
        }
        Self::transient(format!("The connection broke: {cause}."))
    }

    pub fn not_a_stream(body: &str, endpoint: &Endpoint) -> Self {
        let address = endpoint.address();
        let start = gist(body);
        Self::fatal(format!(
            "{address} did not answer as a model does. Check --base-url and --protocol. It said: {start}"
        ))
    }

    pub fn from_response(status: StatusCode, headers: &HeaderMap, body: &[u8], endpoint: &Endpoint) -> Self {
        let parsed = serde_json::from_slice(body).unwrap_or_else(|_| gist(&String::from_utf8_lossy(body)).into());
        let mut failure = Self::classify(Some(status.as_u16()), &parsed);
        let header = |name: &str| headers.get(name).and_then(|value| value.to_str().ok());
        failure.kind = match (failure.kind, header("x-should-retry")) {
            (FailureKind::Transient { .. }, Some("false")) => FailureKind::Fatal,
            (FailureKind::Transient { wait }, _) => FailureKind::Transient { wait: retry_after(header).or(wait) },
            (FailureKind::Fatal, Some("true")) => FailureKind::Transient { wait: retry_after(header) },
            (kind, _) => kind,
        };
        let advice = match status.as_u16() {
            401 => format!(" Check the key in {}.", endpoint.key.source()),
            400 | 422 if has(&failure.message.to_lowercase(), UNKNOWN_FIELD_PHRASES) => {
                " `quirks.send` in the settings leaves a field out: belay help models".into()
            }
            404 => " Check the model's name, --base-url and --protocol.".into(),
            300..=399 => format!(" It redirects to {}; name that as --base-url.", header("location").unwrap_or("?")),
            _ => String::new(),
        };
        failure.message = format!("The provider answered {}: {}{advice}", status.as_u16(), failure.message);
        failure
    }

    /// The error that an event inside a 200 reports, if it reports one.
    pub fn within(event: &Value) -> Result<(), Self> {
        if event["error"].is_null() && event["type"] != "error" && event["object"] != "error" {
            return Ok(());
        }
        let status = ["code", "status_code"].iter().find_map(|field| event["error"][field].as_u64());
        let failure = Self::classify(status.and_then(|status| status.try_into().ok()), event);
        Err(Self { message: format!("The provider reported: {}", failure.message), ..failure })
    }

    fn classify(status: Option<u16>, body: &Value) -> Self {
        let outer = error_in(body);
        let upstream = upstream_body(outer);
        let error = upstream.as_ref().map_or(outer, error_in);
        let said = [&error["message"], error, &body["detail"]].into_iter().find_map(Value::as_str);
        let mut message = clip(said.map_or(error.to_string(), String::from).trim(), 2000);
        if let Some(host) = outer["metadata"]["provider_name"].as_str() {
            message = format!("{message} (from {})", clip(host, 80));
        }
        let codes = format!("{} {} {} {}", error["type"], error["code"], error["details"], body["code"]).to_lowercase();
        let all = format!("{codes} {}", message.to_lowercase());
        // A 413 for more tokens than a minute allows is no rate limit: only a smaller request can ever pass.
        let is_rate_limit =
            status == Some(429) || (matches!(status, None | Some(400 | 500..)) && has(&all, RATE_LIMIT_PHRASES));
        // A model that garbled its own call may well get it right next time.
        let may_pass = codes.contains("tool_use_failed")
            || is_rate_limit
            || status.map_or(!codes.contains("invalid_request"), |status| matches!(status, 408 | 409 | 429 | 500..));
        let kind = if !is_rate_limit && (has(&all, OVERFLOW_PHRASES) || status == Some(413)) {
            FailureKind::Overflow { window: error["n_ctx"].as_u64().or_else(|| window_in(&all)) }
        } else if has(&all, SIGNATURE_PHRASES) {
            FailureKind::StaleSignature
        } else if may_pass && !has(&codes, FINAL_CODES) && !has(&all, FINAL_PHRASES) {
            let delay = list(&error["details"]).iter().find_map(|detail| text(&detail["retryDelay"]).strip_suffix('s'));
            FailureKind::Transient { wait: delay.and_then(seconds) }
        } else {
            FailureKind::Fatal
        };
        Self { kind, message }
    }
}

fn has(words: &str, phrases: &[&str]) -> bool {
    phrases.iter().any(|phrase| words.contains(phrase))
}

fn error_in(body: &Value) -> &Value {
    let body = list(body).first().unwrap_or(body);
    body.get("error").filter(|error| !error.is_null()).unwrap_or(body)
}

/// OpenRouter says only "Provider returned error", and passes that provider's answer on beside it.
fn upstream_body(error: &Value) -> Option<Value> {
    match &error["metadata"]["raw"] {
        Value::String(raw) if !raw.trim().is_empty() => Some(serde_json::from_str(raw).unwrap_or_else(|_| json!(raw))),
        raw => raw.is_object().then(|| raw.clone()),
    }
}

fn seconds(number: &str) -> Option<Duration> {
    Duration::try_from_secs_f64(number.trim().parse().ok()?).ok()
}

fn retry_after<'a>(header: impl Fn(&str) -> Option<&'a str>) -> Option<Duration> {
    let until = |date| httpdate::parse_http_date(date).ok()?.duration_since(SystemTime::now()).ok();
    let precise = header("retry-after-ms").and_then(seconds).map(|wait| wait / 1000);
    precise.or_else(|| header("retry-after").and_then(|value| seconds(value).or_else(|| until(value))))
}

/// The limit that an overflow message names.
fn window_in(message: &str) -> Option<u64> {
    let leads = [
        "length is ",
        "tokens > ",
        "context size (",
        "tokens allowed (",
        "context window of ",
        "length of only ",
        "context length (",
        "context length of ",
        "token limit: ",
        "exceeds the limit of ",
        "should be [1, ",
        "allowed input length of ",
        "context size is ",
        "too large for model with ",
        " > ",
    ];
    leads.iter().find_map(|lead| {
        let digits = message.split_once(lead)?.1.chars().filter(|&each| each != ',').take_while(char::is_ascii_digit);
        digits.collect::<String>().parse().ok()
    })
}

/// The words of a page, without its markup.
fn gist(body: &str) -> String {
    let words =
        body.split('<').flat_map(|piece| piece.split_once('>').map_or(piece, |(_, text)| text).split_whitespace());
    clip(&words.collect::<Vec<_>>().join(" "), 300)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kind(status: u16, error: Value) -> FailureKind {
        Failure::classify(Some(status), &json!({ "error": error })).kind
    }

    #[test]
    fn a_429_is_retried_unless_it_is_a_billing_stop() {
        assert_eq!(kind(429, json!({"code": "rate_limit_exceeded"})), FailureKind::Transient { wait: None });
        assert_eq!(kind(429, json!({"type": "insufficient_quota"})), FailureKind::Fatal);
        assert_eq!(kind(429, json!({"details": {"error_code": "enforced_spend_limit_reached"}})), FailureKind::Fatal);
        let minute = json!({"message": "You exceeded your current quota", "details": [{"retryDelay": "36s"}]});
        assert_eq!(kind(429, minute), FailureKind::Transient { wait: Some(Duration::from_secs(36)) });
        assert_eq!(
            kind(429, json!({"details": [{"violations": [{"quotaId": "RequestsPerDay"}]}]})),
            FailureKind::Fatal
        );
    }

    #[test]
    fn an_overflow_yields_the_window() {
        for message in ["prompt is too long: 9000 tokens > 8,000 maximum", "Its maximum context length is 8000 tokens."]
        {
            assert_eq!(kind(400, json!({ "message": message })), FailureKind::Overflow { window: Some(8000) });
        }
    }

    #[test]
    fn an_overflow_is_known_in_each_services_words() {
        for (message, window) in [
            ("Input is too long for requested model.", None),
            ("The input (9000 tokens) is longer than the model's context length (8000 tokens).", Some(8000)),
            ("Invalid request: Your request exceeded model token limit: 8000 (requested: 9000)", Some(8000)),
            ("Prompt too long", None),
            ("Prompt exceeds max length", None),
            ("invalid params, context window exceeds limit (2013)", None),
            ("InternalError.Algo.InvalidParameter: Range of input length should be [1, 8000]", Some(8000)),
            ("prompt token count of 9000 exceeds the limit of 8000", Some(8000)),
            ("Prompt contains 9000 tokens, too large for model with 8000 maximum context length", Some(8000)),
            ("input length and `max_tokens` exceed context limit: 7000 + 2000 > 8000", Some(8000)),
        ] {
            assert_eq!(kind(400, json!({ "message": message })), FailureKind::Overflow { window }, "{message}");
        }
    }

    #[test]
    fn a_rate_limit_that_speaks_of_tokens_is_no_overflow() {
        for (status, message) in [
            (400, "Too many tokens, please wait before trying again."),
            (429, "Too many tokens"),
            (503, "Rate limit reached: the input token count is over your share"),
        ] {
            assert_eq!(kind(status, json!({ "message": message })), FailureKind::Transient { wait: None }, "{message}");
        }
        assert_eq!(kind(400, json!({"message": "The number of images exceeds the limit of 8"})), FailureKind::Fatal);
    }

    #[test]
    fn a_routers_error_gives_up_the_one_inside_it() {
        let inner = json!({"error": {"message": "prompt is too long: 9 tokens > 8 maximum"}});
        for raw in
            [json!(inner.to_string()), json!(json!([inner]).to_string()), inner["error"]["message"].clone(), inner]
        {
            let error =
                json!({"message": "Provider returned error", "metadata": {"raw": raw, "provider_name": "Acme"}});
            let failure = Failure::classify(Some(400), &json!({ "error": error }));
            assert_eq!(failure.kind, FailureKind::Overflow { window: Some(8) });
            assert_eq!(failure.message, "prompt is too long: 9 tokens > 8 maximum (from Acme)");
        }
    }

    #[test]
    fn every_shape_of_body_gives_up_its_words() {
        for body in [json!({"error": {"message": "no"}}), json!({"error": "no"}), json!({"detail": "no"}), json!("no")]
        {
            assert_eq!(Failure::classify(Some(400), &body).message, "no");
        }
    }
}
