//! An editor's prompt as a message of Belay's.

use std::path::{Path, PathBuf};

use reqwest::Url;

use super::received::{Block, Resource};
use super::wire::{Error, ErrorCode, error};
use crate::protocol::{Attachment, AttachmentContent};
use crate::text;

/// As for a task on standard input.
const MOST_TEXT_BYTES: usize = 4 << 20;

#[derive(Default)]
pub struct Message {
    pub text: String,
    pub attachments: Vec<Attachment>,
}

impl Message {
    /// `folder` is the project as the editor names it.
    pub fn of(blocks: Vec<Block>, folder: &Path) -> Result<Self, Error> {
        let mut message = Self::default();
        for block in blocks {
            match block {
                Block::Text { text } => message.add_words(&text),
                Block::ResourceLink { uri } => message.add_words(&mention(&uri, folder)),
                Block::Image { data, uri } => message.attach(uri, AttachmentContent::Image(data), folder),
                Block::Resource { resource: Resource { uri, text, blob } } => {
                    // Bytes that are no image are refused with the reason.
                    let content = text.map(AttachmentContent::Text).or(blob.map(AttachmentContent::Image));
                    let content = content
                        .ok_or_else(|| error(ErrorCode::InvalidParams, "a resource needs a `text` or a `blob`"))?;
                    message.attach(Some(uri), content, folder);
                }
                Block::Audio {} => {
                    return Err(error(ErrorCode::InvalidParams, "Belay takes text, images and files, and no audio"));
                }
            }
        }
        if message.text.trim().is_empty() {
            return Err(error(ErrorCode::InvalidParams, "the prompt is empty"));
        }
        if message.text.len() > MOST_TEXT_BYTES {
            let advice = "the prompt is over 4 MB. Save it as a file in the project and name the file";
            return Err(error(ErrorCode::InvalidParams, advice));
        }
        Ok(message)
    }

    /// An editor splits a sentence at each file in it.
    fn add_words(&mut self, words: &str) {
        let is_joined = |letter: char| letter.is_whitespace() || ",.;:?!)".contains(letter);
        if self.text.ends_with(|last: char| !last.is_whitespace()) && words.starts_with(|first| !is_joined(first)) {
            self.text.push(' ');
        }
        self.text.push_str(words);
    }

    /// The text gets only a name for it, so that an `@` or a path inside it attaches nothing more.
    fn attach(&mut self, uri: Option<String>, content: AttachmentContent, folder: &Path) {
        let file = uri.as_deref().and_then(|uri| File::at(uri, folder));
        let name = match (&content, &file) {
            // A path would have the image attached once more, from the disk.
            (AttachmentContent::Image(_), _) => format!("[attachment {}]", self.attachments.len() + 1),
            (AttachmentContent::Text(_), Some(file)) => format!("[{}{}]", file.name.display(), file.part),
            (AttachmentContent::Text(_), None) => format!("[{}]", text::clip(&uri.unwrap_or_default(), 200)),
        };
        self.add_words(&name);
        self.attachments.push(Attachment { name, file: file.map(|file| file.name), content });
    }
}

struct File {
    /// Relative, if it is in the project.
    name: PathBuf,
    /// Such as `#L3:9`, or nothing.
    part: String,
}

impl File {
    fn at(uri: &str, folder: &Path) -> Option<Self> {
        let url = Url::parse(uri).ok().filter(|url| url.scheme() == "file")?;
        let path = url.to_file_path().ok()?;
        let name = match path.strip_prefix(folder) {
            Ok(name) if name.as_os_str().is_empty() => Path::new("."),
            Ok(name) => name,
            Err(_) => &path,
        };
        Some(Self { name: name.into(), part: url.fragment().map_or(String::new(), |part| format!("#{part}")) })
    }
}

/// A linked file is read as one after an `@` is, by the same rules.
fn mention(uri: &str, folder: &Path) -> String {
    let Some(File { name, part }) = File::at(uri, folder) else { return uri.into() };
    let name = name.to_string_lossy();
    let mention = if name.contains(['"', '\n']) { format!("@{uri}") } else { format!("@\"{name}\"") };
    format!("{mention} {part}").trim_end().into()
}
