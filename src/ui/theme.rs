//! Styles. All but the diff's tints use the terminal's own sixteen colours, which `Palette` fits to the background.

use ratatui::buffer::Buffer;
use ratatui::style::{Color, Modifier, Style};

use super::background;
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

/// How many colours the terminal shows.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Depth {
    None,
    Sixteen,
    Indexed,
    Direct,
}

#[derive(Clone, Copy)]
pub struct Palette {
    depth: Depth,
    theme: Theme,
    is_guess: bool,
}

impl Palette {
    /// Without a setting it goes by `COLORFGBG`, or else takes the background for dark, until the terminal has said.
    pub fn new(setting: Option<Theme>) -> Self {
        let variable = |name| std::env::var(name).unwrap_or_default();
        let terminal = variable("TERM");
        // tmux converts colours for the terminal that it runs in. SSH passes on only the terminal's name.
        let is_direct = matches!(variable("COLORTERM").as_str(), "truecolor" | "24bit")
            || !variable("TMUX").is_empty()
            || ["direct", "kitty", "ghostty", "alacritty", "foot"].iter().any(|name| terminal.contains(name));
        let depth = if !variable("NO_COLOR").is_empty() {
            Depth::None
        } else if is_direct {
            Depth::Direct
        } else if terminal.contains("256") || !variable("COLORTERM").is_empty() {
            Depth::Indexed
        } else {
            Depth::Sixteen
        };
        if depth < Depth::Indexed {
            return Self { depth, theme: Theme::Terminal, is_guess: false };
        }
        let theme = setting.or_else(|| background::named_by(&variable("COLORFGBG"))).unwrap_or(Theme::Dark);
        Self { depth, theme, is_guess: setting.is_none() }
    }

    pub fn theme(self) -> Theme {
        self.theme
    }

    pub fn is_guess(self) -> bool {
        self.is_guess
    }

    /// Turns the colours of a finished frame into those that this terminal shows well.
    pub fn fit(self, buffer: &mut Buffer) {
        for cell in &mut buffer.content {
            cell.fg = self.fitted(cell.fg);
            cell.bg = self.fitted(cell.bg);
        }
    }

    /// Many terminals' own blue is lost on black, and their yellow, cyan and green on white.
    fn fitted(self, colour: Color) -> Color {
        match (colour, self.theme) {
            _ if self.depth == Depth::None => Color::Reset,
            (Color::Rgb(red, green, blue), _) if self.depth == Depth::Indexed => {
                Color::Indexed(16 + 36 * cube_level(red) + 6 * cube_level(green) + cube_level(blue))
            }
            (Color::Blue, Theme::Dark) => Color::Indexed(75),
            (Color::Yellow, Theme::Light) => Color::Indexed(130),
            (Color::Cyan, Theme::Light) => Color::Indexed(30),
            (Color::Green, Theme::Light) => Color::Indexed(28),
            _ => colour,
        }
    }
}

/// The nearest of the six levels that a channel has among the 256 colours: 0, 95, 135, 175, 215 and 255.
fn cube_level(channel: u8) -> u8 {
    match channel {
        0..48 => 0,
        48..115 => 1,
        _ => (channel - 35) / 40,
    }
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

/// A tinted line has its own ink as well, so that it can be read where the background was guessed wrong. A changed
/// word keeps to that ink, because syntax colours such as magenta are lost on its stronger tint.
pub fn of_side(theme: Theme, is_new: bool) -> SideStyle {
    let sign = if is_new { GOOD } else { ERROR };
    let (line, word) = match (theme, is_new) {
        (Theme::Terminal, _) => return SideStyle { sign, line: sign, word: sign.patch(SELECTED) },
        (Theme::Dark, true) => (Color::Rgb(18, 48, 28), Color::Rgb(26, 98, 46)),
        (Theme::Dark, false) => (Color::Rgb(60, 22, 26), Color::Rgb(124, 38, 44)),
        (Theme::Light, true) => (Color::Rgb(222, 248, 226), Color::Rgb(166, 232, 180)),
        (Theme::Light, false) => (Color::Rgb(255, 232, 230), Color::Rgb(255, 190, 186)),
    };
    let ink = if theme == Theme::Dark { Color::Rgb(222, 222, 222) } else { Color::Rgb(32, 32, 32) };
    SideStyle { sign, line: PLAIN.fg(ink).bg(line), word: BOLD.fg(ink).bg(word) }
}
