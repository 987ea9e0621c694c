//! Changes as a patch that `git apply` takes.

use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::hunks::{self, CONTEXT};
use super::{Change, Content, Node};

const LINK_MODE: &str = "120000";

/// A file or a link as git sees it.
#[derive(Clone, Copy)]
struct Blob<'a> {
    mode: &'static str,
    content: &'a Content,
}

fn blob(node: &Node) -> Option<Blob<'_>> {
    match node {
        Node::File { mode, content } => {
            Some(Blob { mode: if mode & 0o100 == 0 { "100644" } else { "100755" }, content })
        }
        Node::Link { target } => Some(Blob { mode: LINK_MODE, content: target }),
        _ => None,
    }
}

/// Writes nothing for what a patch cannot say: folders, and mode bits other than "executable".
pub fn write(out: &mut impl Write, change: &Change) -> io::Result<()> {
    match (blob(&change.before), blob(&change.after)) {
        (Some(old), Some(new)) if (old.mode == LINK_MODE) != (new.mode == LINK_MODE) => {
            write_file(out, &change.path, Some(old), None)?;
            write_file(out, &change.path, None, Some(new))
        }
        (Some(old), Some(new)) if old.mode == new.mode && old.content == new.content => Ok(()),
        (None, None) => Ok(()),
        (old, new) => write_file(out, &change.path, old, new),
    }
}

fn write_file(out: &mut impl Write, path: &Path, old: Option<Blob>, new: Option<Blob>) -> io::Result<()> {
    let old_name = quoted("a/", path);
    let new_name = quoted("b/", path);
    writeln!(out, "diff --git {old_name} {new_name}")?;
    let mut kept_mode = String::new();
    match (old, new) {
        (None, Some(new)) => writeln!(out, "new file mode {}", new.mode)?,
        (Some(old), None) => writeln!(out, "deleted file mode {}", old.mode)?,
        (Some(old), Some(new)) if old.mode != new.mode => {
            writeln!(out, "old mode {}\nnew mode {}", old.mode, new.mode)?;
        }
        _ => kept_mode = old.map(|old| format!(" {}", old.mode)).unwrap_or_default(),
    }
    let [old_id, new_id] = [old, new].map(|side| side.map_or("0".repeat(40), |blob| blob.content.id().to_string()));
    if old_id == new_id {
        return Ok(());
    }
    writeln!(out, "index {old_id}..{new_id}{kept_mode}")?;
    let bytes = |side: Option<Blob>| side.map_or(Ok(Default::default()), |blob| blob.content.bytes());
    let old_bytes = bytes(old)?;
    let new_bytes = bytes(new)?;
    if old_bytes.contains(&0) || new_bytes.contains(&0) {
        writeln!(out, "GIT binary patch")?;
        return write_literal(out, &new_bytes).and_then(|()| write_literal(out, &old_bytes));
    }
    if old_bytes != new_bytes {
        writeln!(out, "--- {}", if old.is_some() { &old_name } else { "/dev/null" })?;
        writeln!(out, "+++ {}", if new.is_some() { &new_name } else { "/dev/null" })?;
    }
    write_hunks(out, &old_bytes, &new_bytes)
}

fn write_hunks(out: &mut impl Write, old: &[u8], new: &[u8]) -> io::Result<()> {
    // For git, only LF ends a line.
    let [old, new] = [old, new].map(|side| side.split_inclusive(|&byte| byte == b'\n').collect::<Vec<_>>());
    for hunk in hunks::group(&hunks::edits(&old, &new)) {
        let Some(span) = hunks::span(hunk) else { continue };
        let above = CONTEXT.min(span.old.start);
        let below = CONTEXT.min(old.len() - span.old.end);
        let [from, to] = [&span.old, &span.new].map(|side| {
            let length = above + side.len() + below;
            format!("{},{length}", side.start - above + usize::from(length > 0))
        });
        writeln!(out, "@@ -{from} +{to} @@")?;
        let mut done = span.old.start - above;
        for edit in hunk {
            write_lines(out, b' ', &old[done..edit.old.start])?;
            write_lines(out, b'-', &old[edit.old.clone()])?;
            write_lines(out, b'+', &new[edit.new.clone()])?;
            done = edit.old.end;
        }
        write_lines(out, b' ', &old[done..done + below])?;
    }
    Ok(())
}

fn write_lines(out: &mut impl Write, sign: u8, lines: &[&[u8]]) -> io::Result<()> {
    for line in lines {
        out.write_all(&[sign])?;
        out.write_all(line)?;
        if !line.ends_with(b"\n") {
            out.write_all(b"\n\\ No newline at end of file\n")?;
        }
    }
    Ok(())
}

/// Git's binary form: zlib, then base 85 in lines that open with their length as a letter.
fn write_literal(out: &mut impl Write, bytes: &[u8]) -> io::Result<()> {
    const DIGITS: &[u8; 85] = b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~";
    writeln!(out, "literal {}", bytes.len())?;
    for line in miniz_oxide::deflate::compress_to_vec_zlib(bytes, 6).chunks(52) {
        // A length of 1 is `A`, and one of 52 is `z`.
        out.write_all(&[DIGITS[9 + line.len()]])?;
        for group in line.chunks(4) {
            let value = u32::from_be_bytes(std::array::from_fn(|at| group.get(at).copied().unwrap_or(0)));
            out.write_all(&[4, 3, 2, 1, 0].map(|power| DIGITS[(value / 85u32.pow(power) % 85) as usize]))?;
        }
        writeln!(out)?;
    }
    writeln!(out)
}

fn quoted(prefix: &str, path: &Path) -> String {
    let escaped: String = (path.as_os_str().as_bytes().iter())
        .map(|&byte| match byte {
            b'"' | b'\\' => format!("\\{}", byte as char),
            b' '..=b'~' => (byte as char).into(),
            _ => format!("\\{byte:03o}"),
        })
        .collect();
    if escaped.contains(['\\', ' ']) { format!("\"{prefix}{escaped}\"") } else { format!("{prefix}{escaped}") }
}
