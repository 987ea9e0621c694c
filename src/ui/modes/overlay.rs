//! What is drawn over the panes: a page to read, or a list to pick from.

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Flex, Layout, Rect};
use ratatui::widgets::{Clear, Widget};

use super::context::{Context, Reaction};
use super::pager::Pager;
use crate::protocol::Command;
use crate::text;
use crate::ui::paint::{self, PaneFrame, Row, span};
use crate::ui::{keymap, theme};

pub struct Overlay {
    title: String,
    body: Body,
    /// The top row of a page, or the selected item of a list.
    position: usize,
}

enum Body {
    /// A term and its meaning; a row without a term is a heading.
    Page(Vec<(String, String)>),
    Text(Pager),
    List {
        items: Vec<Item>,
        filter: String,
    },
}

pub struct Item {
    pub label: String,
    pub choice: Choice,
}

pub enum Choice {
    /// In this order.
    Send(Vec<Command>),
    Open(Box<Overlay>),
    /// Goes into the composer.
    Compose(String),
}

impl Overlay {
    pub fn page(title: &str, rows: Vec<(String, String)>) -> Self {
        Self { title: title.into(), body: Body::Page(rows), position: 0 }
    }

    pub fn text(title: &str, text: String) -> Self {
        Self { title: title.into(), body: Body::Text(Pager::new(text)), position: 0 }
    }

    pub fn list(title: &str, items: Vec<Item>) -> Self {
        Self { title: title.into(), body: Body::List { items, filter: String::new() }, position: 0 }
    }

    fn matching(items: &[Item], filter: &str) -> Vec<usize> {
        let filter = filter.to_lowercase();
        (0..items.len()).filter(|&at| items[at].label.to_lowercase().contains(&filter)).collect()
    }

    fn choose(&mut self, choice: Choice, context: &mut Context) -> Reaction {
        match choice {
            Choice::Open(next) => {
                *self = *next;
                return Reaction::Taken;
            }
            Choice::Send(commands) => {
                for command in commands {
                    context.outbox.send(command);
                }
            }
            Choice::Compose(text) => {
                let composer = context.panes.composer();
                composer.move_to_history(context.outbox);
                composer.replace(&text);
            }
        }
        Reaction::Close
    }

    pub fn key(&mut self, key: KeyEvent, context: &mut Context) -> Reaction {
        if let Body::Text(pager) = &mut self.body
            && pager.search_key(key)
        {
            return Reaction::Taken;
        }
        let step = match (key.code, keymap::typed(key), &mut self.body) {
            (KeyCode::Down, ..) | (_, Some('j'), Body::Page(_) | Body::Text(..)) => 1,
            (KeyCode::Up, ..) | (_, Some('k'), Body::Page(_) | Body::Text(..)) => -1,
            (KeyCode::PageDown, ..) | (_, Some(' '), Body::Page(_) | Body::Text(..)) => 15,
            (KeyCode::PageUp, ..) => -15,
            (KeyCode::Home, ..) | (_, Some('g'), Body::Text(..)) => isize::MIN,
            (KeyCode::End, ..) | (_, Some('G'), Body::Text(..)) => isize::MAX / 2,
            (KeyCode::Enter, _, Body::List { items, filter }) => {
                let matching = Self::matching(items, filter);
                let Some(&at) = matching.get(self.position).or(matching.last()) else { return Reaction::Taken };
                let item = items.remove(at);
                return self.choose(item.choice, context);
            }
            (KeyCode::Backspace, _, Body::List { filter, .. }) => filter.pop().map_or(0, |_| isize::MIN),
            (_, Some(letter), Body::List { filter, .. }) => {
                filter.push(letter);
                isize::MIN
            }
            _ => return Reaction::Close,
        };
        self.scroll(step);
        Reaction::Taken
    }

    pub fn scroll(&mut self, step: isize) {
        match &mut self.body {
            Body::Text(pager) => pager.scroll(step),
            _ => self.position = self.position.saturating_add_signed(step),
        }
    }

    pub fn draw(&mut self, buffer: &mut Buffer, screen: Rect) {
        let outer = if matches!(self.body, Body::Text(..)) { screen.width } else { screen.width.min(96) };
        let width = usize::from(outer.saturating_sub(4));
        let height = usize::from(screen.height.saturating_sub(2));
        let (rows, detail, hint) = match &mut self.body {
            Body::Page(terms) => (page_rows(terms, width), String::new(), "↑ ↓ scroll  Esc close"),
            Body::Text(pager) => (pager.rows(width, height), pager.detail(), Pager::HINT),
            Body::List { items, filter } => {
                let matching = Self::matching(items, filter);
                self.position = self.position.min(matching.len().saturating_sub(1));
                let style = |row| if row == self.position { theme::SELECTED } else { theme::PLAIN };
                let rows = matching.iter().enumerate().map(|(row, &at)| {
                    paint::clip(&[span(text::clip(&items[at].label, 200).replace('\n', " "), style(row))], width)
                });
                (rows.collect(), filter.clone(), "↑ ↓ select  type to filter  Enter choose  Esc close")
            }
        };
        let centre = |layout: Layout, area| layout.flex(Flex::Center).areas::<1>(area)[0];
        let area = centre(Layout::horizontal([Constraint::Length(outer)]), screen);
        let area = centre(Layout::vertical([Constraint::Length(rows.len().clamp(1, 1000) as u16 + 2)]), area);
        Clear.render(area, buffer);
        let frame = PaneFrame { name: &self.title, detail, focused: true, hints: vec![span(hint, theme::PLAIN)] };
        let inner = frame.draw(buffer, area);
        let top = match self.body {
            Body::Page(_) => {
                self.position = self.position.min(rows.len().saturating_sub(inner.height.into()));
                self.position
            }
            Body::Text(..) => 0,
            Body::List { .. } => (self.position + 1).saturating_sub(inner.height.into()),
        };
        paint::draw_rows(buffer, inner, rows.iter().skip(top));
        if let Body::Text(pager) = &self.body {
            paint::light_up(buffer, inner, pager.sought());
        }
    }
}

fn page_rows(terms: &[(String, String)], width: usize) -> Vec<Row> {
    let column = terms.iter().map(|(term, _)| term.chars().count()).max().unwrap_or(0).min(width / 2) + 2;
    let mut rows = Vec::new();
    for (term, meaning) in terms {
        if term.is_empty() {
            if !rows.is_empty() {
                rows.push(Row::default());
            }
            rows.extend(paint::hang("".into(), meaning, theme::BOLD, width));
        } else {
            let term = paint::spread(&[term.as_str().into()], &[], column).to_string();
            rows.extend(paint::hang(span(term, theme::ACCENT), meaning, theme::PLAIN, width));
        }
    }
    rows
}
