//! The screen. It knows the agent only through the two channels.

mod actions;
mod app;
mod approval;
mod attention;
mod calls;
mod composer;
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
mod pager;
mod paint;
mod review;
mod slash;
mod status;
mod terminal;
mod theme;
mod typing;
mod view;
mod welcome;

use std::io::Write;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::Result;
use app::{App, Effect};
use crossterm::event::EventStream;
use futures_util::StreamExt;
pub use keymap::Keymap;
use terminal::Screen;
use tokio::signal::unix::{SignalKind, signal};
pub use welcome::offer_demo;

use crate::config::Config;
use crate::protocol::{Link, Tone};
use crate::signals::Signals;
use crate::text::visible::visible;

/// Events that come faster than this share a frame.
const FRAME: Duration = Duration::from_millis(16);

/// Names a file that gets each frame's time in microseconds, for the benchmark.
const FRAME_LOG: &str = "BELAY_FRAME_LOG";

#[derive(Default)]
pub struct Start {
    /// Sent at once.
    pub task: Option<String>,
    /// Put in the composer.
    pub draft: Option<String>,
    /// The session cannot be resumed.
    pub is_throwaway: bool,
    pub picks_session: bool,
}

pub async fn run(
    Link { commands, mut events }: Link,
    config: &Config,
    keymap: Keymap,
    start: Start,
) -> Result<ExitCode> {
    let is_throwaway = start.is_throwaway;
    let mut app = App::new(commands, config, keymap, start);
    let (mut signals, mut screen) = (Signals::listen()?, Screen::enter()?);
    screen.set_mouse(app.has_mouse)?;
    // crossterm reports no resize while it waits for the rest of a sequence that it does not know.
    let (mut input, mut resizes) = (EventStream::new(), signal(SignalKind::window_change())?);
    let (mut next_frame, mut is_stale) = (Instant::now(), true);
    let mut timings = std::env::var_os(FRAME_LOG).map(std::fs::File::create).transpose()?;
    let code = loop {
        let now = Instant::now();
        app.tick(now);
        match app.effects.pop() {
            None => {}
            Some(Effect::Quit) => break 0,
            Some(Effect::Send(sequences)) => screen.send(&sequences)?,
            Some(Effect::Mouse(is_on)) => screen.set_mouse(is_on)?,
            Some(effect) => {
                // The stream's reader would take the borrower's keys.
                drop(input);
                if let Err(error) = screen.lend(|| lend_for(effect, &mut app))? {
                    app.conversation.note(Tone::Error, error.to_string());
                }
                app.attention.forget_title();
                input = EventStream::new();
                continue;
            }
        }
        if is_stale && now >= next_frame {
            screen.draw(|frame| view::draw(&mut app, frame, now))?;
            app.call_attention().map(|sequences| screen.send(&sequences)).transpose()?;
            timings
                .iter_mut()
                .try_for_each(|log| log.write_all(format!("{}\n", now.elapsed().as_micros()).as_bytes()))?;
            (next_frame, is_stale) = (now + FRAME, false);
        }
        let wake = is_stale.then_some(next_frame).into_iter().chain(app.next_wake(now)).min();
        tokio::select! {
            biased;
            () = signals.next() => break 130,
            _ = resizes.recv() => {}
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
    drop(screen);
    if let Some(words) = app.farewell().filter(|_| !is_throwaway) {
        let _ = writeln!(std::io::stdout(), "{}", visible(&words));
    }
    Ok(ExitCode::from(code))
}

fn lend_for(effect: Effect, app: &mut App) -> Result<()> {
    match effect {
        Effect::Open(path, line) => terminal::open_editor(&path, line)?,
        Effect::EditDraft => app.composer.replace(&terminal::edit_text(&app.composer.text())?),
        _ => terminal::suspend(),
    }
    Ok(())
}
