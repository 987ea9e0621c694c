//! One line of what `belay doctor` prints.

use crate::protocol::Tone;

pub struct Finding {
    pub subject: &'static str,
    pub tone: Tone,
    pub words: String,
}

impl Finding {
    pub fn new(subject: &'static str, tone: Tone, words: impl Into<String>) -> Self {
        Self { subject, tone, words: words.into() }
    }
}
