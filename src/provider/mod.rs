//! The model APIs. An adapter translates one wire format; this file does the HTTP for all of them.

mod anthropic;
mod chat;
mod draft;
pub mod endpoint;
mod failure;
mod frames;
pub mod scripted;

use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use draft::Draft;
pub use draft::{Completion, Delta, Finish, Usage};
pub use endpoint::Endpoint;
pub use failure::{Failure, FailureKind};
use serde_json::{Value, json};

use crate::config::Protocol;
use crate::protocol::{Message, ToolSpec};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Between reads, not in all. A local model may take minutes over a long prompt.
const IDLE_TIMEOUT: Duration = Duration::from_secs(300);
const LOCAL_IDLE_TIMEOUT: Duration = Duration::from_secs(1800);
const MOST_STREAM_BYTES: usize = 256 << 20;
const MOST_ERROR_BYTES: usize = 64 << 10;

pub struct Request<'a> {
    pub system: &'a str,
    pub tools: &'a [ToolSpec],
    pub history: &'a [Message],
    /// Changes whenever the history changes other than by growing.
    pub revision: u64,
}

trait Adapter: Sync {
    fn url(&self, endpoint: &Endpoint) -> String;
    fn headers(&self, endpoint: &Endpoint) -> Vec<(&'static str, String)>;
    /// The body without its history, and the name of the field that takes the history.
    fn envelope(&self, endpoint: &Endpoint, request: &Request) -> (Value, &'static str);
    /// What opens the history, for formats that keep the instructions there.
    fn opening(&self, _system: &str) -> Option<Value> {
        None
    }
    fn encode(&self, endpoint: &Endpoint, message: &Message, previous: Option<&Message>) -> Vec<Value>;
    fn decoder(&self) -> Box<dyn Decoder>;
}

trait Decoder: Send {
    fn event(&mut self, event: &Value, draft: &mut Draft) -> Result<(), Failure>;
    /// Called once, when the stream has ended.
    fn close(&mut self, _draft: &mut Draft) {}
}

fn adapter(protocol: Protocol) -> &'static dyn Adapter {
    match protocol {
        Protocol::OpenaiChat => &chat::Chat,
        Protocol::Anthropic => &anthropic::Anthropic,
    }
}

/// The history as it goes on the wire. Each message is encoded once, so a request extends the
/// last one byte for byte and costs by what is new.
#[derive(Default)]
struct Encoded {
    revision: u64,
    messages: usize,
    items: Vec<u8>,
}

impl Encoded {
    fn push(&mut self, item: &Value) {
        if !self.items.is_empty() {
            self.items.push(b',');
        }
        self.items.extend(item.to_string().into_bytes());
    }
}

/// Who proposes: a real model, or the demo's script.
pub enum Model {
    Remote(Box<Client>),
    Scripted(scripted::Script),
}

impl Model {
    pub fn label(&self) -> String {
        match self {
            Self::Remote(client) => client.endpoint.label(),
            Self::Scripted(_) => scripted::LABEL.into(),
        }
    }

    /// One attempt. Dropping the future closes the connection.
    pub fn complete(&mut self, request: &Request, on_delta: impl FnMut(Delta) + Send + 'static) -> Attempt {
        match self {
            Self::Remote(client) => Box::pin(client.complete(request, on_delta)),
            Self::Scripted(script) => Box::pin(script.complete(request, on_delta)),
        }
    }
}

type Attempt = std::pin::Pin<Box<dyn Future<Output = Result<Completion, Failure>> + Send>>;

pub struct Client {
    pub endpoint: Arc<Endpoint>,
    http: reqwest::Client,
    encoded: Encoded,
}

pub fn http_builder(url: &reqwest::Url) -> reqwest::ClientBuilder {
    // A redirect would carry the key to a host that the user never named.
    let mut builder = (reqwest::Client::builder())
        .user_agent(concat!("belay/", env!("CARGO_PKG_VERSION")))
        .redirect(reqwest::redirect::Policy::none())
        .connect_timeout(CONNECT_TIMEOUT);
    if endpoint::is_loopback(url) {
        builder = builder.no_proxy();
        if url.scheme() == "http" {
            // Loading the system's certificates would be most of the start-up time.
            builder = builder.tls_certs_only([]);
        }
    }
    builder
}

pub fn http_client(url: &reqwest::Url) -> anyhow::Result<reqwest::Client> {
    http_builder(url).build().context("cannot set up HTTPS")
}

impl Client {
    pub fn new(endpoint: Endpoint) -> anyhow::Result<Self> {
        Ok(Self { http: http_client(&endpoint.url)?, endpoint: Arc::new(endpoint), encoded: Encoded::default() })
    }

    fn body(&mut self, request: &Request) -> Vec<u8> {
        let adapter = adapter(self.endpoint.protocol);
        if self.encoded.revision != request.revision || self.encoded.messages == 0 {
            self.encoded = Encoded { revision: request.revision, ..Encoded::default() };
            adapter.opening(request.system).iter().for_each(|item| self.encoded.push(item));
        }
        for (at, message) in request.history.iter().enumerate().skip(self.encoded.messages) {
            let previous = request.history[..at].last();
            adapter.encode(&self.endpoint, message, previous).iter().for_each(|item| self.encoded.push(item));
        }
        self.encoded.messages = request.history.len();
        let (envelope, field) = adapter.envelope(&self.endpoint, request);
        let envelope = envelope.to_string();
        let head = format!("{},{}:[", envelope.strip_suffix('}').unwrap_or(&envelope), json!(field));
        [head.as_bytes(), &self.encoded.items, b"]}"].concat()
    }

    fn complete<F: FnMut(Delta) + Send>(
        &mut self,
        request: &Request,
        on_delta: F,
    ) -> impl Future<Output = Result<Completion, Failure>> + Send + use<F> {
        let (endpoint, adapter) = (self.endpoint.clone(), adapter(self.endpoint.protocol));
        let mut post = self.http.post(adapter.url(&endpoint)).header("content-type", "application/json");
        for (name, value) in adapter.headers(&endpoint) {
            post = post.header(name, value);
        }
        let post = post.body(self.body(request));
        async move { stream(post, &endpoint, adapter.decoder(), on_delta).await }
    }
}

async fn stream(
    post: reqwest::RequestBuilder,
    endpoint: &Endpoint,
    mut decoder: Box<dyn Decoder>,
    mut on_delta: impl FnMut(Delta),
) -> Result<Completion, Failure> {
    let mut response = patiently(endpoint, post.send()).await?;
    if !response.status().is_success() {
        let mut body = Vec::new();
        while body.len() < MOST_ERROR_BYTES
            && let Ok(Some(chunk)) = patiently(endpoint, response.chunk()).await
        {
            body.extend(chunk);
        }
        return Err(Failure::from_response(response.status(), response.headers(), &body, endpoint));
    }
    let (mut frames, mut draft, mut received) = (frames::Frames::default(), Draft::default(), 0);
    loop {
        let chunk = match patiently(endpoint, response.chunk()).await {
            // Only the usage can follow a finish, and the reply is whole without it.
            Err(_) if draft.finish.is_some() => None,
            chunk => chunk?,
        };
        received += chunk.as_ref().map_or(0, |chunk| chunk.len());
        for event in frames.feed(chunk.as_deref())? {
            decoder.event(&event, &mut draft)?;
        }
        draft.deltas.drain(..).for_each(&mut on_delta);
        draft.check_size()?;
        if received > MOST_STREAM_BYTES {
            return Err(Failure::fatal("The reply's stream passed 256 MB without ending."));
        }
        if chunk.is_none() || frames.is_done() || draft.closed {
            break;
        }
    }
    // Reading the last bytes lets the connection be used again; a server that lingers is not waited for.
    let _ = tokio::time::timeout(Duration::from_millis(20), response.chunk()).await;
    if let Some(stray) = frames.only_stray_text() {
        return Err(Failure::not_a_stream(&stray, endpoint));
    }
    decoder.close(&mut draft);
    draft.complete(endpoint.origin())
}

async fn patiently<T>(endpoint: &Endpoint, read: impl Future<Output = reqwest::Result<T>>) -> Result<T, Failure> {
    let idle = if endpoint.is_local() { LOCAL_IDLE_TIMEOUT } else { IDLE_TIMEOUT };
    match tokio::time::timeout(idle, read).await {
        Ok(result) => result.map_err(|error| Failure::from_transport(&error, endpoint)),
        Err(_) => Err(Failure::transient(format!("The server sent nothing for {} s.", idle.as_secs()))),
    }
}

/// A string field that may be absent or null.
fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn number(value: &Value) -> u64 {
    value.as_u64().unwrap_or_default()
}

fn bearer(endpoint: &Endpoint) -> Vec<(&'static str, String)> {
    endpoint.key.iter().map(|key| ("authorization", format!("Bearer {key}"))).collect()
}

#[cfg(test)]
fn decode(protocol: Protocol, events: &[Value]) -> Result<Completion, Failure> {
    let (mut decoder, mut draft) = (adapter(protocol).decoder(), Draft::default());
    events.iter().try_for_each(|event| decoder.event(event, &mut draft))?;
    decoder.close(&mut draft);
    draft.complete(String::new())
}
