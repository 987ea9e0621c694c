//! The variables that a command gets: Belay's own, less its keys and whatever looks secret.

use std::ffi::OsString;

use crate::config::Config;
use crate::redact::{self, known};

pub struct EnvironmentFilter {
    passed: Vec<String>,
    provider_keys: Vec<String>,
}

impl EnvironmentFilter {
    pub fn new(config: &Config) -> Self {
        Self {
            passed: config.settings.pass_env.clone(),
            provider_keys: config.providers.values().filter_map(|provider| provider.key_env.clone()).collect(),
        }
    }

    pub fn variables(&self, granted: &[String]) -> Vec<(OsString, OsString)> {
        std::env::vars_os()
            .filter(|(name, value)| self.lets_through(&name.to_string_lossy(), &value.to_string_lossy(), granted))
            .collect()
    }

    fn lets_through(&self, name: &str, value: &str, granted: &[String]) -> bool {
        let is_passed = self.passed.iter().chain(granted).any(|passed| passed == name);
        if is_passed || name.starts_with("GIT_CONFIG_KEY_") {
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
