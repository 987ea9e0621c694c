//! The overlays that the screen makes up by itself.

use clap::ValueEnum;

use super::overlay::{Choice, Item, Overlay};
use crate::protocol::{Command, Mode, TaskId, WideRevert};
use crate::text;
use crate::ui::keymap::{Keymap, Place};
use crate::ui::slash;
use crate::ui::state::Transcript;

pub fn help(keymap: &Keymap) -> Overlay {
    let mut rows = Vec::new();
    for (place, heading) in Place::ALL {
        rows.push((String::new(), heading.into()));
        for binding in keymap.bindings() {
            if binding.place == place && !binding.names.is_empty() {
                rows.push((binding.names.join(" "), binding.help.into()));
            }
        }
    }
    rows.push((String::new(), "Commands".into()));
    for (name, help) in slash::COMMANDS {
        rows.push((format!("/{name}"), (*help).into()));
    }
    Overlay::page("Keys", rows)
}

/// Each label, with the command that picking it sends.
pub fn commands(title: &str, choices: impl IntoIterator<Item = (String, Command)>) -> Overlay {
    let items = choices.into_iter().map(|(label, command)| Item { label, choice: Choice::Send(command) });
    Overlay::list(title, items.collect())
}

pub fn permission_modes() -> Overlay {
    let mut choices = Vec::new();
    for &mode in Mode::value_variants() {
        let help = mode.to_possible_value().and_then(|value| value.get_help().map(ToString::to_string));
        choices.push((format!("{:11}{}", mode.name(), help.unwrap_or_default()), Command::SetMode(mode)));
    }
    commands("Mode", choices)
}

pub fn history(oldest_first: &[String]) -> Overlay {
    let items = oldest_first.iter().rev().map(|text| Item { label: text.clone(), choice: Choice::Draft(text.clone()) });
    Overlay::list("History", items.collect())
}

/// `None` where there is no message to go back to.
pub fn rewind(transcript: &Transcript) -> Option<Overlay> {
    let mut items = Vec::new();
    for (task, message) in transcript.tasks().rev() {
        items.push(Item { label: text::clip(message, 200), choice: Choice::Open(Box::new(ways_to_rewind(task))) });
    }
    (!items.is_empty()).then(|| Overlay::list("Go back to before", items))
}

fn ways_to_rewind(task: TaskId) -> Overlay {
    let choices = [
        ("Files and conversation".into(), Command::PlanRevert(WideRevert::Rewind { task, conversation: true })),
        ("Files only".into(), Command::PlanRevert(WideRevert::Rewind { task, conversation: false })),
        ("Conversation only".into(), Command::Rewind { task, files: None, conversation: true }),
    ];
    commands("What goes back?", choices)
}
