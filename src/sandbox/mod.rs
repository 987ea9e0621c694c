//! Containment for commands. A `Compartment` says what a command may reach, as a `Spec`; a `Platform` makes it so.

mod blame;
mod cache_folders;
mod caches;
mod compartment;
mod complaints;
mod contained;
mod environment;
#[cfg(test)]
pub mod fuzz;
mod grants;
pub mod handles;
mod host;
mod layer;
#[cfg(target_os = "linux")]
mod linux;
pub mod missed_variables;
pub mod network;
mod network_signs;
mod paths;
mod platform;
mod probe;
pub mod scratch;
pub mod spawner;
mod spec;
#[cfg(test)]
pub mod testing;
pub mod toolchains;
mod watching;

pub use blame::{Evidence, Hint};
pub use cache_folders::make_cache_for;
pub use compartment::Compartment;
pub use complaints::refusals_in;
pub use contained::Contained;
pub use grants::{Grants, NetworkGrant, Reach};
pub use host::require_platform;
pub use layer::{FOREIGN_OWNER_ADVICE, Layer};
#[cfg(target_os = "linux")]
pub use linux::{attempts, borrowing, listener};
pub use paths::{git_controls, git_folders, is_installed};
pub use platform::{Entrance, Platform, Restriction};
pub use probe::Sandbox;
pub use spec::Spec;
pub use watching::{Taker, Watcher};
