//! Builds each request so that it extends the last one byte for byte.

use std::sync::Arc;

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use tokio::task::JoinHandle;

use super::formats::{adapter_for, headers_for};
use super::reply::check_call_count;
use super::{Completion, Delta, Endpoint, Failure, Request, http, json, listing, schemas, structured};
use crate::config::{Config, Facts, Protocol};
use crate::protocol::ToolSpec;
use crate::threads;

pub struct Client {
    pub endpoint: Arc<Endpoint>,
    http: reqwest::Client,
    encoded: Encoded,
    /// The server is asked about the model in the background.
    inquiry: Option<JoinHandle<Facts>>,
}

/// The history as it goes on the wire. Each message is encoded once, so a request costs by what is new.
#[derive(Default)]
struct Encoded {
    revision: u64,
    messages: usize,
    items: Vec<u8>,
    head: Option<Head>,
}

/// All of the body that comes before the history, with what it was made from.
struct Head {
    /// Holding it makes `Arc::make_mut` copy, so `Arc::ptr_eq` tells whether the endpoint has changed.
    endpoint: Arc<Endpoint>,
    system: String,
    tools: Vec<ToolSpec>,
    text: String,
}

impl Encoded {
    fn push(&mut self, mut item: Value, unsent: &[&str]) {
        for path in unsent {
            json::remove(&mut item, path);
        }
        if !self.items.is_empty() {
            self.items.push(b',');
        }
        self.items.extend(item.to_string().into_bytes());
    }
}

fn merge(body: &mut Value, more: &Value) {
    match more.as_object().filter(|_| body.is_object()) {
        Some(fields) => fields.iter().for_each(|(name, value)| merge(&mut body[name], value)),
        None => *body = more.clone(),
    }
}

impl Client {
    pub async fn connect(config: &Config, endpoint: Endpoint) -> Result<Self> {
        let http = http::http_client(&endpoint.url)?;
        let needs_price = config.settings.max_cost.is_some() && endpoint.facts().price.is_none();
        let is_settled = endpoint.is_local()
            && endpoint.set.context_window.is_some()
            && !needs_price
            && endpoint.protocol != Protocol::Ollama;
        let mut client = Self { endpoint: Arc::new(endpoint), http, encoded: Encoded::default(), inquiry: None };
        if !is_settled {
            let endpoint = client.endpoint.clone();
            let http = client.http.clone();
            client.inquiry = Some(threads::spawn_task(async move { listing::ask_facts(&endpoint, &http).await }));
        }
        if needs_price {
            client.update_facts().await;
            let label = client.endpoint.label();
            let model = &client.endpoint.model;
            ensure!(
                client.endpoint.facts().price.is_some(),
                "--max-cost cannot be kept: the price of {label} is unknown. Use --max-tokens, or set it in dollars a million tokens:\n  models.\"{model}\".price = {{ input = 1, output = 5 }}"
            );
        }
        Ok(client)
    }

    /// For another conversation. It shares the connections.
    pub fn sibling(&self) -> Self {
        Self { endpoint: self.endpoint.clone(), http: self.http.clone(), encoded: Encoded::default(), inquiry: None }
    }

    /// Waits for what the server says of the model. The inquiry has a short time limit of its own,
    /// and goes on if this is dropped.
    pub async fn update_facts(&mut self) {
        if let Some(inquiry) = &mut self.inquiry {
            Arc::make_mut(&mut self.endpoint).served = inquiry.await.unwrap_or_default();
            self.inquiry = None;
        }
    }

    fn body(&mut self, request: &Request) -> Vec<u8> {
        let endpoint = &*self.endpoint;
        let adapter = adapter_for(endpoint.protocol);
        let field = adapter.history_field();
        let quirks = endpoint.quirks();
        let unsent_in_history: Vec<_> =
            quirks.unsent().filter_map(|path| path.strip_prefix(field)?.strip_prefix('.')).collect();
        let cleaned = |tools: &[ToolSpec]| -> Vec<_> {
            tools.iter().map(|tool| schemas::cleaned(tool, endpoint.protocol)).collect()
        };
        let tools = request.tools;
        let constrained = Some(tools).filter(|tools| endpoint.is_structured && !tools.is_empty());
        let instructions = constrained.map(|tools| structured::instructions(request.system, &cleaned(tools)));
        let request = &instructions.as_ref().map_or(*request, |system| Request { system, tools: &[], ..*request });
        if self.encoded.revision != request.revision || self.encoded.messages == 0 {
            self.encoded = Encoded { revision: request.revision, ..Encoded::default() };
            if let Some(opening) = adapter.opening(endpoint, request.system) {
                self.encoded.push(opening, &unsent_in_history);
            }
        }
        for (at, message) in request.history.iter().enumerate().skip(self.encoded.messages) {
            let items = match constrained {
                Some(_) => adapter.encode(endpoint, &structured::as_text(message, endpoint.protocol), None),
                None => adapter.encode(endpoint, message, request.history[..at].last()),
            };
            for item in items {
                self.encoded.push(item, &unsent_in_history);
            }
        }
        self.encoded.messages = request.history.len();
        let is_current = |head: &Head| {
            Arc::ptr_eq(&head.endpoint, &self.endpoint) && head.system == request.system && head.tools == tools
        };
        self.encoded.head.take_if(|head| !is_current(head));
        let head = self.encoded.head.get_or_insert_with(|| {
            let mut envelope = adapter.envelope(endpoint, &Request { tools: &cleaned(request.tools), ..*request });
            if let Some(tools) = constrained {
                merge(&mut envelope, &adapter.constraint(structured::schema(&cleaned(tools), endpoint.protocol)));
            }
            merge(&mut envelope, &endpoint.body);
            for path in quirks.unsent() {
                json::remove(&mut envelope, path);
            }
            let envelope = envelope.to_string();
            let text = format!("{},{}:[", envelope.strip_suffix('}').unwrap_or(&envelope), json!(field));
            Head { endpoint: self.endpoint.clone(), system: request.system.into(), tools: tools.into(), text }
        });
        [head.text.as_bytes(), &self.encoded.items, b"]}"].concat()
    }

    pub(super) fn complete<F: FnMut(Delta) + Send>(
        &mut self,
        request: &Request,
        mut on_delta: F,
    ) -> impl Future<Output = Result<Completion, Failure>> + Send + use<F> {
        let endpoint = self.endpoint.clone();
        let adapter = adapter_for(endpoint.protocol);
        let body = self.body(request);
        let post = self
            .http
            .post(adapter.url(&endpoint))
            .header("content-type", "application/json")
            .headers(headers_for(&endpoint))
            .body(body);
        let is_structured = endpoint.is_structured && !request.tools.is_empty();
        async move {
            if !is_structured {
                return http::stream(post, &endpoint, adapter.decoder(), on_delta).await;
            }
            let mut bytes = 0;
            let as_progress = |delta| match delta {
                Delta::Text(more) => {
                    bytes += more.len();
                    on_delta(Delta::Arguments { tool: "its reply".into(), bytes });
                }
                other => on_delta(other),
            };
            let mut completion = http::stream(post, &endpoint, adapter.decoder(), as_progress).await?;
            structured::read(&mut completion);
            check_call_count(&completion.reply)?;
            on_delta(Delta::Text(completion.reply.text()));
            Ok(completion)
        }
    }
}
