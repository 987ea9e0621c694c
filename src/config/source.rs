//! What the readers of settings files share: the text, lists in JSON, and errors that point at a line.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail};
use serde_json::Value;

use crate::text::encoding::Document;
use crate::text::{clip, lines};

const MOST_BYTES: u64 = 1 << 20;

/// Why a file gives no text.
#[derive(Debug, thiserror::Error)]
pub enum Unreadable {
    #[error("it is over 1 MB")]
    TooLarge,
    #[error("it is not a regular file")]
    NoFile,
    #[error("it is not text")]
    Binary,
    #[error("it cannot be read: {0}")]
    System(#[from] io::Error),
}

/// A small file as text, however it was saved.
pub fn text_at(path: &Path) -> Result<String, Unreadable> {
    let found = fs::metadata(path)?;
    if !found.is_file() {
        return Err(Unreadable::NoFile);
    }
    if found.len() > MOST_BYTES {
        return Err(Unreadable::TooLarge);
    }
    let document = Document::decode(&fs::read(path)?).ok_or(Unreadable::Binary)?;
    Ok(lines::to_lf(&document.text))
}

/// A settings file as text; `None` where there is none.
pub fn read_text(path: &Path) -> Result<Option<String>> {
    match text_at(path) {
        Ok(text) => Ok(Some(text)),
        Err(Unreadable::System(error)) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(None)
        }
        Err(Unreadable::System(error)) => Err(error).with_context(|| format!("cannot read {}", path.display())),
        Err(Unreadable::TooLarge | Unreadable::NoFile) => {
            bail!("{} is not a text file of at most 1 MB", path.display())
        }
        Err(Unreadable::Binary) => bail!("{} is not text", path.display()),
    }
}

/// A lone value counts as a list of one.
pub fn listed(value: &Value) -> &[Value] {
    match value {
        Value::Null => &[],
        Value::Array(items) => items,
        only => std::slice::from_ref(only),
    }
}

/// `FILE:LINE: message`, with the line itself underneath.
pub fn located(path: &Path, text: &str, offset: usize, message: &str) -> anyhow::Error {
    let lines_before = text.bytes().take(offset).filter(|&byte| byte == b'\n').count();
    let line = text.lines().nth(lines_before).unwrap_or_default();
    anyhow!("{}:{}: {message}\n  {}", path.display(), lines_before + 1, clip(line, 160))
}
