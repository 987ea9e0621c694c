//! Writes a session as Markdown.

use std::fmt::Write as _;
use std::fs::File;
use std::io::Write as _;

use super::inert;
use crate::config::Config;
use crate::journal::SessionFolder;
use crate::journal::replay::Replay;
use crate::protocol::{CallView, Event, Notice};
use crate::workspace::Workspace;

/// To `name`, or to a file named after the session. It is the user's own file, so no view records it.
pub fn write(config: &Config, workspace: &Workspace, session: &SessionFolder, name: &str) -> Notice {
    let name = if name.is_empty() { format!("belay-{}.md", session.id) } else { name.into() };
    let written = session.entries().and_then(|entries| {
        let mut file = File::create_new(workspace.absolute(config.dirs.expand(name.as_ref())))?;
        write!(file, "# Belay session {}\n{}", session.id, as_markdown(&Replay::of(entries).events))
    });
    match written {
        Ok(()) => Notice::Exported(name),
        Err(error) => Notice::Failed(format!("Cannot write {name}: {error}. /export FILE names another.")),
    }
}

/// Every heading is the harness's own. Outside text comes in only through `inert`.
fn as_markdown(events: &[Event]) -> String {
    let mut out = String::new();
    for event in events {
        match event {
            Event::TaskStarted { text, .. } | Event::Steered(text) => {
                let _ = write!(out, "\n## You\n{}", inert::prose(text));
            }
            Event::Text(text) if !text.trim().is_empty() => _ = write!(out, "\n## Model\n{}", inert::quotation(text)),
            Event::Call(call) => out.extend(call_section(call)),
            Event::End(end) => {
                out.push_str("\n### Report\n\n");
                out.extend(end.lines().iter().map(|(_, line)| format!("- {}\n", inert::phrase(line))));
            }
            _ => {}
        }
    }
    out
}

fn call_section(call: &CallView) -> Option<String> {
    let outcome = call.outcome()?;
    let arguments = call.validated.as_ref().map_or(call.sent.clone(), |validated| format!("{:#}", validated.arguments));
    // A model can call any name, such as `Report`. Only one that passed as a tool's stands in a heading.
    let (tool, sent) = match call.validated {
        Some(_) => (inert::phrase(&call.tool), arguments),
        None => ("A call".into(), format!("{} {arguments}", call.tool)),
    };
    let status = outcome.status.name();
    let by = if call.agent.is_main() { String::new() } else { format!(" ({})", call.agent) };
    Some(format!("\n### {tool}{by}: {status}\n{}{}", inert::fenced(&sent), inert::fenced(&outcome.for_model())))
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};
    use pulldown_cmark::{Event as Parsed, Options, Parser, Tag, TagEnd};

    use super::*;
    use crate::protocol::{AgentId, CallState, End, Outcome, Reason, Report};
    use crate::text::visible::visible;

    #[rustfmt::skip]
    const PIECES: &[&str] = &[
        "\n", "\n", "\n\n", "\r", "\r\n", " ", "    ", "\t", "Report", "a", "# ", "### ", "===", "---", "```", "~~~", "`",
        "<!--", "-->", "<script>", "<div>", "<img src=x>", "<?", "<![CDATA[", "<", ">", "> ", "- ", "1. ", "\\", "*", "_",
        "[", "]", "[a]", "[a]: b", "[^a]: ", "![a](b)", "!", "|", "|-|-|", "&#27;", "&#x202e;", "\x1b[2J", "\u{202e}",
        "\u{2028}", "\0", "$$",
    ];

    fn outside_text() -> impl Strategy<Value = String> {
        prop::collection::vec(prop::sample::select(PIECES), 0..24).prop_map(|pieces| pieces.concat())
    }

    fn session(texts: &[String; 6]) -> Vec<Event> {
        let [typed, answer, tool, output, warning, error] = texts.clone();
        let state = CallState::Done(Outcome::output(output.clone()), Duration::ZERO);
        let report = Report { warnings: vec![warning], ..Report::default() };
        vec![
            Event::Steered(typed),
            Event::Call(CallView { tool, sent: output, state, ..CallView::default() }.into()),
            Event::Text(answer + "."),
            Event::End(End { reason: Reason::Error, text: error, report }.into()),
        ]
    }

    proptest! {
        #![proptest_config(Config { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn outside_text_neither_forges_nor_hides_the_report(texts in prop::array::uniform6(outside_text())) {
            let export = as_markdown(&session(&texts));
            prop_assert_eq!(visible(&export), export.as_str());
            for options in [Options::empty(), Options::ENABLE_TABLES | Options::ENABLE_FOOTNOTES] {
                let mut headings = Vec::new();
                let mut words = String::new();
                let mut items = 0;
                for event in Parser::new_ext(&export, options) {
                    match event {
                        Parsed::Start(Tag::Heading { .. }) => words.clear(),
                        Parsed::End(TagEnd::Heading(_)) => {
                            headings.push(std::mem::take(&mut words));
                            items = 0;
                        }
                        Parsed::Start(Tag::Item) => items += 1,
                        Parsed::Text(text) => {
                            prop_assert_eq!(visible(&text), &*text);
                            words.push_str(&text);
                        }
                        Parsed::Html(_) | Parsed::InlineHtml(_) | Parsed::Start(Tag::Image { .. } | Tag::FootnoteDefinition(_)) => {
                            prop_assert!(false, "{event:?} in\n{export}");
                        }
                        _ => {}
                    }
                }
                prop_assert_eq!(headings, ["You", "A call: ok", "Model", "Report"], "{}", export);
                prop_assert!(items == 4 && words.contains("No file changed"), "{export}");
            }
        }
    }

    #[test]
    fn another_agents_call_says_whose_it_is() {
        let state = CallState::Done(Outcome::output(String::new()), Duration::ZERO);
        let call = CallView { agent: AgentId::Delegate(2), state, ..CallView::default() };
        assert!(as_markdown(&[Event::Call(call.into())]).starts_with("\n### A call (delegate-2): ok\n"));
    }

    #[test]
    fn the_models_markdown_stays_readable() {
        let answer = "## Plan\n\n- a **Vec<T>** and `<b>`\n\n```html\n# <p>\n```\nNext\n----";
        let expected =
            "\n## Model\n\n> **Plan**\n>\n> - a **Vec\\<T>** and `<b>`\n>\n> ```html\n> # <p>\n> ```\n> **Next**\n";
        assert_eq!(as_markdown(&[Event::Text(answer.into())]), expected);
    }
}
