//! The one table of keys. Input, the hint lines and the help are all made from it.

use std::collections::BTreeMap;

use anyhow::{Result, anyhow, bail};
use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::paint::{self, Spans, span};
use super::theme;
use crate::text;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    Anywhere,
    Composer,
    Pending,
    Draft,
    Attempts,
    Rule,
    Budget,
    Panes,
    Conversation,
    Calls,
    Diff,
    RevertList,
}

impl Place {
    pub const ALL: [(Self, &str); 12] = [
        (Self::Anywhere, "Anywhere"),
        (Self::Composer, "Composer"),
        (Self::Pending, "Pending call"),
        (Self::Draft, "Reviewing a draft"),
        (Self::Attempts, "Choosing among attempts"),
        (Self::Rule, "Editing a rule"),
        (Self::Budget, "Budget reached"),
        (Self::Panes, "Any pane"),
        (Self::Conversation, "Conversation"),
        (Self::Calls, "Calls"),
        (Self::Diff, "Diff"),
        (Self::RevertList, "List of what to revert"),
    ];
}

macro_rules! bindings {
    ($($place:ident $action:ident $name:literal $keys:literal $hint:literal $help:literal;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Action { $($action),* }

        impl Action {
            /// Where its keys apply.
            pub fn place(self) -> Place {
                match self { $(Self::$action => Place::$place),* }
            }
        }

        const DEFAULTS: &[(Place, Action, &str, &str, &str, &str)] = &[$((Place::$place, Action::$action, $name, $keys, $hint, $help)),*];
    };
}

bindings! {
    Anywhere NextPane "next_pane" "Tab" "panes" "Move the focus to the next pane";
    Anywhere PreviousPane "previous_pane" "Shift-Tab" "back" "Move the focus to the previous pane";
    Anywhere Stop "stop" "Esc" "stop" "Stop the agent or, when it is idle, return to the composer";
    Anywhere Interrupt "interrupt" "Ctrl-C" "quit" "Stop the agent, then clear the message, then quit";
    Anywhere Help "help" "F1" "keys" "Show the keys and commands";
    Anywhere NextMode "next_mode" "F2" "mode" "Switch between ask, read-only, auto and draft; during a task, pick one";
    Anywhere Zoom "zoom" "F3" "zoom" "Give the focused pane the whole screen, or take it back";
    Anywhere PageUp "page_up" "PageUp" "up" "Scroll a page up";
    Anywhere PageDown "page_down" "PageDown" "down" "Scroll a page down";
    Anywhere Suspend "suspend" "Ctrl-Z" "suspend" "Suspend Belay; fg brings it back";
    Composer Send "send" "Enter" "send" "Send the message";
    Composer NewLine "new_line" "Ctrl-J Alt-Enter Shift-Enter" "new line" "Break the line";
    Composer SearchHistory "search_history" "Ctrl-R" "history" "Search your earlier messages; Up and Down step through them";
    Composer EditDraft "edit_draft" "Ctrl-G" "editor" "Write the message in $EDITOR";
    Pending Approve "approve" "y" "approve" "Approve the call";
    Pending Deny "deny" "n" "deny" "Deny it, with a reason or none";
    Pending Preview "preview" "p" "preview" "Run the command over an overlay, and show what it would change";
    Pending Edit "edit" "e" "edit" "Edit the main argument, and be asked again";
    Pending Always "always" "a" "always" "Approve, and add a rule for such calls";
    Pending RunForReal "run_for_real" "x" "run for real" "Set the preview aside and run the command";
    Pending ReviewAll "review_all" "A" "all together" "Review all waiting calls and the reply's later edits as one change, or one at a time again";
    Pending DropHunk "drop_hunk" "Space" "drop hunk" "Drop the hunk or the picked lines from the proposal or the draft, or put them back";
    Pending DropFile "drop_file" "X" "drop file" "Drop the file from the proposal or the draft, or put it back";
    Draft Apply "apply" "y" "apply" "Apply the draft to your files, less what you dropped";
    Draft CheckAgain "check_again" "t" "check again" "Take out of the draft what you dropped, and run the checks again";
    Draft Resolve "resolve" "f" "resolve" "Have the model resolve the conflicts with your own changes";
    Attempts ShowAttempt "show_attempt" "1 2 3 4 5 6 7 8" "attempt" "Make the attempt with that number the draft, and show its diff";
    Attempts KeepAttempt "keep_attempt" "Ctrl-K" "keep this one" "Keep this attempt as the draft, and remove the others";
    Rule SaveRule "save_rule" "Ctrl-S" "save for this project" "Keep the rule for this project; Enter keeps it for this session";
    Budget Continue "continue" "c" "continue" "Go on with a further budget";
    Panes Down "down" "j Down" "down" "Scroll down, or select the next call";
    Panes Up "up" "k Up" "up" "Scroll up, or select the previous call";
    Panes Top "top" "g Home" "top" "Go to the top";
    Panes Bottom "bottom" "G End" "end" "Go to the end";
    Panes ZoomPane "zoom_pane" "z" "zoom" "Give the pane the whole screen, or take it back";
    Panes Copy "copy" "c" "copy" "Copy the message, the command or the hunk";
    Panes CopyInner "copy_inner" "C" "copy code" "Copy the message's next code block, or the call's output";
    Panes SplitLeft "split_left" "<" "narrower" "Move the line between the panes to the left";
    Panes SplitRight "split_right" ">" "wider" "Move it to the right";
    Panes SplitUp "split_up" "(" "lower" "Move the line between Calls and Diff up";
    Panes SplitDown "split_down" ")" "higher" "Move it down";
    Panes ResetSizes "reset_sizes" "0" "reset sizes" "Let the panes' sizes follow the moment again";
    Conversation NextMessage "next_message" "]" "next" "Select the next message";
    Conversation PreviousMessage "previous_message" "[" "previous" "Select the previous message";
    Conversation Find "find" "/" "search" "Search the conversation";
    Conversation FindOlder "find_older" "n" "older match" "Go to the match above";
    Conversation FindNewer "find_newer" "N" "newer match" "Go to the match below";
    Conversation Unfold "reasoning" "t" "unfold" "Unfold or fold the model's reasoning and your long messages";
    Calls PreviousCall "previous_call" "," "earlier call" "Show the call above, also while another waits";
    Calls NextCall "next_call" "." "next call" "Show the call below";
    Calls DetailsDown "details_down" "J" "details" "Scroll the call's details down";
    Calls DetailsUp "details_up" "K" "details" "Scroll the call's details up";
    Calls ShowDiff "show_diff" "d" "its diff" "Show what the selected call changed";
    Calls WholeOutput "whole_output" "O" "all output" "Read the whole output of a command that was cut";
    Calls StopBackground "stop_background" "S" "stop it" "Stop the selected background command";
    Calls Fold "fold" "Space" "unfold" "Unfold or fold the calls of the selected delegate or attempt";
    Calls OpenAgent "open_agent" "Enter" "conversation" "Open the conversation of the selected delegate or attempt";
    Calls StopAgent "stop_agent" "Ctrl-X" "stop it" "Stop the selected delegate or attempt, and no other";
    Diff NextHunk "next_hunk" "]" "hunk" "Go to the next hunk";
    Diff PreviousHunk "previous_hunk" "[" "hunk" "Go to the previous hunk";
    Diff NextFile "next_file" "}" "file" "Go to the next file";
    Diff PreviousFile "previous_file" "{" "file" "Go to the previous file";
    Diff Comment "comment" "m" "comment" "Comment on the hunk or the picked lines, or change that comment";
    Diff EditComments "edit_comments" "M" "comments" "Go through the comments that wait, to change or remove them";
    Diff SplitHunk "split_hunk" "S" "split hunk" "Split the hunk at its unchanged lines";
    Diff PickLines "pick_lines" "V" "lines" "Pick single lines, to drop, revert, copy or comment on; again for hunks";
    Diff PickBelow "pick_below" "J Shift-Down" "extend" "Pick the line below as well";
    Diff PickAbove "pick_above" "K Shift-Up" "extend up" "Pick the line above as well";
    Diff RevertHunk "revert_hunk" "r" "revert hunk" "Revert the hunk or the picked lines";
    Diff RevertFile "revert_file" "R" "revert file" "Revert the file";
    Diff RevertAll "revert_all" "Alt-r" "revert all" "List all that the scope changed, and revert what you tick";
    Diff UndoRevert "undo_revert" "u" "undo" "Undo the last revert";
    Diff NextScope "next_scope" "s" "scope" "Show the session's, the task's or the call's changes";
    Diff SideBySide "side_by_side" "v" "side by side" "Switch between unified and side by side";
    Diff MoreContext "more_context" "+ =" "context" "Show more unchanged lines";
    Diff LessContext "less_context" "-" "less" "Show fewer unchanged lines";
    Diff Right "right" "l Right" "right" "Move along long lines";
    Diff Left "left" "h Left" "left" "Move back along long lines";
    Diff OpenFile "open_file" "o" "open" "Open the file in $EDITOR";
    RevertList Tick "tick" "Space" "tick" "Tick or untick the change";
    RevertList TickAll "tick_all" "a" "all/none" "Tick all the changes, or none";
    RevertList RevertTicked "revert_ticked" "Enter" "go ahead" "Revert the ticked changes";
}

#[derive(Clone, Copy, PartialEq)]
struct Key(KeyCode, KeyModifiers);

impl From<KeyEvent> for Key {
    fn from(KeyEvent { code, modifiers, .. }: KeyEvent) -> Self {
        match code {
            KeyCode::BackTab => Self(KeyCode::Tab, KeyModifiers::SHIFT),
            // The character itself says whether Shift was held.
            KeyCode::Char(_) => Self(code, modifiers - KeyModifiers::SHIFT),
            _ => Self(code, modifiers),
        }
    }
}

fn parse_key(name: &str) -> Option<Key> {
    let held = [("ctrl-", KeyModifiers::CONTROL), ("alt-", KeyModifiers::ALT), ("shift-", KeyModifiers::SHIFT)];
    let lower = name.to_ascii_lowercase();
    if let Some((prefix, modifier)) = held.into_iter().find(|(prefix, _)| lower.starts_with(prefix)) {
        return Some(match (parse_key(&name[prefix.len()..])?, modifier) {
            (Key(KeyCode::Char(letter), rest), KeyModifiers::SHIFT) => {
                Key(KeyCode::Char(letter.to_ascii_uppercase()), rest)
            }
            (Key(KeyCode::Char(letter), rest), KeyModifiers::CONTROL) => {
                Key(KeyCode::Char(letter.to_ascii_lowercase()), rest | modifier)
            }
            (Key(code, rest), _) => Key(code, rest | modifier),
        });
    }
    let code = match lower.as_str() {
        "enter" => KeyCode::Enter,
        "tab" => KeyCode::Tab,
        "esc" => KeyCode::Esc,
        "space" => KeyCode::Char(' '),
        "up" => KeyCode::Up,
        "down" => KeyCode::Down,
        "left" => KeyCode::Left,
        "right" => KeyCode::Right,
        "home" => KeyCode::Home,
        "end" => KeyCode::End,
        "pageup" => KeyCode::PageUp,
        "pagedown" => KeyCode::PageDown,
        _ if name.chars().count() == 1 => KeyCode::Char(name.chars().next()?),
        _ => KeyCode::F(lower.strip_prefix('f')?.parse().ok()?),
    };
    Some(Key(code, KeyModifiers::NONE))
}

/// The character that a key types, if it types one.
pub fn typed(key: KeyEvent) -> Option<char> {
    if let Key(KeyCode::Char(letter), KeyModifiers::NONE) = key.into() { Some(letter) } else { None }
}

/// What to say when a key is pressed before it is live.
pub fn too_soon(key: impl std::fmt::Display) -> String {
    format!("{key} came too soon, and did nothing")
}

pub struct Binding {
    pub place: Place,
    pub names: Vec<String>,
    pub help: &'static str,
    action: Action,
    keys: Vec<Key>,
    hint: &'static str,
}

/// The actions that 0.1.0 did not have, but for those of the revert list, whose keys come first there.
const LATER_ACTIONS: &str = "apply check_again resolve comment edit_comments split_hunk pick_lines pick_above \
    pick_below reset_sizes fold open_agent stop_agent show_attempt keep_attempt";

/// Settings from before there was an action may use its key for another, and have to go on working.
fn gives_way(name: &str, place: Place, usual: &str, changes: &BTreeMap<String, String>) -> bool {
    let is_later = |name: &str| LATER_ACTIONS.split_whitespace().any(|later| later == name);
    let usual: Vec<_> = usual.split_whitespace().filter_map(parse_key).collect();
    let rivals = DEFAULTS.iter().filter(|(other, _, name, ..)| {
        !is_later(name) && (*other == place || matches!(other, Place::Anywhere | Place::Panes))
    });
    let chosen = rivals.filter_map(|(_, _, name, ..)| changes.get(*name)).flat_map(|keys| keys.split_whitespace());
    is_later(name) && chosen.filter_map(parse_key).any(|key| usual.contains(&key))
}

pub struct Keymap(Vec<Binding>);

impl Keymap {
    /// `changes` maps an action's name to the keys that replace its usual ones.
    pub fn new(changes: &BTreeMap<String, String>) -> Result<Self> {
        let known = || DEFAULTS.iter().map(|(_, _, name, ..)| *name);
        if let Some(unknown) = changes.keys().find(|name| !known().any(|each| each == *name)) {
            let advice = text::closest(unknown, known())
                .map_or("`belay help keys` lists them".into(), |meant| format!("did you mean `{meant}`?"));
            bail!("[keys] has no action `{unknown}`; {advice}");
        }
        let mut bindings = Vec::<Binding>::new();
        for &(place, action, name, usual, hint, help) in DEFAULTS {
            let usual = if gives_way(name, place, usual, changes) { "" } else { usual };
            let names: Vec<String> =
                changes.get(name).map_or(usual, String::as_str).split_whitespace().map(Into::into).collect();
            let parse = |key: &String| {
                parse_key(key)
                    .ok_or_else(|| anyhow!("[keys] {name}: `{key}` is not a key; write it like y, Ctrl-Y or F5"))
            };
            let keys = names.iter().map(parse).collect::<Result<Vec<_>>>()?;
            if matches!(place, Place::Pending | Place::Draft) && keys.iter().any(|key| key.0 == KeyCode::Enter) {
                bail!("[keys] {name}: Enter never answers a call or applies a draft; choose another key");
            }
            // The list of what to revert covers the panes, and its own keys come first there.
            let shares_place = |other: &&Binding| {
                other.place == place || (other.place == Place::Anywhere && place != Place::RevertList)
            };
            if let Some(other) =
                bindings.iter().filter(shares_place).find(|other| other.keys.iter().any(|key| keys.contains(key)))
            {
                bail!("[keys] {name} shares a key with \"{}\"; change one of them", other.help);
            }
            bindings.push(Binding { place, names, help, action, keys, hint });
        }
        Ok(Self(bindings))
    }

    pub fn bindings(&self) -> &[Binding] {
        &self.0
    }

    /// Earlier places win.
    pub fn find(&self, places: &[Place], key: KeyEvent) -> Option<Action> {
        let within =
            |place: &Place| self.0.iter().find(|binding| binding.place == *place && binding.keys.contains(&key.into()));
        places.iter().find_map(within).map(|binding| binding.action)
    }

    fn binding(&self, action: Action) -> Option<&Binding> {
        self.0.iter().find(|binding| binding.action == action)
    }

    pub fn key(&self, action: Action) -> &str {
        self.binding(action).and_then(|binding| binding.names.first()).map_or("", String::as_str)
    }

    /// What to say when the action's key is pressed where it does not apply.
    pub fn refusal(&self, action: Action) -> String {
        let hint = self.binding(action).map_or("", |binding| binding.hint);
        format!("{} ({hint}) is not offered here", self.key(action))
    }

    /// For an action whose keys stand for the numbers from 1.
    pub fn number_of(&self, action: Action, key: KeyEvent) -> Option<u32> {
        let position = self.binding(action)?.keys.iter().position(|each| *each == key.into())?;
        Some(position as u32 + 1)
    }

    /// Such an action's key for this number, or its last.
    pub fn key_for(&self, action: Action, number: usize) -> &str {
        let names = self.binding(action).into_iter().flat_map(|binding| &binding.names);
        names.take(number).last().map_or("", String::as_str)
    }

    /// As many hints as fit, such as `y approve  n deny`.
    pub fn hints(&self, actions: &[Action], width: usize) -> Spans {
        let mut spans = Vec::new();
        for binding in
            actions.iter().filter_map(|&action| self.binding(action)).filter(|binding| !binding.keys.is_empty())
        {
            let gap = if spans.is_empty() { "" } else { "  " };
            let more = [
                span(format!("{gap}{}", binding.names[0]), theme::KEY),
                span(format!(" {}", binding.hint), theme::PLAIN),
            ];
            if paint::width_of(&spans) + paint::width_of(&more) > width && !spans.is_empty() {
                break;
            }
            spans.extend(more);
        }
        spans
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with(name: &str, keys: &str) -> Result<Keymap> {
        Keymap::new(&BTreeMap::from([(name.into(), keys.into())]))
    }

    #[test]
    fn a_setting_replaces_the_key_and_its_hint() {
        let keymap = with("approve", "Ctrl-Y").unwrap();
        let pressed = |modifiers| keymap.find(&[Place::Pending], KeyEvent::new(KeyCode::Char('y'), modifiers));
        assert_eq!((pressed(KeyModifiers::CONTROL), pressed(KeyModifiers::NONE)), (Some(Action::Approve), None));
        assert_eq!(paint::Row::from(keymap.hints(&[Action::Approve], 80)).to_string(), "Ctrl-Y approve");
    }

    #[test]
    fn a_key_of_the_users_wins_over_that_of_a_later_action() {
        let pressed = |keymap: &Keymap| keymap.find(&[Place::Diff, Place::Panes], KeyCode::Char('m').into());
        assert_eq!(pressed(&with("next_hunk", "m").unwrap()), Some(Action::NextHunk));
        assert_eq!(pressed(&with("zoom_pane", "m").unwrap()), Some(Action::ZoomPane));
        assert_eq!(pressed(&with("approve", "m").unwrap()), Some(Action::Comment));
        assert!(with("next_pane", "Ctrl-X").is_ok() && with("comment", "]").is_err());
        assert!(LATER_ACTIONS.split_whitespace().all(|later| DEFAULTS.iter().any(|(_, _, name, ..)| *name == later)));
    }

    #[test]
    fn unsafe_or_unknown_keys_are_refused() {
        let unknown = [("aprove", "y"), ("approve", "Hyper-Q")];
        let unsafe_keys = [("approve", "Enter"), ("apply", "Enter"), ("approve", "n"), ("deny", "Tab")];
        for (name, keys) in unknown.into_iter().chain(unsafe_keys) {
            assert!(with(name, keys).is_err(), "{name} = {keys}");
        }
    }

    #[test]
    fn the_manual_lists_every_key() {
        for (_, _, name, keys, _, help) in DEFAULTS {
            let keys = keys.split(' ').map(|key| format!("`{key}`")).collect::<Vec<_>>().join(" ");
            let row = format!("| {keys} | {help} | `{name}` |");
            assert!(include_str!("../../assets/manual/keys.md").contains(&row), "{row}");
        }
    }
}
