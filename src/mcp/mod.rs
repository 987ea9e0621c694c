//! MCP servers, and their tools. What a server says of its own tools grants nothing.

mod calls;
mod client;
mod connection;
#[cfg(test)]
pub mod fuzz;
mod http;
mod login;
mod schema;
mod server;
mod servers;
mod tokens;
mod tool;

pub use login::{Login, log_out};
pub use server::Guide;
pub use servers::Servers;
