//! What reaches the user outside the panes: the window's title, a bell or notice, and the clipboard.

use base64::Engine;

use super::app::App;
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
    pub has_focus: bool,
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
}

impl App {
    /// The sequences to send, if the state has changed.
    pub fn call_attention(&mut self) -> Option<String> {
        let (state, words) = match () {
            () if self.subject().is_some() || self.calls.asking().next().is_some() => {
                (State::Waiting, "waiting for you")
            }
            () if self.is_busy() => (State::Working, "working"),
            () => (State::Ready, "ready"),
        };
        let earlier = self.attention.state.replace(state);
        let is_news =
            earlier == Some(State::Working) && (state == State::Waiting || self.meter.elapsed() > WORTH_A_BELL);
        let folder = self.session.root.file_name().unwrap_or_default().to_string_lossy().replace(['\n', '\t'], " ");
        let title = format!("Belay: {words} · {}", visible(&text::clip(&folder, 40)));
        let signal = match self.attention.notify {
            _ if !is_news || self.attention.has_focus => String::new(),
            Notify::Bell => "\x07".into(),
            Notify::Desktop => format!("\x1b]9;{title}\x1b\\\x1b]777;notify;Belay;{words}\x1b\\"),
            Notify::Off => String::new(),
        };
        (earlier != Some(state)).then(|| format!("\x1b]2;{title}\x1b\\{signal}"))
    }
}
