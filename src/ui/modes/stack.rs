//! The open modes. They are drawn bottom first, and offered input top first.

use std::time::Instant;

use crossterm::event::KeyEvent;
use ratatui::Frame;

use super::agent_page::AgentPage;
use super::comment::CommentBox;
use super::context::{Context, Reaction};
use super::draft::DraftKeys;
use super::finder::Finder;
use super::overlay::Overlay;
use super::prompt::Prompt;
use super::revert_list::RevertList;
use super::review::Review;
use crate::ui::approval::Subject;
use crate::ui::panes::Cover;
use crate::ui::state::SessionState;

pub enum Mode {
    Review(Review),
    Draft(DraftKeys),
    Prompt(Prompt),
    Finder(Finder),
    Comment(CommentBox),
    Overlay(Overlay),
    RevertList(RevertList),
    AgentPage(AgentPage),
}

/// Bottom first. A question can arrive at any time, and must not come between the user and the box that they type in,
/// so a mode's place goes by its kind and not by when it opened.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Layer {
    Review,
    Prompt,
    Finder,
    Overlay,
}

impl Mode {
    fn layer(&self) -> Layer {
        match self {
            Self::Review(_) | Self::Draft(_) => Layer::Review,
            Self::Prompt(_) => Layer::Prompt,
            Self::Finder(_) | Self::Comment(_) => Layer::Finder,
            Self::Overlay(_) | Self::RevertList(_) | Self::AgentPage(_) => Layer::Overlay,
        }
    }

    fn key(&mut self, key: KeyEvent, context: &mut Context) -> Reaction {
        match self {
            Self::Review(review) => review.key(key, context),
            Self::Draft(draft) => draft.key(key, context),
            Self::Prompt(prompt) => prompt.key(key, context),
            Self::Finder(finder) => finder.key(key, context),
            Self::Comment(comment) => comment.key(key, context),
            Self::Overlay(overlay) => overlay.key(key, context),
            Self::RevertList(list) => list.key(key, context),
            Self::AgentPage(page) => page.key(key, context),
        }
    }

    fn draw(&mut self, frame: &mut Frame, context: &Context) {
        let screen = frame.area();
        match self {
            Self::Review(review) => review.draw(frame.buffer_mut(), context),
            Self::Draft(draft) => draft.draw(frame.buffer_mut(), context),
            Self::Prompt(prompt) => prompt.draw(frame, context),
            Self::Finder(finder) => finder.draw(frame, context),
            Self::Comment(comment) => comment.draw(frame, context),
            Self::Overlay(overlay) => overlay.draw(frame.buffer_mut(), screen),
            Self::RevertList(list) => list.draw(frame.buffer_mut(), screen, context),
            Self::AgentPage(page) => page.draw(frame.buffer_mut(), screen, context),
        }
    }
}

#[derive(Default)]
pub struct Modes {
    /// Bottom first, at most one in each layer.
    stack: Vec<Mode>,
}

impl Modes {
    /// It takes the place of any other of its kind.
    pub fn open(&mut self, mode: Mode) {
        self.close(mode.layer());
        let index = self.stack.partition_point(|open| open.layer() < mode.layer());
        self.stack.insert(index, mode);
    }

    fn close(&mut self, layer: Layer) {
        self.stack.retain(|mode| mode.layer() != layer);
    }

    fn has(&self, layer: Layer) -> bool {
        self.stack.iter().any(|mode| mode.layer() == layer)
    }

    /// The question under review.
    pub fn subject(&self) -> Option<Subject> {
        match self.stack.first() {
            Some(Mode::Review(review)) => Some(review.subject()),
            Some(Mode::Draft(draft)) => Some(draft.subject()),
            _ => None,
        }
    }

    /// Turns to another question, or to none. Text that was meant for the last one must not answer it.
    pub fn set_subject(&mut self, subject: Option<Subject>) {
        self.close(Layer::Prompt);
        self.close(Layer::Review);
        match subject {
            Some(Subject::Draft(review)) => self.open(Mode::Draft(DraftKeys::new(review))),
            Some(subject) => self.open(Mode::Review(Review::new(subject))),
            None => {}
        }
    }

    pub fn hides_panes(&self) -> bool {
        self.has(Layer::Overlay)
    }

    pub fn holds_focus(&self) -> bool {
        self.has(Layer::Finder)
    }

    pub fn blocks_clicks(&self) -> bool {
        self.has(Layer::Overlay) || self.has(Layer::Prompt)
    }

    /// Returns the reaction of the mode that took the key, or `Pass` if it is for the panes.
    pub fn key(&mut self, key: KeyEvent, context: &mut Context) -> Reaction {
        for index in (0..self.stack.len()).rev() {
            let reaction = self.stack[index].key(key, context);
            if reaction == Reaction::Close {
                self.stack.remove(index);
            }
            if reaction != Reaction::Pass {
                return reaction;
            }
        }
        Reaction::Pass
    }

    /// A paste closes an overlay, and goes to the topmost text box. Returns whether there was one.
    pub fn paste(&mut self, text: &str) -> bool {
        self.close(Layer::Overlay);
        match self.stack.last_mut() {
            Some(Mode::Finder(finder)) => finder.paste(text),
            Some(Mode::Comment(comment)) => comment.paste(text),
            Some(Mode::Prompt(prompt)) => prompt.paste(text),
            _ => return false,
        }
        true
    }

    /// Returns whether a mode took the turn of the wheel.
    pub fn wheel(&mut self, rows: isize, session: &SessionState) -> bool {
        match self.stack.last_mut() {
            Some(Mode::Overlay(overlay)) => overlay.scroll(rows),
            Some(Mode::RevertList(list)) => list.step(rows),
            Some(Mode::AgentPage(page)) => page.scroll(rows, session),
            _ => return false,
        }
        true
    }

    /// When a mode next looks different with no input.
    pub fn next_wake(&self, now: Instant) -> Option<Instant> {
        match self.stack.last() {
            Some(Mode::RevertList(list)) => list.next_wake(now),
            _ => None,
        }
    }

    /// The list belongs to the session that planned it, and must not revert files in another. So does an agent's page.
    pub fn start_session(&mut self) {
        self.stack.retain(|mode| !matches!(mode, Mode::RevertList(_) | Mode::AgentPage(_)));
    }

    pub fn draw(&mut self, frame: &mut Frame, context: &Context) {
        for mode in &mut self.stack {
            mode.draw(frame, context);
        }
    }
}

impl Cover for Modes {
    fn footer_height(&self, width: u16) -> u16 {
        let heights = self.stack.iter().map(|mode| match mode {
            Mode::Review(_) => 1,
            Mode::Prompt(prompt) => prompt.height(width),
            _ => 0,
        });
        heights.max().unwrap_or(0)
    }

    fn takes_typing(&self) -> bool {
        self.stack.last().is_some_and(|mode| mode.layer() != Layer::Review)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use crossterm::event::KeyCode;

    use super::*;
    use crate::config::Theme;
    use crate::ui::approval::Guard;
    use crate::ui::keymap::Keymap;
    use crate::ui::modes::prompt::Purpose;
    use crate::ui::outbox::Outbox;
    use crate::ui::panes::{Composer, Panes};
    use crate::ui::state::SessionState;

    fn layers(modes: &Modes) -> Vec<Layer> {
        modes.stack.iter().map(Mode::layer).collect()
    }

    fn overlay() -> Mode {
        Mode::Overlay(Overlay::page("Page", Vec::new()))
    }

    fn reason_prompt() -> Mode {
        Mode::Prompt(Prompt::new(Purpose::Reason, String::new(), "n"))
    }

    /// Presses the key with the focus on an empty composer. Returns the reaction, and the composer's text afterwards.
    fn press(modes: &mut Modes, code: KeyCode) -> (Reaction, String) {
        let (commands, _) = tokio::sync::mpsc::unbounded_channel();
        let mut context = Context {
            session: &mut SessionState::default(),
            panes: &mut Panes::new(Composer::default(), Theme::default()),
            guard: &mut Guard::default(),
            outbox: &mut Outbox::new(commands),
            keymap: &Keymap::new(&BTreeMap::new()).unwrap(),
            now: Instant::now(),
        };
        let reaction = modes.key(code.into(), &mut context);
        (reaction, context.panes.composer().text())
    }

    #[test]
    fn a_question_that_arrives_late_goes_under_what_is_open() {
        let mut modes = Modes::default();
        modes.open(Mode::Finder(Finder::default()));
        modes.open(overlay());
        modes.set_subject(Some(Subject::Call(1)));
        assert_eq!(layers(&modes), [Layer::Review, Layer::Finder, Layer::Overlay]);
    }

    #[test]
    fn escape_closes_one_mode_at_a_time_and_never_the_question() {
        let mut modes = Modes::default();
        modes.set_subject(Some(Subject::Call(1)));
        modes.open(reason_prompt());
        modes.open(overlay());
        modes.open(overlay());
        press(&mut modes, KeyCode::Esc);
        assert_eq!(layers(&modes), [Layer::Review, Layer::Prompt]);
        press(&mut modes, KeyCode::Esc);
        assert_eq!(layers(&modes), [Layer::Review]);
        assert_eq!(press(&mut modes, KeyCode::Esc).0, Reaction::Pass);
        assert_eq!(layers(&modes), [Layer::Review]);
    }

    #[test]
    fn a_prompt_goes_with_its_question() {
        let mut modes = Modes::default();
        modes.set_subject(Some(Subject::Call(1)));
        modes.open(reason_prompt());
        modes.open(overlay());
        modes.set_subject(Some(Subject::Call(2)));
        assert_eq!(layers(&modes), [Layer::Review, Layer::Overlay]);
        assert_eq!(modes.subject(), Some(Subject::Call(2)));
    }

    #[test]
    fn a_paste_closes_the_overlay_and_reaches_the_box_beneath() {
        let mut modes = Modes::default();
        modes.set_subject(Some(Subject::Call(1)));
        assert!(!modes.paste("y"));
        modes.open(reason_prompt());
        modes.open(overlay());
        assert!(modes.paste("ever mind"));
        assert_eq!(press(&mut modes, KeyCode::Esc), (Reaction::Close, "never mind".into()));
    }
}
