//! The variables that a command gets: Belay's own, less its keys and whatever looks secret.

use std::ffi::OsString;
use std::sync::OnceLock;

use crate::config::{Config, Provider};
use crate::redact::{self, known};

/// Its name makes it a secret, but it is of use only outside the sandbox.
pub const AGENT_ADDRESS: &str = "SSH_AUTH_SOCK";

pub struct EnvironmentFilter {
    passed: Vec<String>,
    provider_keys: Vec<String>,
    passes_all: bool,
    /// Nearly every command gets the same, and searching each value for secrets takes time.
    without_grants: OnceLock<Vec<(OsString, OsString)>>,
}

impl EnvironmentFilter {
    pub fn new(config: &Config) -> Self {
        Self {
            passed: config.settings.pass_env.clone(),
            provider_keys: config.providers.values().flat_map(Provider::key_variables).cloned().collect(),
            passes_all: config.settings.unconfined,
            without_grants: OnceLock::new(),
        }
    }

    /// The names of the secret variables that are set, and that a command does not get.
    pub fn withheld(&self) -> Vec<String> {
        let mut names = Vec::new();
        for (name, value) in std::env::vars_os() {
            let name = name.to_string_lossy();
            let value = value.to_string_lossy();
            if !self.lets_through(&name, &value, &[]) && self.is_secret(&name, &value) && name != AGENT_ADDRESS {
                names.push(name.into_owned());
            }
        }
        names.sort();
        names
    }

    pub fn variables(&self, granted: &[String]) -> Vec<(OsString, OsString)> {
        if granted.is_empty() {
            self.without_grants.get_or_init(|| self.filtered(&[])).clone()
        } else {
            self.filtered(granted)
        }
    }

    fn filtered(&self, granted: &[String]) -> Vec<(OsString, OsString)> {
        std::env::vars_os()
            .filter(|(name, value)| self.lets_through(&name.to_string_lossy(), &value.to_string_lossy(), granted))
            .collect()
    }

    fn lets_through(&self, name: &str, value: &str, granted: &[String]) -> bool {
        let is_passed = self.passed.iter().chain(granted).any(|passed| passed == name);
        if self.passes_all || is_passed || name.starts_with("GIT_CONFIG_KEY_") {
            return true;
        }
        let changes_the_shell = matches!(name, "BASH_ENV" | "CDPATH");
        !changes_the_shell && !self.is_secret(name, value)
    }

    fn is_secret(&self, name: &str, value: &str) -> bool {
        if known::is_secret_name(name) || self.provider_keys.iter().any(|key| key == name) {
            return true;
        }
        let has_password = known::url_password(value).is_some() || redact::has_secret_shape(value);
        has_password && !name.to_lowercase().ends_with("_proxy")
    }
}
