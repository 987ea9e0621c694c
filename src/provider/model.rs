//! Who proposes: a real model, or the demo's script.

use std::pin::Pin;
use std::sync::Arc;

use super::scripted::{self, Script};
use super::{Client, Completion, Delta, Endpoint, Failure, Request};
use crate::config::{Config, Protocol};
use crate::protocol::{Effort, EffortInUse};

type Attempt = Pin<Box<dyn Future<Output = Result<Completion, Failure>> + Send>>;

pub enum Model {
    Remote(Box<Client>),
    Scripted(Script),
}

impl Model {
    pub fn endpoint(&self) -> Option<&Endpoint> {
        match self {
            Self::Remote(client) => Some(&client.endpoint),
            Self::Scripted(_) => None,
        }
    }

    /// The same model, for another agent.
    pub fn sibling(&self) -> Self {
        match self {
            Self::Remote(client) => Self::Remote(Box::new(client.sibling())),
            Self::Scripted(script) => Self::Scripted(script.clone()),
        }
    }

    /// Another model, for another agent. `name` is `[PROVIDER/]NAME`.
    pub async fn switched(&self, config: &Config, name: &str) -> anyhow::Result<Self> {
        let mut client = Client::connect(config, Endpoint::switched(config, self.endpoint(), name).await?).await?;
        client.update_facts().await;
        Ok(Self::Remote(Box::new(client)))
    }

    pub fn takes_images(&self) -> bool {
        self.endpoint().is_some_and(Endpoint::takes_images)
    }

    pub fn label(&self) -> String {
        self.endpoint().map_or(scripted::LABEL.into(), Endpoint::label)
    }

    /// Takes in what the server has said of the model.
    pub async fn update_facts(&mut self) {
        if let Self::Remote(client) = self {
            client.update_facts().await;
        }
    }

    pub fn effort(&self) -> EffortInUse {
        let in_use = |endpoint: &Endpoint| EffortInUse { asked: endpoint.effort, sent: endpoint.sent_effort() };
        self.endpoint().map(in_use).unwrap_or_default()
    }

    pub fn set_effort(&mut self, effort: Option<Effort>) {
        if let Self::Remote(client) = self {
            Arc::make_mut(&mut client.endpoint).effort = effort;
        }
    }

    pub fn most_tools(&self) -> usize {
        self.endpoint().map_or(usize::MAX, Endpoint::most_tools)
    }

    /// Returns whether requests now leave the prompt more of the window.
    pub fn learn_window(&mut self, window: u64) -> bool {
        let Self::Remote(client) = self else { return false };
        let endpoint = Arc::make_mut(&mut client.endpoint);
        let output_before = endpoint.most_output();
        endpoint.learned_window = Some(window);
        endpoint.protocol == Protocol::Anthropic && endpoint.most_output() < output_before
    }

    /// One attempt. Dropping the future closes the connection.
    pub fn complete(&mut self, request: &Request, on_delta: impl FnMut(Delta) + Send + 'static) -> Attempt {
        match self {
            Self::Remote(client) => Box::pin(client.complete(request, on_delta)),
            Self::Scripted(script) => Box::pin(script.complete(request, on_delta)),
        }
    }
}
