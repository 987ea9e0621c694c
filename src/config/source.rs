//! The text of a settings file, and errors that point into it.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail};

use crate::text::encoding::Document;
use crate::text::{clip, lines};

const MOST_BYTES: u64 = 1 << 20;

/// A settings file as text, however it was saved; `None` where there is none.
pub fn read_text(path: &Path) -> Result<Option<String>> {
    match fs::metadata(path) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => return Ok(None),
        Ok(found) if found.len() > MOST_BYTES || !found.is_file() => {
            bail!("{} is not a text file of at most 1 MB", path.display());
        }
        _ => {}
    }
    let bytes = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    let document = Document::decode(&bytes).with_context(|| format!("{} is not text", path.display()))?;
    Ok(Some(lines::to_lf(&document.text)))
}

/// `FILE:LINE: message`, with the line itself underneath.
pub fn located(path: &Path, text: &str, offset: usize, message: &str) -> anyhow::Error {
    let lines_before = text.bytes().take(offset).filter(|&byte| byte == b'\n').count();
    let line = text.lines().nth(lines_before).unwrap_or_default();
    anyhow!("{}:{}: {message}\n  {}", path.display(), lines_before + 1, clip(line, 160))
}
