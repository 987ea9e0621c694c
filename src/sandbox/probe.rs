//! The session's sandbox: the level that the machine allows, and what all compartments share.

use std::ffi::OsString;
use std::io;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use super::contained::Contained;
use super::environment::EnvironmentFilter;
use super::handles::KernelObject;
use super::host::require_platform;
use super::scratch::Scratch;
use crate::config::Config;
use crate::protocol::SandboxLevel;

pub struct Sandbox {
    /// From the partial level up.
    scratch: Option<Arc<Scratch>>,
    /// At the full level.
    domain: Option<KernelObject>,
    /// The trial leaves one, which spares the first compartment making its own.
    unused_loopback: Mutex<Option<KernelObject>>,
    sees_connections: bool,
    shortfall: Option<String>,
    environment: EnvironmentFilter,
    withheld: OnceLock<Vec<String>>,
    memory: Option<u64>,
}

impl Sandbox {
    /// Finds the level by trying.
    pub fn probe(config: &Config) -> Self {
        let settings = &config.settings;
        let mut sandbox = Self {
            scratch: None,
            domain: None,
            unused_loopback: Mutex::new(None),
            sees_connections: false,
            shortfall: None,
            environment: EnvironmentFilter::new(config),
            withheld: OnceLock::new(),
            memory: settings.command_memory_mb.map(|megabytes| megabytes.get().saturating_mul(1_000_000)),
        };
        let wanted = settings.sandbox.unwrap_or(SandboxLevel::Full);
        if !settings.no_sandbox
            && wanted > SandboxLevel::None
            && let Err(error) = sandbox.raise_to(wanted, config)
        {
            sandbox.shortfall = Some(error.to_string());
        }
        sandbox
    }

    /// After a failure, the level is the last one that worked.
    fn raise_to(&mut self, wanted: SandboxLevel, config: &Config) -> io::Result<()> {
        let platform = require_platform()?;
        let scratch = Scratch::for_session(&config.dirs.state.join("scratch"))?;
        let abilities = platform.check_partial()?;
        self.scratch = Some(scratch.clone());
        if wanted == SandboxLevel::Full {
            let isolation = platform.isolate(scratch.path())?;
            self.domain = Some(isolation.domain);
            self.sees_connections = abilities.can_watch;
            self.unused_loopback = Mutex::new(Some(isolation.loopback));
        }
        Ok(())
    }

    pub fn level(&self) -> SandboxLevel {
        match (&self.scratch, &self.domain) {
            (None, _) => SandboxLevel::None,
            (Some(_), None) => SandboxLevel::Partial,
            (Some(_), Some(_)) => SandboxLevel::Full,
        }
    }

    /// Whether commands can be given single hosts and ports. Otherwise they get the whole network or none of it.
    pub fn sees_connections(&self) -> bool {
        self.sees_connections
    }

    /// Why the level is lower than the settings ask for.
    pub fn shortfall(&self) -> Option<&str> {
        self.shortfall.as_deref()
    }

    /// For a program that the user set up, and that runs as they would run it.
    pub fn uncontained(&self) -> Contained {
        Contained::unconfined(self.environment(&[]))
    }

    /// The names of the secret variables that commands do not get.
    pub fn withheld_variables(&self) -> Vec<String> {
        self.withheld.get_or_init(|| self.environment.withheld()).clone()
    }

    pub(super) fn environment(&self, granted: &[String]) -> Vec<(OsString, OsString)> {
        self.environment.variables(granted)
    }

    pub(super) fn memory(&self) -> Option<u64> {
        self.memory
    }

    pub(super) fn scratch(&self) -> Option<&Arc<Scratch>> {
        self.scratch.as_ref()
    }

    pub fn domain(&self) -> Option<&KernelObject> {
        self.domain.as_ref()
    }

    /// One that nobody else has. Below the full level there is none.
    pub(super) fn new_loopback(&self) -> io::Result<Option<KernelObject>> {
        let Some(domain) = &self.domain else { return Ok(None) };
        if let Some(unused) = self.unused_loopback.lock().take() {
            return Ok(Some(unused));
        }
        require_platform()?.make_loopback(domain).map(Some)
    }
}
