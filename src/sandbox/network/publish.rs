//! Puts a port on which a background command listens on the user's own loopback.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use super::loopback::Loopback;
use super::relay::Relay;

/// After a failure to accept, such as for lack of descriptors.
const PAUSE: Duration = Duration::from_millis(100);

pub struct Published {
    port: u16,
    listeners: Vec<TcpListener>,
}

impl Published {
    /// On both loopback addresses, because a browser may try either. Never on an address that others can reach.
    pub async fn open(port: u16) -> Result<Self, String> {
        let mut listeners = Vec::new();
        for address in [IpAddr::from(Ipv4Addr::LOCALHOST), Ipv6Addr::LOCALHOST.into()] {
            match TcpListener::bind((address, port)).await {
                Ok(listener) => listeners.push(listener),
                Err(error) if error.kind() == io::ErrorKind::AddrInUse => return Err("it is taken there".into()),
                // The machine may have no IPv6.
                Err(_) if address.is_ipv6() => {}
                Err(error) => return Err(error.to_string()),
            }
        }
        Ok(Self { port, listeners })
    }

    /// Until it is dropped.
    pub async fn serve(self, loopback: &Arc<Loopback>, has_ended: &CancellationToken) {
        join_all(self.listeners.into_iter().map(|listener| let_in(listener, self.port, loopback, has_ended))).await;
    }
}

async fn let_in(listener: TcpListener, port: u16, loopback: &Arc<Loopback>, has_ended: &CancellationToken) {
    loop {
        let Ok((visitor, _)) = listener.accept().await else {
            tokio::time::sleep(PAUSE).await;
            continue;
        };
        if let Some(relay) = Relay::reserve(has_ended)
            && let Ok(server) = loopback.dial(port).await
        {
            relay.start(visitor, server);
        }
    }
}
