//! The addresses of remotes for which git needs something of the user's.

use std::fmt;

use crate::config::HostPort;

const SSH_PORT: u16 = 22;

#[derive(Clone, Debug, PartialEq)]
pub enum Address {
    Ssh(SshAddress),
    /// A scheme, a host and perhaps a port, such as `https://example.com`.
    Site(String),
}

#[derive(Clone, Debug, PartialEq)]
pub struct SshAddress {
    /// `host` or `user@host`, as `ssh` takes it.
    pub destination: String,
    pub port: Option<u16>,
    pub path: String,
}

impl Address {
    /// `None` for a local path, and for any other transport.
    pub fn parse(text: &str) -> Option<Self> {
        let Some((scheme, rest)) = text.split_once("://") else {
            let host_end = text.find("]:").map(|bracket| bracket + 1).or(text.find(':'))?;
            let (destination, path) = (&text[..host_end], &text[host_end + 1..]);
            let is_remote = !destination.contains('/') && !path.starts_with(':');
            return SshAddress::new(destination, None, path).filter(|_| is_remote).map(Self::Ssh);
        };
        let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        match scheme {
            "http" | "https" => Some(Self::Site(format!("{scheme}://{}", authority.rsplit('@').next()?))),
            "ssh" | "git+ssh" | "ssh+git" => match authority.rsplit_once(':').filter(|_| !authority.ends_with(']')) {
                Some((destination, port)) => SshAddress::new(destination, Some(port.parse().ok()?), path),
                None => SshAddress::new(authority, None, path),
            }
            .map(Self::Ssh),
            _ => None,
        }
    }
}

impl SshAddress {
    /// `None` for what `ssh` or the server could take for an option, or a `ProxyCommand` for code.
    pub fn new(destination: &str, port: Option<u16>, path: &str) -> Option<Self> {
        let destination = destination.replace(['[', ']'], "");
        let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "@.:_-+".contains(letter);
        let has_option = destination.split('@').chain([path]).any(|part| part.starts_with('-'));
        let is_safe = destination.chars().all(is_plain) && !has_option && !path.contains(char::is_control);
        (is_safe && !destination.is_empty()).then(|| Self { destination, port, path: path.into() })
    }

    /// As the remote spells it, which may be an alias in the user's SSH settings. `None` if no rule could name it.
    pub fn host(&self) -> Option<HostPort> {
        HostPort::new(self.destination.rsplit('@').next()?, self.port.unwrap_or(SSH_PORT))
    }

    pub fn has_server_of(&self, other: &Self) -> bool {
        self.destination == other.destination && self.port == other.port
    }

    /// Git and git-lfs each treat the slashes at a path's ends in their own way.
    pub fn has_path_of(&self, other: &Self) -> bool {
        self.path.trim_matches('/') == other.path.trim_matches('/')
    }

    pub fn server(&self) -> String {
        self.port.map_or_else(|| self.destination.clone(), |port| format!("{} port {port}", self.destination))
    }
}

impl fmt::Display for SshAddress {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.port {
            Some(port) => write!(out, "{}:{port}/{}", self.destination, self.path.trim_start_matches('/')),
            None => write!(out, "{}:{}", self.destination, self.path),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_of_address_is_read() {
        let ssh = |destination, port, path| SshAddress::new(destination, port, path).map(Address::Ssh);
        for (text, wanted) in [
            ("git@example.com:a/b.git", ssh("git@example.com", None, "a/b.git")),
            ("ssh://me@example.com:2222/a", ssh("me@example.com", Some(2222), "/a")),
            ("ssh://[::1]/a", ssh("::1", None, "/a")),
            ("https://me:word@example.com:8443/a", Some(Address::Site("https://example.com:8443".into()))),
            ("./a:b", None),
            ("origin", None),
            ("ext::sh", None),
            ("ssh://-oProxyCommand=x/a", None),
            ("`x`:a", None),
            ("example.com:-a", None),
        ] {
            assert_eq!(Address::parse(text), wanted, "{text}");
        }
    }
}
