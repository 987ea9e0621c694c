//! What a command sends to the proxy and to the name server.

use futures_util::FutureExt;
use reqwest::Url;
use tokio::io::{AsyncReadExt, BufReader};

use super::http::{Body, Head};
use super::names::Names;
use super::proxy::Wanted;
use crate::config::HostPort;
use crate::fuzz::{Target, piece_size};

pub const REQUESTS: Target = Target {
    seeds: &[
        b"CONNECT A.example:443 HTTP/1.1\r\nHost: a.example\r\n\r\n",
        b"CONNECT [2001:db8::1]:22 HTTP/1.0\n\n",
        b"PUT http://me@0xc0.0.2.1:81/a?b HTTP/1.1\r\nContent-Length: 2\r\n\r\nabGET",
        b"POST http://\xc3\xa9.example. HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n2;x\r\nab\r\n0\r\nT: 1\r\n\r\n",
        b"\x07\x09\x01\0\0\x01\0\0\0\0\0\0\x02db\x07example\0\0\x01\0\x01",
    ],
    run: |input| {
        if let Some(reply) = Names::default().reply(input) {
            assert_eq!(reply[..2], input[..2]);
        }
        let whole = forwarded(input, input.len() + 1);
        assert_eq!(whole, forwarded(input, piece_size(input)));
        if let Some(Forwarded { request, .. }) = whole {
            // Whoever reads it next finds the same request, and no second one.
            let again = forwarded(&request, request.len()).unwrap();
            assert_eq!(again, Forwarded { request, unread: Vec::new() });
        }
    },
};

#[derive(Debug, PartialEq)]
struct Forwarded {
    request: Vec<u8>,
    unread: Vec<u8>,
}

fn forwarded(input: &[u8], piece: usize) -> Option<Forwarded> {
    let mut from = BufReader::with_capacity(piece, input);
    let mut request = Vec::new();
    let mut unread = Vec::new();
    let forward = async {
        let mut head = Head::read(&mut from).await?;
        check_request_line(&head.first_line);
        let body = Body::of_request(&mut head)?;
        head.write(&mut request).await?;
        body.copy(&mut from, &mut request).await?;
        from.read_to_end(&mut unread).await
    };
    forward.now_or_never().expect("memory is always ready").ok()?;
    Some(Forwarded { request, unread })
}

/// The user's own proxy has to find the host that was permitted.
fn check_request_line(line: &str) {
    let (host, path) = match Wanted::of(line) {
        Some(Wanted::Tunnel(host)) => (host, "/".into()),
        Some(Wanted::Request { host, path, .. }) => (host, path),
        None => return,
    };
    assert_eq!(line.split_ascii_whitespace().count(), 3, "{line:?}");
    assert_eq!(HostPort::parse(&host.to_string(), None).as_ref(), Some(&host));
    if let Ok(url) = Url::parse(&format!("http://{host}{path}")) {
        assert_eq!(HostPort::of_url(url.as_str()), Some(host));
    }
}
