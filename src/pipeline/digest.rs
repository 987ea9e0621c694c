//! Cuts a long test log down to its failures and its end.

use crate::text;

/// A log up to this size is given whole.
const SHORT_LOG: usize = 3000;
const MOST_DIGEST_BYTES: usize = 12_000;
const MOST_LINE_CHARS: usize = 300;
const LINES_BEFORE: usize = 2;
const LINES_AFTER: usize = 15;
const FAILURE_SIGNS: &[&str] = &[
    "FAIL",
    "ERROR",
    "Error",
    "error:",
    "error[",
    "panicked at",
    "not ok",
    "Traceback",
    "stdout ----",
    "____ ",
    "●",
    "✕",
    "✗",
];

fn is_pass(line: &str) -> bool {
    line.ends_with("... ok")
        || line.contains("PASS")
        || line.trim_start().starts_with(['✓', '✔'])
        || line.starts_with("ok ")
}

/// `None` for a log that is short enough.
pub fn digest(log: &str, has_failed: bool) -> Option<String> {
    if log.len() <= SHORT_LOG {
        return None;
    }
    let lines: Vec<_> = log.lines().collect();
    let mut is_kept = vec![false; lines.len()];
    let mut size = 0;
    let mut looked_at = 0;
    for (at, line) in lines.iter().enumerate() {
        if !has_failed || size >= MOST_DIGEST_BYTES {
            break;
        }
        if is_pass(line) || !FAILURE_SIGNS.iter().any(|sign| line.contains(sign)) {
            continue;
        }
        let around = looked_at.max(at.saturating_sub(LINES_BEFORE))..lines.len().min(at + LINES_AFTER + 1);
        looked_at = around.end;
        for near in around.filter(|&near| !is_pass(lines[near])) {
            is_kept[near] = size < MOST_DIGEST_BYTES;
            size += lines[near].len().min(MOST_LINE_CHARS) + 1;
        }
    }
    let last_lines = if has_failed && size == 0 { 60 } else { 12 };
    is_kept[lines.len().saturating_sub(last_lines)..].fill(true);
    let mut digest = String::new();
    for at in (0..lines.len()).filter(|&at| is_kept[at]) {
        if at > 0 && !is_kept[at - 1] {
            digest += "…\n";
        }
        digest += &text::clip(lines[at], MOST_LINE_CHARS);
        digest.push('\n');
    }
    Some(digest)
}
