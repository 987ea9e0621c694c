//! Asks a server which models it has, and what it knows of one. No answer is no error.

use std::num::NonZeroU64;
use std::time::Duration;

use serde_json::{Value, json};

use super::endpoint::OLLAMA_WINDOW;
use super::{Endpoint, http_client, list, text};
use crate::config::{Facts, Price, Protocol};

const LOCAL_TIMEOUT: Duration = Duration::from_millis(700);
const REMOTE_TIMEOUT: Duration = Duration::from_secs(5);
const MOST_BYTES: usize = 8 << 20;

fn name_of(model: &Value) -> &str {
    model["id"].as_str().unwrap_or(text(&model["name"])).trim_start_matches("models/")
}

impl Endpoint {
    async fn ask(&self, request: reqwest::RequestBuilder) -> Option<Value> {
        let request =
            request.headers(self.all_headers()).timeout(if self.is_local() { LOCAL_TIMEOUT } else { REMOTE_TIMEOUT });
        let (mut response, mut body) = (request.send().await.ok()?, Vec::new());
        while body.len() < MOST_BYTES
            && let Some(chunk) = response.chunk().await.ok()?
        {
            body.extend(chunk);
        }
        serde_json::from_slice(&body).ok()
    }

    async fn listed(&self, http: &reqwest::Client) -> Vec<Value> {
        let url = match self.protocol {
            Protocol::Anthropic => self.join_versioned("v1", "models") + "?limit=1000",
            Protocol::Gemini => self.join_versioned("v1beta", "models") + "?pageSize=1000",
            Protocol::Ollama => self.join_versioned("api", "tags"),
            _ => self.join_versioned("v1", "models"),
        };
        let listing = self.ask(http.get(url)).await.unwrap_or_default();
        list(listing.get("data").unwrap_or(&listing["models"])).to_vec()
    }

    pub async fn offered_models(&self) -> Vec<String> {
        let Ok(http) = http_client(&self.url) else { return Vec::new() };
        self.listed(&http)
            .await
            .iter()
            .map(name_of)
            .filter(|name| !name.is_empty() && !name.contains("embed"))
            .map(String::from)
            .collect()
    }

    pub(super) async fn ask_facts(&self, http: &reqwest::Client) -> Facts {
        if self.protocol == Protocol::Ollama {
            let shown = self
                .ask(http.post(self.join_versioned("api", "show")).body(json!({"model": self.model}).to_string()))
                .await
                .unwrap_or_default();
            let info = &shown["model_info"];
            let trained = info[format!("{}.context_length", text(&info["general.architecture"]))].as_u64();
            let images = Some(list(&shown["capabilities"]).contains(&json!("vision")));
            return Facts {
                context_window: trained.and_then(|tokens| NonZeroU64::new(tokens.min(OLLAMA_WINDOW))),
                images,
                ..Facts::default()
            };
        }
        let models = self.listed(http).await;
        // llama.cpp serves its one model under any name.
        let only = models.first().filter(|model| models.len() == 1 && model["meta"].is_object());
        models.iter().find(|model| name_of(model) == self.model).or(only).map(facts_in).unwrap_or_default()
    }
}

fn facts_in(model: &Value) -> Facts {
    let first =
        |pointers: &[&str]| pointers.iter().find_map(|pointer| NonZeroU64::new(model.pointer(pointer)?.as_u64()?));
    let rate = |field: &str| (text(&model["pricing"][field]).parse::<f64>().ok()? * 1e6).try_into().ok();
    let price = |(input, output)| Price {
        input,
        output,
        cache_read: rate("input_cache_read"),
        cache_write: rate("input_cache_write"),
    };
    let abilities = &model["capabilities"];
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
        price: rate("prompt").zip(rate("completion")).map(price),
        images: abilities["image_input"]["supported"].as_bool().or(abilities["vision"].as_bool()).or(modalities),
    }
}
