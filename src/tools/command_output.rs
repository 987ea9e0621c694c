use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use super::context::Context;
use super::plan::{Action, Plan, Remote};
use super::rejection::Rejection;
use super::tool::BuiltIn;
use super::window::{MOST_LINE_CHARS, USUAL_LINES, Window};
use crate::policy::{ShellState, Target, Typing};
use crate::process::{MOST_EXCERPT_BYTES, Output};
use crate::protocol::{Mark, Outcome, Risk};
use crate::sandbox::Grants;
use crate::text::{self, lines, routine};
use crate::view::{View, blocking};

const LAST_LINES: usize = 100;
const USUAL_WAIT_AFTER_INPUT: f64 = 5.0;
const MOST_WAIT: f64 = 86_400.0;
const TIME_TO_READ: Duration = Duration::from_secs(30);
/// A terminal drops the rest of a line that is longer than its buffer.
const MOST_LINE_BYTES: usize = 4000;
const MOST_INPUT_BYTES: usize = 64_000;

/// Read the output of a background or cut command, or stop it.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CommandOutput {
    id: String,
    /// First line; default: the end
    offset: Option<usize>,
    /// Keys for a tty command; \n is Enter
    input: Option<String>,
    /// Wait for its end, or its answer to input
    wait_s: Option<f64>,
    stop: Option<bool>,
}

/// One call's work, in the order in which it is done.
struct Reading {
    view: View,
    output: Arc<Output>,
    keys: Option<Keys>,
    wait: Duration,
    stops: bool,
    portion: Portion,
    notes: Vec<String>,
}

struct Keys {
    text: String,
    shell_afterwards: Option<ShellState>,
}

#[derive(Clone, Copy)]
enum Portion {
    From(usize),
    End,
    /// What the model has not been given yet.
    New,
}

impl BuiltIn for CommandOutput {
    const NAME: &str = "command_output";
    const MAIN_ARGUMENT: Option<&str> = Some("input");
    const WRITES: bool = false;

    fn plan(&mut self, context: &Context) -> Result<Plan, Rejection> {
        let view = context.view.clone();
        let output = view.outputs().find(&self.id).ok_or_else(|| {
            let known = text::list_some(view.outputs().ids(), 20);
            Rejection::invalid(format!("`id`: no output is kept for `{}`. Kept: [{known}].", text::clip(&self.id, 60)))
        })?;
        self.input.take_if(|input| input.is_empty());
        if self.input.is_some() {
            self.wait_s.get_or_insert(USUAL_WAIT_AFTER_INPUT);
        }
        let seconds = self.wait_s.unwrap_or(0.0);
        if !(0.0..=MOST_WAIT).contains(&seconds) {
            return Err(Rejection::invalid("`wait_s` must be from 0 to 86400."));
        }
        let stops = self.stop == Some(true);
        let portion = match self.offset {
            Some(offset) => Portion::From(offset),
            None if stops || self.wait_s.is_some() => Portion::New,
            None => Portion::End,
        };
        let wait = Duration::from_secs_f64(seconds);
        let reading = Reading { view, output, keys: None, wait, stops, portion, notes: Vec::new() };
        if let Some(input) = &self.input {
            return plan_typing(&self.id, input, reading, context);
        }
        let summary = format!("{}{}", if stops { "stop " } else { "" }, self.id);
        Ok(Plan::new(summary, Risk::Read, reading.into_action()))
    }
}

fn plan_typing(id: &str, input: &str, mut reading: Reading, context: &Context) -> Result<Plan, Rejection> {
    if let Some(ending) = reading.output.ending() {
        return Err(Rejection::invalid(format!("`input`: the command has ended. {}", ending.in_background())));
    }
    let terminal = reading.output.terminal().ok_or_else(|| {
        Rejection::invalid("`input`: the command has no terminal. Stop it, and run it again with `tty` true.")
    })?;
    if input.len() > MOST_INPUT_BYTES || input.split(['\n', '\r']).any(|line| line.len() > MOST_LINE_BYTES) {
        return Err(Rejection::invalid("`input` is over 64 kB, or has a line over 4 kB. Put it in a file."));
    }
    context.unmask("input", input, "")?;
    let (command, shell_afterwards) = terminal.shell().map(|shell| shell.read(input, context.workspace())).unzip();
    for name in command.iter().flat_map(|command| command.names()) {
        context.view.consider_secrets(name);
    }
    if command.as_ref().is_some_and(|command| command.wanted() != Grants::default()) {
        reading.notes.push("Typing opens no network, .git or outside path. For those, use run_command.".into());
    }
    if !input.contains(char::is_control) {
        reading.notes.push("The input had no newline, so Enter was not pressed.".into());
    }
    let typing = Typing {
        running: terminal.command.clone(),
        grants: terminal.grants(),
        is_outside_draft: context.view.is_draft() && !context.view.runs_background(id),
        command,
    };
    let running = text::clip(&context.redactor().mask(&typing.running.line), 80);
    reading.keys = Some(Keys { text: input.into(), shell_afterwards });
    let summary = format!("{id} ← {}", input.trim_end_matches(['\r', '\n']));
    let plan = Plan::new(summary, typing.risk(), reading.into_action());
    let plan = Plan { target: Target::Typing(Arc::new(typing)), ..plan };
    Ok(plan.checked(Mark::Passed.says(format!("types into {running}"))))
}

impl Reading {
    fn into_action(self) -> Action {
        let timeout = self.wait + TIME_TO_READ;
        let may_write = self.keys.is_some();
        Action::Remote(Remote { start: Box::new(|| Box::pin(self.run())), timeout, may_write })
    }

    async fn run(self) -> Outcome {
        let Self { view, output, keys, wait, stops, portion, notes } = self;
        let typed =
            keys.zip(output.terminal()).map(|(keys, terminal)| terminal.type_in(&keys.text, keys.shell_afterwards));
        let _ = tokio::time::timeout(wait, output.wait(typed, view.redactor())).await;
        if stops {
            output.stop();
        }
        let has_ended = stops || output.ending().is_some();
        if has_ended {
            output.ended().await;
        }
        // A call that is cancelled or runs out of time is dropped, and with it this guard.
        let cancel = CancellationToken::new();
        let _cancel_on_drop = cancel.clone().drop_guard();
        let kept = output.clone();
        let Some(mut outcome) = blocking(move || read(&view, &kept, portion, &cancel)).await else {
            return Outcome::not_run();
        };
        outcome.notes.extend(notes);
        if let Some(ending) = output.ending().filter(|_| has_ended) {
            outcome.notes.push(format!("The command has ended: {}", ending.in_background()));
            outcome.notes.extend(output.take_closing_notes().unwrap_or_else(|| output.take_notes()));
            return outcome;
        }
        outcome.notes.extend(output.take_notes());
        let advice = if matches!(portion, Portion::End) { " `wait_s` waits for it." } else { "" };
        Outcome { is_ongoing: true, ..outcome.note(format!("The command is still running.{advice}")) }
    }
}

/// It blocks. `None` if it was cancelled.
fn read(view: &View, output: &Output, portion: Portion, cancel: &CancellationToken) -> Option<Outcome> {
    if let Some(terminal) = output.terminal() {
        terminal.mark_read();
    }
    let raw = output.settled(view.redactor());
    // After the output is taken, because the command may have written a secret just before printing it.
    view.catch_up_now();
    let masked = view.redactor().mask_unless(&raw, &|| cancel.is_cancelled())?;
    let all = lines::split(&masked);
    Some(match portion {
        Portion::From(first) => Window::new(first, USUAL_LINES).over(&all),
        Portion::End => {
            output.advance_bookmark(&all);
            Window::new((all.len() + 1).saturating_sub(LAST_LINES), USUAL_LINES).over(&all)
        }
        Portion::New => new_lines(&all, output.advance_bookmark(&all)),
    })
}

/// As a terminal would show them, with no numbers. Of too many, the last.
fn new_lines(all: &[&str], first: usize) -> Outcome {
    if first == all.len() {
        return Outcome::output("").note("There is no new output.");
    }
    let way_to_rest = format!("`offset` {} reads all of the new output.", first + 1);
    if let Some(condensed) = routine::condense(&all[first..].concat(), MOST_EXCERPT_BYTES) {
        return Outcome::output(condensed).cut_short(way_to_rest);
    }
    let mut shown = Vec::new();
    let mut size = 0;
    for line in all[first..].iter().rev() {
        let (body, ending) = lines::part(line);
        let line = text::clip(body, MOST_LINE_CHARS) + ending;
        size += line.len();
        if size > MOST_EXCERPT_BYTES && !shown.is_empty() {
            break;
        }
        shown.push(line);
    }
    shown.reverse();
    let outcome = Outcome::output(shown.concat());
    if shown == all[first..] { outcome } else { outcome.cut_short(format!("This is only the end. {way_to_rest}")) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Settings;
    use crate::view::testing::Project;

    #[test]
    fn a_cancelled_reading_gives_nothing() {
        let project = Project::new(Settings::default(), "");
        let output = Output::default();
        output.push(b"a line\n");
        let cancel = CancellationToken::new();
        assert!(read(&project.view, &output, Portion::End, &cancel).unwrap().output.contains("a line"));
        cancel.cancel();
        assert!(read(&project.view, &output, Portion::End, &cancel).is_none());
    }

    #[test]
    fn of_much_new_output_the_end_is_given_with_the_way_to_the_rest() {
        let text: String = (1..=9000).map(|number| format!("row {number}\n")).collect();
        let outcome = new_lines(&lines::split(&text), 10);
        assert!(outcome.output.ends_with("row 9000\n") && outcome.output.len() <= MOST_EXCERPT_BYTES);
        assert!(outcome.notes[0].contains("`offset` 11"));
    }
}
