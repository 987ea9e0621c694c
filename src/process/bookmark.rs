//! How far the model has read an output that grows, and whose last lines may be drawn again.

use std::hash::{DefaultHasher, Hash, Hasher};

use crate::text::terminal::ROWS;

#[derive(Default)]
pub struct Bookmark {
    /// How many lines can no longer change.
    fixed: usize,
    /// The hashes of those after them.
    recent: Vec<u64>,
}

fn hash(line: &&str) -> u64 {
    let mut hasher = DefaultHasher::new();
    line.hash(&mut hasher);
    hasher.finish()
}

impl Bookmark {
    /// Moves to the end of `lines`, and returns the index of the first that is new or has changed.
    pub fn advance(&mut self, lines: &[&str]) -> usize {
        let fixed = self.fixed.min(lines.len());
        let unchanged = lines[fixed..].iter().zip(&self.recent).take_while(|(line, known)| hash(line) == **known);
        let first_new = fixed + unchanged.count();
        self.fixed = lines.len().saturating_sub(ROWS.into());
        self.recent = lines[self.fixed..].iter().map(hash).collect();
        first_new
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_that_has_grown_or_was_redrawn_is_new() {
        let mut bookmark = Bookmark::default();
        assert_eq!(bookmark.advance(&["hello\n", ">>> "]), 0);
        assert_eq!(bookmark.advance(&["hello\n", ">>> "]), 2);
        assert_eq!(bookmark.advance(&["hello\n", ">>> 1\n", "1\n", ">>> "]), 1);
        assert_eq!(bookmark.advance(&["other\n"]), 0);
        assert_eq!(bookmark.advance(&["a\n"; 2000]), 0);
        assert_eq!(bookmark.advance(&["a\n"; 2001]), 2000);
    }
}
