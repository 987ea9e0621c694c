//! The commands that are typed in the composer.

use clap::ValueEnum;

use super::app::{App, Effect};
use super::keymap::Action;
use super::layout::Focus;
use super::overlay::{Choice, Overlay};
use crate::protocol::{Command, Mode, Opening, Scope, Tone};
use crate::text;

pub const COMMANDS: &[(&str, &str)] = &[
    ("diff", "Browse and revert the changes"),
    ("rewind", "Go back to before an earlier message: files, conversation or both"),
    ("mode", "Switch to ask, auto or read-only"),
    ("model", "Switch to another model: pick one, or name it"),
    ("new", "Start a new session"),
    ("resume", "Pick an earlier session, or name it"),
    ("fork", "Go on in a copy of this session"),
    ("export", "Write the session to a Markdown file"),
    ("compact", "Summarise the conversation now; further words say what to keep"),
    ("context", "Show what fills the model's window"),
    ("rules", "List the rules, and remove one"),
    ("mcp", "Show each MCP server's state"),
    ("find", "Search the conversation"),
    ("copy", "Copy the newest answer; `/copy code` copies its code block"),
    ("mouse", "Turn the mouse off, to select text, or on again"),
    ("help", "Show the keys and commands"),
    ("quit", "Leave Belay"),
];

/// The name and the rest of a command. A path such as `/etc/hosts` is no command.
pub fn parse(text: &str) -> Option<(&str, &str)> {
    let line = text.trim().strip_prefix('/')?;
    let (name, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
    name.chars().all(|letter| letter.is_alphanumeric() || "-_".contains(letter)).then_some((name, rest.trim()))
}

impl App {
    /// Returns whether there is such a command.
    pub fn run_slash(&mut self, name: &str, rest: &str) -> bool {
        match name {
            "new" | "clear" | "resume" | "fork" | "compact" | "rewind" if self.is_busy() => {
                self.conversation
                    .note(Tone::Warning, format!("/{name} has to wait until the task has ended. Esc stops it."));
                return false;
            }
            "quit" | "exit" => self.effects.push(Effect::Quit),
            "help" => self.overlay = Some(Overlay::help(&self.keymap)),
            "diff" => {
                self.set_scope(Scope::Session);
                self.viewer().select(0);
                self.focus = Focus::Diff;
            }
            "mode" => match Mode::from_str(rest, true) {
                Ok(mode) => self.send(Command::SetMode(mode)),
                Err(_) => {
                    let item = |&mode: &Mode| {
                        let help = mode.to_possible_value().and_then(|value| value.get_help().map(ToString::to_string));
                        (
                            format!("{:11}{}", mode.name(), help.unwrap_or_default()),
                            Choice::Send(Command::SetMode(mode)),
                        )
                    };
                    self.overlay = Some(Overlay::list("Mode", Mode::value_variants().iter().map(item).collect()));
                }
            },
            "rewind" => self.offer_rewind(),
            "model" if rest.is_empty() => self.send(Command::ListModels),
            "model" => self.send(Command::SetModel(rest.into())),
            "new" | "clear" => self.send(Command::Open(Opening::New)),
            "resume" | "sessions" if rest.is_empty() => self.send(Command::ListSessions),
            "resume" => self.send(Command::Open(Opening::Resume(Some(rest.into())))),
            "fork" => self.send(Command::Open(Opening::Fork)),
            "export" => self.send(Command::Export(rest.into())),
            "compact" => self.send(Command::Compact(rest.into())),
            "context" => self.send(Command::ShowContext),
            "rules" => self.send(Command::ListRules),
            "mcp" => self.send(Command::ListServers),
            "find" if rest.is_empty() => self.act(Action::Find),
            "find" => self.find(Some(rest), false),
            "copy" => self.copy(rest == "code"),
            "mouse" => {
                self.has_mouse = !self.has_mouse;
                self.effects.push(Effect::Mouse(self.has_mouse));
                self.remark = Some(format!("mouse {}", if self.has_mouse { "on" } else { "off" }));
            }
            _ if self.prompts.contains_key(name) => self.say(self.prompts[name].filled(rest)),
            _ => {
                let meant = text::closest(name, COMMANDS.iter().map(|(name, _)| *name));
                let advice = meant.map_or("/help lists them.".into(), |meant| format!("Did you mean /{meant}?"));
                self.conversation.note(Tone::Warning, format!("There is no command /{name}. {advice}"));
                return false;
            }
        }
        true
    }

    fn offer_rewind(&mut self) {
        let item = |(task, text): (usize, &str)| {
            let ways = [
                ("Files and conversation", true, true),
                ("Files only", true, false),
                ("Conversation only", false, true),
            ];
            let ways = ways.map(|(label, files, conversation)| {
                (label.into(), Choice::Send(Command::Rewind { task, files, conversation }))
            });
            (text::clip(text, 200), Choice::Open(Box::new(Overlay::list("What goes back?", ways.into()))))
        };
        match self.conversation.tasks().rev().map(item).collect::<Vec<_>>() {
            items if items.is_empty() => self.conversation.note(Tone::Info, "There is no message to go back to."),
            items => self.overlay = Some(Overlay::list("Go back to before", items)),
        }
    }
}
