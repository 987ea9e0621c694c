//! The proxy that commands are pointed to: CONNECT, and plain HTTP with one request a connection.

use std::ffi::OsString;
use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::Arc;

use tokio::io::{AsyncBufRead, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;

use super::dial::{self, Dialled, Failure};
use super::http::{Body, Head};
use super::loopback::Loopback;
use super::permits::Permits;
use super::relay::Relay;
use super::upstream::Traffic;
use crate::config::HostPort;

/// Nothing listens here. Belay takes over each connection that is aimed at it, so no port of the loopback is taken.
pub const ADDRESS: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::new(127, 0, 31, 28)), 3128);

const NOT_PROXIED: &str = "localhost,127.0.0.1,::1,0.0.0.0";

/// The JVM gets none: it announces `JAVA_TOOL_OPTIONS` on every start, and its direct connections are seen anyway.
pub fn variables() -> Vec<(OsString, OsString)> {
    let proxy = format!("http://{ADDRESS}");
    let mut variables = Vec::new();
    let mut has_own_proxy = false;
    for name in ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "http_proxy", "https_proxy", "all_proxy"] {
        has_own_proxy |= std::env::var_os(name).is_some();
        variables.push((name, proxy.as_str()));
    }
    // The user's proxy may be in these programs' settings too, which would win over the variables above.
    if has_own_proxy {
        let own_names = ["npm_config_proxy", "npm_config_https_proxy", "PIP_PROXY", "CARGO_HTTP_PROXY", "GRPC_PROXY"];
        variables.extend(own_names.map(|name| (name, proxy.as_str())));
    }
    variables.extend([("NO_PROXY", NOT_PROXIED), ("no_proxy", NOT_PROXIED), ("NODE_USE_ENV_PROXY", "1")]);
    // Every name resolves in the sandbox, so it has to be tried as it is written, before any search domain.
    variables.push(("RES_OPTIONS", "ndots:0"));
    // Without it, bash tries the name cache's socket on every start, and each try waits for Belay.
    if std::env::var_os("SHELL").is_none() {
        variables.push(("SHELL", "/bin/sh"));
    }
    variables.into_iter().map(|(name, value)| (name.into(), value.into())).collect()
}

pub struct Proxy<'a> {
    pub loopback: &'a Arc<Loopback>,
    pub permits: &'a dyn Permits,
    pub relay: Relay,
}

/// What a request line asks of a proxy.
#[derive(Debug, PartialEq)]
pub enum Wanted {
    Tunnel(HostPort),
    Request { host: HostPort, method: String, path: String, version: String },
}

impl Wanted {
    pub fn of(line: &str) -> Option<Self> {
        // The next proxy may divide the line at a tab too, and find another address in it.
        let is_word = |word: &&str| !word.is_empty() && !word.contains(|letter: char| letter.is_ascii_control());
        let words: Vec<_> = line.split(' ').collect();
        if !words.iter().all(is_word) {
            return None;
        }
        let [method, target, version] = words[..] else { return None };
        if method == "CONNECT" {
            return HostPort::parse(target, None).map(Self::Tunnel);
        }
        let (scheme, rest) = target.split_once("://")?;
        let (authority, path) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
        let host = HostPort::parse(authority.rsplit('@').next()?, Some(80))?;
        let path = if path.starts_with('/') { path.into() } else { format!("/{path}") };
        let request = Self::Request { host, method: method.into(), path, version: version.into() };
        scheme.eq_ignore_ascii_case("http").then_some(request)
    }
}

impl Proxy<'_> {
    pub async fn serve(self, client: TcpStream) -> io::Result<()> {
        let mut client = BufReader::new(client);
        let mut head = Head::read(&mut client).await?;
        let (host, traffic) = match Wanted::of(&head.first_line) {
            Some(Wanted::Tunnel(host)) => (host, Traffic::Tunnel),
            Some(Wanted::Request { host, .. }) => (host, Traffic::Request),
            None => {
                let why = "Belay's proxy takes CONNECT HOST:PORT, and requests for http:// addresses.";
                return turn_away(client, "400 Bad Request", why).await;
            }
        };
        let Dialled { stream: mut server, proxy } = match self.dial(&host, traffic).await {
            Ok(dialled) => dialled,
            Err(Failure::Refused(host)) => {
                let why = format!("Belay's sandbox refused the connection to {host}.");
                return turn_away(client, "403 Refused by the sandbox", &why).await;
            }
            Err(Failure::Unreachable(error)) => {
                return turn_away(client, "502 Bad Gateway", &format!("{host} cannot be reached: {error}.")).await;
            }
        };
        let Some(Wanted::Request { method, path, version, .. }) = Wanted::of(&head.first_line) else {
            client.write_all(b"HTTP/1.1 200 Connected\r\n\r\n").await?;
            server.write_all(client.buffer()).await?;
            self.relay.start(client.into_inner(), server);
            return Ok(());
        };

        head.remove("proxy-authorization");
        head.remove("proxy-connection");
        head.first_line = format!("{method} {path} {version}");
        if let Some(proxy) = proxy {
            // In Belay's own spelling, so that the next proxy reads the same host out of it.
            let authority = host.to_string();
            head.first_line = format!("{method} http://{}{path} {version}", authority.trim_end_matches(":80"));
            proxy.authorize(&mut head);
        }
        self.forward(head, client, server).await
    }

    async fn dial(&self, host: &HostPort, traffic: Traffic) -> Result<Dialled, Failure> {
        if self.loopback.serves(host) {
            return Ok(Dialled { stream: self.loopback.dial(host.port()).await?, proxy: None });
        }
        dial::dial(host, traffic, self.permits).await
    }

    /// The next request could be for another host, so both sides are told that there will be none.
    async fn forward(self, mut head: Head, mut client: BufReader<TcpStream>, mut server: TcpStream) -> io::Result<()> {
        let body = match Body::of_request(&mut head) {
            Ok(body) => body,
            Err(error) => return turn_away(client, "400 Bad Request", &format!("{error}.")).await,
        };
        let wants_upgrade = head.get("upgrade").is_some();
        if !wants_upgrade {
            head.set("Connection", "close");
        }
        head.write(&mut server).await?;
        if wants_upgrade {
            body.copy(&mut client, &mut server).await?;
            let mut server = BufReader::new(server);
            if pass_on_head(&mut server, &mut client).await? != SWITCHING_PROTOCOLS {
                return tokio::io::copy_buf(&mut server, &mut client).await.map(drop);
            }
            client.write_all(server.buffer()).await?;
            server.write_all(client.buffer()).await?;
            self.relay.start(client.into_inner(), server.into_inner());
            return Ok(());
        }

        let (mut from_client, mut to_client) = tokio::io::split(client);
        let (from_server, mut to_server) = server.split();
        let send = async {
            let mut from_client = BufReader::new(&mut from_client);
            // A server may answer and close before it has read all of the body.
            let _ = body.copy(&mut from_client, &mut to_server).await;
            discard(from_client).await;
        };
        let receive = async {
            let mut from_server = BufReader::new(from_server);
            pass_on_head(&mut from_server, &mut to_client).await?;
            tokio::io::copy_buf(&mut from_server, &mut to_client).await?;
            to_client.shutdown().await?;
            std::future::pending().await
        };
        // The client closes once it has the whole response, also where the server would keep the connection open.
        tokio::select! {
            () = send => Ok(()),
            failed = receive => failed,
        }
    }
}

const SWITCHING_PROTOCOLS: u16 = 101;

/// Passes on a response's head, and any interim ones before it. Returns its status.
async fn pass_on_head(
    server: &mut (impl AsyncBufRead + Unpin),
    client: &mut (impl AsyncWrite + Unpin),
) -> io::Result<u16> {
    loop {
        let mut head = Head::read(server).await?;
        let status = head.status().unwrap_or_default();
        let is_informational = (100..200).contains(&status);
        if !is_informational {
            head.remove("proxy-connection");
            head.set("Connection", "close");
        }
        head.write(client).await?;
        if !is_informational || status == SWITCHING_PROTOCOLS {
            return Ok(status);
        }
    }
}

/// To close with bytes unread would reset the connection, and could take the response with it.
async fn discard(mut client: impl AsyncBufRead + Unpin) {
    let _ = tokio::io::copy_buf(&mut client, &mut tokio::io::sink()).await;
}

async fn turn_away(mut client: BufReader<TcpStream>, status: &str, why: &str) -> io::Result<()> {
    let mut head = Head::new(format!("HTTP/1.1 {status}"));
    head.set("Connection", "close");
    head.set("Content-Type", "text/plain");
    head.set("Content-Length", &(why.len() + 1).to_string());
    head.write(&mut client).await?;
    client.write_all(format!("{why}\n").as_bytes()).await?;
    client.shutdown().await?;
    discard(client).await;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_line_names_one_host() {
        let target = |line: &str| match Wanted::of(line)? {
            Wanted::Tunnel(host) => Some(host.to_string()),
            Wanted::Request { host, path, .. } => Some(format!("{host}{path}")),
        };
        assert_eq!(target("CONNECT A.example:443 HTTP/1.1").unwrap(), "a.example:443");
        assert_eq!(target("GET http://a.example?q=/b HTTP/1.1").unwrap(), "a.example:80/?q=/b");
        assert_eq!(target("GET http://a.example@b.example:81/@c HTTP/1.1").unwrap(), "b.example:81/@c");
        assert_eq!(target("GET\thttp://b.example/\tHTTP/1.1 http://a.example/ HTTP/1.1"), None);
        assert_eq!(target("GET http://a.example/ "), None);
        for line in ["GET / HTTP/1.1", "CONNECT a.example HTTP/1.1", "GET ftp://a.example/ HTTP/1.1", "GET", ""] {
            assert_eq!(target(line), None, "{line}");
        }
    }
}
