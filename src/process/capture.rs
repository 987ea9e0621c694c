//! Keeps the head and the tail of an output of any size in constant memory, and the rest on disk.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::FileExt;

use crate::redact::Redactor;
use crate::text::{self, terminal, visible};

const HEAD: usize = 10_000;
const TAIL: usize = 18_000;
pub const MOST_EXCERPT_BYTES: usize = HEAD + TAIL;
const MOST_SPILLED: usize = 32 << 20;

#[derive(Default)]
pub struct Capture {
    head: Vec<u8>,
    /// Up to twice `TAIL`, so that it is seldom shifted.
    tail: Vec<u8>,
    total: u64,
    /// Has no name, so it goes when Belay does.
    spill: Option<File>,
    spilled: usize,
    is_terminal: bool,
}

/// Without colours, and with only the last state of a progress bar that redraws its line.
fn cleaned(bytes: &[u8]) -> String {
    let last_state = |line: &'_ str| -> String {
        let (body, ending) = text::lines::part(line);
        [body.rsplit('\r').next().unwrap_or(body), if ending.ends_with('\n') { "\n" } else { "" }].concat()
    };
    visible::without_colours(&String::from_utf8_lossy(bytes)).split_inclusive('\n').map(last_state).collect()
}

impl Capture {
    pub fn of_terminal() -> Self {
        Self { is_terminal: true, ..Self::default() }
    }

    fn plain(&self, bytes: &[u8]) -> String {
        if self.is_terminal { terminal::render(bytes) } else { cleaned(bytes) }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        if self.omitted() == 0 && self.total as usize + bytes.len() > HEAD + TAIL {
            self.spill = tempfile::tempfile().ok();
            self.keep(&[&self.head[..], &self.tail].concat(), 0);
        }
        self.keep(bytes, self.total);
        self.total += bytes.len() as u64;
        let (first, rest) = bytes.split_at(bytes.len().min(HEAD - self.head.len()));
        self.head.extend(first);
        self.tail.extend(&rest[rest.len().saturating_sub(TAIL)..]);
        if self.tail.len() > 2 * TAIL {
            self.tail.drain(..self.tail.len() - TAIL);
        }
    }

    /// After one failed write nothing more is kept, so that the file has no hole.
    fn keep(&mut self, bytes: &[u8], offset: u64) {
        let has_room = offset == self.spilled as u64 && self.spilled < MOST_SPILLED;
        if has_room && self.spill.as_ref().is_some_and(|mut file| file.write_all(bytes).is_ok()) {
            self.spilled += bytes.len();
        }
    }

    pub fn omitted(&self) -> u64 {
        self.total.saturating_sub((HEAD + TAIL) as u64)
    }

    pub fn is_all_kept(&self) -> bool {
        self.omitted() == 0 || self.spilled as u64 == self.total
    }

    /// The head and the tail, with nothing masked.
    pub fn text(&self, redactor: &Redactor) -> String {
        match self.omitted() {
            0 => self.plain(&[&self.head[..], &self.tail].concat()),
            _ => self.joined(&self.head, redactor),
        }
    }

    /// All that is kept, with nothing masked.
    pub fn whole(&self, redactor: &Redactor) -> String {
        let mut start = vec![0; self.spilled];
        match self.spill.as_ref().map(|file| file.read_exact_at(&mut start, 0)) {
            _ if self.omitted() == 0 => self.plain(&[&self.head[..], &self.tail].concat()),
            Some(Ok(())) if start.len() as u64 == self.total => self.plain(&start),
            Some(Ok(())) if start.len() > HEAD => {
                self.joined(&start[..start.len().min(self.total as usize - TAIL)], redactor)
            }
            _ => self.joined(&self.head, redactor),
        }
    }

    /// A cut may fall inside a secret, which could then not be recognised, so the cut words go too.
    fn joined(&self, start: &[u8], redactor: &Redactor) -> String {
        let gap = text::byte_size(self.total - (start.len() + TAIL) as u64);
        let start = self.plain(start);
        let end = self.plain(&self.tail[self.tail.len().saturating_sub(TAIL)..]);
        let first_whole =
            ['\n', ' '].iter().find_map(|gap| end.find(*gap).filter(|&at| at < 4096)).map_or(0, |at| at + 1);
        format!(
            "{}\n[… {gap} left out …]\n{}",
            start[..redactor.settled_length(&start)].trim_end(),
            &end[first_whole..]
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_middle_leaves_memory_but_stays_readable() {
        let mut capture = Capture::default();
        let redactor = Redactor::default();
        let all: String = (0..20_000).map(|number| format!("line {number}\n")).collect();
        all.as_bytes().chunks(777).for_each(|chunk| capture.push(chunk));
        let text = capture.text(&redactor);
        assert!(text.starts_with("line 0\n") && text.ends_with("line 19999\n") && text.len() < 29_000);
        assert!(capture.tail.len() <= 2 * TAIL && capture.whole(&redactor) == all);
    }

    #[test]
    fn a_cut_leaves_no_half_of_a_secret() {
        let token = format!("ghp_{}", "Zq9".repeat(12));
        let mut capture = Capture::default();
        capture.push(format!("{}{token}\n", "a\n".repeat(HEAD / 2 - 10)).as_bytes());
        capture.push(format!("{token}\n{}", "b\n".repeat(TAIL / 2 - 10)).as_bytes());
        assert!(!capture.text(&Redactor::default()).contains("Zq9"));
    }

    #[test]
    fn a_progress_bar_leaves_its_last_state() {
        assert_eq!(cleaned(b"10%\r50%\r\x1b[32mdone\x1b[0m\r\nnext"), "done\nnext");
    }
}
