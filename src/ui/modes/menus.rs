//! The overlays that the screen makes up by itself.

use clap::ValueEnum;

use super::overlay::{Choice, Item, Overlay};
use crate::protocol::{Command, DraftCommand, DraftStatus, Mode, TaskId, WideRevert};
use crate::text;
use crate::ui::keymap::{Keymap, Place};
use crate::ui::state::Transcript;
use crate::ui::{labels, slash};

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
    let items = choices.into_iter().map(|(label, command)| Item { label, choice: Choice::Send(vec![command]) });
    Overlay::list(title, items.collect())
}

/// `on_leaving` gives the question to ask first, for a mode that needs one.
pub fn permission_modes(on_leaving: impl Fn(Mode) -> Option<Overlay>) -> Overlay {
    let mut items = Vec::new();
    for &mode in Mode::value_variants() {
        let help = mode.to_possible_value().and_then(|value| value.get_help().map(ToString::to_string));
        let choice = match on_leaving(mode) {
            Some(question) => Choice::Open(Box::new(question)),
            None => Choice::Send(vec![Command::SetMode(mode)]),
        };
        items.push(Item { label: format!("{:11}{}", mode.name(), help.unwrap_or_default()), choice });
    }
    Overlay::list("Mode", items)
}

/// Keeping comes first, so that a stray Enter neither applies nor discards.
pub fn leave_draft(draft: DraftStatus, apply: DraftCommand, mode: Mode) -> Overlay {
    let item = |label: &str, first: Option<DraftCommand>| {
        let commands = first.map(Command::Draft).into_iter().chain([Command::SetMode(mode)]);
        Item { label: label.into(), choice: Choice::Send(commands.collect()) }
    };
    let items = vec![
        item("Keep it for later", None),
        item("Apply it to your files", Some(apply)),
        item("Discard it for good", Some(DraftCommand::Discard)),
    ];
    let title = format!("Before {} mode: what becomes of the draft ({})?", mode.name(), labels::draft_size(draft));
    Overlay::list(&title, items)
}

pub fn confirm_discard(draft: DraftStatus) -> Overlay {
    let items = vec![
        Item { label: "No, keep it".into(), choice: Choice::Send(Vec::new()) },
        Item {
            label: "Yes, discard it for good".into(),
            choice: Choice::Send(vec![Command::Draft(DraftCommand::Discard)]),
        },
    ];
    Overlay::list(&format!("Discard the draft ({})?", labels::draft_size(draft)), items)
}

pub fn history(oldest_first: &[String]) -> Overlay {
    let items =
        oldest_first.iter().rev().map(|text| Item { label: text.clone(), choice: Choice::Compose(text.clone()) });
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
