//! What a message brings with it: the files that it names with `@`, and images by their paths.

use std::path::Path;

use base64::Engine;
use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::{Agent, gate};
use crate::policy::{Subject, Verdict};
use crate::protocol::{Image, Tone, UserTurn};
use crate::tools::Action;

const MOST_FILES: usize = 20;
/// In base 64, this is the 5 MB that every provider takes.
const MOST_IMAGE_BYTES: u64 = 3_750_000;

/// The words that have an `@` or name an image. Quotes or backslashes keep spaces in them.
fn mentions(text: &str) -> Vec<String> {
    let (mut rest, mut found) = (text.trim_start(), Vec::new());
    while !rest.is_empty() {
        let (is_marked, word) = rest.strip_prefix('@').map_or((false, rest), |word| (true, word));
        let quoted = ['"', '\'']
            .into_iter()
            .find_map(|quote| word.strip_prefix(quote)?.split_once(quote))
            .filter(|(inner, _)| !inner.contains('\n') && !inner.contains(" @"));
        let is_gap = |&(at, letter): &(usize, char)| letter.is_whitespace() && !word[..at].ends_with('\\');
        let (word, after) =
            quoted.unwrap_or_else(|| word.split_at(word.char_indices().find(is_gap).map_or(word.len(), |(at, _)| at)));
        found.push((word.trim_end_matches([',', '.', ';', ':', '?', '!', ')']).replace("\\ ", " "), is_marked));
        rest = after.trim_start();
    }
    found
        .into_iter()
        .filter(|(word, is_marked)| !word.is_empty() && (*is_marked || is_image(word)))
        .map(|(word, _)| word)
        .collect()
}

fn is_image(name: &str) -> bool {
    name.rsplit_once('.').is_some_and(|(_, ending)| {
        ["png", "jpg", "jpeg", "gif", "webp"].iter().any(|each| ending.eq_ignore_ascii_case(each))
    })
}

fn read_image(path: &Path) -> Result<Image, String> {
    if path.metadata().is_ok_and(|found| found.len() > MOST_IMAGE_BYTES || !found.is_file()) {
        return Err("it is not a file of at most 3.75 MB".into());
    }
    let bytes = std::fs::read(path).map_err(|error| error.to_string())?;
    let signs: [(&[u8], _); 4] = [(b"\x89PNG", "png"), (b"\xff\xd8\xff", "jpeg"), (b"GIF8", "gif"), (b"RIFF", "webp")];
    let (_, kind) = signs
        .into_iter()
        .find(|(sign, _)| bytes.starts_with(sign))
        .ok_or("it is not a PNG, JPEG, GIF or WebP image")?;
    Ok(Image { media_type: format!("image/{kind}"), base64: base64::engine::general_purpose::STANDARD.encode(bytes) })
}

impl Agent {
    pub(super) fn with_attachments(&self, mut turn: UserTurn) -> UserTurn {
        let (config, mut seen) = (&self.harness.config, std::collections::HashSet::new());
        let located =
            mentions(&turn.text).into_iter().map(|name| (config.root.join(config.dirs.expand(name.as_ref())), name));
        for (path, name) in located.filter(|(path, _)| path.exists() && seen.insert(path.clone())).take(MOST_FILES) {
            self.harness.context.secrets.refresh();
            let attached = if is_image(&name) {
                self.image(&path).map(|image| turn.images.push(image))
            } else {
                self.file(&name, path.is_dir()).map(|note| turn.notes.push(note))
            };
            match attached {
                Ok(()) => self.harness.tell(Tone::Info, format!("Attached {name}")),
                Err(why) => self.harness.tell(Tone::Warning, format!("{name} is not attached: {why}")),
            }
        }
        turn
    }

    /// An image may lie anywhere, as a screenshot does, but not where it is hidden.
    fn image(&self, path: &Path) -> Result<Image, String> {
        let workspace = &self.harness.context.workspace;
        match self.model.endpoint() {
            _ if path.canonicalize().is_ok_and(|real| workspace.is_hidden(workspace.name(&real))) => {
                Err("it is hidden from the model".into())
            }
            Some(endpoint) if endpoint.facts().images == Some(true) => read_image(path),
            endpoint => Err(format!(
                "the model is not known to take images. If it does, set models.\"{}\".images = true",
                endpoint.map_or("NAME", |endpoint| &endpoint.model)
            )),
        }
    }

    /// Read as the model's own call would read it, with the same limits and rules.
    fn file(&self, name: &str, is_folder: bool) -> Result<String, String> {
        let tool = if is_folder { "list_files" } else { "read_file" };
        let plan = gate::prepare(&self.harness, tool, &json!({ "path": name }).to_string())
            .map_err(|rejection| rejection.message)?
            .plan;
        let verdict = self
            .harness
            .context
            .policy
            .lock()
            .judge(&Subject { tool, risk: plan.risk, paths: &plan.paths, command: None })
            .verdict;
        let (Verdict::Allow { .. }, Action::Read(read)) = (verdict, plan.action) else {
            return Err("a rule denies it".into());
        };
        self.harness.reached.lock().extend(plan.paths);
        Ok(format!("The user attached {name}:\n{}", read(&CancellationToken::new()).for_model()))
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
    }
}
