//! The file at a hook's `transcript_path`. The journal itself is hidden from every sandbox, and has another shape.

use std::collections::HashMap;
use std::fs::OpenOptions;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::tool_use;
use crate::journal::{Entry, SessionFolder};
use crate::protocol::{CallId, CallView, Message, Origin, Status, ToolResult};
use crate::workspace::Workspace;

#[derive(Default)]
pub struct Transcript {
    /// Made for the first hook, and removed with the session.
    folder: Option<TempDir>,
    /// How many bytes of the journal it has.
    taken: u64,
    /// A call is written with its result, as it really ran.
    open_calls: HashMap<CallId, CallView>,
}

impl Transcript {
    /// Adds the messages that have come since the last time, and returns the file's path. It blocks.
    pub fn update(&mut self, session: &SessionFolder, workspace: &Workspace) -> io::Result<PathBuf> {
        let folder = match &self.folder {
            Some(folder) => folder,
            None => self.folder.insert(private_folder()?),
        };
        let path = folder.path().canonicalize()?.join(format!("{}.jsonl", session.id));
        let mut lines = String::new();
        let length = session.read_from(self.taken, |entry| {
            for mut line in self.lines_of(entry, workspace) {
                line["sessionId"] = session.id.as_str().into();
                lines.push_str(&format!("{line}\n"));
            }
        })?;
        OpenOptions::new().append(true).create(true).open(&path)?.write_all(lines.as_bytes())?;
        self.taken += length;
        Ok(path)
    }

    fn lines_of(&mut self, entry: Entry, workspace: &Workspace) -> Vec<Value> {
        match entry {
            Entry::Call(record) => {
                let call = record.into_view();
                if call.origin == Origin::Model && call.agent.is_main() {
                    self.open_calls.insert(call.id.clone(), call);
                }
                Vec::new()
            }
            Entry::Message(Message::User(turn)) if !turn.text.is_empty() => vec![line("user", turn.text.into())],
            Entry::Message(Message::Assistant(reply)) if !reply.text().is_empty() => {
                vec![line("assistant", json!([{"type": "text", "text": reply.text()}]))]
            }
            Entry::Message(Message::Results(results)) => {
                results.iter().flat_map(|result| self.call_and_result(result, workspace)).collect()
            }
            _ => Vec::new(),
        }
    }

    fn call_and_result(&mut self, result: &ToolResult, workspace: &Workspace) -> [Value; 2] {
        let unknown = || CallView { tool: result.tool.clone(), ..CallView::default() };
        let call = self.open_calls.remove(&result.id).unwrap_or_else(unknown);
        let (name, input) = tool_use::as_recorded(&call, workspace);
        let is_error = result.status != Status::Ok;
        let used = json!({"type": "tool_use", "id": result.id, "name": name, "input": input});
        let got =
            json!({"type": "tool_result", "tool_use_id": result.id, "content": result.text, "is_error": is_error});
        [line("assistant", json!([used])), line("user", json!([got]))]
    }
}

fn line(role: &str, content: Value) -> Value {
    json!({"type": role, "message": {"role": role, "content": content}})
}

fn private_folder() -> io::Result<TempDir> {
    tempfile::Builder::new().prefix("belay-hooks-").permissions(PermissionsExt::from_mode(0o700)).tempdir()
}
