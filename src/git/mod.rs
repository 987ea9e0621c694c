//! Git as the user has set it up, for a command in the sandbox.
//!
//! Keys and agents never enter the sandbox. Git is told to run Belay's binary in place of its signer, its `ssh` and
//! its credential helper. That `stand_in` asks the call's `broker`, which holds the request against the call's
//! `Access` and runs the user's own program outside.

mod access;
mod address;
pub mod broker;
pub mod config;
mod credentials;
mod environment;
mod errand;
pub mod lfs;
pub mod logins;
mod setup;
mod signer;
mod ssh;
pub mod stand_in;
pub mod verifier;

pub use access::{Access, Credentials, Login, NamedSetting, SettingsGrant, Signing, SigningFormat, Ssh, Value};
pub use address::Address;
pub use environment::{use_private_lfs_store, use_stand_ins};
pub use setup::Setup;
