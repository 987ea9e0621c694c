//! `belay acp`, driven as an editor would.

mod agents;
mod editor;
mod hooks;
mod plans;
mod prompts;
mod questions;
mod schema;
mod sessions;
mod wire;
