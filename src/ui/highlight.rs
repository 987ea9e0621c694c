//! Syntax colours, worked out only for the lines that are drawn.

use std::cell::Cell;
use std::collections::HashMap;
use std::ops::Range;
use std::path::Path;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use ratatui::style::{Color, Style};
use syntect::parsing::{ParseState, Scope, ScopeStack, SyntaxReference, SyntaxSet};

use super::theme;

const LONGEST_LINE: usize = 1000;
/// After a jump, parsing starts this far above the wanted line rather than at the top of the file.
const RUN_UP: usize = 24;
/// Up to this many lines ahead, the parser reads on instead of jumping.
const LONGEST_READ_ON: usize = 4 * RUN_UP;
const MOST_KEPT_LINES: usize = 20_000;
const PARSING_PER_FRAME: Duration = Duration::from_millis(1);

static SYNTAXES: LazyLock<SyntaxSet> = LazyLock::new(two_face::syntax::extra_no_newlines);

/// The first scope that fits wins. Red and green are left to the diff.
static COLOURS: LazyLock<Vec<(Scope, Style)>> = LazyLock::new(|| {
    let colour = |colour| theme::PLAIN.fg(colour);
    let table = [
        ("comment", theme::DIM),
        ("string", colour(Color::Yellow)),
        ("constant", colour(Color::Cyan)),
        ("keyword.operator", theme::PLAIN),
        ("keyword", colour(Color::Magenta)),
        ("storage", colour(Color::Magenta)),
        ("entity.name", colour(Color::Blue)),
        ("support", colour(Color::Cyan)),
        ("variable.function", colour(Color::Blue)),
        ("markup.heading", theme::BOLD),
    ];
    table.into_iter().filter_map(|(name, style)| Some((Scope::new(name).ok()?, style))).collect()
});

pub type Colours = Vec<(Range<usize>, Style)>;

/// How much time a frame has left for parsing. Any at all is enough for one line, so every frame gets on.
pub struct Allowance {
    left: Cell<Duration>,
    fell_short: Cell<bool>,
}

impl Allowance {
    fn of(time: Duration) -> Self {
        Self { left: time.into(), fell_short: false.into() }
    }

    pub fn none() -> Self {
        Self::of(Duration::ZERO)
    }

    pub fn for_frame() -> Self {
        Self::of(PARSING_PER_FRAME)
    }

    pub fn unlimited() -> Self {
        Self::of(Duration::MAX)
    }

    /// Whether a line has gone without its colours.
    pub fn fell_short(&self) -> bool {
        self.fell_short.get()
    }

    fn admits_line(&self) -> bool {
        self.fell_short.set(self.left.get().is_zero());
        !self.fell_short()
    }

    fn spend(&self, time: Duration) {
        self.left.set(self.left.get().saturating_sub(time));
    }
}

#[derive(Default)]
pub struct Highlighter {
    syntax: Option<&'static SyntaxReference>,
    parser: Option<Parser>,
    done: HashMap<usize, Colours>,
}

struct Parser {
    state: ParseState,
    stack: ScopeStack,
    /// The line that it would take next.
    next: usize,
}

impl Highlighter {
    pub fn for_language(name: &str) -> Self {
        Self {
            syntax: Some(name).filter(|name| !name.is_empty()).and_then(|name| SYNTAXES.find_syntax_by_token(name)),
            ..Self::default()
        }
    }

    pub fn for_file(path: &Path, first_line: &str) -> Self {
        let by_name = [path.file_name(), path.extension()]
            .into_iter()
            .flatten()
            .find_map(|name| SYNTAXES.find_syntax_by_extension(name.to_str()?));
        let by_start =
            || first_line.starts_with("#!").then(|| SYNTAXES.find_syntax_by_first_line(first_line)).flatten();
        Self { syntax: by_name.or_else(by_start), ..Self::default() }
    }

    pub fn has_done(&self, line: usize) -> bool {
        self.syntax.is_none() || self.done.contains_key(&line)
    }

    /// `lines` gives any line of the text, without its ending. Uncoloured parts are not listed.
    pub fn colours<'a>(&mut self, wanted: usize, lines: impl Fn(usize) -> &'a str) -> &[(Range<usize>, Style)] {
        self.colours_within(&Allowance::unlimited(), wanted, lines)
    }

    /// The same, but there are none if the allowance runs out first. The next call goes on where this one stopped.
    pub fn colours_within<'a>(
        &mut self,
        allowance: &Allowance,
        wanted: usize,
        lines: impl Fn(usize) -> &'a str,
    ) -> &[(Range<usize>, Style)] {
        let Some(syntax) = self.syntax else { return &[] };
        if !self.done.contains_key(&wanted) && allowance.admits_line() {
            if self.done.len() > MOST_KEPT_LINES {
                self.done.clear();
            }
            self.parser.take_if(|parser| parser.next > wanted || wanted - parser.next > LONGEST_READ_ON);
            let start = if wanted <= LONGEST_READ_ON { 0 } else { wanted - RUN_UP };
            let Parser { state, stack, next } = self.parser.get_or_insert_with(|| Parser {
                state: ParseState::new(syntax),
                stack: ScopeStack::new(),
                next: start,
            });
            while *next <= wanted && allowance.admits_line() {
                let started = Instant::now();
                let colours = parse(state, stack, lines(*next));
                self.done.entry(*next).or_insert(colours);
                allowance.spend(started.elapsed());
                *next += 1;
            }
        }
        self.done.get(&wanted).map_or(&[], Vec::as_slice)
    }
}

fn parse(state: &mut ParseState, stack: &mut ScopeStack, line: &str) -> Colours {
    if line.len() > LONGEST_LINE {
        return Vec::new();
    }
    let mut colours = Vec::new();
    let mut from = 0;
    let operations = state.parse_line(line, &SYNTAXES).unwrap_or_default();
    for (to, operation) in operations.iter().map(|(at, operation)| (*at, Some(operation))).chain([(line.len(), None)]) {
        let fitting = |scope: &Scope| COLOURS.iter().find(|(wanted, _)| wanted.is_prefix_of(*scope));
        if let Some((_, style)) = stack.as_slice().iter().rev().find_map(fitting).filter(|_| to > from) {
            colours.push((from..to, *style));
        }
        from = from.max(to);
        if let Some(operation) = operation {
            let _ = stack.apply(operation);
        }
    }
    colours
}

/// Cuts `line` wherever a layer's style begins or ends. Later layers go on top.
pub fn styled(line: &str, base: Style, layers: &[&[(Range<usize>, Style)]]) -> super::paint::Spans {
    let ranges = || layers.iter().flat_map(|layer| layer.iter());
    let mut cuts: Vec<_> = ranges().flat_map(|(range, _)| [range.start, range.end]).chain([0, line.len()]).collect();
    cuts.retain(|&cut| line.is_char_boundary(cut));
    cuts.sort_unstable();
    cuts.dedup();
    let piece = |cut: &[usize]| {
        let style =
            ranges().filter(|(range, _)| range.contains(&cut[0])).fold(base, |style, (_, layer)| style.patch(*layer));
        super::paint::span(&line[cut[0]..cut[1]], style)
    };
    cuts.windows(2).map(piece).collect()
}
