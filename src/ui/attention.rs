//! What reaches the user outside the panes: the window's title, a bell or notice, and the clipboard.

use base64::Engine;

use super::state::SessionState;
use crate::config::Notify;
use crate::text::{self, visible::visible};

/// A shorter task ends while the user is still looking.
const WORTH_A_BELL: std::time::Duration = std::time::Duration::from_secs(10);
/// Terminals ignore a longer sequence.
pub const MOST_COPIED_BYTES: usize = 700_000;

#[derive(Clone, Copy, PartialEq)]
enum State {
    Ready,
    Working,
    Waiting,
}

pub struct Attention {
    notify: Notify,
    /// As the terminal last reported; one that never does counts as unfocused.
    has_focus: bool,
    state: Option<State>,
}

/// OSC 52, which also works over SSH.
pub fn copy_sequence(text: &str) -> String {
    format!("\x1b]52;c;{}\x07", base64::engine::general_purpose::STANDARD.encode(text))
}

impl Attention {
    pub fn new(notify: Notify) -> Self {
        Self { notify, has_focus: false, state: None }
    }

    pub fn forget_title(&mut self) {
        self.state = None;
    }

    pub fn set_focus(&mut self, has_focus: bool) {
        self.has_focus = has_focus;
    }

    /// The sequences to send, if the state has changed.
    pub fn update(&mut self, session: &SessionState) -> Option<String> {
        let (state, words) = if session.is_at_budget() || session.is_asking() {
            (State::Waiting, "waiting for you")
        } else if session.is_busy() {
            (State::Working, "working")
        } else {
            (State::Ready, "ready")
        };
        let earlier = self.state.replace(state);
        if earlier == Some(state) {
            return None;
        }
        let is_news = match state {
            // A plan comes just after its task has ended.
            State::Waiting => earlier.is_some(),
            _ => earlier == Some(State::Working) && session.meter().elapsed() > WORTH_A_BELL,
        };
        let folder = session.info().root.file_name().unwrap_or_default().to_string_lossy().replace(['\n', '\t'], " ");
        let title = format!("Belay: {words} · {}", visible(&text::clip(&folder, 40)));
        let signal = match self.notify {
            _ if !is_news || self.has_focus => String::new(),
            Notify::Bell => "\x07".into(),
            Notify::Desktop => format!("\x1b]9;{title}\x1b\\\x1b]777;notify;Belay;{words}\x1b\\"),
            Notify::Off => String::new(),
        };
        Some(format!("\x1b]2;{title}\x1b\\{signal}"))
    }
}
