//! What the harness has to tell the user, and the words for it that every front end shares.

use std::fmt;
use std::time::Duration;

use serde::Serialize;

use super::call::RuleOrigin;
use super::diff::Portion;
use super::draft::DraftNotice;
use super::effort::EffortInUse;
use super::modes::{Mode, SandboxLevel};
use super::outcome::Ending;
use super::served::Served;
use crate::text;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Tone {
    Info,
    Good,
    Warning,
    Error,
}

impl Tone {
    pub fn symbol(self) -> &'static str {
        match self {
            Self::Info => "▪",
            Self::Good => "✓",
            Self::Warning => "!",
            Self::Error => "✗",
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Notice {
    /// Something that the user asked for could not be done, with the error's own words.
    Failed(String),
    /// A setting that is not used as it is written.
    Settings(String),
    SandboxLowered {
        level: SandboxLevel,
        why: String,
    },
    /// Something that the sandbox could not set up, and runs without.
    SandboxFault(String),
    ServerDown {
        server: String,
        why: String,
    },

    Busy,
    CommandRunning,
    RanOnTerminal {
        line: String,
        code: i32,
    },
    /// What the user can do about something that a command was kept from.
    Remedy(String),
    NoMoreOutput,
    ModelChanged(String),
    Effort(EffortInUse),
    SessionKept {
        id: String,
        was_forked: bool,
    },
    ResumedInOtherMode {
        earlier: Mode,
        now: Mode,
    },
    Exported(String),
    NothingToExport,
    RulesAdded {
        rules: Vec<String>,
        origin: RuleOrigin,
    },
    RuleRemoved(String),
    Serving(Served),

    SecretInMessage,
    Attached(String),
    NotAttached {
        name: String,
        why: String,
    },
    /// Guidance, a skill, a prompt or a tool that is not used at all.
    LeftOut {
        name: String,
        why: String,
    },
    /// The model gets only the first `kept` characters.
    Cut {
        name: String,
        kept: usize,
    },
    BadFrontMatter {
        name: String,
        why: String,
    },
    AttachedInPart(String),
    AfterEditRefused {
        name: String,
        why: String,
    },
    Retrying {
        why: String,
        wait: Duration,
    },
    AskingAgain(ReplyProblem),
    CheckHandedBack {
        times: usize,
        most: usize,
    },
    AfterEditFailed {
        command: String,
    },
    /// What a hook has to tell the user, or what became of one.
    Hook(String),
    /// The sizes are in tokens.
    Compacted {
        from: u64,
        to: u64,
        steps: Vec<CompactionStep>,
    },
    CompactedEarlier,
    NothingToCompact,

    Draft(DraftNotice),

    TooBigToCover,
    GrownTooBig,
    AnotherBelay,
    BackgroundNotRecorded(String),
    BackgroundEnded {
        line: String,
        ending: Ending,
    },
    TakenBack(TakenBack),
    Reverted {
        names: Vec<String>,
        is_undo: bool,
        /// `None` for whole files.
        portion: Option<Portion>,
    },
    RevertedUncertain(String),
    LeftAlone {
        name: String,
        why: String,
    },
    /// Changed files that a revert has left, because nothing ties them to the agent.
    NotTheAgents(Vec<String>),
    SetAside {
        name: String,
        place: String,
    },
    RevertNotKept(String),
    StoreGone,
    NothingToTakeBack,
    /// The changed files that a rewind was not asked to take back.
    NotRewound(Vec<String>),
}

/// Why a reply cannot be used.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReplyProblem {
    CutOff,
    Empty,
    CallAsText,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CompactionStep {
    DroppedOldOutput,
    Summarised,
    Outlined,
    CutNewestOutput,
    DroppedReplies,
}

/// Changes that a process made and was not allowed to.
#[derive(Clone, Debug, PartialEq)]
pub struct TakenBack {
    pub names: Vec<String>,
    pub why: String,
    pub restored_any: bool,
    /// Each path that could not be restored, and why.
    pub failures: Vec<(String, String)>,
}

impl Notice {
    pub fn tone(&self) -> Tone {
        match self {
            Self::Failed(_) | Self::LeftAlone { .. } | Self::StoreGone => Tone::Error,
            Self::Exported(_) | Self::Reverted { .. } | Self::Draft(DraftNotice::Applied { .. }) => Tone::Good,
            Self::Draft(DraftNotice::Conflict { .. }) => Tone::Error,
            Self::Draft(DraftNotice::Discarded | DraftNotice::NonePending | DraftNotice::StoppedBackground(_)) => {
                Tone::Info
            }
            Self::NoMoreOutput
            | Self::RanOnTerminal { .. }
            | Self::BackgroundEnded { ending: Ending::Exited(0), .. }
            | Self::ModelChanged(_)
            | Self::Effort(_)
            | Self::SessionKept { .. }
            | Self::NothingToExport
            | Self::RulesAdded { .. }
            | Self::RuleRemoved(_)
            | Self::Serving(Served { problem: None, .. })
            | Self::Attached(_)
            | Self::Compacted { .. }
            | Self::CompactedEarlier
            | Self::NothingToCompact
            | Self::NothingToTakeBack => Tone::Info,
            _ => Tone::Warning,
        }
    }

    /// Each piece of text that may hold a secret.
    pub(super) fn texts(&mut self) -> Vec<&mut String> {
        match self {
            Self::Failed(text)
            | Self::Settings(text)
            | Self::SandboxLowered { why: text, .. }
            | Self::SandboxFault(text)
            | Self::ServerDown { why: text, .. }
            | Self::RanOnTerminal { line: text, .. }
            | Self::Remedy(text)
            | Self::ModelChanged(text)
            | Self::Exported(text)
            | Self::RuleRemoved(text)
            | Self::Attached(text)
            | Self::AttachedInPart(text)
            | Self::Cut { name: text, .. }
            | Self::Retrying { why: text, .. }
            | Self::AfterEditFailed { command: text }
            | Self::Hook(text)
            | Self::BackgroundNotRecorded(text)
            | Self::BackgroundEnded { line: text, .. }
            | Self::RevertNotKept(text)
            | Self::RevertedUncertain(text) => vec![text],
            Self::SetAside { name, place } => vec![name, place],
            Self::Draft(notice) => notice.texts(),
            Self::NotAttached { name, why } | Self::LeftAlone { name, why } => vec![name, why],
            Self::LeftOut { name, why } | Self::BadFrontMatter { name, why } | Self::AfterEditRefused { name, why } => {
                vec![name, why]
            }
            Self::RulesAdded { rules: texts, .. }
            | Self::Reverted { names: texts, .. }
            | Self::NotRewound(texts)
            | Self::NotTheAgents(texts) => texts.iter_mut().collect(),
            Self::TakenBack(TakenBack { names, why, failures, .. }) => {
                let of_failures = failures.iter_mut().flat_map(|(name, why)| [name, why]);
                names.iter_mut().chain([why]).chain(of_failures).collect()
            }
            Self::Busy
            | Self::Effort(_)
            | Self::CommandRunning
            | Self::Serving(_)
            | Self::NoMoreOutput
            | Self::SessionKept { .. }
            | Self::ResumedInOtherMode { .. }
            | Self::NothingToExport
            | Self::SecretInMessage
            | Self::AskingAgain(_)
            | Self::CheckHandedBack { .. }
            | Self::Compacted { .. }
            | Self::CompactedEarlier
            | Self::NothingToCompact
            | Self::TooBigToCover
            | Self::GrownTooBig
            | Self::AnotherBelay
            | Self::StoreGone
            | Self::NothingToTakeBack => Vec::new(),
        }
    }
}

impl fmt::Display for Notice {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Failed(words)
            | Self::Settings(words)
            | Self::SandboxFault(words)
            | Self::Remedy(words)
            | Self::Hook(words) => out.write_str(words),
            Self::SandboxLowered { level, why } => {
                let effect = match level {
                    SandboxLevel::None => "commands are not contained, and each one asks",
                    _ => "commands have no loopback, no single hosts and no previews",
                };
                write!(out, "Sandbox level {}: {effect} ({why}). `belay doctor` says more.", level.name())
            }
            Self::ServerDown { server, why } => write!(out, "The MCP server {server} is not available: {why}"),
            Self::Busy => write!(out, "Stop the task first, with Esc."),
            Self::CommandRunning => write!(out, "A command is running. Wait for it, or stop it with Esc."),
            Self::RanOnTerminal { line, code } => write!(out, "You ran `{line}` on the terminal. Exit status {code}."),
            Self::NoMoreOutput => write!(out, "The pane shows all that is kept of that output."),
            Self::ModelChanged(model) => write!(out, "The model is now {model}."),
            Self::Effort(effort) => write!(out, "{effort}"),
            Self::SessionKept { id, was_forked: true } => write!(out, "This is a fork. The original is kept as {id}."),
            Self::SessionKept { id, was_forked: false } => write!(out, "The earlier session is kept as {id}."),
            Self::ResumedInOtherMode { earlier, now } => write!(
                out,
                "This session is now in {} mode. Its last task ran in {1}: /mode {1} or --mode {1} goes back to that.",
                now.name(),
                earlier.name()
            ),
            Self::Exported(name) => write!(out, "Exported to {name}"),
            Self::NothingToExport => write!(out, "There is nothing to export yet."),
            Self::RulesAdded { rules, origin } => {
                let span = if *origin == RuleOrigin::Project { "in this project" } else { "for this session" };
                write!(out, "Allowed {span}: {}. /rules removes it.", text::list_some(rules, 5))
            }
            Self::RuleRemoved(rule) => write!(out, "Removed {rule}"),
            Self::Serving(served) => served.fmt(out),
            Self::SecretInMessage => write!(out, "Your message holds a secret. The model gets a mask in its place."),
            Self::Attached(name) => write!(out, "Attached {name}"),
            Self::NotAttached { name, why } => write!(out, "{name} is not attached: {why}"),
            Self::LeftOut { name, why } => write!(out, "Left out {name}: {why}."),
            Self::Cut { name, kept } => write!(out, "Only the first {kept} characters of {name} are used."),
            Self::BadFrontMatter { name, why } => {
                write!(out, "The front matter of {name} is not used: {why}. Its first line describes it instead.")
            }
            Self::AttachedInPart(name) => write!(out, "Attached only part of {name}; the model can read on."),
            Self::AfterEditRefused { name, why } => write!(
                out,
                "after_edit did not run for {name}: the name could be taken for code, because {why}. \
                 Give {{file}} to the program as an argument of its own."
            ),
            Self::Retrying { why, wait } => write!(out, "{why} Trying again in {}.", text::duration(*wait)),
            Self::AskingAgain(problem) => write!(out, "{problem}; asking again."),
            Self::CheckHandedBack { times, most } => {
                write!(out, "The check failed; handing it back ({times} of {most}).")
            }
            Self::AfterEditFailed { command } => {
                write!(out, "after_edit: `{command}` failed; the model has its output.")
            }
            Self::Compacted { from, to, steps } => {
                write!(out, "Compacted from about {from} to {to} tokens: {}.", text::list_some(steps, 5))
            }
            Self::CompactedEarlier => write!(out, "The context was compacted here."),
            Self::NothingToCompact => write!(out, "There is nothing to compact."),
            Self::TooBigToCover => write!(
                out,
                "This folder is too big to cover: what commands change in it is not recorded and cannot be \
                 reverted. Edits by the file tools still are."
            ),
            Self::BackgroundEnded { line, ending } => {
                write!(out, "The background command `{}` has ended. {ending}", text::one_line(line, 80))
            }
            Self::BackgroundNotRecorded(why) => {
                write!(out, "What a background command changed could not be recorded: {why}.")
            }
            Self::TakenBack(taken_back) => taken_back.fmt(out),
            Self::Draft(notice) => notice.fmt(out),
            Self::Reverted { names, portion: Some(portion), .. } => {
                write!(out, "Reverted {portion} of {}", names.join(", "))
            }
            Self::Reverted { names, is_undo, .. } => {
                let verb = if *is_undo { "Brought back the changes to" } else { "Reverted" };
                let unit = if names.iter().any(|name| name.ends_with('/')) { "path" } else { "file" };
                write!(out, "{verb} {}: {}", text::count(names.len(), unit), text::list_some(names, 20))
            }
            Self::RevertedUncertain(name) => write!(
                out,
                "Uncertain: {name}: it may hold work of your own. It is kept: undoing the revert brings it back"
            ),
            Self::LeftAlone { name, why } => write!(out, "Left alone: {name}: {why}"),
            Self::GrownTooBig => write!(
                out,
                "This folder has grown too big to cover whole: some new files are not recorded. The others still are."
            ),
            Self::AnotherBelay => write!(
                out,
                "Another Belay is open in this project. Each records its own changes, and a revert leaves alone \
                 what may be the other's."
            ),
            Self::NotTheAgents(names) => write!(
                out,
                "Left alone, because you or another program may have changed them: {}. Revert them by name if the \
                 agent did.",
                text::list_some(names, 20)
            ),
            Self::SetAside { name, place } => {
                write!(out, "What {name} held was too large to store. It is at {place} until the store is removed.")
            }
            Self::RevertNotKept(why) => {
                write!(out, "This revert could not be stored, so it may not be undoable: {why}")
            }
            Self::StoreGone => write!(
                out,
                "Earlier changes of this session cannot be shown or reverted: their store was deleted, or removed \
                 to stay within store_quota_mb."
            ),
            Self::NothingToTakeBack => write!(out, "Nothing to take back"),
            Self::NotRewound(names) => write!(out, "Not taken back: {}", text::list_some(names, 20)),
        }
    }
}

impl fmt::Display for ReplyProblem {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::CutOff => "The model's reply was cut off by its output limit",
            Self::Empty => "The model's reply was empty",
            Self::CallAsText => "The model wrote its call as text",
        })
    }
}

impl fmt::Display for CompactionStep {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::DroppedOldOutput => "dropped old tool output",
            Self::Summarised => "summarised the earlier work",
            Self::Outlined => "no summary could be had, so the earlier work was cut to an outline",
            Self::CutNewestOutput => "cut the newest output",
            Self::DroppedReplies => "dropped the replies, which did not fit",
        })
    }
}

impl fmt::Display for TakenBack {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let done = if self.restored_any { "took back" } else { "could not take back" };
        write!(out, "The sandbox {done} the change to {}: {}.", text::list_some(&self.names, 12), self.why)?;
        for (name, why) in &self.failures {
            write!(out, " {name} could not be restored: {why}.")?;
        }
        Ok(())
    }
}
