//! The model APIs. An adapter translates one wire format; the client does the rest for all of them.

mod adapter;
mod address;
mod anthropic;
mod chat;
mod choose;
mod client;
pub mod endpoint;
mod failure;
mod formats;
mod frames;
#[cfg(test)]
pub mod fuzz;
mod gemini;
mod http;
mod json;
mod key;
mod key_command;
mod listing;
mod model;
mod ollama;
mod references;
mod reply;
mod request;
mod responses;
mod schemas;
pub mod scripted;
mod structured;

use adapter::{Adapter, Decoder};
pub use client::Client;
pub use endpoint::Endpoint;
pub use failure::{Failure, FailureKind};
pub use http::{choose_cryptography, http_builder, read_body};
use json::{list, number, text};
pub use listing::offered_models;
pub use model::Model;
use reply::PartialReply;
pub use reply::{Completion, Delta, Finish, Usage};
pub use request::Request;
