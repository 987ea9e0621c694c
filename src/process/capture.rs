//! Keeps the head and the tail of an output of any size, in constant memory.

use crate::text::{self, visible};

const HEAD: usize = 10_000;
const TAIL: usize = 18_000;

#[derive(Default)]
pub struct Capture {
    head: Vec<u8>,
    /// Up to twice `TAIL`, so that it is seldom shifted.
    tail: Vec<u8>,
    total: u64,
}

impl Capture {
    pub fn push(&mut self, bytes: &[u8]) {
        self.total += bytes.len() as u64;
        let (first, rest) = bytes.split_at(bytes.len().min(HEAD - self.head.len()));
        self.head.extend(first);
        self.tail.extend(&rest[rest.len().saturating_sub(TAIL)..]);
        if self.tail.len() > 2 * TAIL {
            self.tail.drain(..self.tail.len() - TAIL);
        }
    }

    pub fn omitted(&self) -> u64 {
        self.total.saturating_sub((HEAD + TAIL) as u64)
    }

    pub fn text(&self) -> String {
        let tail = &self.tail[self.tail.len().saturating_sub(TAIL)..];
        let gap = match self.omitted() {
            0 => String::new(),
            bytes => format!("\n[… {} left out …]\n", text::byte_size(bytes)),
        };
        let text = visible::without_colours(&String::from_utf8_lossy(&[&self.head, gap.as_bytes(), tail].concat()));
        // Of a progress bar that redraws its line, only the last state matters.
        let last_state = |line: &'_ str| -> String {
            let (body, ending) = text::lines::part(line);
            [body.rsplit('\r').next().unwrap_or(body), if ending.ends_with('\n') { "\n" } else { "" }].concat()
        };
        text.split_inclusive('\n').map(last_state).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_keeps_both_ends() {
        let mut capture = Capture::default();
        capture.push(b"first\n");
        (0..100).for_each(|_| capture.push(&[b'x'; 7000]));
        capture.push(b"\n10%\r99%\rlast\r\n");
        let text = capture.text();
        assert!(text.starts_with("first\n") && text.ends_with("x\nlast\n") && text.contains("672.0 kB left out"));
        assert!(text.len() < 30_000 && capture.tail.len() <= 2 * TAIL);
    }
}
