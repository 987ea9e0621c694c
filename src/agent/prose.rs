//! Recognises a reply that is nothing but a call written as text. Such a call never runs.

use crate::protocol::ToolSpec;

pub const NUDGE: &str = "Nothing ran: you wrote the call as plain text. Make a real tool call, in exactly the format that \
    your tool instructions give, with no code fence and no other tags.";
pub const ADVICE: &str = " The server is not turning its output into tool calls. Give llama.cpp --jinja and a template with \
    tools, or vLLM --enable-auto-tool-choice and a --tool-call-parser; or set tool_calls = \"structured\". `belay help troubleshooting` has more.";
pub const WARNING: &str =
    "The answer holds a call written as text, and no call ran. `belay help troubleshooting` has the cure.";
/// A sentence may lead up to the call. More than that is an answer that happens to show one.
const MOST_PROSE: usize = 200;

/// Whether an answer shows a call anywhere, as a model does that believes it has made one.
pub fn holds_a_call(text: &str, tools: &[ToolSpec]) -> bool {
    let packed = text.replace([' ', '\n'], "");
    // A package or a field can have a tool's name too, but no arguments.
    let has_arguments =
        ["\"arguments\"", "\"parameters\"", "\"args\"", "\"input\""].iter().any(|key| packed.contains(key));
    tools.iter().any(|tool| {
        let is_named = packed.contains(&format!("{{\"name\":\"{}\"", tool.name));
        (is_named && has_arguments) || packed.contains(&format!("[{}]{{", tool.name))
    })
}

pub fn is_only_a_call(text: &str, tools: &[ToolSpec]) -> bool {
    let text = text.rsplit("</think>").next().unwrap_or(text).trim();
    let as_function = |tool: &ToolSpec| {
        let call = text.trim_matches(['`', '[', ']']).strip_prefix(&format!("{}(", tool.name));
        // Code that is quoted at the start of a sentence ends before the sentence does.
        call.is_some_and(|rest| rest.ends_with(')') && !rest.contains(")`") && !rest.contains(") "))
    };
    let Some((start, end)) =
        text.find(['{', '<', '[']).zip(text.rfind(['}', '>', ']'])).filter(|(start, end)| start < end)
    else {
        return tools.iter().any(as_function);
    };
    let (lead, body, rest) =
        (&text[..start], text[start..end].replace([' ', '\n'], "").replace('\'', "\""), &text[end + 1..]);
    let forms = |name: &str| {
        ["\"name\":\"@\"", "\"tool\":\"@\"", "\"function\":\"@\"", "<function=@", "<@", "name=\"@\"", "]@"]
            .map(|form| form.replace('@', name))
    };
    let has_arguments = |tool: &ToolSpec| {
        let own =
            tool.schema["properties"].as_object().into_iter().flat_map(|fields| fields.keys()).map(String::as_str);
        let is_given =
            |key| [format!("\"{key}\""), format!("<{key}>"), format!("{key}=")].iter().any(|form| body.contains(form));
        body.contains("tool_call")
            || body.contains("<function")
            || own.chain(["arguments", "parameters", "parameter", "args"]).any(is_given)
    };
    let names_tool = tools.iter().filter(|tool| has_arguments(tool)).any(|tool| {
        forms(&tool.name).iter().any(|form| body.contains(form))
            || lead.trim_end_matches([' ', '\n', ':']).ends_with(&tool.name)
    });
    tools.iter().any(as_function)
        || (names_tool && lead.len() <= MOST_PROSE && rest.trim_matches(['`', '\n', ' ']).is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_bare_call_counts() {
        let tools = [ToolSpec { name: "read_file".into(), description: String::new(), schema: Default::default() }];
        let call = r#"{"name": "read_file", "arguments": {"path": "a"}}"#;
        for text in [
            call.into(),
            format!("<tools>\n{call}\n</tools>"),
            format!("I'll look.\n```json\n{call}\n```"),
            "read_file(path=\"a\")".into(),
        ] {
            assert!(is_only_a_call(&text, &tools), "{text}");
        }
        let explained = format!("A call looks like {call}, and then it runs.");
        assert!(holds_a_call(&explained, &tools) && !is_only_a_call(&explained, &tools));
        for text in [
            r#"{"name": "cart"}"#,
            "I used read_file.",
            r#"It is now `<input name="read_file">`"#,
            r#"The package has {"name": "read_file", "version": "1"}"#,
            "`read_file(name)` now returns nothing (it used to raise)",
            "Renamed the route to /read_file [done]",
        ] {
            assert!(!is_only_a_call(text, &tools), "{text}");
            assert!(!holds_a_call(text, &tools), "{text}");
        }
    }
}
