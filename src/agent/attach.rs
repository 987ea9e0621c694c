//! What a message brings with it: the files that it names with `@`, and images by their paths.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::mentions::{self, Mention};
use super::task::Services;
use crate::pipeline::{Caller, Finished};
use crate::protocol::{Notice, Origin, Outcome, QUOTE_MARK, Status, UserTurn};
use crate::provider::Endpoint;
use crate::text;
use crate::tools::image;
use crate::view::blocking;

const MOST_FILES: usize = 20;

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
        Ok(Outcome {
            images: vec![fitted.image],
            ..Outcome::noted(Status::Ok, format!("It is {}.", fitted.description))
        })
    }
}
