//! What an editor sends along with a message.

use std::path::PathBuf;

#[derive(Clone, Debug)]
pub struct Attachment {
    /// As the message refers to it.
    pub name: String,
    /// The file that it comes from, which may be hidden from the model.
    pub file: Option<PathBuf>,
    pub content: AttachmentContent,
}

#[derive(Clone, Debug)]
pub enum AttachmentContent {
    Text(String),
    /// In base 64, and not yet known to be an image.
    Image(String),
}
