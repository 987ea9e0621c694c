//! Where a command connects to, and the patterns of `connect(...)` rules.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::PathBuf;
use std::str::FromStr;

use reqwest::Url;

use super::address::Nearness;

const LOCALHOST: &str = "localhost";

/// A host has one spelling here, so that no other spelling gets past a rule.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct HostPort {
    host: String,
    port: u16,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Destination {
    Host(HostPort),
    Socket(PathBuf),
}

fn spell_address(address: IpAddr) -> String {
    let address = address.to_canonical();
    if address.is_unspecified() || address == Ipv4Addr::LOCALHOST || address == Ipv6Addr::LOCALHOST {
        return LOCALHOST.into();
    }
    address.to_string()
}

fn spell_host(host: &str) -> Option<String> {
    if let Ok(address) = host.trim_matches(['[', ']']).parse() {
        return Some(spell_address(address));
    }
    if !host.chars().all(|letter| letter.is_alphanumeric() || "-_.".contains(letter)) {
        return None;
    }
    // This reads `0x7f.1` as a resolver would, and spells other scripts in ASCII.
    let url = Url::parse(&format!("http://{host}/")).ok()?;
    let name = url.host_str()?;
    // `0x7f.1..` has passed for a name, and without its dots it is an address.
    if name.ends_with('.') {
        return spell_host(name.trim_end_matches('.'));
    }
    match name.parse() {
        Ok(address) => Some(spell_address(address)),
        Err(_) if name.ends_with(".localhost") => Some(LOCALHOST.into()),
        Err(_) => (!name.is_empty() && name.len() <= 253).then(|| name.into()),
    }
}

/// An IPv6 address has a port only if it is in brackets.
fn split_port(text: &str) -> Option<(&str, Option<u16>)> {
    match text.rsplit_once(':') {
        Some((host, port)) if host.ends_with(']') || !host.contains(':') => {
            Some((host, Some(port.parse().ok().filter(|port| *port != 0)?)))
        }
        _ => Some((text, None)),
    }
}

impl HostPort {
    pub fn new(host: &str, port: u16) -> Option<Self> {
        Some(Self { host: spell_host(host)?, port })
    }

    /// From `HOST:PORT`, or from `HOST` where there is a usual port.
    pub fn parse(text: &str, usual_port: Option<u16>) -> Option<Self> {
        let (host, port) = split_port(text)?;
        Self::new(host, port.or(usual_port)?)
    }

    pub fn of_url(text: &str) -> Option<Self> {
        let url = Url::parse(text).ok()?;
        let usual_port = match url.scheme().rsplit('+').next()? {
            "http" | "ws" => Some(80),
            "https" | "wss" => Some(443),
            "ssh" | "sftp" | "scp" => Some(22),
            "git" => Some(9418),
            _ => None,
        };
        Self::new(url.host_str()?, url.port_or_known_default().or(usual_port)?)
    }

    pub fn host(&self) -> &str {
        &self.host
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    /// The addresses that it stands for by itself. A name has none.
    pub fn addresses(&self) -> Vec<SocketAddr> {
        let addresses: Vec<IpAddr> = match self.host.as_str() {
            LOCALHOST => vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()],
            host => host.parse().into_iter().collect(),
        };
        addresses.into_iter().map(|address| SocketAddr::new(address, self.port)).collect()
    }

    pub fn is_loopback(&self) -> bool {
        self.addresses().iter().any(|address| address.ip().is_loopback())
    }

    /// Whether a server that listens at `address` gets connections to this.
    pub fn is_served_at(&self, address: SocketAddr) -> bool {
        address.port() == self.port && (address.ip().is_unspecified() || spell_address(address.ip()) == self.host)
    }
}

impl From<SocketAddr> for HostPort {
    fn from(address: SocketAddr) -> Self {
        Self { host: spell_address(address.ip()), port: address.port() }
    }
}

impl fmt::Display for HostPort {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { host, port } = self;
        if host.contains(':') { write!(out, "[{host}]:{port}") } else { write!(out, "{host}:{port}") }
    }
}

impl Destination {
    /// No wildcard opens a socket, or an address that is not public.
    pub fn must_be_named(&self) -> bool {
        match self {
            Self::Host(host) => host.addresses().iter().any(|address| Nearness::of(address.ip()) != Nearness::Public),
            Self::Socket(_) => true,
        }
    }
}

impl fmt::Display for Destination {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Host(host) => host.fmt(out),
            Self::Socket(path) => path.display().fmt(out),
        }
    }
}

/// Without a port, a pattern covers every port.
#[derive(Clone, Debug, PartialEq)]
pub enum ConnectPattern {
    Any {
        port: Option<u16>,
    },
    /// `suffix` starts with its dot.
    Subdomains {
        suffix: String,
        port: Option<u16>,
    },
    Host {
        host: String,
        port: Option<u16>,
    },
    /// As it is written, which may be from `~` or from the project.
    Socket(PathBuf),
}

impl ConnectPattern {
    pub fn covers(&self, target: &HostPort) -> bool {
        let (is_host, port) = match self {
            Self::Any { port } => (true, port),
            Self::Subdomains { suffix, port } => (target.host.ends_with(suffix), port),
            Self::Host { host, port } => (target.host == *host, port),
            Self::Socket(_) => return false,
        };
        is_host && port.is_none_or(|port| port == target.port)
    }

    pub fn has_wildcard(&self) -> bool {
        matches!(self, Self::Any { .. } | Self::Subdomains { .. })
    }

    fn of_hosts(text: &str) -> Option<Self> {
        let (host, port) = split_port(text)?;
        if host == "*" {
            return Some(Self::Any { port });
        }
        let Some(domain) = host.strip_prefix("*.") else { return Some(Self::Host { host: spell_host(host)?, port }) };
        let domain = spell_host(domain).filter(|domain| domain.parse::<IpAddr>().is_err())?;
        Some(Self::Subdomains { suffix: format!(".{domain}"), port })
    }
}

impl FromStr for ConnectPattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if ["/", "~/", "./"].iter().any(|start| text.starts_with(start)) && !text.contains('*') {
            return Ok(Self::Socket(text.into()));
        }
        Self::of_hosts(text).ok_or_else(|| {
            let example = HostPort::of_url(text).map_or("example.com:443".into(), |host| host.to_string());
            format!(
                "`connect({text})`: write HOST, HOST:PORT, *.DOMAIN or the whole path of one socket, as in \
                 connect({example})"
            )
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn host(text: &str) -> HostPort {
        HostPort::parse(text, None).unwrap()
    }

    #[test]
    fn a_host_has_one_spelling() {
        for (spellings, wanted) in [
            ("Example.COM:1 example.com.:1", "example.com:1"),
            ("127.0.0.1:1 [::1]:1 0.0.0.0:1 0x7f.1:1 2130706433:1 app.localhost:1 [::ffff:127.0.0.1]:1", "localhost:1"),
            ("[::ffff:10.0.0.1]:1 012.0.0.1:1", "10.0.0.1:1"),
            ("0x7f.1..:1 2130706433..:1", "localhost:1"),
            ("[2001:DB8:0::1]:1", "[2001:db8::1]:1"),
            ("bücher.example:1", "xn--bcher-kva.example:1"),
        ] {
            for spelling in spellings.split(' ') {
                assert_eq!(host(spelling).to_string(), wanted, "{spelling}");
            }
        }
        for text in ["a.example", "a@b.example:1", "a/b:1", "a b:1", ":1", "a:0", "a:65536", "a\u{1b}:1", "a):1"] {
            assert_eq!(HostPort::parse(text, None), None, "{text}");
        }
    }

    #[test]
    fn patterns_cover_what_they_name_and_no_more() {
        for (pattern, yes, no) in [
            ("example.com", "example.com:22", "a.example.com:22"),
            ("example.com:443", "example.com:443", "example.com:80"),
            ("*.example.com", "a.b.example.com:1", "example.com:1"),
            ("*.example.com", "a.example.com:1", "anexample.com:1"),
            ("*:443", "a.example:443", "a.example:80"),
            ("localhost:5432", "[::1]:5432", "127.0.0.2:5432"),
            ("2001:db8::1", "[2001:db8::1]:1", "[2001:db8::2]:1"),
        ] {
            let parsed: ConnectPattern = pattern.parse().unwrap();
            assert!(parsed.covers(&host(yes)) && !parsed.covers(&host(no)), "{pattern}");
        }
    }

    #[test]
    fn a_bad_pattern_says_what_to_write() {
        for text in ["a*.example.com", "*.*", "example.com:https", "example.com/path", "10.0.0.0/8", "/run/*.sock"] {
            assert!(text.parse::<ConnectPattern>().is_err(), "{text}");
        }
        let error = "https://docs.example/a".parse::<ConnectPattern>().unwrap_err();
        assert!(error.ends_with("connect(docs.example:443)"), "{error}");
    }
}
