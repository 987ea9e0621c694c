//! Whoever decides about one command's connections, and hears what came of them.

use futures_util::future::BoxFuture;

use crate::config::{Destination, HostPort};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Permit {
    /// A wildcard covers it.
    Wildcard,
    /// A rule or an approval names it.
    Named,
}

pub enum Sighting {
    /// It was permitted, and failed outside the sandbox.
    Unreachable {
        host: HostPort,
        why: String,
    },
    /// Only TCP leaves the sandbox.
    Datagrams,
    TooManyConnections,
    Published {
        port: u16,
    },
    NotPublished {
        port: u16,
        why: String,
    },
}

pub trait Permits: Send + Sync {
    /// It may wait for the user. `name` is the permitted name that has led to this address.
    fn decide<'a>(&'a self, destination: Destination, name: Option<&'a HostPort>) -> BoxFuture<'a, Option<Permit>>;

    /// Whether a rule or the call's own approval opens it. Nobody is asked.
    fn is_allowed(&self, destination: &Destination) -> bool;

    fn is_denied(&self, destination: &Destination) -> bool;

    fn report(&self, sighting: Sighting);
}
