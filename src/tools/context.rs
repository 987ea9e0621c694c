//! All that a tool knows besides its arguments.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::rejection::Rejection;
use super::seen::Seen;
use crate::policy::Policy;
use crate::protocol::SandboxLevel;
use crate::redact::Redactor;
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
}

impl Context {
    pub fn tree(&self) -> &Tree {
        self.view.tree()
    }

    pub fn workspace(&self) -> &Workspace {
        self.view.workspace()
    }

    pub fn redactor(&self) -> &Redactor {
        self.view.redactor()
    }

    pub fn is_sandboxed(&self) -> bool {
        self.view.sandbox_level() > SandboxLevel::None
    }

    /// Resolves the path in `field`, and rewrites the field to the real name.
    pub fn resolve(&self, field: &str, path: &mut String, access: Access) -> Result<PathBuf, Rejection> {
        let name = self.workspace().resolve(path, access).map_err(|refusal| match refusal {
            Refusal::Malformed(why) => Rejection::invalid(format!("`{field}`: {why}.")),
            Refusal::Forbidden(why) => Rejection::denied(format!("`{field}`: {why}.")),
        })?;
        *path = display(&name);
        self.view.consider_secrets(&name);
        Ok(name)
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
