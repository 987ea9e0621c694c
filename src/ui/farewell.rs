//! What stays in the terminal after the screen has gone.

use super::labels;
use super::state::SessionState;
use crate::text;

/// `files` are those that the session has changed, if they are known.
pub fn words(session: &SessionState, files: Option<Vec<String>>) -> Option<String> {
    let mut words = summary(session, files)?;
    let running = session.calls().background_commands();
    if !running.is_empty() {
        words += &format!("\nStopped on quitting: {}", text::list_some(running, 5));
    }
    Some(words)
}

/// What the user should know before quitting, if anything.
pub fn caution(session: &SessionState) -> Option<String> {
    let mut facts = Vec::new();
    let running = session.calls().background_commands();
    if !running.is_empty() {
        facts.push(format!("Quitting stops {}.", text::list_some(running, 3)));
    }
    if session.draft().is_pending {
        let size = labels::draft_size(session.draft());
        facts.push(format!("The draft ({size}) is not in your files yet; it will be kept for later."));
    }
    (!facts.is_empty()).then(|| facts.join(" "))
}

fn summary(session: &SessionState, files: Option<Vec<String>>) -> Option<String> {
    let id = &session.info().id;
    let tasks = text::count(session.task(), "task");
    if session.draft().is_pending {
        return Some(format!(
            "Belay: {tasks}. A draft is pending ({}), and is not in your files yet.\n\
             Go on with it: belay --resume {id} --mode draft\n\
             Or from here:  belay diff, belay apply or belay discard, with --session {id}",
            labels::draft_size(session.draft())
        ));
    }
    if session.task() == 0 {
        return None;
    }
    let changed = match files {
        None => String::new(),
        Some(names) if names.is_empty() => ", no file changed".into(),
        Some(names) => format!(", {} changed: {}", text::count(names.len(), "file"), text::list_some(names.iter(), 6)),
    };
    Some(format!("Belay: {tasks}{changed}\nResume with: belay --resume {id}"))
}
