//! The user's own proxy, to which Belay's is chained.

use std::io;
use std::sync::LazyLock;

use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use tokio::io::{AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;

use super::http::Head;
use crate::config::HostPort;

static FROM_VARIABLES: LazyLock<Matcher> = LazyLock::new(Matcher::from_env);

#[derive(Clone, Copy, PartialEq)]
pub enum Traffic {
    /// One plain HTTP request.
    Request,
    Tunnel,
}

pub struct Upstream(Intercept);

impl Upstream {
    /// Another machine's loopback is not the one that was meant.
    pub fn towards(host: &HostPort, traffic: Traffic) -> Option<Self> {
        if host.is_loopback() {
            return None;
        }
        let scheme = if traffic == Traffic::Request || host.port() == 80 { "http" } else { "https" };
        FROM_VARIABLES.intercept(&format!("{scheme}://{host}/").parse().ok()?).map(Self)
    }

    /// Whether it takes plain requests as they are, without a tunnel.
    pub fn speaks_http(&self) -> bool {
        self.0.uri().scheme_str() == Some("http")
    }

    pub fn authorize(&self, request: &mut Head) {
        if let Some(credentials) = self.0.basic_auth().and_then(|value| value.to_str().ok()) {
            request.set("Proxy-Authorization", credentials);
        }
    }

    pub async fn connect(&self) -> io::Result<TcpStream> {
        let uri = self.0.uri();
        let usual_port = match uri.scheme_str().unwrap_or_default() {
            "http" => 80,
            "socks5" | "socks5h" => 1080,
            other => {
                let advice = "name an http or socks5 one, or use --network";
                return Err(io::Error::other(format!("Belay cannot chain to your {other} proxy; {advice}")));
            }
        };
        let host = uri.host().unwrap_or_default().trim_matches(['[', ']']);
        let connected = TcpStream::connect((host, uri.port_u16().unwrap_or(usual_port))).await;
        connected.map_err(|error| io::Error::other(format!("your proxy at {host} cannot be reached: {error}")))
    }

    pub async fn tunnel(&self, host: &HostPort) -> io::Result<TcpStream> {
        let mut stream = self.connect().await?;
        if self.speaks_http() {
            self.ask_in_http(&mut stream, host).await?;
        } else {
            self.ask_in_socks(&mut stream, host).await?;
        }
        Ok(stream)
    }

    async fn ask_in_http(&self, stream: &mut TcpStream, host: &HostPort) -> io::Result<()> {
        let mut request = Head::new(format!("CONNECT {host} HTTP/1.1"));
        self.authorize(&mut request);
        request.set("Host", &host.to_string());
        request.write(stream).await?;
        // A byte at a time, because a server such as sshd speaks first, right behind the head.
        let response = Head::read(&mut BufReader::with_capacity(1, stream)).await?;
        match response.status() {
            Some(200..300) => Ok(()),
            _ => Err(io::Error::other(format!("your proxy answered `{}`", response.first_line))),
        }
    }

    async fn ask_in_socks(&self, stream: &mut TcpStream, host: &HostPort) -> io::Result<()> {
        const VERSION: u8 = 5;
        const NO_PASSWORD: u8 = 0;
        const PASSWORD: u8 = 2;
        const CONNECT_BY_NAME: [u8; 4] = [VERSION, 1, 0, 3];
        let refused = |what: &str| io::Error::other(format!("your SOCKS proxy refused {what}"));
        let counted = |text: &str| -> io::Result<Vec<u8>> {
            let length = u8::try_from(text.len()).map_err(|_| refused("a name or password of over 255 bytes"))?;
            Ok([&[length], text.as_bytes()].concat())
        };

        let credentials = self.0.raw_auth();
        let method = if credentials.is_some() { PASSWORD } else { NO_PASSWORD };
        stream.write_all(&[VERSION, 2, NO_PASSWORD, method]).await?;
        match (stream.read_u16().await?.to_be_bytes(), credentials) {
            ([VERSION, NO_PASSWORD], _) => {}
            ([VERSION, PASSWORD], Some((user, password))) => {
                stream.write_all(&[vec![1], counted(user)?, counted(password)?].concat()).await?;
                if stream.read_u16().await?.to_be_bytes()[1] != 0 {
                    return Err(refused("the password"));
                }
            }
            _ => return Err(refused("to go on without another kind of sign-in")),
        }

        let request = [&CONNECT_BY_NAME[..], &counted(host.host())?, &host.port().to_be_bytes()].concat();
        stream.write_all(&request).await?;
        let [_, 0, _, address_kind] = stream.read_u32().await?.to_be_bytes() else {
            return Err(refused("the connection"));
        };
        // The reply ends with the proxy's own address and port.
        let address_bytes = match address_kind {
            1 => 4,
            4 => 16,
            _ => usize::from(stream.read_u8().await?),
        };
        stream.read_exact(&mut vec![0; address_bytes + 2]).await.map(drop)
    }
}
