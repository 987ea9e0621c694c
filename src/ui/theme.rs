//! Styles. They use the terminal's own sixteen colours, so they suit a light theme as well as a dark one.

use ratatui::style::{Color, Modifier, Style};

use crate::change;
use crate::config::Theme;
use crate::protocol::{Mark, Status, Tone};

pub const PLAIN: Style = Style::new();
pub const DIM: Style = PLAIN.add_modifier(Modifier::DIM);
pub const BOLD: Style = PLAIN.add_modifier(Modifier::BOLD);
pub const SELECTED: Style = PLAIN.add_modifier(Modifier::REVERSED);
pub const ACCENT: Style = PLAIN.fg(Color::Cyan);
pub const KEY: Style = BOLD.fg(Color::Cyan);
pub const GOOD: Style = PLAIN.fg(Color::Green);
pub const WARNING: Style = PLAIN.fg(Color::Yellow);
pub const ERROR: Style = PLAIN.fg(Color::Red);
/// The harness's own notes.
pub const HARNESS: Style = PLAIN.fg(Color::Magenta);

pub fn is_colourless() -> bool {
    std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty())
}

/// Tints need more than sixteen colours.
pub fn usable(wanted: Theme) -> Theme {
    let has_many = std::env::var_os("COLORTERM").is_some()
        || std::env::var("TERM").is_ok_and(|name| name.contains("256") || name.contains("direct"));
    if has_many && !is_colourless() { wanted } else { Theme::Terminal }
}

pub fn of_tone(tone: Tone) -> Style {
    match tone {
        Tone::Info => HARNESS,
        Tone::Good => GOOD,
        Tone::Warning => WARNING,
        Tone::Error => ERROR,
    }
}

pub fn of_mark(mark: Mark) -> Style {
    match mark {
        Mark::Passed => GOOD,
        Mark::Caution | Mark::Asks => WARNING,
        Mark::Failed => ERROR,
    }
}

pub fn of_status(status: Status) -> Style {
    match status {
        Status::Ok => GOOD,
        Status::Failed | Status::Timeout | Status::Invalid => ERROR,
        Status::Denied | Status::Cancelled => WARNING,
    }
}

pub fn of_change(status: change::Status) -> Style {
    match status {
        change::Status::Added => GOOD,
        change::Status::Modified => WARNING,
        change::Status::Deleted => ERROR,
    }
}

/// How one side of a diff is drawn.
#[derive(Clone, Copy)]
pub struct SideStyle {
    pub sign: Style,
    pub line: Style,
    pub word: Style,
}

/// Tinted lines need to know the background, so only a named theme has them.
pub fn of_side(theme: Theme, is_new: bool) -> SideStyle {
    let sign = if is_new { GOOD } else { ERROR };
    let (line, word) = match (theme, is_new) {
        (Theme::Terminal, _) => return SideStyle { sign, line: sign, word: sign.patch(SELECTED) },
        (Theme::Dark, true) => (Color::Rgb(18, 48, 28), Color::Rgb(30, 96, 50)),
        (Theme::Dark, false) => (Color::Rgb(60, 22, 26), Color::Rgb(124, 38, 44)),
        (Theme::Light, true) => (Color::Rgb(222, 248, 226), Color::Rgb(166, 232, 180)),
        (Theme::Light, false) => (Color::Rgb(255, 232, 230), Color::Rgb(255, 190, 186)),
    };
    SideStyle { sign, line: PLAIN.bg(line), word: BOLD.bg(word) }
}
