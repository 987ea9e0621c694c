//! A port on which a background command listens.

use std::fmt;

#[derive(Clone, Debug, PartialEq)]
pub struct Served {
    pub port: u16,
    /// Why it does not appear on the user's loopback.
    pub problem: Option<String>,
}

impl Served {
    pub fn for_model(&self) -> String {
        let port = self.port;
        match &self.problem {
            None => format!("It listens on port {port}. Later commands and the user reach it at localhost:{port}."),
            Some(why) => format!(
                "It listens on port {port}, which later commands reach. The user cannot: the port is not put on \
                 their loopback, because {why}. Another port would do."
            ),
        }
    }
}

impl fmt::Display for Served {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let port = self.port;
        match &self.problem {
            None => write!(out, "Serving at http://localhost:{port}"),
            Some(why) => write!(out, "Port {port} of a background command is not on your localhost: {why}."),
        }
    }
}
