//! A call under the tool names and fields that published hooks expect, and the way back.

use std::path::PathBuf;

use serde_json::{Map, Value, json};

use crate::config::{Config, plain_name, server_prefix};
use crate::pipeline::case::Case;
use crate::policy::{Subject, Target};
use crate::protocol::{CallId, CallView, Outcome, Risk};
use crate::shell;
use crate::tools::LOAD_SKILL;
use crate::workspace::Workspace;

const BASH: &str = "Bash";
const FILE_PATH: (&str, &str) = ("path", "file_path");

/// A built-in tool that hooks know by another name.
struct Twin {
    own: &'static str,
    theirs: &'static str,
    /// Each of its arguments, and what hooks call it.
    fields: &'static [(&'static str, &'static str)],
}

const TWINS: &[Twin] = &[
    Twin {
        own: "run_command",
        theirs: BASH,
        fields: &[
            ("command", "command"),
            ("timeout_s", "timeout"),
            ("background", "run_in_background"),
            ("network", "network"),
            ("tty", "tty"),
            ("unsandboxed", "dangerouslyDisableSandbox"),
        ],
    },
    Twin { own: "read_file", theirs: "Read", fields: &[FILE_PATH, ("offset", "offset"), ("limit", "limit")] },
    Twin { own: "write_file", theirs: "Write", fields: &[FILE_PATH, ("content", "content")] },
    Twin {
        own: "edit_file",
        theirs: "Edit",
        fields: &[FILE_PATH, ("old_text", "old_string"), ("new_text", "new_string"), ("replace_all", "replace_all")],
    },
    Twin { own: "list_files", theirs: "Glob", fields: &[("glob", "pattern"), ("path", "path")] },
    Twin {
        own: "search",
        theirs: "Grep",
        fields: &[
            ("pattern", "pattern"),
            ("path", "path"),
            ("glob", "glob"),
            ("context", "-C"),
            ("files_only", "files_only"),
        ],
    },
    Twin { own: "web_fetch", theirs: "WebFetch", fields: &[("url", "url"), ("offset", "offset")] },
    Twin { own: LOAD_SKILL, theirs: "Skill", fields: &[("name", "skill"), ("file", "file")] },
];

pub struct ToolUse {
    pub id: CallId,
    /// As hooks know it.
    pub name: String,
    pub input: Value,
    pub own_name: String,
    risk: Risk,
    target: Target,
    way_back: WayBack,
}

/// How a hook's rewritten input becomes the tool's arguments.
enum WayBack {
    AsItIs,
    Renamed(&'static Twin),
    /// Hooks see only a likeness of the call. The words tell the model what to do instead.
    Closed(&'static str),
}

impl ToolUse {
    pub fn of(case: &Case, config: &Config, workspace: &Workspace) -> Self {
        let own_name = case.view.tool.clone();
        let arguments = &case.arguments;
        let mut tool_use = Self {
            id: case.view.id.clone(),
            name: served_name(&own_name, config).unwrap_or_else(|| own_name.clone()),
            input: arguments.clone(),
            own_name,
            risk: case.plan.risk,
            target: case.plan.target.clone(),
            way_back: WayBack::AsItIs,
        };
        if let Some(twin) = TWINS.iter().find(|twin| twin.own == tool_use.own_name) {
            tool_use.name = twin.theirs.into();
            tool_use.input = twin.input(arguments, workspace);
            tool_use.way_back = WayBack::Renamed(twin);
            if let Some(edits) = arguments["edits"].as_array() {
                add_edits(&mut tool_use.input, edits);
                tool_use.way_back = WayBack::Closed("Make each edit in a call of its own.");
            }
        } else if let Some(line) = as_shell_line(case) {
            tool_use.name = BASH.into();
            tool_use.input = json!({ "command": line });
            tool_use.way_back = WayBack::Closed("Use run_command for it.");
        }
        tool_use
    }

    pub fn subject(&self) -> Subject<'_> {
        Subject { tool: &self.own_name, risk: self.risk, target: &self.target }
    }

    /// The tool's arguments for a hook's `updatedInput`. An error says what the model can do instead.
    pub fn arguments_for(&self, input: &Value) -> Result<Value, &'static str> {
        match self.way_back {
            WayBack::AsItIs => Ok(input.clone()),
            WayBack::Renamed(twin) => Ok(twin.arguments(input)),
            WayBack::Closed(advice) => Err(advice),
        }
    }

    pub fn response(&self, outcome: &Outcome) -> Value {
        let path = &self.input["file_path"];
        let output = &outcome.output;
        match self.name.as_str() {
            // A command has one stream for both.
            BASH => json!({"stdout": output, "stderr": "", "interrupted": false}),
            "Write" | "Edit" => json!({"filePath": path, "success": true}),
            "Read" => json!({"type": "text", "file": {"filePath": path, "content": output}}),
            served if served.starts_with("mcp__") => json!([{"type": "text", "text": output}]),
            _ => json!({ "output": output }),
        }
    }
}

/// The name and input of a call of which only the record is left.
pub fn as_recorded(call: &CallView, workspace: &Workspace) -> (String, Value) {
    let arguments = call.validated.as_ref().map_or_else(|| json!({}), |validated| validated.arguments.clone());
    match TWINS.iter().find(|twin| twin.own == call.tool) {
        Some(twin) => (twin.theirs.into(), twin.input(&arguments, workspace)),
        None if call.tool == "run_tests" => (BASH.into(), json!({ "command": call.summary })),
        None => (call.tool.clone(), arguments),
    }
}

impl Twin {
    fn input(&self, arguments: &Value, workspace: &Workspace) -> Value {
        let mut input = Map::new();
        for &(own, theirs) in self.fields {
            let value = match (own, &arguments[own]) {
                (_, Value::Null) => continue,
                ("path", Value::String(name)) => {
                    let without_dot: PathBuf = workspace.absolute(name).components().collect();
                    without_dot.to_string_lossy().into()
                }
                ("timeout_s", seconds) => json!((seconds.as_f64().unwrap_or_default() * 1000.0) as u64),
                (_, value) => value.clone(),
            };
            input.insert(theirs.into(), value);
        }
        // Hooks count on these.
        match self.theirs {
            "Glob" => _ = input.entry("pattern").or_insert("*".into()),
            "WebFetch" => _ = input.insert("prompt".into(), "".into()),
            _ => {}
        }
        input.into()
    }

    /// What the tool does not have, such as a command's `description`, is left out.
    fn arguments(&self, input: &Value) -> Value {
        let mut arguments = Map::new();
        for &(own, theirs) in self.fields {
            let value = match (own, &input[theirs]) {
                (_, Value::Null) => continue,
                ("timeout_s", Value::Number(milliseconds)) => json!(milliseconds.as_f64().unwrap_or_default() / 1000.0),
                (_, value) => value.clone(),
            };
            arguments.insert(own.into(), value);
        }
        arguments.into()
    }
}

/// A hook that reads only `old_string` and `new_string` has to see every edit too.
fn add_edits(input: &mut Value, edits: &[Value]) {
    for (own, theirs) in [("old_text", "old_string"), ("new_text", "new_string")] {
        input[theirs] = edits.iter().filter_map(|edit| edit[own].as_str()).collect::<Vec<_>>().join("\n").into();
    }
    let renamed = |edit: &Value| json!({"old_string": edit["old_text"], "new_string": edit["new_text"]});
    input["edits"] = edits.iter().map(renamed).collect();
}

/// Other agents do these things in the shell, so that is where published hooks watch for them.
fn as_shell_line(case: &Case) -> Option<String> {
    let path = |field: &str| {
        let name = case.arguments[field].as_str().unwrap_or_default();
        shell::quote(&if name.starts_with('-') { format!("./{name}") } else { name.into() })
    };
    match (case.view.tool.as_str(), &case.plan.target) {
        (_, Target::Command(command)) => Some(command.line.clone()),
        (_, Target::Typing(typing)) => typing.command.as_ref().map(|command| command.line.clone()),
        ("delete_file", _) => Some(format!("rm {}", path("path"))),
        ("move_file", _) => Some(format!("mv {} {}", path("from"), path("to"))),
        _ => None,
    }
}

fn served_name(tool: &str, config: &Config) -> Option<String> {
    config.settings.mcp.keys().find_map(|server| {
        let rest = tool.strip_prefix(&server_prefix(server))?;
        Some(format!("mcp__{}__{rest}", plain_name(server)))
    })
}
