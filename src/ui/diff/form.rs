//! How the user wants diffs laid out.

use crate::change::hunks::CONTEXT;
use crate::config::Theme;

#[derive(Clone, Copy, PartialEq)]
pub struct Form {
    pub theme: Theme,
    pub context: usize,
    pub side_by_side: bool,
}

impl Default for Form {
    fn default() -> Self {
        Self::new(Theme::default())
    }
}

impl Form {
    pub fn new(theme: Theme) -> Self {
        Self { theme, context: CONTEXT, side_by_side: false }
    }

    pub fn widen(&mut self, more: bool) {
        self.context = if more { self.context.saturating_mul(3).min(1 << 24) } else { (self.context / 3).max(CONTEXT) };
    }
}
