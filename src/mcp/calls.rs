//! How a tool reaches its server, whichever connection that has by now.

use std::sync::Arc;

use tokio::sync::{mpsc, oneshot};

use super::client::{self, Client};

/// A client, or why there is none.
type Answer = Result<Arc<Client>, String>;

/// The tools' end.
#[derive(Clone)]
pub struct Link {
    server: String,
    requests: mpsc::UnboundedSender<oneshot::Sender<Answer>>,
}

impl Link {
    pub fn server(&self) -> &str {
        &self.server
    }

    /// A server that is down is started again for this.
    pub async fn client(&self) -> Answer {
        let (request, answer) = oneshot::channel();
        let _ = self.requests.send(request);
        answer.await.unwrap_or_else(|_| Err("the session has ended".into()))
    }
}

/// The server's end: the calls that wait for a client.
pub struct Calls {
    requests: mpsc::UnboundedReceiver<oneshot::Sender<Answer>>,
    first: Option<oneshot::Sender<Answer>>,
}

pub fn channel(server: &str) -> (Link, Calls) {
    let (sender, receiver) = mpsc::unbounded_channel();
    (Link { server: server.into(), requests: sender }, Calls { requests: receiver, first: None })
}

impl Calls {
    pub async fn wait_for_one(&mut self) {
        if self.first.is_none() {
            let Some(request) = self.requests.recv().await else { return std::future::pending().await };
            self.first = Some(request);
        }
    }

    /// Returns when a call finds the client unusable. That call goes on waiting.
    pub async fn serve(&mut self, client: &Arc<Client>) {
        loop {
            self.wait_for_one().await;
            if !client::is_usable(client) {
                return;
            }
            if let Some(request) = self.first.take() {
                let _ = request.send(Ok(client.clone()));
            }
        }
    }

    /// Fails every call that waits now.
    pub fn refuse(&mut self, why: &str) {
        while let Some(request) = self.first.take().or_else(|| self.requests.try_recv().ok()) {
            let _ = request.send(Err(why.into()));
        }
    }
}
