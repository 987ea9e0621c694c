use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc;

use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::sinks::Lossy;
use grep_searcher::{BinaryDetection, SearcherBuilder};
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use super::context::{Audience, Context};
use super::plan::{Action, Plan};
use super::rejection::Rejection;
use super::tool::BuiltIn;
use super::walk::Selection;
use super::window::MOST_READ_CHARS;
use crate::protocol::{Outcome, Risk, Status};
use crate::{text, threads};

const MOST_SHOWN: usize = 200;
/// The search goes on well past what is shown, so that the same search shows the same lines.
const MOST_FOUND: usize = 20_000;
const MOST_THREADS: usize = 12;
const MOST_LINE_CHARS: usize = 300;

/// Search file contents for a regular expression. Ignored files are skipped.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Search {
    #[schemars(length(min = 1))]
    pattern: String,
    path: Option<String>,
    glob: Option<String>,
}

impl BuiltIn for Search {
    const NAME: &str = "search";
    const MAIN_ARGUMENT: Option<&str> = Some("pattern");
    const WRITES: bool = false;
    const ONLY_READS: bool = true;

    fn plan(&mut self, context: &Context) -> Result<Plan, Rejection> {
        let built =
            RegexMatcherBuilder::new().multi_line(true).crlf(true).line_terminator(Some(b'\n')).build(&self.pattern);
        let matcher = built.map_err(|error| {
            Rejection::invalid(format!(
                "`pattern`: {error}\nIt matches within one line; escape literal ( [ {{ . * with \\."
            ))
        })?;
        let selection = Selection::new(&mut self.path, self.glob.as_deref(), context)?;
        let start = selection.start().to_owned();
        let action = Action::Read(Box::new(move |cancel| search(&selection, &matcher, cancel)));
        Ok(Plan { summary: self.pattern.clone(), ..Plan::on(&start, Risk::Read, action) })
    }
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Match {
    name: PathBuf,
    number: u64,
    text: String,
    is_clipped: bool,
}

fn search(selection: &Selection, matcher: &RegexMatcher, cancel: &CancellationToken) -> Outcome {
    if let Some(problem) = selection.problem() {
        return Outcome::noted(Status::Failed, problem);
    }
    let mut found = find(selection, matcher, cancel);
    found.sort();
    let mut outcome = Outcome::output("");
    let mut shown = 0;
    for Match { name, number, text, is_clipped } in found.iter().take(MOST_SHOWN) {
        if outcome.output.len() < MOST_READ_CHARS - 2000 {
            outcome.output.push_str(&format!("{}:{number}:{text}\n", name.display()));
            outcome.truncated |= is_clipped;
            shown += 1;
        }
    }
    let paths: Vec<_> = found.iter().take(shown).map(|each| each.name.to_string_lossy()).collect();
    selection.context().redactor().spare_names(&paths.join("\n"));
    match found.len() {
        0 => Outcome::noted(Status::Ok, "No match."),
        total if total == shown => outcome,
        total => outcome.cut_short(format!(
            "{shown} of {}{total} matches are shown. Narrow it with `pattern`, `path` or `glob`.",
            if total >= MOST_FOUND { "over " } else { "" }
        )),
    }
}

fn find(selection: &Selection, matcher: &RegexMatcher, cancel: &CancellationToken) -> Vec<Match> {
    let context = selection.context();
    let count = &AtomicUsize::new(0);
    let (sender, receiver) = mpsc::channel();
    let goes_on = || count.load(Ordering::Relaxed) < MOST_FOUND && !cancel.is_cancelled();
    // The parallel walker panics if one of its threads cannot start, so the searchers share a plain one.
    let walk = Mutex::new(selection.walker().build());
    let next_entry = || walk.lock().next();
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    threads::share(cores.min(MOST_THREADS), || {
        let mut searcher =
            SearcherBuilder::new().binary_detection(BinaryDetection::quit(0)).heap_limit(Some(64 << 20)).build();
        let matcher = matcher.clone();
        while goes_on()
            && let Some(entry) = next_entry()
        {
            if let Ok(entry) = entry
                && entry.file_type().is_some_and(|kind| kind.is_file())
                && let Some(name) = selection.name(&entry)
            {
                let mut is_first = true;
                let sink = Lossy(|number, line| {
                    if std::mem::take(&mut is_first) {
                        context.view.consider_secrets(&name);
                    }
                    count.fetch_add(1, Ordering::Relaxed);
                    // A line that will be cut is masked first, or half a secret would be left.
                    let is_clipped = line.trim_end().len() > MOST_LINE_CHARS;
                    let masks = is_clipped && context.audience == Audience::Model;
                    let is_cancelled = || cancel.is_cancelled();
                    let shown =
                        if masks { context.redactor().mask_unless(line, &is_cancelled) } else { Some(line.into()) };
                    let Some(shown) = shown else { return Ok(false) };
                    let text = excerpt(&shown, &matcher);
                    Ok(sender.send(Match { name: name.clone(), number, text, is_clipped }).is_ok() && goes_on())
                });
                // A file that cannot be read has no match to show.
                let _ = searcher.search_path(&matcher, entry.path(), sink);
            }
        }
    });
    receiver.try_iter().collect()
}

/// Of a long line, the part around the match.
fn excerpt(line: &str, matcher: &RegexMatcher) -> String {
    use grep_matcher::Matcher;
    let line = line.trim_end();
    let found = matcher.find(line.as_bytes()).ok().flatten().filter(|_| line.len() > MOST_LINE_CHARS);
    match found.map(|found| line.floor_char_boundary(found.start().saturating_sub(80))) {
        Some(start @ 1..) => format!("…{}", text::clip(&line[start..], MOST_LINE_CHARS)),
        _ => text::clip(line, MOST_LINE_CHARS),
    }
}
