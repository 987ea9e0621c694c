//! Tells from its output that a command missed the network, where Belay does not see its connections.

use super::spec::{Network, Spec};

const NO_ROUTE: &[&str] = &[
    "network is unreachable",
    "could not resolve host",
    "couldn't resolve host",
    "failure in name resolution",
    "getaddrinfo enotfound",
    "eai_again",
    "enetunreach",
    "no such host",
    "failed to lookup address",
    "unknownhostexception",
    "name or service not known",
];
const NO_CONNECTION: &[&str] =
    &["connection refused", "econnrefused", "failed to connect", "couldn't connect", "socket: operation not permitted"];

pub fn explain(spec: &Spec, output: &str, has_failed: bool, can_ask: bool) -> Option<String> {
    let network = match spec.network {
        _ if spec.is_watched || spec.writable.is_empty() => return None,
        Network::Host => return None,
        Network::Loopback(_) => "a loopback of its own and no other network",
        Network::Nothing => "no network, not even loopback",
    };
    let output = output.to_lowercase();
    let shows = |signs: &[&str]| signs.iter().any(|sign| output.contains(sign));
    // A pipe can hide the exit status, so the clearest signs count even after a success.
    let has_missed_it = shows(NO_ROUTE) || (has_failed && shows(NO_CONNECTION));
    let advice = if can_ask {
        "To ask for the network, call again with `network` true"
    } else {
        "Only the user can open it, with --network"
    };
    has_missed_it.then(|| {
        format!(
            "The sandbox may be the cause: it has {network}. {advice}. Do not change code or tests to get around it."
        )
    })
}
