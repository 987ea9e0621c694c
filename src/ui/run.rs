//! The loop that owns the terminal: it waits for input, events and the clock, and draws the frames.

use std::io::Write;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::Result;
use crossterm::event::{Event, EventStream};
use futures_util::StreamExt;
use tokio::signal::unix::{SignalKind, signal};

use super::app::{App, Start};
use super::attention::Attention;
use super::background::{self, ReplyFilter};
use super::keymap::Keymap;
use super::outbox::{Borrower, Effect};
use super::terminal::{self, Screen};
use super::theme::Palette;
use crate::config::Config;
use crate::protocol::Link;
use crate::signals::Signals;
use crate::text::visible::visible;
use crate::threads;

/// Events that come faster than this share a frame.
const FRAME: Duration = Duration::from_millis(16);

/// Names a file that gets each frame's time in microseconds, for the benchmark.
const FRAME_LOG: &str = "BELAY_FRAME_LOG";

/// So many waiting events are taken at once; then keys get their turn.
const MOST_EVENTS_AT_ONCE: usize = 4096;

pub async fn run(
    Link { commands, mut events }: Link,
    config: &Config,
    keymap: Keymap,
    start: Start,
) -> Result<ExitCode> {
    let is_throwaway = start.is_throwaway;
    let palette = Palette::new(config.settings.theme);
    let mut app = App::new(commands, config, keymap, start);
    app.set_theme(palette.theme());
    let mut replies = ReplyFilter::default();
    let mut has_query_to_send = palette.is_guess();
    let mut attention = Attention::new(config.settings.notify.unwrap_or_default());
    let mut signals = Signals::listen()?;
    let mut screen = Screen::enter(palette)?;
    screen.set_mouse(app.has_mouse())?;
    let mut input = threads::or_exit(EventStream::new);
    // crossterm reports no resize while it waits for the rest of a sequence that it does not know.
    let mut resizes = signal(SignalKind::window_change())?;
    let mut next_frame = Instant::now();
    let mut is_stale = true;
    // When no key was waiting, if that was so at the last look.
    let mut quiet_at = None;
    let mut timings = std::env::var_os(FRAME_LOG).map(std::fs::File::create).transpose()?;
    let code = loop {
        let now = Instant::now();
        // Only a pause of the user's lets a held key act. After a slow frame, the rest of the word may be waiting.
        if let Some(quiet_at) = quiet_at.take() {
            for event in replies.overdue(quiet_at) {
                app.input(event, now);
            }
            app.tick(quiet_at);
        }
        if let Some(theme) = replies.take_theme() {
            screen.set_palette(Palette::new(Some(theme)));
            app.set_theme(theme);
        }
        match app.pop_effect() {
            None => {}
            Some(Effect::Quit) => break 0,
            Some(Effect::Send(sequences)) => screen.send(&sequences)?,
            Some(Effect::Mouse(is_on)) => screen.set_mouse(is_on)?,
            Some(Effect::Lend(borrower)) => {
                // The stream's reader would take the borrower's keys.
                drop(input);
                if let Err(error) = screen.lend(|| lend_to(borrower, &mut app))? {
                    app.report_error(&error);
                }
                signals.forget_keys()?;
                attention.forget_title();
                input = threads::or_exit(EventStream::new);
                continue;
            }
        }
        if is_stale && now >= next_frame {
            screen.draw(|frame| app.draw(frame, now))?;
            if let Some(sequences) = attention.update(app.session()) {
                screen.send(&sequences)?;
            }
            if std::mem::take(&mut has_query_to_send) {
                screen.send(background::QUERY)?;
                replies.expect_reply();
            }
            if let Some(log) = &mut timings {
                log.write_all(format!("{}\n", now.elapsed().as_micros()).as_bytes())?;
            }
            // A frame that took all of its time still leaves some to the keys.
            next_frame = (now + FRAME).max(Instant::now() + FRAME / 4);
            is_stale = false;
        }
        // From after the frame, or on a slow terminal each key of a burst would get one.
        let echo = Instant::now() + FRAME / 4;
        let wake = [is_stale.then_some(next_frame), app.next_wake(now), replies.due()].into_iter().flatten().min();
        tokio::select! {
            biased;
            () = signals.next() => break 130,
            _ = resizes.recv() => {}
            event = input.next() => match event {
                Some(Ok(Event::FocusGained)) => attention.set_focus(true),
                Some(Ok(Event::FocusLost)) => attention.set_focus(false),
                Some(Ok(event)) => {
                    let now = Instant::now();
                    for event in replies.take(event, now) {
                        app.input(event, now);
                    }
                    // A key is echoed at once; only a burst of them waits for the next frame.
                    next_frame = next_frame.min(echo);
                }
                _ => break 130,
            },
            event = events.recv() => {
                quiet_at = Some(Instant::now());
                let event = event.ok_or_else(|| anyhow::anyhow!("the session has stopped"))?;
                app.apply(event.agent(), event.into_event());
                for _ in 0..MOST_EVENTS_AT_ONCE {
                    let Ok(event) = events.try_recv() else { break };
                    app.apply(event.agent(), event.into_event());
                }
            }
            () = tokio::time::sleep_until(wake.unwrap_or(now).into()), if wake.is_some() => quiet_at = Some(Instant::now()),
        }
        is_stale = true;
    };
    drop(screen);
    if !is_throwaway && let Some(words) = app.farewell() {
        let _ = writeln!(std::io::stdout(), "{}", visible(&words));
    }
    Ok(ExitCode::from(code))
}

fn lend_to(borrower: Borrower, app: &mut App) -> Result<()> {
    match borrower {
        Borrower::FileEditor { path, line } => terminal::open_editor(&path, line)?,
        Borrower::DraftEditor => {
            let edited = terminal::edit_text(&app.composer().text())?;
            app.composer().replace(&edited);
        }
        Borrower::PlanEditor(plan) => app.replace_plan(&plan, terminal::edit_text(&plan)?),
        Borrower::Command { line, folder } => {
            let code = terminal::run_command(&line, &folder)?;
            app.report_own_command(line, code);
        }
        Borrower::Shell => terminal::suspend(),
    }
    Ok(())
}
