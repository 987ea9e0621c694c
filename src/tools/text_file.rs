//! What `edit_file` and `write_file` share: a file as text, and new text in the file's own form.

use std::path::Path;

use super::context::{Context, display};
use super::rejection::Rejection;
use crate::change::{Change, Content, Node};
use crate::text::encoding::Document;

pub struct TextFile {
    pub document: Document,
    pub content: Content,
    mode: u32,
}

impl TextFile {
    /// `None` where there is no such file.
    pub fn read(name: &Path, context: &Context) -> Result<Option<Self>, Rejection> {
        let reject = |why: &str| Rejection::invalid(format!("`path`: {} {why}.", display(name)));
        let unreadable = |error| reject(&format!("cannot be read: {error}"));
        match context.read_for_edit(name).map_err(unreadable)? {
            Node::Absent => Ok(None),
            Node::File { mode, content } => {
                let document = Document::decode(&content.bytes().map_err(unreadable)?);
                let document = document.ok_or_else(|| reject("is binary; to replace it, delete it first"))?;
                Ok(Some(Self { document, content, mode }))
            }
            Node::Folder { .. } => Err(reject("is a folder")),
            _ => Err(reject("is a special file or over 32 MB, and cannot be changed with this tool")),
        }
    }

    /// `field` names the argument that the new text came from.
    pub fn change_to(self, name: &Path, text: &str, field: &str) -> Result<Change, Rejection> {
        let encoding = self.document.encoding;
        let bytes = encoding.encode(text).map_err(|letter| {
            Rejection::invalid(format!(
                "`{field}`: {} is saved as {}, which cannot hold `{letter}` (U+{:04X}). Write it another way, such as an escape.",
                name.display(),
                encoding.name(),
                u32::from(letter)
            ))
        })?;
        Ok(Change::new(name, Node::File { mode: self.mode, content: self.content }, Node::file(self.mode, bytes)))
    }
}
