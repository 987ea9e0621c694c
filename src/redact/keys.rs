//! Finds the lines of private keys.

use std::ops::Range;

use super::values;

pub const MARK: &str = "PRIVATE KEY";
pub const LABEL: &str = "private-key";
pub const MOST_BYTES: usize = 16_000;

/// A `-----BEGIN … PRIVATE KEY` line, or its `END`.
struct Fence {
    at: usize,
    is_begin: bool,
}

fn fence_at(text: &str, at: usize) -> Option<Fence> {
    let (_, label) = text[text.ceil_char_boundary(at.saturating_sub(28))..at].rsplit_once("-----")?;
    let is_begin = label.starts_with("BEGIN");
    (is_begin || label.starts_with("END")).then_some(Fence { at, is_begin })
}

/// The runs of base 64 in each key, line by line, so that line numbers stay true. Either end of a
/// key may be missing from the text. `marks` says where `MARK` stands, in order.
pub fn bodies(text: &str, marks: impl Iterator<Item = usize>, is_cancelled: &dyn Fn() -> bool) -> Vec<Range<usize>> {
    let mut fences = marks.take_while(|_| !is_cancelled()).filter_map(|at| fence_at(text, at)).peekable();
    let mut bodies = Vec::new();
    let mut done = 0;
    while let Some(fence) = fences.next() {
        let next = fences.peek();
        let is_closed = fence.is_begin && next.is_some_and(|next| !next.is_begin);
        let block = if fence.is_begin {
            let limit = text.floor_char_boundary(fence.at + MOST_BYTES);
            fence.at + MARK.len()..next.map_or(limit, |next| next.at.min(limit))
        } else {
            text.floor_char_boundary(fence.at.saturating_sub(MOST_BYTES)).max(done)..fence.at
        };
        done = block.end;
        bodies.extend(runs(text, block, is_closed));
    }
    bodies
}

/// Between both fences, shorter runs count too.
fn runs(text: &str, block: Range<usize>, is_closed: bool) -> Vec<Range<usize>> {
    let is_base64 = |byte: &u8| byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/' | b'=');
    let mut runs = Vec::new();
    let mut follows_a_full_line = false;
    let mut next = block.start;
    for piece in text.as_bytes()[block].split(|byte| !is_base64(byte)) {
        let start = next;
        next += piece.len() + 1;
        if piece.len() < 4 {
            continue;
        }
        let is_mixed =
            piece.iter().any(u8::is_ascii_uppercase) && (is_closed || piece.iter().any(u8::is_ascii_lowercase));
        let is_long = (piece.len() >= 40 && is_mixed) || (piece.len() >= 20 && is_closed);
        let is_last_line = is_closed && follows_a_full_line && is_mixed;
        let end = start + piece.len();
        if is_last_line || (is_long && !values::reads_as_words(&text[start..end])) {
            // In a string, the `n` of `\n` stands before each line.
            let escape = usize::from(text[..start].ends_with('\\'));
            runs.push(start + escape..end);
            follows_a_full_line = piece.len() >= 40;
        }
    }
    runs
}
