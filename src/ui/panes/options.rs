//! The box above the composer that holds the model's question, or what can become of its plan.
//!
//! Every key goes to the composer as usual. A digit that is typed there by itself also picks its choice, so typing on
//! turns it into the start of a sentence with nothing lost.

use std::time::{Duration, Instant};

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Rect};

use super::composer::Composer;
use super::context::DrawContext;
use crate::ui::approval::QUIET;
use crate::ui::keymap::Action;
use crate::ui::paint::{self, Row, span};
use crate::ui::state::{About, Choice, Chosen, Options};
use crate::ui::theme;

/// After this long, a digit by itself is not the start of a sentence.
const ALONE_AFTER: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct OptionsBox {
    about: Option<About>,
    /// When the digits go live; `None` while the box is not on the screen.
    live_at: Option<Instant>,
    pick: Option<Pick>,
    /// The composer holds a message that was begun before the question came, and so is no answer to it.
    has_earlier_message: bool,
}

struct Pick {
    index: usize,
    /// When it is taken without Enter.
    due: Option<Instant>,
}

impl Pick {
    fn stands_in(&self, composer: &Composer) -> bool {
        composer.short_text() == Some(number_of(self.index))
    }
}

fn number_of(index: usize) -> String {
    (index + 1).to_string()
}

impl OptionsBox {
    /// Call it whenever the options or the composer may have changed. Returns whether new options have come.
    pub fn follow(&mut self, options: Option<&Options>, composer: &Composer) -> bool {
        self.pick.take_if(|pick| !pick.stands_in(composer));
        self.has_earlier_message &= !composer.is_empty();
        let about = options.map(|options| &options.about);
        if about == self.about.as_ref() {
            return false;
        }
        *self = Self { about: about.cloned(), has_earlier_message: !composer.is_empty(), ..Self::default() };
        about.is_some()
    }

    /// Whether the composer's text would be the answer to a question.
    pub fn takes_answer(&self) -> bool {
        matches!(self.about, Some(About::Inquiry(_))) && !self.has_earlier_message
    }

    /// `letter` has just been typed into the empty composer.
    pub fn notice_letter(&mut self, letter: char, options: &Options, composer: &mut Composer, now: Instant) {
        let Some(live_at) = self.live_at else { return };
        let Some(index) = (0..options.choices.len()).find(|&index| number_of(index) == letter.to_string()) else {
            return;
        };
        // A comment on a plan often begins with the number of a step, and with a pause to look at that step.
        let is_enough = matches!(options.about, About::Inquiry(_)) && now >= live_at;
        self.pick = Some(Pick { index, due: is_enough.then(|| now + ALONE_AFTER) });
        if !is_enough {
            composer.set_remark(format!("Enter takes {letter}; or type on"));
        }
    }

    /// Down starts at the first choice. Returns whether the key was taken.
    pub fn step(&mut self, is_down: bool, options: &Options, composer: &mut Composer) -> bool {
        let Some(last) = options.choices.len().checked_sub(1).filter(|_| self.live_at.is_some()) else { return false };
        let index = match &self.pick {
            Some(pick) if is_down => (pick.index + 1).min(last),
            Some(pick) => pick.index.saturating_sub(1),
            None if is_down && composer.is_empty() => 0,
            None => return false,
        };
        self.pick = Some(Pick { index, due: None });
        composer.replace(&number_of(index));
        true
    }

    /// The user is still at it, so only Enter takes the pick.
    pub fn hold(&mut self) {
        if let Some(pick) = &mut self.pick {
            pick.due = None;
        }
    }

    pub fn is_due(&self, now: Instant) -> bool {
        self.pick.as_ref().and_then(|pick| pick.due).is_some_and(|due| now >= due)
    }

    pub fn next_wake(&self, now: Instant) -> Option<Instant> {
        self.pick.as_ref().and_then(|pick| pick.due).or(self.live_at.filter(|&live_at| live_at > now))
    }

    /// What is picked. Its digit leaves the composer.
    pub fn take_pick(&mut self, options: Option<&Options>, composer: &mut Composer) -> Option<Chosen> {
        let pick = self.pick.take().filter(|pick| pick.stands_in(composer))?;
        let chosen = options?.choices.get(pick.index)?.outcome.clone();
        composer.replace("");
        Some(chosen)
    }

    /// Takes the rows that it needs from the bottom of `area`, and returns the rest.
    pub fn draw(&mut self, buffer: &mut Buffer, area: Rect, is_covered: bool, context: &DrawContext) -> Rect {
        let Some(options) = context.session.options() else { return area };
        let is_shown = !is_covered && usize::from(area.height) > options.choices.len();
        self.live_at = is_shown.then(|| self.live_at.unwrap_or(context.now + QUIET));
        let rows = self.rows(options, area, context);
        let height = rows.len().min(area.height.into()) as u16;
        let heights =
            [Constraint::Fill(1), Constraint::Length(1.min(area.height - height)), Constraint::Length(height)];
        let [rest, rule, body] = Layout::vertical(heights).areas(area);
        paint::draw_rule(buffer, rule, "");
        paint::draw_rows(buffer, body, &rows);
        rest
    }

    /// Where it is too much for the area, each choice gets one row, and the question the rest.
    fn rows(&self, options: &Options, area: Rect, context: &DrawContext) -> Vec<Row> {
        let width = usize::from(area.width);
        let height = usize::from(area.height);
        let symbol = span("? ", theme::WARNING.patch(theme::BOLD));
        let mut rows = paint::hang(symbol, options.question.trim(), theme::BOLD, width);
        let mut choices: Vec<_> =
            (0..options.choices.len()).map(|index| self.choice_rows(options, index, width, context.now)).collect();
        if rows.len() + choices.iter().map(Vec::len).sum::<usize>() <= height {
            rows.extend(choices.into_iter().flatten());
            return rows;
        }
        for wrapped in choices.iter_mut().filter(|wrapped| wrapped.len() > 1) {
            wrapped[0].push_span(" …");
            *wrapped = vec![paint::clip(&wrapped[0].spans, width)];
        }
        let room = height.saturating_sub(choices.len());
        let has_hint = room > 1 && matches!(options.about, About::Inquiry(_));
        rows.truncate(room - usize::from(has_hint));
        rows.extend(choices.into_iter().flatten());
        if has_hint {
            let words = format!("Cut here. Calls has all of it: {}", context.keymap.key(Action::NextPane));
            rows.push(paint::clip(&[span(words, theme::WARNING)], width));
        }
        rows
    }

    fn choice_rows(&self, options: &Options, index: usize, width: usize, now: Instant) -> Vec<Row> {
        let Choice { label, help, .. } = &options.choices[index];
        let is_picked = self.pick.as_ref().is_some_and(|pick| pick.index == index);
        let is_live = self.live_at.is_some_and(|live_at| now >= live_at);
        let first = [
            span(if is_picked { "▸ " } else { "  " }, theme::KEY),
            span(format!("{} ", number_of(index)), if is_live || is_picked { theme::KEY } else { theme::DIM }),
        ];
        let label = label.split_whitespace().collect::<Vec<_>>().join(" ");
        let mut spans = vec![span(label, if is_picked { theme::KEY } else { theme::PLAIN })];
        if !help.is_empty() {
            spans.push(span(format!(" · {help}"), theme::DIM));
        }
        paint::wrap(&spans, width, &first, &["    ".into()])
    }
}
