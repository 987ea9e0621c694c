//! MCP servers, and their tools. What a server says of its own tools grants nothing.

mod connection;
mod servers;
mod tool;

pub use servers::Servers;
