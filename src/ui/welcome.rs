//! The first-run screen, for when no model can be found.

use anyhow::Result;
use crossterm::event::{Event, EventStream, KeyCode, KeyModifiers};
use futures_util::StreamExt;

use super::alphabets;
use super::markdown::Markdown;
use super::paint::{self, PaneFrame, span};
use super::terminal::Screen;
use super::theme::{self, Palette};
use crate::config::Theme;
use crate::signals::Signals;
use crate::threads;

/// Returns whether the user wants the demo.
pub async fn offer_demo() -> Result<bool> {
    let mut signals = Signals::listen()?;
    let mut screen = Screen::enter(Palette::new(Some(Theme::Terminal)))?;
    let mut input = threads::or_exit(EventStream::new);
    let mut page = Markdown::default();
    loop {
        screen.draw(|frame| {
            let hints =
                vec![span("Enter", theme::KEY), " try the demo  ".into(), span("q", theme::KEY), " quit".into()];
            let area = frame.area();
            let inner = PaneFrame { name: "Belay", detail: "welcome".into(), focused: true, hints }
                .draw(frame.buffer_mut(), area);
            page.update(include_str!("../../assets/welcome.md"), inner.width.min(90).into());
            paint::draw_rows(frame.buffer_mut(), inner, &page.rows);
        })?;
        let event = tokio::select! {
            () = signals.next() => None,
            event = input.next() => event,
        };
        match event {
            Some(Ok(Event::Key(key))) => match (alphabets::in_latin(key).code, key.modifiers) {
                (KeyCode::Enter, _) => return Ok(true),
                (KeyCode::Esc | KeyCode::Char('q'), _) | (KeyCode::Char('c' | 'd'), KeyModifiers::CONTROL) => {
                    return Ok(false);
                }
                _ => {}
            },
            Some(Ok(_)) => {}
            _ => return Ok(false),
        }
    }
}
