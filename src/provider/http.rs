//! One streamed request, for every wire format.

use std::time::Duration;

use anyhow::Context;

use super::formats::headers_for;
use super::{Completion, Decoder, Delta, Endpoint, Failure, Finish, PartialReply, endpoint, frames};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Between reads, not in all. A local model may take minutes over a long prompt.
const IDLE_TIMEOUT: Duration = Duration::from_secs(300);
const LOCAL_IDLE_TIMEOUT: Duration = Duration::from_secs(1800);
const MOST_STREAM_BYTES: usize = 256 << 20;
const MOST_ERROR_BYTES: usize = 64 << 10;

/// It has to come before any HTTP client is made.
pub fn choose_cryptography() {
    // reqwest's own choice, aws-lc, takes minutes longer to build. An error says that it is installed already.
    #[expect(deprecated, reason = "it has no post-quantum key exchange, which the manual says")]
    let _ = rustls::crypto::ring::default_provider().install_default();
}

pub fn http_builder(url: &reqwest::Url) -> reqwest::ClientBuilder {
    choose_cryptography();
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

/// Stops once it has more than `most` bytes, so the length tells whether it was cut.
pub async fn read_body(response: &mut reqwest::Response, most: usize) -> reqwest::Result<Vec<u8>> {
    let mut body = Vec::new();
    while body.len() <= most
        && let Some(chunk) = response.chunk().await?
    {
        body.extend(chunk);
    }
    Ok(body)
}

pub(super) async fn stream(
    post: reqwest::RequestBuilder,
    endpoint: &Endpoint,
    mut decoder: Box<dyn Decoder>,
    mut on_delta: impl FnMut(Delta),
) -> Result<Completion, Failure> {
    let again = post.try_clone();
    let mut response = send(post, endpoint).await?;
    if response.status() == reqwest::StatusCode::UNAUTHORIZED
        && let Some(again) = again
        && endpoint.key.renew().await.map_err(|error| Failure::fatal(format!("The key was refused, and {error:#}")))?
    {
        response = send(again.headers(headers_for(endpoint)), endpoint).await?;
    }
    if !response.status().is_success() {
        let mut body = Vec::new();
        while body.len() < MOST_ERROR_BYTES
            && let Ok(Some(chunk)) = unless_idle(endpoint, response.chunk()).await
        {
            body.extend(chunk);
        }
        return Err(Failure::from_response(response.status(), response.headers(), &body, endpoint));
    }
    let mut frames = frames::Frames::default();
    let mut partial = PartialReply::default();
    let mut received = 0;
    loop {
        let chunk = match unless_idle(endpoint, response.chunk()).await {
            // Only the usage can follow a finish, and the reply is whole without it.
            Err(_) if partial.finish.is_some() => None,
            chunk => chunk?,
        };
        received += chunk.as_ref().map_or(0, |chunk| chunk.len());
        for event in frames.feed(chunk.as_deref())? {
            decoder.event(&event, &mut partial)?;
        }
        partial.deltas.drain(..).for_each(&mut on_delta);
        partial.check_size()?;
        if received > MOST_STREAM_BYTES {
            return Err(Failure::fatal("The reply's stream passed 256 MB without ending."));
        }
        if chunk.is_none() || frames.is_done() || partial.closed {
            break;
        }
    }
    // Reading the last bytes lets the connection be used again; a server that lingers is not waited for.
    let _ = tokio::time::timeout(Duration::from_millis(20), response.chunk()).await;
    if let Some(stray) = frames.only_stray_text() {
        return Err(Failure::not_a_stream(&stray, endpoint));
    }
    if frames.is_done() {
        partial.finish.get_or_insert(Finish::Complete);
    }
    decoder.close(&mut partial);
    partial.complete(endpoint.origin())
}

async fn send(post: reqwest::RequestBuilder, endpoint: &Endpoint) -> Result<reqwest::Response, Failure> {
    let again = post.try_clone();
    let sent = async {
        match (post.send().await, again) {
            // A server may close a kept connection just as it is used again. One more try needs no notice.
            (Err(error), Some(again)) if !error.is_connect() => again.send().await,
            (sent, _) => sent,
        }
    };
    unless_idle(endpoint, sent).await
}

async fn unless_idle<T>(endpoint: &Endpoint, read: impl Future<Output = reqwest::Result<T>>) -> Result<T, Failure> {
    let idle = if endpoint.is_local() { LOCAL_IDLE_TIMEOUT } else { IDLE_TIMEOUT };
    match tokio::time::timeout(idle, read).await {
        Ok(result) => result.map_err(|error| Failure::from_transport(&error, endpoint)),
        Err(_) => Err(Failure::transient(format!("The server sent nothing for {} s.", idle.as_secs()))),
    }
}
