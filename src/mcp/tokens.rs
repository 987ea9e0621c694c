//! The tokens of an OAuth login. They lie in the state folder, which no tool or sandboxed command can read.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use async_trait::async_trait;
use reqwest::Url;
use rmcp::transport::auth::{
    AuthError, AuthorizationManager, CredentialRefreshGuard, CredentialStore, OAuthClientConfig, OAuthHttpClient,
    OAuthHttpClientFuture, OAuthHttpRequest, StoredCredentials,
};
use serde::{Deserialize, Serialize};

use crate::change::ContentId;
use crate::config::Dirs;
use crate::redact::Redactor;
use crate::redact::known::Known;

const LOCK_PAUSE: Duration = Duration::from_millis(50);
const WATCH_PAUSE: Duration = Duration::from_millis(500);

#[derive(Serialize, Deserialize)]
struct Saved {
    credentials: StoredCredentials,
    /// A refresh needs it, and rmcp does not keep it.
    client_secret: Option<String>,
}

/// Named after the address, so that another project's server of the same name does not get the tokens.
#[derive(Clone)]
pub struct TokenFile {
    folder: PathBuf,
    path: PathBuf,
    client_secret: Option<String>,
    redactor: Arc<Redactor>,
}

impl TokenFile {
    pub fn new(dirs: &Dirs, url: &Url, redactor: Arc<Redactor>) -> Self {
        let folder = dirs.state.join("mcp-logins");
        let path = folder.join(format!("{}.json", ContentId::of(url.as_str().as_bytes())));
        Self { folder, path, client_secret: None, redactor }
    }

    pub fn with_client_secret(&self, client_secret: Option<String>) -> Self {
        Self { client_secret, ..self.clone() }
    }

    /// A manager that sends and refreshes the saved tokens, if there are any.
    pub async fn restore(&self, url: &Url) -> Result<AuthorizationManager> {
        let Some(Saved { credentials, client_secret }) = self.read()? else { return without_login(url).await };
        let mut manager = AuthorizationManager::new_allowing_private_addresses(url.clone()).await?;
        let found = manager.resolve_metadata().await?;
        manager.set_metadata(found.metadata);
        manager.set_credential_store(self.with_client_secret(client_secret.clone()));
        if !manager.initialize_from_store().await? {
            return without_login(url).await;
        }
        if let Some(secret) = client_secret {
            let client = OAuthClientConfig::new(credentials.client_id, url.as_str());
            manager.configure_client(client.with_client_secret(secret))?;
        }
        Ok(manager)
    }

    /// Returns whether there was one.
    pub fn remove(&self) -> io::Result<bool> {
        match fs::remove_file(&self.path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
            removed => removed.map(|()| true),
        }
    }

    /// Waits for a login in another process.
    pub async fn changed(&self) {
        let written_at = || fs::metadata(&self.path).and_then(|file| file.modified()).ok();
        let before = written_at();
        while written_at() == before {
            tokio::time::sleep(WATCH_PAUSE).await;
        }
    }

    /// A damaged file is as good as none: the server then asks for a login, which replaces it.
    fn read(&self) -> io::Result<Option<Saved>> {
        let saved = match fs::read(&self.path) {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            bytes => serde_json::from_slice(&bytes?).ok(),
        };
        Ok(saved.inspect(|saved| self.learn(saved)))
    }

    fn write(&self, saved: &Saved) -> io::Result<()> {
        self.learn(saved);
        Dirs::create_private(&self.folder)?;
        // Only its owner can read a temporary file.
        let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
        serde_json::to_writer(&mut file, saved)?;
        file.persist(&self.path)?;
        Ok(())
    }

    fn learn(&self, saved: &Saved) {
        let response = serde_json::to_value(&saved.credentials.token_response).unwrap_or_default();
        let tokens = ["access_token", "refresh_token", "id_token"].map(|kind| response[kind].as_str());
        for secret in tokens.into_iter().chain([saved.client_secret.as_deref()]).flatten() {
            self.redactor.learn(Known::value("MCP_TOKEN", secret));
        }
    }

    fn failure(&self, error: io::Error) -> AuthError {
        AuthError::CredentialStoreError(format!("{}: {error}", self.path.display()))
    }
}

#[async_trait]
impl CredentialStore for TokenFile {
    async fn load(&self) -> Result<Option<StoredCredentials>, AuthError> {
        Ok(self.read().map_err(|error| self.failure(error))?.map(|saved| saved.credentials))
    }

    async fn save(&self, credentials: StoredCredentials) -> Result<(), AuthError> {
        let saved = Saved { credentials, client_secret: self.client_secret.clone() };
        self.write(&saved).map_err(|error| self.failure(error))
    }

    /// rmcp asks for this when the server names another issuer, which an outage of its metadata looks like too.
    /// The tokens are not sent then, but they stay for when it is over.
    async fn clear(&self) -> Result<(), AuthError> {
        Ok(())
    }

    /// A refresh token is often good for one use, so two Belays must not use it at once.
    async fn acquire_refresh_guard(&self) -> Result<Option<CredentialRefreshGuard>, AuthError> {
        let lock = File::create(self.path.with_extension("lock")).map_err(|error| self.failure(error))?;
        loop {
            match lock.try_lock() {
                Ok(()) => return Ok(Some(CredentialRefreshGuard::new(lock))),
                Err(TryLockError::WouldBlock) => tokio::time::sleep(LOCK_PAUSE).await,
                Err(TryLockError::Error(error)) => return Err(self.failure(error)),
            }
        }
    }
}

/// A manager with no token. Every server gets a manager, so that rmcp's large transport is compiled only once.
pub async fn without_login(url: &Url) -> Result<AuthorizationManager> {
    /// rmcp's own would load the system's certificates, for nothing.
    struct NoRequests;

    impl OAuthHttpClient for NoRequests {
        fn execute(&self, _: OAuthHttpRequest) -> OAuthHttpClientFuture<'_> {
            Box::pin(async { Err("there is no login".into()) })
        }
    }

    Ok(AuthorizationManager::new_with_oauth_http_client(url.clone(), Arc::new(NoRequests)).await?)
}
