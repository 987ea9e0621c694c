//! What a message brings with it: the files that it names with `@`, images by their paths, and what an editor sends.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::mentions::{self, Mention};
use super::task::Services;
use crate::pipeline::{Caller, Finished};
use crate::protocol::{Attachment, AttachmentContent, Notice, Origin, Outcome, QUOTE_MARK, Status, UserTurn};
use crate::provider::Endpoint;
use crate::text;
use crate::tools::image;
use crate::view::blocking;

const MOST_FILES: usize = 20;
/// As for a file that is read.
const MOST_SENT_CHARS: usize = 48_000;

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
        let model = endpoint.map_or("NAME", |endpoint| &endpoint.model);
        let no_images = (!caller.context.takes_images).then(|| {
            format!("the model is not known to take images. If it does, set models.\"{model}\".images = true")
        });
        Self { services, caller, no_images, cancel }
    }

    /// Returns the names that were read.
    pub async fn attach(&self, turn: &mut UserTurn) -> Vec<PathBuf> {
        let tree = self.caller.view().tree();
        let locate =
            |written: String| Some((tree.follow(self.services.config.dirs.expand(written.as_ref()))?, written));
        let first_that_exists = |mention: Mention| mention.readings.into_iter().find_map(locate);
        let own_words: String = turn.text.split_inclusive('\n').filter(|line| !line.starts_with(QUOTE_MARK)).collect();
        let mut located: Vec<_> = mentions::find(&own_words).into_iter().filter_map(first_that_exists).collect();
        let mut seen = HashSet::new();
        located.retain(|(name, _)| seen.insert(name.clone()));
        let surplus = located.split_off(located.len().min(MOST_FILES));
        let mut reached = Vec::new();
        for (name, written) in located {
            let is_image = mentions::is_image(&written);
            let read = if is_image {
                self.image(name, &written).await
            } else {
                self.read(&name, &written).await.map(|mut read| {
                    reached.append(&mut read.reached);
                    read.outcome
                })
            };
            self.caller.events.notify(match read {
                Ok(mut outcome) => {
                    turn.notes.push(format!("The user attached {written}:\n{}", outcome.for_model()));
                    turn.images.append(&mut outcome.images);
                    if outcome.truncated { Notice::AttachedInPart(written) } else { Notice::Attached(written) }
                }
                Err(why) => {
                    // Or it would answer as if it had seen the image.
                    turn.notes.extend(is_image.then(|| format!("The image {written} is not attached: {why}")));
                    Notice::NotAttached { name: written, why }
                }
            });
        }
        if !surplus.is_empty() {
            let name = text::list_some(surplus.iter().map(|(_, written)| written), 10);
            let why = format!("a message takes at most {MOST_FILES} attachments");
            self.caller.events.notify(Notice::LeftOut { name, why });
        }
        reached
    }

    /// Returns the names of the files that they come from.
    pub async fn attach_sent(&self, attachments: Vec<Attachment>, turn: &mut UserTurn) -> Vec<PathBuf> {
        let tree = self.caller.view().tree();
        let mut reached = Vec::new();
        for (index, Attachment { name, file, content }) in attachments.into_iter().enumerate() {
            let name = self.caller.events.redactor().mask(&name).into_owned();
            // A buffer that has never been saved has no file to follow.
            let real = file.as_ref().and_then(|file| tree.follow(file));
            let taken = if index >= MOST_FILES {
                Err(format!("a message takes at most {MOST_FILES} attachments"))
            } else if file.iter().chain(&real).any(|file| tree.workspace().is_hidden(file)) {
                Err("it is hidden from the model".into())
            } else {
                self.sent(content).await
            };
            match taken {
                Ok(mut outcome) => {
                    turn.notes.push(format!("The user attached {name}:\n{}", outcome.for_model()));
                    turn.images.append(&mut outcome.images);
                    reached.extend(real);
                    if outcome.truncated {
                        self.caller.events.notify(Notice::Cut { name, kept: MOST_SENT_CHARS });
                    }
                }
                Err(why) => {
                    turn.notes.push(format!("{name} is not attached: {why}"));
                    self.caller.events.notify(Notice::NotAttached { name, why });
                }
            }
        }
        reached
    }

    async fn sent(&self, content: AttachmentContent) -> Result<Outcome, String> {
        match (content, &self.no_images) {
            (AttachmentContent::Text(text), _) => {
                self.caller.view().refresh_secrets().await;
                let redactor = self.caller.events.redactor().clone();
                let text = blocking(move || redactor.mask(&text).into_owned()).await;
                let outcome = Outcome::output(text::clip(&text, MOST_SENT_CHARS));
                let is_cut = text.chars().nth(MOST_SENT_CHARS).is_some();
                Ok(if is_cut { outcome.cut_short("This is only its start.") } else { outcome })
            }
            (AttachmentContent::Image(_), Some(why)) => Err(why.clone()),
            (AttachmentContent::Image(data), None) => blocking(move || image::fit_base64(&data)).await.map(shown),
        }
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
    async fn image(&self, name: PathBuf, written: &str) -> Result<Outcome, String> {
        let tree = self.caller.view().tree().clone();
        let workspace = tree.workspace();
        if workspace.is_hidden(&name) {
            return Err("it is hidden from the model".into());
        }
        if let Some(why) = &self.no_images {
            return Err(why.clone());
        }
        if workspace.contains(&workspace.absolute(&name)) {
            return Ok(self.read(&name, written).await?.outcome);
        }
        if !tree.metadata(&name).is_ok_and(|found| found.is_file()) {
            return Err("it is not a file".into());
        }
        let fitted = blocking(move || image::fit_file(tree.open(&name).map_err(|error| error.to_string())?)).await?;
        Ok(shown(fitted))
    }
}

fn shown(fitted: image::Fitted) -> Outcome {
    Outcome { images: vec![fitted.image], ..Outcome::noted(Status::Ok, format!("It is {}.", fitted.description)) }
}
