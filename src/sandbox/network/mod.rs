//! The way out of a command's loopback, and the way in. Start at `watch`.
//!
//! A command's network has no route. Belay sees each `connect`, asks its `Permits`, dials outside, and joins the
//! command's own socket to that. So a connection belongs to the command that made it, whoever shares the loopback.

mod dial;
#[cfg(test)]
pub mod fuzz;
mod http;
mod loopback;
mod names;
mod permits;
mod proxy;
mod publish;
mod relay;
mod upstream;
mod watch;

pub use loopback::Loopback;
pub use permits::{Permit, Permits, Sighting};
pub use proxy::variables;
pub use watch::Watch;
