//! What a model is asked, in no wire format.

use crate::protocol::{Message, ToolSpec};

#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub session: &'a str,
    pub system: &'a str,
    pub tools: &'a [ToolSpec],
    pub history: &'a [Message],
    /// Changes whenever the history changes other than by growing.
    pub revision: u64,
}
