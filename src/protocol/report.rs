//! How a task ended, written by the harness from what really ran.

use serde::{Deserialize, Serialize};

use super::{Meter, Tone};
use crate::change;
use crate::text::{self, count};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct End {
    pub reason: Reason,
    /// The model's answer, or why there is none.
    pub text: String,
    pub report: Report,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Reason {
    Answer,
    Budget,
    Loop,
    Cancelled,
    Error,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Report {
    pub changed: Vec<Changed>,
    pub verified: bool,
    pub warnings: Vec<String>,
    /// Calls that were denied or cut short.
    pub undone: Vec<String>,
    pub used: Meter,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Changed {
    pub path: String,
    pub status: change::Status,
}

impl End {
    /// The report in words, for every front end.
    pub fn lines(&self) -> Vec<(Tone, String)> {
        let Report { changed, warnings, undone, used, .. } = &self.report;
        let mut lines = match self.reason {
            Reason::Answer => Vec::new(),
            Reason::Error => vec![(Tone::Error, self.text.clone())],
            _ => vec![(Tone::Warning, self.text.clone())],
        };
        lines.extend(warnings.iter().map(|warning| (Tone::Warning, warning.clone())));
        let files = text::list_some(changed.iter().map(|each| format!("{} {}", each.status.letter(), each.path)), 12);
        lines.push(match changed.len() {
            0 => (Tone::Info, "No file changed".into()),
            number => (Tone::Info, format!("{} changed: {files}", count(number, "file"))),
        });
        lines.extend(undone.iter().map(|call| (Tone::Info, format!("Not done: {call}"))));
        let spent = [(used.turns, "turn"), (used.calls, "call"), (used.tokens, "token")];
        let spent = spent.map(|(gauge, noun)| count(gauge.used as usize, noun)).join(", ");
        lines.push((Tone::Info, format!("Used {spent}, {}", text::duration(used.time))));
        lines
    }
}
