//! How a task ended, written by the harness from what really ran.

use std::collections::HashMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::draft::DraftState;
use super::meter::Meter;
use super::notice::Tone;
use crate::change;
use crate::redact::Redactor;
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
#[serde(default)]
pub struct Report {
    pub changed: Vec<Changed>,
    pub checks: Vec<CheckRun>,
    pub verified: bool,
    /// `--check` failed to the end.
    pub check_failed: bool,
    pub warnings: Vec<String>,
    /// Calls that were denied or cut short.
    pub undone: Vec<String>,
    pub used: Meter,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub draft: Option<DraftState>,
    /// By number. The rest of the report is on the one that ranks first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub attempts: Vec<Attempt>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Attempt {
    pub number: u32,
    /// The best has 1.
    pub rank: u32,
    pub model: String,
    pub reason: Reason,
    pub verified: bool,
    /// It changed, removed or skipped assertions, or deleted a test file.
    pub weakened_tests: bool,
    pub changed: Vec<Changed>,
    pub lines_added: usize,
    pub lines_removed: usize,
    pub checks: Vec<CheckRun>,
    pub warnings: Vec<String>,
    pub used: Meter,
}

impl Attempt {
    /// What its checks and its end say of it.
    pub fn verdict(&self) -> (Tone, &'static str) {
        let has_failed = self.checks.last().is_some_and(|check| check.status == CheckStatus::Failed);
        match self.reason {
            _ if self.weakened_tests => (Tone::Warning, "weakened a test"),
            Reason::Answer if self.verified => (Tone::Good, "verified"),
            Reason::Answer if has_failed => (Tone::Error, "check failed"),
            Reason::Answer if self.checks.is_empty() => (Tone::Info, "no check ran"),
            Reason::Answer => (Tone::Warning, "not verified"),
            Reason::Cancelled => (Tone::Warning, "stopped"),
            Reason::Budget => (Tone::Warning, "out of budget"),
            Reason::Loop | Reason::Error => (Tone::Error, "failed"),
        }
    }

    pub fn line(&self) -> (Tone, String) {
        let Self { number, model, lines_added, lines_removed, used, .. } = self;
        let (tone, verdict) = self.verdict();
        let files = count(self.changed.len(), "file");
        let cost = used.cost.map_or_else(|| count(used.tokens.used as usize, "token"), text::dollars);
        let best = if self.rank == 1 { " (best)" } else { "" };
        (tone, format!("Attempt {number}{best}: {verdict}, {files}, +{lines_added} −{lines_removed}, {cost}, {model}"))
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Changed {
    pub path: String,
    pub status: change::Status,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CheckRun {
    pub command: String,
    pub status: CheckStatus,
    pub exit_code: Option<i32>,
    pub duration_ms: u64,
    /// As the runner printed them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tests: Option<TestCounts>,
    /// Why its exit status is no evidence, in words that follow the command.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    /// It failed, and that stands no more, as after a pass that is at least as broad.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub cleared: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TestCounts {
    pub passed: u32,
    pub failed: u32,
    pub skipped: u32,
}

impl TestCounts {
    pub fn plus(self, other: Self) -> Self {
        Self {
            passed: self.passed.saturating_add(other.passed),
            failed: self.failed.saturating_add(other.failed),
            skipped: self.skipped.saturating_add(other.skipped),
        }
    }
}

impl fmt::Display for TestCounts {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{} passed", self.passed)?;
        if self.failed > 0 {
            write!(formatter, ", {} failed", self.failed)?;
        }
        if self.skipped > 0 {
            write!(formatter, ", {} skipped", self.skipped)?;
        }
        Ok(())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum CheckStatus {
    Passed,
    Failed,
    /// It passed, and then a file changed.
    Stale,
    Unknown,
}

/// What the checks so far say of the files as they are now.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Standing {
    #[default]
    Unchecked,
    Verified,
    Stale,
    Failing,
}

impl CheckRun {
    pub fn line(&self) -> (Tone, String) {
        let (tone, verdict) = match self.status {
            CheckStatus::Passed => (Tone::Good, "passed"),
            CheckStatus::Failed => (Tone::Error, "failed"),
            CheckStatus::Stale => (Tone::Warning, "is stale: it passed before a later change"),
            CheckStatus::Unknown => (Tone::Warning, self.note.as_deref().unwrap_or("has an unknown result")),
        };
        let exit = self.exit_code.map_or(String::new(), |code| format!("exit {code}, "));
        let took = text::duration(std::time::Duration::from_millis(self.duration_ms));
        let tests = self.tests.map_or(String::new(), |tests| format!("{tests}; "));
        (tone, format!("{} {verdict} ({tests}{exit}{took})", text::one_line(&self.command, 80)))
    }
}

impl End {
    /// Whether a draft is pending that the task has seen through, and that is verified.
    pub fn is_fit_to_apply(&self) -> bool {
        let Report { draft, verified, check_failed, .. } = &self.report;
        self.reason == Reason::Answer && *draft == Some(DraftState::Pending) && *verified && !check_failed
    }

    pub fn mask(&mut self, redactor: &Redactor) {
        let Report { checks, warnings, undone, .. } = &mut self.report;
        // Those of an attempt come from its own end, which is masked already.
        let commands = checks.iter_mut().map(|check| &mut check.command);
        for text in commands.chain(warnings).chain(undone).chain([&mut self.text]) {
            redactor.mask_in_place(text);
        }
    }

    /// The report in words, for every front end.
    pub fn lines(&self) -> Vec<(Tone, String)> {
        let Report { changed, checks, verified, warnings, undone, used, draft, .. } = &self.report;
        let mut lines = match self.reason {
            Reason::Answer => Vec::new(),
            Reason::Error => vec![(Tone::Error, self.text.clone())],
            _ => vec![(Tone::Warning, self.text.clone())],
        };
        for attempt in &self.report.attempts {
            lines.push(attempt.line());
            // Those of the best follow as the report's own.
            let own = attempt.warnings.iter().filter(|_| attempt.rank > 1);
            lines.extend(own.map(|warning| (Tone::Warning, format!("In attempt {}: {warning}", attempt.number))));
        }
        lines.extend(warnings.iter().map(|warning| (Tone::Warning, warning.clone())));
        let files = text::list_some(changed.iter().map(|each| format!("{} {}", each.status.letter(), each.path)), 12);
        let place = if *draft == Some(DraftState::Pending) { " in the draft" } else { "" };
        lines.push(match changed.len() {
            0 => (Tone::Info, "No file changed".into()),
            number => (Tone::Info, format!("{} changed{place}: {files}", count(number, "file"))),
        });
        let newest: HashMap<_, _> = checks.iter().enumerate().map(|(at, check)| (&check.command, at)).collect();
        let is_newest = |at: &usize| newest[&checks[*at].command] == *at;
        lines.extend((0..checks.len()).filter(is_newest).map(|at| match checks[at].line() {
            // An older journal does not say which are cleared.
            (Tone::Error, line) if *verified || checks[at].cleared => (Tone::Info, format!("Earlier, {line}")),
            line => line,
        }));
        match (verified, changed.is_empty()) {
            (true, false) => lines.push((Tone::Good, "Verified after the last change".into())),
            (false, false) => lines.push(if checks.is_empty() {
                (Tone::Info, "No check ran".into())
            } else {
                (Tone::Warning, "Not verified".into())
            }),
            (_, true) => {}
        }
        lines.extend(undone.iter().map(|call| (Tone::Info, format!("Not done: {call}"))));
        let spent = [(used.turns, "turn"), (used.calls, "call"), (used.tokens, "token")];
        let spent = spent.map(|(gauge, noun)| count(gauge.used as usize, noun)).join(", ");
        let cost = used.cost.map_or(String::new(), |cost| format!("{}, ", text::dollars(cost)));
        lines.push((Tone::Info, format!("Used {spent}, {cost}{}", text::duration(used.time))));
        lines
    }
}
