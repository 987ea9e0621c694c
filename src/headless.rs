//! `belay run`: one task, with nobody to ask.

use std::collections::{HashMap, VecDeque};
use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;

use serde_json::{Value, json};

use crate::protocol::{
    Activity, AgentId, AgentInfo, CallState, CallView, Command, Decision, DraftState, End, Event, Link, Origin,
    PlanCommand, Reason, Status, Tone,
};
use crate::signals::Signals;
use crate::text::visible::visible;
use crate::text::{self, clip};

const EVENTS_VERSION: u32 = 1;

pub async fn run(mut link: Link, task: String, json: bool, is_unconfined: bool) -> anyhow::Result<ExitCode> {
    let mut signals = Signals::listen()?;
    let send = |command| _ = link.commands.send(command);
    let mut printer =
        Printer { json, is_unconfined, open_calls: HashMap::new(), background: Vec::new(), introduced: false };
    let mut lost_output = None;
    send(first_command(task));
    loop {
        let envelope = tokio::select! {
            event = link.events.recv() => event.ok_or_else(|| anyhow::anyhow!("the session ended without a result"))?,
            () = signals.next() => {
                send(Command::Cancel);
                continue;
            }
        };
        let agent = envelope.agent();
        let event = envelope.into_event();
        match &event {
            Event::Activity(Activity::BudgetReached(_)) => send(Command::Cancel),
            Event::Call(view) => {
                if let Some(question) = view.waiting_question() {
                    send(Command::Decide(question.id, Decision::Unattended));
                }
            }
            _ => {}
        }
        if let Err(error) = printer.print(agent, &event) {
            send(Command::Cancel);
            lost_output = Some(error);
        }
        if let Event::End(end) = event {
            return match lost_output {
                // A reader that has had enough, such as `head`, does not make a finished task a failure.
                Some(error) if error.kind() != io::ErrorKind::BrokenPipe || end.reason == Reason::Cancelled => {
                    Err(anyhow::anyhow!("cannot write to standard output: {error}. The session is kept."))
                }
                _ => Ok(exit_code(&end).into()),
            };
        }
    }
}

/// After `/plan`, the answer is the plan, and nothing is changed.
fn first_command(task: String) -> Command {
    match task.trim().split_once(char::is_whitespace) {
        Some(("/plan", rest)) => Command::Plan(PlanCommand::Start(rest.trim().into())),
        _ => Command::Say(task),
    }
}

fn exit_code(end: &End) -> u8 {
    match end.reason {
        Reason::Answer if end.report.check_failed => 4,
        Reason::Answer => 0,
        Reason::Error => 1,
        Reason::Budget | Reason::Loop => 3,
        Reason::Cancelled => 130,
    }
}

/// Progress is a courtesy: nobody listening to it is no reason to stop.
fn tell(line: &str) {
    let _ = io::stderr().write_all(format!("{}\n", visible(line)).as_bytes());
}

fn tell_note(tone: Tone, text: &str) {
    tell(&format!("{} {text}", tone.symbol()));
}

fn tell_question(view: &CallView) {
    if let Some(question) = view.waiting_question() {
        let name = format!("{} {}", view.agent.label(&view.tool), text::one_line(&view.summary, 200));
        tell_note(Tone::Warning, &format!("{name} needs approval: {}. To allow it: {}", question.why, question.flags));
    }
}

struct OpenCall {
    view: CallView,
    announced: bool,
}

struct Printer {
    json: bool,
    is_unconfined: bool,
    /// Each agent's in the listed order, which is the order in which their results are printed.
    open_calls: HashMap<AgentId, VecDeque<OpenCall>>,
    /// The calls whose commands still run.
    background: Vec<CallView>,
    introduced: bool,
}

impl Printer {
    fn event(&self, event: &Value) -> io::Result<()> {
        if self.json { io::stdout().write_all(format!("{event}\n").as_bytes()) } else { Ok(()) }
    }

    fn event_of(&self, agent: AgentId, mut event: Value) -> io::Result<()> {
        if !agent.is_main() {
            event["agent"] = agent.to_string().into();
        }
        self.event(&event)
    }

    fn print(&mut self, agent: AgentId, event: &Event) -> io::Result<()> {
        match event {
            Event::Session(session) if !std::mem::replace(&mut self.introduced, true) => self.event(&json!({
                "type": "session", "version": EVENTS_VERSION, "id": session.id, "model": session.model, "sandbox": session.sandbox,
            })),
            Event::Call(view) if view.origin == Origin::Model => self.call(view),
            Event::Call(view) if view.origin == Origin::Connection => self.connection(view),
            Event::Notice(notice) => self.note(notice.tone(), &agent.label(notice)),
            Event::Agent(info) => self.agent(info),
            Event::Background { id, ended } => {
                self.background.retain(|view| view.id != *id);
                let started = self.open_calls.values().flatten().find(|open| open.view.id == *id && ended.is_none());
                self.background.extend(started.map(|open| open.view.clone()));
                Ok(())
            }
            Event::End(end) => self.tell_of_background().and(self.end(end)),
            _ => Ok(()),
        }
    }

    fn note(&self, tone: Tone, text: &str) -> io::Result<()> {
        tell_note(tone, text);
        self.event(&json!({"type": "note", "tone": tone, "text": text}))
    }

    fn agent(&self, info: &AgentInfo) -> io::Result<()> {
        let mut event = json!({"type": "agent", "call": info.call, "kind": info.kind, "model": info.model});
        match &info.end {
            Some(end) => event["end"] = json!(end),
            None if !self.json => tell_note(Tone::Info, &format!("{} starts, with {}", info.id, info.model)),
            None => {}
        }
        self.event_of(info.id, event)
    }

    fn tell_of_background(&self) -> io::Result<()> {
        for view in &self.background {
            let has_terminal = view.validated.as_ref().is_some_and(|validated| validated.arguments["tty"] == true);
            let (tone, fate) = match self.is_unconfined && !has_terminal {
                true => (Tone::Info, "is left running"),
                false => (Tone::Warning, "is still running, and is ended with this run"),
            };
            let line = text::one_line(&view.summary, 80);
            self.note(tone, &format!("The background command `{line}` {fate}."))?;
        }
        Ok(())
    }

    fn connection(&self, view: &CallView) -> io::Result<()> {
        tell_question(view);
        let (Some(outcome), Some(validated)) = (view.outcome(), &view.validated) else { return Ok(()) };
        let by = view.decider_name();
        if !self.json {
            tell(&format!("{} {} {} · {by}", outcome.status.symbol(), view.agent.label(&view.tool), view.summary));
        }
        let call = &validated.arguments["call"];
        self.event_of(
            view.agent,
            json!({"type": "connection", "call": call, "to": view.summary, "status": outcome.status, "decided_by": by}),
        )
    }

    fn call(&mut self, view: &CallView) -> io::Result<()> {
        tell_question(view);
        let mut open_calls = self.open_calls.remove(&view.agent).unwrap_or_default();
        match open_calls.iter_mut().find(|open| open.view.id == view.id) {
            Some(open) => open.view = view.clone(),
            None => open_calls.push_back(OpenCall { view: view.clone(), announced: false }),
        }
        let printed = self.print_in_order(&mut open_calls);
        self.open_calls.insert(view.agent, open_calls);
        printed
    }

    fn print_in_order(&self, open_calls: &mut VecDeque<OpenCall>) -> io::Result<()> {
        while let Some(OpenCall { view, announced }) = open_calls.pop_front() {
            let CallView { id, tool, validated, .. } = &view;
            if let (Some(validated), false) = (validated, announced) {
                self.event_of(view.agent, json!({"type": "call", "id": id, "tool": tool, "arguments": validated.arguments, "risk": validated.risk}))?;
            }
            let CallState::Done(outcome, took) = &view.state else {
                open_calls.push_front(OpenCall { announced: validated.is_some(), view });
                break;
            };
            self.event_of(view.agent, json!({"type": "result", "id": id, "tool": tool, "status": outcome.status, "duration_ms": took.as_millis() as u64}))?;
            if !self.json {
                let summary = text::one_line(&view.summary, 100);
                let problem = outcome.notes.first().filter(|_| outcome.status != Status::Ok);
                let ending =
                    problem.map_or(text::duration(*took), |note| clip(note.lines().next().unwrap_or_default(), 200));
                tell(&format!("{} {} {summary} · {ending}", outcome.status.symbol(), view.agent.label(tool)));
            }
        }
        Ok(())
    }

    fn end(&self, end: &End) -> io::Result<()> {
        let printed = if self.json {
            self.event(&json!({"type": "end", "reason": end.reason, "text": end.text, "report": end.report}))
        } else if end.reason == Reason::Answer {
            let answer = end.text.trim_end();
            writeln!(io::stdout(), "{}", if io::stdout().is_terminal() { visible(answer) } else { answer.into() })
        } else {
            Ok(())
        };
        end.lines().iter().for_each(|(tone, line)| tell_note(*tone, line));
        if end.report.draft == Some(DraftState::Pending) {
            tell_note(
                Tone::Info,
                "The draft is pending: `belay diff` shows it; `belay apply` or `belay discard` ends it",
            );
        }
        if !end.report.attempts.is_empty() && end.report.draft != Some(DraftState::Applied) {
            tell_note(Tone::Info, "`belay diff` and `belay apply` take `--attempt N` for another than the best");
        }
        printed
    }
}
