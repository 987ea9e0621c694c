//! All that a tool knows besides its arguments.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::place::{self, Place};
use super::rejection::Rejection;
use super::seen::Seen;
use crate::change::Node;
use crate::policy::Policy;
use crate::protocol::SandboxLevel;
use crate::redact::Redactor;
use crate::text::notebook;
use crate::view::{Tree, View};
use crate::workspace::{Access, Refusal, Workspace};

/// Who reads a call's result.
#[derive(Clone, Copy, PartialEq)]
pub enum Audience {
    Model,
    /// A business rule, which needs the data whole, unmasked and without line numbers.
    Rule,
}

#[derive(Clone)]
pub struct Context {
    pub view: View,
    pub seen: Arc<Seen>,
    pub policy: Arc<Policy>,
    pub test_command: Option<String>,
    pub audience: Audience,
    /// Whether someone is there to answer a question.
    pub is_attended: bool,
    /// Of the path that the call is about.
    pub place: Place,
    /// Whether the model can be shown an image.
    pub takes_images: bool,
    /// Files as earlier calls will leave them, for an edit that is planned ahead of its turn.
    pub assumed: Arc<HashMap<PathBuf, Node>>,
}

impl Context {
    pub fn tree(&self) -> &Tree {
        if let Place::Tmp(tree) = &self.place { tree } else { self.view.tree() }
    }

    /// What an edit of this name starts from.
    pub fn read_for_edit(&self, name: &Path) -> io::Result<Node> {
        self.assumed.get(name).map_or_else(|| self.tree().read(name), |node| Ok(node.clone()))
    }

    pub fn workspace(&self) -> &Workspace {
        self.tree().workspace()
    }

    pub fn redactor(&self) -> &Redactor {
        self.view.redactor()
    }

    pub fn is_sandboxed(&self) -> bool {
        self.view.sandbox_level() > SandboxLevel::None
    }

    /// Resolves the path in `field`, and rewrites the field to the real name. Go on with the context that it returns.
    pub fn resolve(&self, field: &str, path: &mut String, access: Access) -> Result<(Self, PathBuf), Rejection> {
        // A fact is fetched with no question, so it cannot be given an outside path.
        let can_ask = self.is_attended && self.audience == Audience::Model;
        let (place, name) = place::find(&self.view, path, access, can_ask).map_err(|refusal| match refusal {
            Refusal::Malformed(why) => Rejection::invalid(format!("`{field}`: {why}.")),
            Refusal::Forbidden(why) => Rejection::denied(format!("`{field}`: {why}.")),
        })?;
        *path = display(&name);
        let context = Self { place, ..self.clone() };
        context.consider_secrets(&name);
        Ok((context, name))
    }

    /// Learns a file's secrets, if it is one that holds any.
    pub fn consider_secrets(&self, name: &Path) {
        match &self.place {
            Place::Tmp(tree) => self.view.consider_secrets(&tree.workspace().path_of(name)),
            _ => self.view.consider_secrets(name),
        }
    }

    /// `None` if the text is no notebook. Only the outputs are masked.
    pub fn notebook_cells(&self, text: &str) -> Option<String> {
        notebook::as_cells(text, &|output| self.redactor().mask(output).into())
    }

    /// Puts back the secrets of `original` that the text in `field` names by their masks.
    pub fn unmask(&self, field: &str, text: &str, original: &str) -> Result<String, Rejection> {
        self.redactor().unmask(text, original).map_err(|mask| stray_mask(field, &mask))
    }
}

pub fn stray_mask(field: &str, mask: &str) -> Rejection {
    Rejection::invalid(format!(
        "`{field}`: {mask} stands for a secret, and works only in the file that holds it. \
         Refer to it by name, or ask the user."
    ))
}

pub fn display(name: &Path) -> String {
    if name.as_os_str().is_empty() { ".".into() } else { name.display().to_string() }
}
