//! The model APIs. An adapter translates one wire format; the client does the rest for all of them.

mod adapter;
mod address;
mod anthropic;
mod chat;
mod choose;
mod client;
mod draft;
pub mod endpoint;
mod failure;
mod formats;
mod frames;
mod gemini;
mod http;
mod json;
mod key;
mod key_command;
mod listing;
mod model;
mod ollama;
mod references;
mod request;
mod responses;
mod schemas;
pub mod scripted;
mod structured;

use adapter::{Adapter, Decoder, bearer};
pub use client::Client;
use draft::Draft;
pub use draft::{Completion, Delta, Finish, Usage};
pub use endpoint::Endpoint;
pub use failure::{Failure, FailureKind};
pub use http::{choose_cryptography, http_builder, http_client};
use json::{list, number, text};
pub use listing::offered_models;
pub use model::Model;
pub use request::Request;
