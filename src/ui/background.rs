//! Learns whether the terminal is dark or light. Nothing waits for the answer, which comes in among the keys.

use std::time::{Duration, Instant};

use crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers};

use crate::config::Theme;

/// OSC 11. A terminal that does not know it stays silent.
pub const QUERY: &str = "\x1b]11;?\x1b\\";
const REPLY_START: &str = "]11;";
const LONGEST_COLOUR: usize = 40;
/// A bracket that nothing follows in this time was the user's own.
const PATIENCE: Duration = Duration::from_millis(200);

/// Takes the reply out of the input. crossterm does not know the sequence, and reports it as a key for each letter.
#[derive(Default)]
pub struct ReplyFilter {
    is_expected: bool,
    /// The reply's first byte reads as Esc if it arrives by itself.
    follows_escape: bool,
    held: Vec<Event>,
    /// What the held keys spell, after the first escape.
    text: String,
    due: Option<Instant>,
    found: Option<Theme>,
}

/// The bytes that crossterm took for this key, if they can be part of a reply.
fn bytes_of(event: &Event) -> Option<String> {
    let Event::Key(KeyEvent { code, modifiers, .. }) = event else { return None };
    match (*code, *modifiers - KeyModifiers::SHIFT) {
        (KeyCode::Esc, KeyModifiers::NONE) => Some("\x1b".into()),
        (KeyCode::Char('g'), KeyModifiers::CONTROL) => Some("\x07".into()),
        (KeyCode::Char(letter), KeyModifiers::ALT) => Some(format!("\x1b{letter}")),
        (KeyCode::Char(letter), KeyModifiers::NONE) => Some(letter.into()),
        _ => None,
    }
}

fn may_become_reply(text: &str) -> bool {
    let Some(rest) = text.strip_prefix(REPLY_START) else { return REPLY_START.starts_with(text) };
    let colour = rest.strip_suffix('\x1b').unwrap_or(rest);
    let fits = |letter: char| letter.is_ascii_alphanumeric() || ":/#".contains(letter);
    colour.len() <= LONGEST_COLOUR && colour.chars().all(fits)
}

/// The colour in a whole reply.
fn colour_in(text: &str) -> Option<&str> {
    let rest = text.strip_prefix(REPLY_START)?;
    rest.strip_suffix('\x07').or_else(|| rest.strip_suffix("\x1b\\"))
}

/// For a colour such as `rgb:1e1e/1e1e/1e1e`, with one to four digits a channel.
fn theme_for(colour: &str) -> Option<Theme> {
    let mut channels = colour.split_once(':')?.1.split('/');
    let mut brightness = 0.0;
    for weight in [0.299, 0.587, 0.114] {
        let digits = channels.next()?;
        let value = u16::from_str_radix(digits, 16).ok()?;
        brightness += weight * f64::from(value) / (16f64.powi(digits.len() as i32) - 1.0);
    }
    Some(if brightness > 0.5 { Theme::Light } else { Theme::Dark })
}

/// What `COLORFGBG` says, such as `0;15` for black on white.
pub fn named_by(variable: &str) -> Option<Theme> {
    match variable.rsplit(';').next()?.parse::<u8>().ok()? {
        7 | 9..=15 => Some(Theme::Light),
        0..=8 => Some(Theme::Dark),
        _ => None,
    }
}

impl ReplyFilter {
    pub fn expect_reply(&mut self) {
        self.is_expected = true;
    }

    /// Returns the events that are the user's.
    pub fn take(&mut self, event: Event, now: Instant) -> Vec<Event> {
        if !self.is_expected || !matches!(event, Event::Key(_) | Event::Paste(_)) {
            return vec![event];
        }
        let bytes = bytes_of(&event);
        let follows_escape = std::mem::replace(&mut self.follows_escape, bytes.as_deref() == Some("\x1b"));
        if bytes.as_deref() == Some("\x1b]") || (follows_escape && bytes.as_deref() == Some("]")) {
            let earlier = self.release();
            self.held.push(event);
            self.text.push(']');
            self.due = Some(now + PATIENCE);
            return earlier;
        }
        let is_holding = !self.held.is_empty();
        self.held.push(event);
        let Some(bytes) = bytes.filter(|_| is_holding) else { return self.release() };
        self.text.push_str(&bytes);
        self.due = None;
        if let Some(colour) = colour_in(&self.text) {
            *self = Self { found: theme_for(colour), ..Self::default() };
        } else if !may_become_reply(&self.text) {
            return self.release();
        }
        Vec::new()
    }

    fn release(&mut self) -> Vec<Event> {
        self.text.clear();
        self.due = None;
        std::mem::take(&mut self.held)
    }

    pub fn due(&self) -> Option<Instant> {
        self.due
    }

    /// The held keys, once they have proved to be the user's.
    pub fn overdue(&mut self, now: Instant) -> Vec<Event> {
        if self.due.is_some_and(|due| now >= due) { self.release() } else { Vec::new() }
    }

    pub fn take_theme(&mut self) -> Option<Theme> {
        self.found.take()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_colour_is_dark_or_light_however_many_digits_it_has() {
        for dark in ["rgb:1e1e/1e1e/1e1e", "rgb:00/2b/36", "rgb:0/0/f", "rgba:2828/2828/2828/ffff"] {
            assert_eq!(theme_for(dark), Some(Theme::Dark), "{dark}");
        }
        for light in ["rgb:ffff/ffff/ffff", "rgb:FD/F6/E3", "rgb:e/e/e"] {
            assert_eq!(theme_for(light), Some(Theme::Light), "{light}");
        }
        assert_eq!(["", "rgb:/0/0", "rgb:ff/ff", "#ffffff"].map(theme_for), [None; 4]);
        assert_eq!(["0;15", "15;default;0", "0;default"].map(named_by), [Some(Theme::Light), Some(Theme::Dark), None]);
    }

    #[test]
    fn a_bracket_of_the_users_own_comes_through() {
        let mut filter = ReplyFilter::default();
        filter.expect_reply();
        let now = Instant::now();
        let bracket = Event::Key(KeyEvent::new(KeyCode::Char(']'), KeyModifiers::ALT));
        let letter = Event::Key(KeyCode::Char('x').into());
        assert_eq!(filter.take(bracket.clone(), now), []);
        assert_eq!(filter.take(letter.clone(), now), [bracket.clone(), letter]);
        assert_eq!(filter.take(bracket.clone(), now), []);
        assert_eq!(filter.overdue(now + PATIENCE), [bracket]);
    }
}
