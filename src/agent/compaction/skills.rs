//! The skills that the model has loaded. They are how the work is to be done, so they outlast a summary.

use crate::protocol::{Message, Status, ToolResult};
use crate::tools::LOAD_SKILL;

const LEAD: &str = "You loaded this earlier, and it still applies:\n";
const LEFT_OUT: &str = "A skill that you loaded earlier no longer fits. Load it again only if you still need it.";

fn is_loaded_skill(result: &ToolResult) -> bool {
    result.tool == LOAD_SKILL && result.status == Status::Ok
}

/// Notes that carry them past a summary of `messages`. Where they pass `room` bytes, the newest stay.
pub fn notes(messages: &[Message], mut room: usize) -> Vec<String> {
    let mut loaded = Vec::new();
    for message in messages {
        match message {
            Message::User(turn) => loaded.extend(turn.notes.iter().filter_map(|note| note.strip_prefix(LEAD))),
            Message::Results(results) => {
                loaded.extend(results.iter().filter(|result| is_loaded_skill(result)).map(|result| &*result.text));
            }
            Message::Assistant(_) => {}
        }
    }
    let mut kept = Vec::new();
    let mut is_any_left_out = false;
    for text in loaded.into_iter().rev() {
        if kept.contains(&text) {
            continue;
        }
        if text.len() <= room {
            room -= text.len();
            kept.push(text);
        } else {
            is_any_left_out = true;
        }
    }
    let notes = kept.iter().rev().map(|text| format!("{LEAD}{text}"));
    notes.chain(is_any_left_out.then(|| LEFT_OUT.into())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::UserTurn;

    #[test]
    fn each_is_kept_once_and_the_oldest_gives_way() {
        let [old, new] = ["old steps", "new steps"].map(|text| format!("{LEAD}{text}"));
        let turn =
            UserTurn { notes: vec![old.clone(), "other".into(), new.clone(), new.clone()], ..UserTurn::default() };
        let messages = [Message::User(turn)];
        assert_eq!(notes(&messages, 100), [old, new.clone()]);
        assert_eq!(notes(&messages, 10), [new, LEFT_OUT.into()]);
    }
}
