//! Runs a command over an overlay, and later applies exactly what it wrote there.

use std::io;
use std::path::PathBuf;

use tokio::task::block_in_place;
use tokio_util::sync::CancellationToken;

use super::command::{self, Ran};
use super::harness::Harness;
use super::recording;
use crate::change::{Change, Content};
use crate::checkpoint::layer::{self, Caught, Reader};
use crate::checkpoint::{ApplyError, Cause, stands, with_parents};
use crate::protocol::{Check, Effects, Mark, SandboxLevel, Status};
use crate::sandbox::{Compartment, Grants, Layer, Reach};
use crate::text;
use crate::tools::{Role, Shell};
use crate::workspace::ignored;

const OVERLAY_SIGNS: [&str; 5] = ["cross-device link", "EXDEV", "Value too large", "EOVERFLOW", "Stale file handle"];

pub struct Preview {
    pub caught: Caught,
    pub remarks: Vec<Check>,
    ran: Ran,
    doubt: Option<String>,
    /// Of the files that it ran on; `None` where not all that it wrote will be applied.
    digest: Option<u64>,
    is_partial: bool,
    /// By the file system's clock.
    began: (i64, i64),
    /// Keeps the layers on disk.
    fork: Compartment,
}

/// Why a preview could not be faithful.
pub fn obstacle(harness: &Harness, shell: &Shell) -> Option<String> {
    let wanted = shell.command.wanted();
    let reasons = [
        (harness.sandbox.level() != SandboxLevel::Full, "a preview needs the full sandbox"),
        (wanted.network.is_open(), "it wants the network"),
        (shell.role == Role::Background, "it runs in the background"),
        (wanted.git, "it writes .git"),
        (!wanted.write.is_empty(), "it writes outside the project"),
    ];
    reasons.into_iter().find(|(applies, _)| *applies).map(|(_, why)| why.into())
}

pub async fn take(harness: &Harness, id: &str, shell: &Shell, cancel: &CancellationToken) -> Result<Preview, String> {
    let failed = |error: io::Error| format!("the preview failed: {error}");
    let digest = block_in_place(|| recording::digest(harness));
    let fork = block_in_place(|| harness.compartment.fork(&harness.context.workspace)).map_err(failed)?;
    let contained = harness.contain(&fork, Reach::Project, &Grants::default()).map_err(failed)?;
    let Some(tmp) = fork.tmp_layer() else { return Err("there is no overlay".into()) };
    let began = layer::changed_at(&tmp.upper().metadata().map_err(failed)?);
    let ran = command::run_shell(harness, id, shell, &contained, cancel).await;
    if ran.outcome.exit_code.is_none() && ran.outcome.status != Status::Timeout {
        return Err(ran.outcome.notes.join(" "));
    }
    let workspace = &harness.context.workspace;
    let mut caught = block_in_place(|| {
        let tracker = harness.tracker.lock();
        let mut reader = Reader::new(workspace, &tracker, began);
        fork.project_layers()
            .iter()
            .try_for_each(|layer: &Layer| reader.read(layer.target(), layer.upper()))
            .map(|()| reader.caught)
    })
    .map_err(failed)?;
    let mut forbidden = recording::take_forbidden(workspace, &mut caught.changes);
    forbidden.extend(recording::take_forbidden(workspace, &mut caught.quiet));
    caught.bulk.retain(|(name, _)| !forbidden.iter().any(|change| name.starts_with(&change.path)));
    let mut preview = Preview {
        remarks: sum_up(&caught),
        doubt: doubt(harness, &ran),
        caught,
        ran,
        digest: Some(digest),
        is_partial: false,
        began,
        fork,
    };
    if !forbidden.is_empty() {
        let words =
            format!("Left out, because it may not change: {}.", text::list_some(forbidden.iter().map(Change::name), 8));
        preview.ran.outcome.notes.push(words);
        (preview.ran.outcome.status, preview.digest) = (Status::Denied, None);
    }
    Ok(preview)
}

fn doubt(harness: &Harness, Ran { outcome, .. }: &Ran) -> Option<String> {
    if OVERLAY_SIGNS.iter().any(|sign| outcome.output.contains(sign)) {
        return Some("the overlay itself may have caused an error".into());
    }
    let misses_something =
        !harness.context.outputs.running().is_empty() || harness.config.settings.network == Some(true);
    (outcome.status != Status::Ok && misses_something)
        .then(|| "a preview has no network and cannot reach background commands".into())
}

fn sum_up(caught: &Caught) -> Vec<Check> {
    let (written, deleted) = caught
        .bulk
        .iter()
        .map(|(_, upper)| layer::tally(upper))
        .fold((caught.quiet.len(), 0), |sum, each| (sum.0 + each.0, sum.1 + each.1));
    let names = caught.bulk.iter().map(|(name, _)| name).chain(
        caught
            .quiet
            .iter()
            .map(|change| &change.path)
            .filter(|path| !caught.quiet.iter().take(500).any(|above| Some(&*above.path) == path.parent())),
    );
    let names = text::list_some(names.map(|name| name.display()), 4);
    (!names.is_empty())
        .then(|| Mark::Caution.says(format!("ignored paths: {written} written, {deleted} deleted ({names})")))
        .into_iter()
        .collect()
}

impl Preview {
    pub fn has_no_real_effect(&self) -> bool {
        self.caught.changes.is_empty() && self.caught.moved.is_empty() && self.doubt.is_none()
    }

    fn captured(&self) -> impl Iterator<Item = &Change> {
        self.caught.changes.iter().chain(&self.caught.quiet).filter(|change| change.before.is_captured())
    }

    pub fn effects(&self, harness: &Harness) -> Effects {
        let moved = self.captured().filter(|change| !stands(&harness.config.root, &change.path, &change.before));
        let unheld = self.caught.uncaptured_but_moved(&harness.config.root, self.began);
        let moved: std::collections::BTreeSet<&PathBuf> =
            moved.map(|change| &change.path).chain(&self.caught.moved).chain(unheld).collect();
        if moved.is_empty() {
            return Effects::Previewed { outcome: self.ran.outcome.clone(), doubt: self.doubt.clone() };
        }
        Effects::Stale(format!(
            "{} changed since the preview began, so nothing was applied",
            text::list_some(moved.iter().map(|path| path.display()), 5)
        ))
    }

    /// The changes, for some to be dropped. What was built from all of them no longer fits.
    pub fn in_part(&mut self) -> &mut Vec<Change> {
        let Caught { changes, quiet, bulk, .. } = &mut self.caught;
        quiet.retain(|change| !ignored::has_output_ending(&change.path));
        // With its new copy left out, a build folder that was moved or made anew has to stay.
        if bulk.iter().any(|(name, _)| changes.iter().all(|change| change.path != *name || change.after.is_absent())) {
            changes.retain(|change| change.before.is_captured() || !change.after.is_absent());
            // So has a file that was moved into one.
            let is_moved_in = |content: &Content| bulk.iter().any(|(_, upper)| layer::holds(upper, content));
            changes.retain(|change| !change.after.is_absent() || !change.before.content().is_some_and(is_moved_in));
        }
        (self.digest, self.is_partial) = (None, true);
        changes
    }

    pub fn apply(mut self, harness: &Harness, cause: Cause) -> Result<(Ran, Vec<Change>), ApplyError> {
        let root = &harness.config.root;
        if self.is_partial {
            self.caught.bulk.retain(|(name, _)| self.caught.changes.iter().any(|change| change.path == *name));
        }
        if self.digest != Some(recording::digest(harness)) {
            self.ran.checks.iter_mut().for_each(|(_, code)| *code = code.filter(|&code| code != 0));
        }
        let all: Vec<_> = self.caught.changes.iter().chain(&self.caught.quiet).cloned().collect();
        let (kept, lost): (Vec<_>, Vec<_>) = all.iter().cloned().partition(Change::is_revertible);
        let mut record = harness.record.lock();
        record.observe(cause.clone(), &lost).map_err(ApplyError::Store)?;
        lost.iter().for_each(|change| layer::remove(&root.join(&change.path)));
        if !kept.is_empty() {
            record.apply(cause, &with_parents(root, kept))?;
        }
        let tmp = self.fork.tmp_layer().map(|layer| (layer.target().to_owned(), layer.upper().to_owned()));
        for (name, upper) in self.caught.bulk.iter().chain(&tmp) {
            if let Err(error) = layer::merge(upper, &root.join(name)) {
                self.ran.outcome.notes.push(format!("{} could not be written: {error}.", name.display()));
            }
        }
        Ok((self.ran, all))
    }
}
