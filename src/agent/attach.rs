//! What a message brings with it: the files that it names with `@`, and images by their paths.

use std::collections::HashSet;
use std::io::Read;
use std::path::{Path, PathBuf};

use base64::Engine;
use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::task::Services;
use crate::pipeline::{Caller, Finished};
use crate::protocol::{Image, Notice, Origin, UserTurn};
use crate::provider::Endpoint;
use crate::text;
use crate::view::{Tree, blocking};

const MOST_FILES: usize = 20;
/// No file has a longer name, and following one takes time by the square of its length.
const MOST_PATH_BYTES: usize = 4096;
/// In base 64, this is the 5 MB that every provider takes.
const MOST_IMAGE_BYTES: u64 = 3_750_000;

/// The words that have an `@` or name an image. Quotes or backslashes keep spaces in them.
fn mentions(text: &str) -> Vec<String> {
    let mut rest = text.trim_start();
    let mut found = Vec::new();
    while !rest.is_empty() {
        let (is_marked, word) = rest.strip_prefix('@').map_or((false, rest), |word| (true, word));
        let quoted = ['"', '\'']
            .into_iter()
            .find_map(|quote| word.strip_prefix(quote)?.split_once(quote))
            .filter(|(inner, _)| !inner.contains('\n') && !inner.contains(" @"));
        let is_gap = |&(at, letter): &(usize, char)| letter.is_whitespace() && !word[..at].ends_with('\\');
        let (word, after) =
            quoted.unwrap_or_else(|| word.split_at(word.char_indices().find(is_gap).map_or(word.len(), |(at, _)| at)));
        let word = word.trim_end_matches([',', '.', ';', ':', '?', '!', ')']).replace("\\ ", " ");
        if (1..=MOST_PATH_BYTES).contains(&word.len()) && (is_marked || is_image(&word)) {
            found.push(word);
        }
        rest = after.trim_start();
    }
    found
}

fn is_image(name: &str) -> bool {
    name.rsplit_once('.').is_some_and(|(_, ending)| {
        ["png", "jpg", "jpeg", "gif", "webp"].iter().any(|each| ending.eq_ignore_ascii_case(each))
    })
}

fn read_image(tree: &Tree, name: &Path) -> Result<Image, String> {
    if tree.metadata(name).is_ok_and(|found| found.len() > MOST_IMAGE_BYTES || !found.is_file()) {
        return Err("it is not a file of at most 3.75 MB".into());
    }
    let mut bytes = Vec::new();
    tree.open(name).and_then(|mut file| file.read_to_end(&mut bytes)).map_err(|error| error.to_string())?;
    let signs: [(&[u8], _); 4] = [(b"\x89PNG", "png"), (b"\xff\xd8\xff", "jpeg"), (b"GIF8", "gif"), (b"RIFF", "webp")];
    let (_, kind) = signs
        .into_iter()
        .find(|(sign, _)| bytes.starts_with(sign))
        .ok_or("it is not a PNG, JPEG, GIF or WebP image")?;
    Ok(Image { media_type: format!("image/{kind}"), base64: base64::engine::general_purpose::STANDARD.encode(bytes) })
}

pub struct Attacher<'a> {
    services: &'a Services,
    caller: Caller,
    /// Why the model cannot be given an image, if it cannot.
    no_images: Option<String>,
    cancel: &'a CancellationToken,
}

impl<'a> Attacher<'a> {
    pub fn new(
        services: &'a Services,
        caller: Caller,
        endpoint: Option<&Endpoint>,
        cancel: &'a CancellationToken,
    ) -> Self {
        let takes_images = endpoint.is_some_and(|endpoint| endpoint.facts().images == Some(true));
        let model = endpoint.map_or("NAME", |endpoint| &endpoint.model);
        let no_images = (!takes_images).then(|| {
            format!("the model is not known to take images. If it does, set models.\"{model}\".images = true")
        });
        Self { services, caller, no_images, cancel }
    }

    /// Returns the names that were read.
    pub async fn attach(&self, turn: &mut UserTurn) -> Vec<PathBuf> {
        let tree = self.caller.view().tree();
        let locate =
            |written: String| Some((tree.follow(self.services.config.dirs.expand(written.as_ref()))?, written));
        let mut seen = HashSet::new();
        let located = mentions(&turn.text).into_iter().filter_map(locate).filter(|(name, _)| seen.insert(name.clone()));
        let mut located: Vec<_> = located.collect();
        let surplus = located.split_off(located.len().min(MOST_FILES));
        let mut reached = Vec::new();
        for (name, written) in located {
            let mut is_whole = true;
            let attached = if is_image(&written) {
                self.image(name, &written).await.map(|image| turn.images.push(image))
            } else {
                self.read(&name, &written).await.map(|mut read| {
                    is_whole = !read.outcome.truncated;
                    turn.notes.push(format!("The user attached {written}:\n{}", read.outcome.for_model()));
                    reached.append(&mut read.reached);
                })
            };
            self.caller.events.notify(match attached {
                Ok(()) if is_whole => Notice::Attached(written),
                Ok(()) => Notice::AttachedInPart(written),
                Err(why) => Notice::NotAttached { name: written, why },
            });
        }
        if !surplus.is_empty() {
            let name = text::list_some(surplus.iter().map(|(_, written)| written), 10);
            let why = format!("a message takes at most {MOST_FILES} attachments");
            self.caller.events.notify(Notice::LeftOut { name, why });
        }
        reached
    }

    /// It is a call like the model's own, with the same limits and rules.
    async fn read(&self, name: &Path, written: &str) -> Result<Finished, String> {
        let is_folder = self.caller.view().tree().metadata(name).is_ok_and(|found| found.is_dir());
        let tool = if is_folder { "list_files" } else { "read_file" };
        let arguments = json!({ "path": written });
        let finished =
            self.services.pipeline.run_tool(&self.caller, Origin::Attachment, tool, &arguments, self.cancel).await;
        finished.problem().map_or(Ok(finished), Err)
    }

    /// An image may lie anywhere, as a screenshot does, but not where it is hidden.
    async fn image(&self, name: PathBuf, written: &str) -> Result<Image, String> {
        let tree = self.caller.view().tree().clone();
        let workspace = tree.workspace();
        if workspace.is_hidden(&name) {
            return Err("it is hidden from the model".into());
        }
        if let Some(why) = &self.no_images {
            return Err(why.clone());
        }
        if workspace.contains(&workspace.absolute(&name)) {
            // The read shows nothing of an image, but it is what the rules judge.
            self.read(&name, written).await?;
        }
        blocking(move || read_image(&tree, &name)).await
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn paths_are_picked_out_of_a_sentence() {
        let found = super::mentions(
            "See @src/a.rs, @\"b c.md\" and '/x/shot 1.PNG' or my\\ pic.jpg; don't mail me@example.com @",
        );
        assert_eq!(found, ["src/a.rs", "b c.md", "/x/shot 1.PNG", "my pic.jpg"]);
        assert!(super::mentions(&"@a/".repeat(2000)).is_empty());
    }
}
