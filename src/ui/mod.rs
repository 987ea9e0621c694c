//! The screen. It knows the agent only through the two channels.

mod actions;
mod app;
mod approval;
mod calls;
mod conversation;
mod details;
mod diff;
mod editor;
mod highlight;
mod input;
mod keymap;
mod layout;
mod markdown;
mod overlay;
mod paint;
mod slash;
mod status;
mod terminal;
mod theme;
mod view;
mod welcome;

use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::Result;
use app::{App, Effect};
use crossterm::event::EventStream;
use futures_util::StreamExt;
pub use keymap::Keymap;
use terminal::Screen;
pub use welcome::offer_demo;

use crate::config::Config;
use crate::protocol::{Link, Tone};
use crate::signals::Signals;

/// Events that come faster than this share a frame.
const FRAME: Duration = Duration::from_millis(16);

#[derive(Default)]
pub struct Opening {
    /// Sent at once.
    pub task: Option<String>,
    /// Put in the composer.
    pub draft: Option<String>,
}

pub async fn run(
    Link { commands, mut events }: Link,
    config: &Config,
    keymap: Keymap,
    opening: Opening,
) -> Result<ExitCode> {
    let mut app = App::new(commands, config, keymap, opening);
    let (mut signals, mut screen) = (Signals::listen()?, Screen::enter()?);
    let mut input = EventStream::new();
    let (mut next_frame, mut is_stale) = (Instant::now(), true);
    let code = loop {
        let now = Instant::now();
        app.tick(now);
        match app.effects.pop() {
            None => {}
            Some(Effect::Quit) => break 0,
            Some(Effect::Open(path, line)) => {
                // The stream's reader would take the editor's keys.
                drop(input);
                if let Err(error) = screen.lend(|| terminal::open_editor(&path, line))? {
                    app.conversation.note(Tone::Error, error.to_string());
                }
                input = EventStream::new();
                continue;
            }
        }
        if is_stale && now >= next_frame {
            screen.draw(|frame| view::draw(&mut app, frame, now))?;
            (next_frame, is_stale) = (now + FRAME, false);
        }
        let wake = is_stale.then_some(next_frame).into_iter().chain(app.next_wake(now)).min();
        tokio::select! {
            biased;
            () = signals.next() => break 130,
            event = input.next() => match event {
                Some(Ok(event)) => {
                    app.input(event, Instant::now());
                    // A key is echoed at once; only a burst of them waits for the next frame.
                    next_frame = next_frame.min(now + FRAME / 4);
                }
                _ => break 130,
            },
            event = events.recv() => {
                app.apply(event.ok_or_else(|| anyhow::anyhow!("the agent has stopped"))?);
                std::iter::from_fn(|| events.try_recv().ok()).take(4096).for_each(|event| app.apply(event));
            }
            () = tokio::time::sleep_until(wake.unwrap_or(now).into()), if wake.is_some() => {}
        }
        is_stale = true;
    };
    Ok(ExitCode::from(code))
}
