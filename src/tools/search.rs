use std::io;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};

use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder, Sink, SinkContext, SinkMatch};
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
const MOST_LINES_AROUND: usize = 100;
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
    /// Lines around each match
    context: Option<usize>,
    files_only: Option<bool>,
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
        self.context = self.context.map(|lines| lines.min(MOST_LINES_AROUND));
        let around = self.context.unwrap_or(0);
        let form = if self.files_only == Some(true) { Form::Files } else { Form::Lines { around } };
        let context = selection.context().clone();
        let action = Action::Read(Box::new(move |cancel| search(&selection, &matcher, form, cancel)));
        Ok(Plan { summary: self.pattern.clone(), ..Plan::on(&context, &start, Risk::Read, action) })
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Form {
    Lines { around: usize },
    Files,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Line {
    name: PathBuf,
    number: u64,
    /// Otherwise it stands near one.
    is_match: bool,
    text: String,
    is_clipped: bool,
}

fn search(selection: &Selection, matcher: &RegexMatcher, form: Form, cancel: &CancellationToken) -> Outcome {
    if let Some(problem) = selection.problem() {
        return Outcome::noted(Status::Failed, problem);
    }
    let mut found = find(selection, matcher, form, cancel);
    found.sort();
    let mut outcome = Outcome::output("");
    let mut shown = 0;
    let mut paths = Vec::new();
    let mut previous: Option<&Line> = None;
    for line in &found {
        let is_apart =
            previous.is_some_and(|previous| previous.name != line.name || previous.number + 1 != line.number);
        let is_new_file = previous.is_none_or(|previous| previous.name != line.name);
        let is_full = shown == MOST_SHOWN && (line.is_match || is_apart);
        if is_full || outcome.output.len() >= MOST_READ_CHARS - 2000 {
            break;
        }
        outcome.output.push_str(&row(line, form, is_new_file, is_apart));
        outcome.truncated |= line.is_clipped;
        shown += usize::from(line.is_match);
        paths.push(line.name.to_string_lossy());
        previous = Some(line);
    }
    selection.context().redactor().spare_names(&paths.join("\n"));
    match found.iter().filter(|line| line.is_match).count() {
        0 => selection.found_nothing("No match."),
        total if total == shown => outcome,
        total => outcome.cut_short(format!(
            "{shown} of {}{total} {} are shown. Narrow it with `pattern`, `path` or `glob`.",
            if found.len() >= MOST_FOUND { "over " } else { "" },
            if form == Form::Files { "files" } else { "matches" },
        )),
    }
}

/// As ripgrep prints it. With many lines from each file, its name is given once.
fn row(Line { name, number, is_match, text, .. }: &Line, form: Form, is_new_file: bool, is_apart: bool) -> String {
    let name = name.display();
    let mark = if *is_match { ':' } else { '-' };
    match form {
        Form::Files => format!("{name}\n"),
        Form::Lines { around: 0 } => format!("{name}:{number}:{text}\n"),
        Form::Lines { .. } if is_new_file => format!("\n{name}\n{number}{mark}{text}\n"),
        Form::Lines { .. } if is_apart => format!("--\n{number}{mark}{text}\n"),
        Form::Lines { .. } => format!("{number}{mark}{text}\n"),
    }
}

fn find(selection: &Selection, matcher: &RegexMatcher, form: Form, cancel: &CancellationToken) -> Vec<Line> {
    let found = Found { lines: Mutex::default(), count: AtomicUsize::new(0), cancel };
    // The parallel walker panics if one of its threads cannot start, so the searchers share a plain one.
    let walk = Mutex::new(selection.walker().build());
    let next_entry = || walk.lock().next();
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let around = if let Form::Lines { around } = form { around } else { 0 };
    threads::share(cores.min(MOST_THREADS), || {
        let mut searcher = SearcherBuilder::new()
            .binary_detection(BinaryDetection::quit(0))
            .heap_limit(Some(64 << 20))
            .before_context(around)
            .after_context(around)
            .build();
        let matcher = &matcher.clone();
        while found.goes_on()
            && let Some(entry) = next_entry()
        {
            if let Ok(entry) = entry
                && entry.file_type().is_some_and(|kind| kind.is_file())
                && let Some(name) = selection.name(&entry)
            {
                let file =
                    InFile { found: &found, context: selection.context(), matcher, form, name, has_lines: false };
                // A file that cannot be read has no match to show.
                let _ = searcher.search_path(matcher, entry.path(), file);
            }
        }
    });
    found.lines.into_inner()
}

struct Found<'a> {
    lines: Mutex<Vec<Line>>,
    /// Read for each file, so it takes no lock.
    count: AtomicUsize,
    cancel: &'a CancellationToken,
}

impl Found<'_> {
    fn goes_on(&self) -> bool {
        self.count.load(Ordering::Relaxed) < MOST_FOUND && !self.cancel.is_cancelled()
    }

    fn add(&self, line: Line) {
        self.lines.lock().push(line);
        self.count.fetch_add(1, Ordering::Relaxed);
    }
}

/// Takes the lines of one file.
struct InFile<'a> {
    found: &'a Found<'a>,
    context: &'a Context,
    matcher: &'a RegexMatcher,
    form: Form,
    name: PathBuf,
    has_lines: bool,
}

impl InFile<'_> {
    /// Returns whether the search of this file goes on.
    fn take(&mut self, number: Option<u64>, bytes: &[u8], is_match: bool) -> bool {
        let name = self.name.clone();
        let number = number.unwrap_or_default();
        if self.form == Form::Files {
            self.found.add(Line { name, number, is_match, text: String::new(), is_clipped: false });
            return false;
        }
        if !std::mem::replace(&mut self.has_lines, true) {
            self.context.consider_secrets(&name);
        }
        let mut text = String::from_utf8_lossy(bytes).into_owned();
        let is_clipped = text.trim_end().len() > MOST_LINE_CHARS;
        // A line that will be cut is masked first, or half a secret would be left.
        if is_clipped && self.context.audience == Audience::Model {
            let is_cancelled = || self.found.cancel.is_cancelled();
            let Some(masked) = self.context.redactor().mask_unless(&text, &is_cancelled) else { return false };
            text = masked.into_owned();
        }
        self.found.add(Line { name, number, is_match, text: excerpt(&text, self.matcher), is_clipped });
        self.found.goes_on()
    }
}

impl Sink for InFile<'_> {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, line: &SinkMatch) -> io::Result<bool> {
        Ok(self.take(line.line_number(), line.bytes(), true))
    }

    fn context(&mut self, _: &Searcher, line: &SinkContext) -> io::Result<bool> {
        Ok(self.take(line.line_number(), line.bytes(), false))
    }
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
