//! Makes one connection outside the sandbox: asks, resolves once, judges each address, and dials one that passed.

use std::io;
use std::net::{SocketAddr, UdpSocket};
use std::time::Duration;

use futures_util::future::select_ok;
use tokio::net::TcpStream;

use super::permits::{Permit, Permits, Sighting};
use super::upstream::{Traffic, Upstream};
use crate::config::{Destination, HostPort, Nearness};

const TIMEOUT: Duration = Duration::from_secs(30);
/// How long one address has to itself, before the next is tried beside it.
const HEAD_START: Duration = Duration::from_millis(250);

pub struct Dialled {
    pub stream: TcpStream,
    /// The stream leads to this proxy, which has yet to hear where the request is to go.
    pub proxy: Option<Upstream>,
}

pub enum Failure {
    Refused(HostPort),
    Unreachable(io::Error),
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Unreachable(error)
    }
}

pub async fn dial(host: &HostPort, traffic: Traffic, permits: &dyn Permits) -> Result<Dialled, Failure> {
    let permit = permits.decide(Destination::Host(host.clone()), None).await;
    let permit = permit.ok_or_else(|| Failure::Refused(host.clone()))?;
    let dialled = dial_permitted(host, permit, traffic, permits).await;
    if let Err(Failure::Unreachable(error)) = &dialled {
        permits.report(Sighting::Unreachable { host: host.clone(), why: error.to_string() });
    }
    dialled
}

async fn dial_permitted(
    host: &HostPort,
    permit: Permit,
    traffic: Traffic,
    permits: &dyn Permits,
) -> Result<Dialled, Failure> {
    // Behind a proxy, names often do not resolve at all. The proxy resolves them, and has its own rules.
    if let Some(upstream) = Upstream::towards(host, traffic) {
        if traffic == Traffic::Request && upstream.speaks_http() {
            return Ok(Dialled { stream: with_timeout(upstream.connect()).await?, proxy: Some(upstream) });
        }
        return Ok(Dialled { stream: with_timeout(upstream.tunnel(host)).await?, proxy: None });
    }
    let mut addresses = host.addresses();
    if addresses.is_empty() {
        let found = with_timeout(tokio::net::lookup_host((host.host(), host.port()))).await?.collect();
        addresses = permitted(found, host, permit, permits).await?;
    }
    Ok(Dialled { stream: with_timeout(first_to_answer(addresses)).await?, proxy: None })
}

/// Whoever owns a name can point it anywhere, so a permit for the name is not always one for the address.
fn reaches(permit: Permit, nearness: Nearness) -> bool {
    match nearness {
        Nearness::Public => true,
        Nearness::Private => permit == Permit::Named,
        Nearness::Local => false,
    }
}

fn nearness_here(address: SocketAddr) -> Nearness {
    // The way to one of this machine's own addresses starts at that address. Nothing is sent to find that out.
    let any: SocketAddr = if address.is_ipv4() { ([0; 4], 0).into() } else { ([0_u16; 8], 0).into() };
    let source = UdpSocket::bind(any).and_then(|socket| socket.connect(address).and_then(|()| socket.local_addr()));
    if source.is_ok_and(|source| source.ip() == address.ip()) { Nearness::Local } else { Nearness::of(address.ip()) }
}

/// If the name's permit reaches none of its addresses, one needs a permit of its own.
async fn permitted(
    found: Vec<SocketAddr>,
    name: &HostPort,
    permit: Permit,
    permits: &dyn Permits,
) -> Result<Vec<SocketAddr>, Failure> {
    let destination = |address: SocketAddr| Destination::Host(address.into());
    let is_reached =
        |address: &SocketAddr| reaches(permit, nearness_here(*address)) && !permits.is_denied(&destination(*address));
    let reached: Vec<_> = found.iter().copied().filter(is_reached).collect();
    if !reached.is_empty() {
        return Ok(reached);
    }
    let first = HostPort::from(*found.first().ok_or_else(|| io::Error::other("the name has no address"))?);
    match permits.decide(Destination::Host(first.clone()), Some(name)).await {
        Some(Permit::Named) => Ok(first.addresses()),
        _ => Err(Failure::Refused(first)),
    }
}

async fn first_to_answer(addresses: Vec<SocketAddr>) -> io::Result<TcpStream> {
    let mut tries = Vec::new();
    for (place, address) in (0..).zip(addresses) {
        // A loopback refuses at once, so nothing is gained by waiting for it.
        let has_to_wait = place > 0 && !address.ip().is_loopback();
        tries.push(Box::pin(async move {
            if has_to_wait {
                tokio::time::sleep(HEAD_START * place).await;
            }
            TcpStream::connect(address).await
        }));
    }
    select_ok(tries).await.map(|(stream, _)| stream)
}

async fn with_timeout<T>(work: impl Future<Output = io::Result<T>>) -> io::Result<T> {
    tokio::time::timeout(TIMEOUT, work).await.unwrap_or_else(|_| Err(io::ErrorKind::TimedOut.into()))
}

#[cfg(test)]
mod tests {
    use futures_util::future::BoxFuture;
    use parking_lot::Mutex;

    use super::*;

    #[test]
    fn a_name_reaches_an_intranet_only_if_it_was_named_and_never_this_machine() {
        let reached = |permit| [Nearness::Public, Nearness::Private, Nearness::Local].map(|each| reaches(permit, each));
        assert_eq!(reached(Permit::Wildcard), [true, false, false]);
        assert_eq!(reached(Permit::Named), [true, true, false]);
    }

    struct Answering {
        permit: Option<Permit>,
        asked: Mutex<Vec<String>>,
    }

    impl Permits for Answering {
        fn decide<'a>(&'a self, destination: Destination, _: Option<&'a HostPort>) -> BoxFuture<'a, Option<Permit>> {
            self.asked.lock().push(destination.to_string());
            Box::pin(std::future::ready(self.permit))
        }

        fn is_allowed(&self, _: &Destination) -> bool {
            false
        }

        fn is_denied(&self, _: &Destination) -> bool {
            false
        }

        fn report(&self, _: Sighting) {}
    }

    #[tokio::test]
    async fn a_name_that_leads_to_the_loopback_needs_leave_for_the_address() {
        let server = std::net::TcpListener::bind("127.0.0.2:0").unwrap();
        let address = server.local_addr().unwrap();
        let name = HostPort::new("rebound.example", address.port()).unwrap();
        for (permit, wanted) in
            [(None, None), (Some(Permit::Wildcard), None), (Some(Permit::Named), Some(vec![address]))]
        {
            let permits = Answering { permit, asked: Mutex::default() };
            assert_eq!(permitted(vec![address], &name, Permit::Named, &permits).await.ok(), wanted);
            assert_eq!(*permits.asked.lock(), [address.to_string()]);
        }
    }
}
