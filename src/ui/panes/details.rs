//! All there is to know about one call: first its arguments, then what is out of the ordinary, then its output.

use ratatui::style::Style;
use ratatui::text::Span;
use serde_json::Value;

use super::entries;
use crate::protocol::{
    CallState, CallView, Check, Diff, Effects, Ending, Mark, Outcome, Question, Reason, Risk, Status,
};
use crate::text;
use crate::ui::paint::{self, Row, span};
use crate::ui::state::{Background, Branch, Call, CallLabel, CallLog, Phase};
use crate::ui::{labels, theme};

/// The diff shows these better, and in full.
const SHOWN_BY_DIFF: [&str; 4] = ["old_text", "new_text", "edits", "content"];
/// Of arguments that were turned down; those that may be approved are never cut.
const MOST_SENT_CHARS: usize = 4000;

#[derive(Default)]
pub struct Details {
    pub facts: Vec<Row>,
    pub output: Vec<Row>,
}

impl Details {
    /// `is_brief` leaves out what the conversation shows, or is of interest only to someone who looks for it.
    pub fn of(call: &Call, log: &CallLog, width: usize, is_brief: bool) -> Self {
        let view = &call.view;
        if let Some(question) = view.question()
            && let Some(writer) = log.branch_under(view)
        {
            return Self::of_work(view, question, writer, width);
        }
        let mut facts = Facts { view, width, rows: vec![heading(view, width)] };
        facts.add_arguments();
        let mut output = call.output.as_str();
        match &view.state {
            CallState::Asking(question) => {
                facts.add_question(question);
                if let Effects::Previewed { outcome, .. } = &question.effects {
                    output = &outcome.output;
                }
            }
            CallState::Done(..) if call.background.is_some() => facts.add_background(call),
            CallState::Done(outcome, _) => {
                facts.add_notes(outcome);
                output = &outcome.output;
            }
            CallState::WaitsFor(other) => facts.add_note("·", &format!("waits for {other}"), theme::DIM),
            CallState::Proposed | CallState::Running => {}
        }
        facts.add_checks();
        facts.add_routine(is_brief);
        let is_watched = call.background == Some(Background::Running);
        Self {
            facts: facts.rows,
            output: if is_brief && !is_watched { Vec::new() } else { output_rows(output, width) },
        }
    }

    /// A writer's work. Its task has been carried out, so what counts is the report on it.
    fn of_work(view: &CallView, question: &Question, writer: &Branch, width: usize) -> Self {
        let title = [
            span(format!("{}'s work", writer.info.id), theme::BOLD),
            span(" · ", theme::DIM),
            span(CallLabel::of(view).summary, theme::PLAIN),
        ];
        let mut facts = Facts { view, width, rows: vec![paint::clip(&title, width)] };
        facts.add_question(question);
        facts.add_checks();
        facts.rows.extend(report_rows(writer, width));
        Self { facts: facts.rows, output: Vec::new() }
    }

    pub fn of_branch(branch: &Branch, log: &CallLog, width: usize, is_brief: bool) -> Self {
        let Branch { info, used, .. } = branch;
        let access = if info.writes { "writes on a fork" } else { "only reads" };
        let title = [
            span(info.id.to_string(), theme::BOLD),
            span(format!(" · {access} · "), theme::DIM),
            labels::agent_state(branch, log),
        ];
        let mut facts = vec![paint::clip(&title, width)];
        let spent =
            [(used.turns, "turn"), (used.calls, "call")].map(|(each, noun)| text::count(each.used as usize, noun));
        let fields = [
            ("kind", info.kind.clone()),
            ("model", Some(info.model.clone())),
            ("used", branch.is_working().then(|| format!("{}, {}", spent.join(", "), labels::cost(used)))),
            ("task", Some(info.prompt.clone()).filter(|_| !is_brief)),
        ];
        let fields = fields.into_iter().filter_map(|(name, text)| Some(argument(name, &text?.into(), width)));
        facts.extend(paint::flow(fields, &"   ".into(), width));
        facts.extend(report_rows(branch, width));
        let answer = branch.end().filter(|end| end.reason == Reason::Answer && !is_brief);
        Self { facts, output: answer.map(|end| output_rows(&end.text, width)).unwrap_or_default() }
    }

    /// For calls that are answered together. Where the diff shows all of a call, one row does for it.
    pub fn of_several<'a>(calls: impl Iterator<Item = &'a Call>, log: &CallLog, width: usize) -> Self {
        let mut rows = Vec::new();
        for call in calls {
            let view = &call.view;
            if rows.is_empty() && !view.agent.is_main() {
                rows.push(paint::clip(&[asker(view)], width));
            }
            let is_plain = risk(view) == Some(Risk::Write) && view.checks.iter().all(|check| is_routine(view, check));
            if let Some(foreseen) = view.foreseen.as_ref().filter(|_| view.question().is_none()) {
                let mut label = CallLabel::of(view);
                label.phase = Phase::Asking;
                let counts = foreseen.proposal.iter().filter_map(Diff::line_counts);
                label.line_counts = counts.reduce(|sum, more| (sum.0 + more.0, sum.1 + more.1));
                rows.push(paint::spread(&labels::call(&label), &labels::result(&label), width));
            } else if is_plain && view.question().is_some_and(Question::is_about_edit) {
                let label = CallLabel::of(view);
                rows.push(paint::spread(&labels::call(&label), &labels::result(&label), width));
            } else {
                let details = Self::of(call, log, width, false);
                rows.extend(details.facts);
                rows.extend(details.output);
            }
        }
        Self { facts: rows, output: Vec::new() }
    }

    pub fn height(&self) -> usize {
        self.facts.len() + self.output.len()
    }
}

struct Facts<'a> {
    view: &'a CallView,
    width: usize,
    rows: Vec<Row>,
}

impl<'a> Facts<'a> {
    fn add_note(&mut self, symbol: &str, text: &str, style: Style) {
        self.rows.extend(paint::hang(span(format!("{symbol} "), style), text, style, self.width));
    }

    /// Those that the diff does not show.
    fn arguments(&self) -> impl Iterator<Item = (&'a String, &'a Value)> + use<'a> {
        let view = self.view;
        let fields = view.validated.iter().filter_map(|validated| validated.arguments.as_object()).flatten();
        fields.filter(|(name, _)| view.line_counts.is_none() || !SHOWN_BY_DIFF.contains(&name.as_str()))
    }

    fn add_arguments(&mut self) {
        let Self { view, width, .. } = *self;
        if view.validated.is_none() {
            return self.rows.extend(argument("sent", &text::clip(&view.sent, MOST_SENT_CHARS).into(), width));
        }
        let telling = self.arguments().filter(|(name, value)| !is_default(view, name, value));
        self.rows.extend(paint::flow(telling.map(|(name, value)| argument(name, value, width)), &"   ".into(), width));
        if view.tool == "run_tests" {
            self.rows.extend(argument("runs", &view.summary.as_str().into(), width));
        }
    }

    fn add_question(&mut self, question: &Question) {
        if let Some(complaint) = &question.complaint {
            self.add_note("✗", complaint, theme::ERROR);
        }
        match &question.effects {
            Effects::Previewing => self.add_note("▶", "previewing, over an overlay", theme::ACCENT),
            Effects::Stale(why) => self.add_note("✗", &format!("out of date: {why}"), theme::ERROR),
            Effects::Previewed { outcome, doubt } => {
                let words = if question.proposal.is_empty() {
                    "it changes no file of yours"
                } else {
                    "approving applies exactly this diff"
                };
                self.add_note("◆", &format!("previewed: {words}"), theme::WARNING);
                if let Some(doubt) = doubt {
                    self.add_note("!", doubt, theme::WARNING);
                }
                self.add_notes(outcome);
            }
            Effects::Unknown(why) => {
                self.add_note("asks:", &question.why, theme::WARNING);
                self.add_note("!", &format!("effects unknown: {why}"), theme::WARNING);
            }
            Effects::Evident | Effects::Unseen => self.add_note("asks:", &question.why, theme::WARNING),
        }
    }

    fn add_background(&mut self, call: &Call) {
        if let Some(Background::Ended(how)) = &call.background {
            return self.add_note("▪", &how.in_background(), theme::HARNESS);
        }
        self.add_note("▪", "Running in the background.", theme::HARNESS);
        for served in &call.served {
            let (symbol, style) = if served.problem.is_some() { ("!", theme::WARNING) } else { ("▶", theme::ACCENT) };
            self.add_note(symbol, &served.to_string(), style);
        }
    }

    fn add_notes(&mut self, outcome: &Outcome) {
        let style = if outcome.status == Status::Ok { theme::HARNESS } else { theme::of_status(outcome.status) };
        let success = Ending::Exited(0).to_string();
        for note in outcome.notes.iter().filter(|note| **note != success) {
            self.add_note("▪", note, style);
        }
    }

    /// Those that are not routine. Why it would ask is beside the point once it has been previewed or has run.
    fn add_checks(&mut self) {
        let Self { view, width, .. } = *self;
        let why = view.question().filter(|question| !question.effects.involves_preview()).map(|question| &question.why);
        let bare = |text: &str| text.replace(['`', ':'], "");
        let adds_to_why = |check: &Check| why.is_some_and(|why| !bare(why).contains(&bare(&check.text)));
        let is_telling = |check: &&Check| !is_routine(view, check) && (check.mark != Mark::Asks || adds_to_why(check));
        let rows = |check: &Check| {
            let symbol = span(format!("{} ", check.mark.symbol()), theme::of_mark(check.mark));
            paint::hang(symbol, &check.text, theme::PLAIN, width)
        };
        self.rows.extend(paint::flow(view.checks.iter().filter(is_telling).map(rows), &"   ".into(), width));
    }

    /// The passed checks and the defaults, in one quiet line.
    fn add_routine(&mut self, is_brief: bool) {
        let view = self.view;
        let passed: Vec<_> =
            view.checks.iter().filter(|check| is_routine(view, check)).map(|check| &*check.text).collect();
        let defaults = self.arguments().filter(|(name, value)| is_default(view, name, value));
        let defaults: Vec<_> = defaults.map(|(name, value)| format!("{name} {value}")).collect();
        let mut parts = vec![passed.join(", "), defaults.join(", ")];
        if let Some(by) = view.decided_by.as_ref().filter(|_| view.outcome().is_some() && !is_brief) {
            parts.push(format!("decided by {by}; id {}", view.id));
        }
        parts.retain(|part| !part.is_empty());
        let symbol = if passed.is_empty() { "·" } else { "✓" };
        let line = parts.join(" · ");
        match (line.is_empty(), is_brief) {
            (true, _) => {}
            (false, true) => self.rows.push(paint::clip(&[span(format!("{symbol} {line}"), theme::DIM)], self.width)),
            (false, false) => self.add_note(symbol, &line, theme::DIM),
        }
    }
}

fn risk(view: &CallView) -> Option<Risk> {
    view.validated.as_ref().map(|validated| validated.risk)
}

/// Nothing about a consequential call is routine: its rules are what there is to read.
fn is_routine(view: &CallView, check: &Check) -> bool {
    check.mark == Mark::Passed && risk(view) != Some(Risk::Consequential)
}

/// A switch that is off, or the time limit.
fn is_default(view: &CallView, name: &str, value: &Value) -> bool {
    let is_time_limit = name == "timeout_s" && value.is_number();
    is_time_limit || (*value == false && (risk(view) != Some(Risk::Consequential) || view.tool == "run_command"))
}

fn report_rows(branch: &Branch, width: usize) -> Vec<Row> {
    branch.end().map(|end| entries::report_rows(&end.lines(), width)).unwrap_or_default()
}

fn asker(view: &CallView) -> Span<'static> {
    span(format!("{} asks", view.agent), theme::WARNING.patch(theme::BOLD))
}

fn heading(view: &CallView, width: usize) -> Row {
    let mut spans = match view.question() {
        _ if view.agent.is_main() => Vec::new(),
        Some(_) => vec![asker(view), span(" · ", theme::DIM)],
        None => vec![span(format!("{} · ", view.agent), theme::DIM)],
    };
    spans.push(span(&view.tool, theme::BOLD));
    if let Some(risk) = risk(view) {
        let style = if risk == Risk::Consequential { theme::ERROR.patch(theme::BOLD) } else { theme::DIM };
        spans.extend([span(" · ", theme::DIM), span(risk.name(), style)]);
    }
    if let CallState::Done(outcome, took) = &view.state {
        spans.extend([span(" · ", theme::DIM), span(outcome.status.name(), theme::of_status(outcome.status))]);
        spans.push(span(format!(" · {}", text::duration(*took)), theme::DIM));
    }
    paint::clip(&spans, width)
}

fn argument(name: &str, value: &Value, width: usize) -> Vec<Row> {
    let label = span(format!("{name} "), theme::DIM);
    let text = value.as_str().map_or_else(|| value.to_string(), String::from);
    let one_line = [label.clone(), span(&text, theme::ACCENT)];
    if !text.contains('\n') && paint::width_of(&one_line) <= width {
        return vec![paint::clip(&one_line, width)];
    }
    let first = [Span::raw("  ")];
    // No gap of its own, so that `↪ /` and `↪/` show whether the command has a space there.
    let rest = [span("↪", theme::DIM)];
    if let Some(items) = value.as_array().filter(|items| items.iter().all(Value::is_string)) {
        let item_rows =
            |item: &Value| paint::wrap_exactly(&[span(item.to_string(), theme::ACCENT)], width, &first, &rest);
        return std::iter::once(paint::clip(&[label], width)).chain(items.iter().flat_map(item_rows)).collect();
    }
    let lines = text
        .split('\n')
        .flat_map(|line| paint::wrap_exactly(&[Span::styled(line, theme::ACCENT)], width, &first, &rest));
    std::iter::once(paint::clip(&[label], width)).chain(lines).collect()
}

fn output_rows(output: &str, width: usize) -> Vec<Row> {
    let bar = [labels::output_bar()];
    let rows = |line: &str| {
        let is_long_rule = line.starts_with("====") && line.chars().count() >= width;
        let line = if is_long_rule { entries::with_short_rules(line) } else { line.into() };
        paint::wrap_exactly(&[Span::raw(line)], width, &bar, &bar)
    };
    output.trim_end().lines().flat_map(rows).collect()
}
