//! Whether a check has seen the files as they were when its command ended.

use super::checks::CheckResult;
use super::files::ignored;
use crate::change::{Change, Status};
use crate::policy::checks::Kind;
use crate::policy::is_in;
use crate::text::encoding;

const SOURCE_ENDINGS: &str = "rs py js jsx ts tsx mjs go java kt c h cc cpp hpp cs rb php swift sh ex hs scala zig";

/// What else the command that held the checks did.
pub struct Surroundings<'a> {
    pub changes: &'a [Change],
    /// It may have changed files without that being seen.
    pub is_unwatched: bool,
}

impl Surroundings<'_> {
    pub fn undercuts(&self, CheckResult { check, started_at, .. }: &CheckResult) -> bool {
        let may_have_changed = !self.changes.is_empty() || self.is_unwatched;
        // With a writer on both sides, as around `git stash`, it may have seen other files although none has changed.
        let is_followed = check.precedes_writer && (check.follows_writer || may_have_changed);
        is_followed
            || ((started_at.is_some() || !check.follows_writer)
                && check.kind != Kind::Whole
                && self.changes.iter().any(is_edit))
    }
}

/// What a check rebuilds, logs or locks is no edit.
fn is_edit(change: &Change) -> bool {
    let is_source = change.path.extension().is_some_and(|ending| is_in(SOURCE_ENDINGS, &ending.to_string_lossy()));
    let is_text =
        || change.after.content().is_none_or(|content| content.bytes().is_ok_and(|bytes| !encoding::is_binary(&bytes)));
    let may_be_saved = || {
        change.uncertain && !ignored::has_output_ending(&change.path) && !change.name().contains("lock") && is_text()
    };
    change.status() != Status::Added && !change.is_folder_only() && (is_source || may_be_saved())
}
