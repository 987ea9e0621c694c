//! `belay acp`, driven as an editor would.

mod editor;
mod prompts;
mod questions;
mod sessions;
mod wire;
