//! Commands' connections: hosts, the user's ports and sockets, and servers in the sandbox. Every peer is the test's own.

mod asking;
mod hosts;
mod local;
mod peers;
