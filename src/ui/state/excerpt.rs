//! What the conversation shows under a call.

use super::calls::{ASK_USER, Call};
use crate::protocol::{Decider, Effects, Origin, Status};
use crate::text::{self, routine};

const LAST_LINES: usize = 4;
/// A failure is read for its reason, which takes more than a summary.
const LAST_LINES_OF_FAILURE: usize = 8;
/// More than a row of any screen.
const MOST_LINE_CHARS: usize = 400;
/// What these return is for the model to read, and says nothing of how the work goes.
const QUIET_TOOLS: [&str; 8] =
    ["read_file", "list_files", "search", "web_fetch", "edit_file", "write_file", "move_file", "delete_file"];

#[derive(Default)]
pub struct Excerpt {
    pub output: String,
    /// The output is that of the user's own command, of which every line is shown in full.
    pub is_whole: bool,
    pub has_more_above: bool,
    /// Why it did not succeed, where no exit status says so, or what is missing from the whole output.
    pub note: Option<String>,
}

impl Excerpt {
    pub fn of(call: &Call) -> Self {
        let view = &call.view;
        let outcome = match view.question().map(|question| &question.effects) {
            Some(Effects::Previewed { outcome, .. }) => Some(outcome),
            _ => view.outcome(),
        };
        let output = match outcome {
            Some(outcome) if call.background.is_none() || call.output.is_empty() => &outcome.output,
            _ => &call.output,
        };
        let failure = outcome.filter(|outcome| outcome.status != Status::Ok);
        // That the user has stopped or denied it is no news to them.
        let unexplained = failure.filter(|outcome| outcome.exit_code.is_none() && outcome.status != Status::Cancelled);
        let is_users_denial = view.decided_by == Some(Decider::User);
        let note = unexplained
            .filter(|outcome| outcome.status != Status::Denied || !is_users_denial)
            .and_then(|outcome| outcome.notes.first().cloned());
        // A resumed session tells the user's own commands from checks only by their name.
        if view.origin == Origin::UserCommand && view.tool == "shell" {
            let is_cut = outcome.is_some_and(|outcome| outcome.kept_as.is_some());
            let note = note.or_else(|| is_cut.then(|| "Its middle is cut here. Calls has all of it.".into()));
            return Self { output: output.trim_end().into(), is_whole: true, has_more_above: false, note };
        }
        if let Some(answered) = outcome.filter(|outcome| view.tool == ASK_USER && outcome.status == Status::Ok)
            && answered.output.is_empty()
        {
            return Self { note: answered.notes.first().cloned(), ..Self::default() };
        }
        if QUIET_TOOLS.contains(&view.tool.as_str()) {
            return Self { note, ..Self::default() };
        }
        let most = if failure.is_some() { LAST_LINES_OF_FAILURE } else { LAST_LINES };
        let mut lines = output.lines().rev().filter(|line| !line.trim().is_empty());
        let mut last: Vec<_> = lines.by_ref().take(most).map(|line| text::clip(line, MOST_LINE_CHARS)).collect();
        let mut has_more_above = lines.next().is_some();
        // Dots say that tests are running, and nothing once a verdict has followed them.
        if let Some(dots @ 1..) = last.iter().position(|line| routine::is_dots(line.trim())) {
            last.truncate(dots);
            has_more_above = true;
        }
        last.reverse();
        Self { output: last.join("\n"), is_whole: false, has_more_above, note }
    }
}
