//! Asks a server which models it has, and what it knows of one. No answer is no error.

use std::num::NonZeroU64;
use std::time::Duration;

use serde_json::{Value, json};

use super::endpoint::{OLLAMA_WINDOW, with_parameter};
use super::formats::headers_for;
use super::http::{http_client, read_body};
use super::{Endpoint, list, number, text};
use crate::config::{EffortStyle, Facts, Price, Protocol, Quirks};
use crate::protocol::Effort;

const LOCAL_TIMEOUT: Duration = Duration::from_millis(700);
const REMOTE_TIMEOUT: Duration = Duration::from_secs(5);
const MOST_BYTES: usize = 8 << 20;

fn name_of(model: &Value) -> &str {
    model["id"].as_str().unwrap_or(text(&model["name"])).trim_start_matches("models/")
}

async fn ask(endpoint: &Endpoint, request: reqwest::RequestBuilder) -> Option<Value> {
    let timeout = if endpoint.is_local() { LOCAL_TIMEOUT } else { REMOTE_TIMEOUT };
    let mut response = request.headers(headers_for(endpoint)).timeout(timeout).send().await.ok()?;
    serde_json::from_slice(&read_body(&mut response, MOST_BYTES).await.ok()?).ok()
}

async fn listed_models(endpoint: &Endpoint, http: &reqwest::Client) -> Vec<Value> {
    if !endpoint.lists_models() {
        return Vec::new();
    }
    let url = match endpoint.protocol {
        Protocol::Anthropic => with_parameter(endpoint.join_versioned("v1", "models"), "limit", "1000"),
        Protocol::Gemini => with_parameter(endpoint.join_versioned("v1beta", "models"), "pageSize", "1000"),
        Protocol::Ollama => endpoint.join_versioned("api", "tags"),
        _ => endpoint.join_versioned("v1", "models"),
    };
    let listing = ask(endpoint, http.get(url)).await.unwrap_or_default();
    list(listing.get("data").or(listing.get("models")).unwrap_or(&listing)).to_vec()
}

/// The names of the server's models, without those that only make embeddings.
pub async fn offered_models(endpoint: &Endpoint) -> Vec<String> {
    let Ok(http) = http_client(&endpoint.url) else { return Vec::new() };
    let models = listed_models(endpoint, &http).await;
    models.iter().map(name_of).filter(|name| !name.is_empty() && !name.contains("embed")).map(String::from).collect()
}

pub async fn ask_facts(endpoint: &Endpoint, http: &reqwest::Client) -> Facts {
    if endpoint.protocol == Protocol::Ollama {
        return ask_ollama_facts(endpoint, http).await;
    }
    let models = listed_models(endpoint, http).await;
    let named = models.iter().find(|model| name_of(model) == endpoint.model);
    // llama.cpp serves its one model under any name.
    let only = models.first().filter(|model| models.len() == 1 && model["meta"].is_object());
    named.or(only).map(facts_in).unwrap_or_default()
}

async fn ask_ollama_facts(endpoint: &Endpoint, http: &reqwest::Client) -> Facts {
    let body = json!({"model": endpoint.model}).to_string();
    let request = http.post(endpoint.join_versioned("api", "show")).body(body);
    let shown = ask(endpoint, request).await.unwrap_or_default();
    let info = &shown["model_info"];
    let architecture = text(&info["general.architecture"]);
    let trained_window = info[format!("{architecture}.context_length")].as_u64();
    Facts {
        context_window: trained_window.and_then(|tokens| NonZeroU64::new(tokens.min(OLLAMA_WINDOW))),
        images: Some(list(&shown["capabilities"]).contains(&json!("vision"))),
        efforts: shown["capabilities"].as_array().filter(|all| !all.contains(&json!("thinking"))).map(|_| Vec::new()),
        ..Facts::default()
    }
}

fn facts_in(model: &Value) -> Facts {
    let first =
        |pointers: &[&str]| pointers.iter().find_map(|pointer| NonZeroU64::new(model.pointer(pointer)?.as_u64()?));
    let abilities = &model["capabilities"];
    let thinks = |kind: &str| abilities["thinking"]["types"][kind]["supported"] == true;
    let takes_budget = thinks("enabled") && !thinks("adaptive");
    let has_level = |level: &Effort| match level {
        Effort::None => thinks("disabled"),
        _ => abilities["effort"][level.to_string()]["supported"] == true,
    };
    let efforts = if takes_budget {
        Some(Effort::ALL.to_vec())
    } else if abilities["effort"].is_object() {
        Some(Effort::ALL.into_iter().filter(has_level).collect())
    } else {
        (abilities["reasoning"] == false).then(Vec::new)
    };
    let modalities = model["architecture"]["input_modalities"].as_array().map(|kinds| kinds.contains(&json!("image")));
    Facts {
        context_window: first(&[
            "/max_input_tokens",
            "/inputTokenLimit",
            "/context_length",
            "/context_window",
            "/max_context_length",
            "/max_model_len",
            "/meta/n_ctx",
        ]),
        max_output: first(&["/max_tokens", "/outputTokenLimit"]),
        price: price_in(&model["pricing"]),
        efforts,
        quirks: Quirks { effort_style: takes_budget.then_some(EffortStyle::Budget), ..Quirks::default() },
        images: abilities["image_input"]["supported"].as_bool().or(abilities["vision"].as_bool()).or(modalities),
    }
}

/// As OpenRouter lists it: in dollars a token, with overrides that name only the rates which differ.
fn price_in(pricing: &Value) -> Option<Price> {
    let rates = |own: &Value| {
        let rate =
            |field: &str| (text(own.get(field).unwrap_or(&pricing[field])).parse::<f64>().ok()? * 1e6).try_into().ok();
        Some(Price {
            input: rate("prompt")?,
            output: rate("completion")?,
            cache_read: rate("input_cache_read"),
            cache_write: rate("input_cache_write"),
            above: number(&own["min_prompt_tokens"]),
            tiers: Vec::new(),
        })
    };
    let is_by_length =
        |tier: &&Value| tier["min_prompt_tokens"].is_u64() && tier["utc_start"].is_null() && tier["utc_days"].is_null();
    let tiers = list(&pricing["overrides"]).iter().filter(is_by_length).filter_map(rates).collect();
    Some(Price { tiers, ..rates(pricing)? })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_listed_price_has_its_tiers() {
        let overrides = json!([{"min_prompt_tokens": 1000, "prompt": "0.000004"}, {"min_prompt_tokens": 5, "utc_start": 1, "prompt": "0"}]);
        let price = price_in(&json!({"prompt": "0.000002", "completion": "0.00001", "overrides": overrides})).unwrap();
        let rates =
            |tokens| [price.for_prompt(tokens).input, price.for_prompt(tokens).output].map(|rate| rate.0.round());
        assert_eq!([rates(1000), rates(1001)], [[2.0, 10.0], [4.0, 10.0]]);
        assert_eq!(price_in(&json!({"prompt": "-1", "completion": "-1"})), None);
    }

    #[test]
    fn a_listing_says_how_a_model_takes_its_effort() {
        let yes = json!({"supported": true});
        let facts = |abilities: Value| facts_in(&json!({ "capabilities": abilities }));
        let adaptive =
            facts(json!({"thinking": {"types": {"adaptive": yes}}, "effort": {"low": yes, "max": yes, "xhigh": null}}));
        assert_eq!((adaptive.efforts, adaptive.quirks.effort_style), (Some(vec![Effort::Low, Effort::Max]), None));
        let older = facts(json!({"thinking": {"types": {"enabled": yes}}, "effort": {"supported": false}}));
        assert_eq!(older.quirks.effort_style, Some(EffortStyle::Budget));
        assert_eq!(facts(json!({"reasoning": false})).efforts, Some(Vec::new()));
        assert_eq!(facts(json!({})).efforts, None);
    }
}
