//! How a call ended. The facts are typed; the notes are words made from them, and are never parsed.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::ids::CallId;
use super::image::Image;
use crate::redact::Redactor;
use crate::text;

/// Opens every line that the harness itself addresses to the model.
pub const HARNESS_MARK: &str = "[belay]";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Ok,
    Failed,
    Invalid,
    Denied,
    Timeout,
    Cancelled,
}

impl Status {
    pub fn name(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Failed => "failed",
            Self::Invalid => "invalid",
            Self::Denied => "denied",
            Self::Timeout => "timeout",
            Self::Cancelled => "cancelled",
        }
    }

    pub fn symbol(self) -> &'static str {
        match self {
            Self::Ok => "✓",
            Self::Failed | Self::Timeout => "✗",
            Self::Invalid => "!",
            Self::Denied => "⊘",
            Self::Cancelled => "■",
        }
    }
}

/// How a process ended.
#[derive(Clone, Debug, PartialEq)]
pub enum Ending {
    Exited(i32),
    TimedOut(Duration),
    Stopped,
    NotStarted(String),
}

impl Ending {
    pub fn status(&self) -> Status {
        match self {
            Self::Exited(0) => Status::Ok,
            Self::Exited(_) | Self::NotStarted(_) => Status::Failed,
            Self::TimedOut(_) => Status::Timeout,
            Self::Stopped => Status::Cancelled,
        }
    }

    pub fn exit_code(&self) -> Option<i32> {
        if let Self::Exited(code) = self { Some(*code) } else { None }
    }

    /// For a command such as a server, which is not meant to finish.
    pub fn in_background(&self) -> String {
        if *self == Self::Stopped { "It was stopped on request.".into() } else { self.to_string() }
    }

    pub fn effect(&self) -> Effect {
        match self {
            // Above 128, a signal ended it part of the way through.
            Self::Exited(..=128) | Self::NotStarted(_) => Effect::Known,
            _ => Effect::Unknown,
        }
    }
}

impl fmt::Display for Ending {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exited(code) => write!(out, "Exit status {code}."),
            Self::TimedOut(limit) => {
                write!(out, "Timed out after {} and was ended.", text::duration(*limit))
            }
            Self::Stopped => write!(out, "Stopped before it had finished."),
            Self::NotStarted(why) => write!(out, "It could not be started: {why}."),
        }
    }
}

/// Whether the status says if the call had its effect.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Effect {
    #[default]
    Known,
    /// It was cut off, or its answer was lost, so it may have had its effect all the same.
    Unknown,
}

/// The tool's output and the harness's own words are never mixed.
#[derive(Clone, Debug)]
pub struct Outcome {
    pub status: Status,
    pub output: String,
    pub notes: Vec<String>,
    pub exit_code: Option<i32>,
    /// The output is not all that there was.
    pub truncated: bool,
    /// The id by which the rest of it can be read.
    pub kept_as: Option<CallId>,
    pub effect: Effect,
    /// It comes from a command that still runs, so the same call again is no loop.
    pub is_ongoing: bool,
    /// For the model alone: the screen and the call's record have a note on each.
    pub images: Vec<Image>,
}

impl Outcome {
    pub fn output(output: impl Into<String>) -> Self {
        Self {
            status: Status::Ok,
            output: output.into(),
            notes: Vec::new(),
            exit_code: None,
            truncated: false,
            kept_as: None,
            effect: Effect::Known,
            is_ongoing: false,
            images: Vec::new(),
        }
    }

    pub fn noted(status: Status, note: impl Into<String>) -> Self {
        Self { status, ..Self::output("").note(note) }
    }

    /// For a call that never started, because its task was stopped.
    pub fn not_run() -> Self {
        Self::noted(Status::Cancelled, "Not run: the task was stopped.")
    }

    pub fn note(mut self, note: impl Into<String>) -> Self {
        self.notes.push(note.into());
        self
    }

    /// `note` says what is missing, and how to get it.
    pub fn cut_short(self, note: impl Into<String>) -> Self {
        Self { truncated: true, ..self.note(note) }
    }

    pub fn with_unknown_effect(self) -> Self {
        Self { effect: Effect::Unknown, ..self }
    }

    pub fn mask(&mut self, redactor: &Redactor) {
        redactor.mask_in_place(&mut self.output);
        for note in &mut self.notes {
            redactor.mask_in_place(note);
        }
    }

    pub fn for_model(&self) -> String {
        let mut text = String::with_capacity(self.output.len());
        for line in self.output.split_inclusive('\n') {
            // Output must not be able to speak in the harness's voice.
            if line.trim_start().starts_with(HARNESS_MARK) {
                text.push('\\');
            }
            text.push_str(line);
        }
        let way_to_rest = self
            .kept_as
            .iter()
            .map(|id| format!("command_output reads all of the output, with id \"{id}\" and an `offset`."));
        for note in self.notes.iter().cloned().chain(way_to_rest) {
            if !text.is_empty() && !text.ends_with('\n') {
                text.push('\n');
            }
            text.extend([HARNESS_MARK, " ", &note]);
        }
        if text.trim().is_empty() { format!("{HARNESS_MARK} No output.") } else { text }
    }
}
