//! Works out what a command's deletions would hit.

use std::path::{Path, PathBuf};

use globset::Glob;

use super::words::is_in;
use crate::shell::{Simple, Word};
use crate::workspace::Workspace;

/// Tools make whatever has one of these names, wherever it lies.
const ALWAYS_OUTPUT: &str = "__pycache__ .pytest_cache .mypy_cache .ruff_cache *.pyc *.pyo *.egg-info *.o *.class";
/// Beyond this many, a removal asks rather than being looked into.
const MOST_PATHS: usize = 2000;
const MOST_FOLDERS: usize = 16;

/// Follows a line from command to command, because what a removal hits depends on those before it.
pub struct Cleaning<'a> {
    line: &'a str,
    workspace: &'a Workspace,
    /// Everywhere that the next command may run: a `cd` can fail, be skipped, or end with its subshell.
    /// Empty once that is unknown, or once a name may have come to mean something else.
    folders: Vec<PathBuf>,
}

impl<'a> Cleaning<'a> {
    pub fn new(line: &'a str, workspace: &'a Workspace) -> Self {
        // With these, `find` runs its command wherever it finds something.
        let wanders = line.contains(" -execdir ") || line.contains(" -okdir ");
        Self { line, workspace, folders: if wanders { Vec::new() } else { vec![workspace.project().to_owned()] } }
    }

    pub fn pass(&mut self, simple: &Simple) {
        match (simple.base_name(), simple.words.get(1..).unwrap_or_default()) {
            ("cd" | "pushd", [target]) if is_plain(target) && self.folders.len() <= MOST_FOLDERS => {
                let entered: Vec<_> = self.folders.iter().map(|folder| folder.join(&target.text)).collect();
                if self.surely_runs(simple) && entered.iter().all(|path| self.workspace.path_of(path).is_dir()) {
                    self.folders.clear();
                }
                self.folders.extend(entered);
            }
            ("cd" | "pushd" | "mv" | "ln" | "shopt", _) => self.folders.clear(),
            _ => {}
        }
    }

    /// Whether it is a `cd` that opens the line, and holds for all the rest.
    fn surely_runs(&self, simple: &Simple) -> bool {
        let Some(rest) = self.line.strip_prefix(&simple.source) else { return false };
        let goes_on = ["&&", ";", "\n"].iter().any(|mark| rest.trim_start_matches(' ').starts_with(mark));
        let has_background = rest.replace("&&", "").replace(">&", "").contains('&');
        simple.offset == Some(0) && simple.source.starts_with("cd ") && goes_on && !has_background
    }

    /// The names that have to be disposable for this deletion to be a cleaning. `None` if it is none in any case.
    pub fn removed(&self, simple: &Simple, before: Option<&Simple>, after: Option<&Simple>) -> Option<Vec<PathBuf>> {
        if self.folders.is_empty() {
            return None;
        }
        // What a `find` runs stands just before it, and what it pipes into just after.
        let find = Some(simple)
            .filter(|simple| simple.base_name() == "find")
            .or(after.filter(|find| removes_found(simple, find)))
            .or(before.filter(|find| removes_piped(simple, find, self.line)));
        let operands = match find {
            Some(find) => searched(find)?,
            None => operands(simple)?,
        };
        let mut names = Vec::new();
        for folder in &self.folders {
            for word in &operands {
                for text in alternatives(word)? {
                    let enters_links = text.ends_with('/') || text.ends_with("/.");
                    for path in self.expand(folder, &text, word.is_glob)? {
                        names.push(self.workspace.name(&self.workspace.follow(&path, enters_links)?).to_owned());
                    }
                }
            }
        }
        (names.len() <= MOST_PATHS).then_some(names)
    }

    /// A pattern that matches nothing stays as it is, as in the shell.
    fn expand(&self, folder: &Path, text: &str, is_glob: bool) -> Option<Vec<PathBuf>> {
        let mut paths = vec![folder.to_owned()];
        for part in Path::new(text).iter().filter_map(|part| part.to_str()) {
            if !is_glob || !part.contains(['*', '?', '[']) {
                paths.iter_mut().for_each(|path| path.push(part));
                continue;
            }
            // An older bash lets `.*` match `..`, and classes such as `[[:alpha:]]` are the shell's own.
            if part.starts_with(".*") || part.starts_with(".?") || part.contains('[') {
                return None;
            }
            let pattern = Glob::new(part).ok()?.compile_matcher();
            let mut matches = Vec::new();
            for path in &paths {
                let names = self.workspace.path_of(path).read_dir().into_iter().flatten().flatten();
                for name in names.map(|entry| entry.file_name()) {
                    let is_visible = part.starts_with('.') || !name.as_encoded_bytes().starts_with(b".");
                    if is_visible && pattern.is_match(&name) {
                        matches.push(path.join(name));
                    }
                }
                if matches.len() > MOST_PATHS {
                    return None;
                }
            }
            paths = if matches.is_empty() { paths.iter().map(|path| path.join(part)).collect() } else { matches };
        }
        Some(paths)
    }
}

fn is_plain(word: &Word) -> bool {
    !word.is_dynamic && !word.is_glob && !word.text.starts_with(['-', '+', '~'])
}

/// What an `rm` is given.
fn operands(simple: &Simple) -> Option<Vec<&Word>> {
    if !is_in("rm rmdir unlink rimraf", simple.base_name()) {
        return None;
    }
    let words = &simple.words[1..];
    let (options, rest) = words.split_at(words.iter().take_while(|word| word.text.starts_with('-')).count());
    // `rmdir -p` goes on to the folders above.
    let climbs = simple.base_name() == "rmdir" && !options.is_empty();
    let has_late_names = options.iter().rev().skip(1).any(|word| word.text == "--");
    let is_unsure = options.iter().any(|word| word.is_dynamic || word.is_glob);
    (!rest.is_empty() && !climbs && !has_late_names && !is_unsure).then(|| rest.iter().collect())
}

/// The words that one pair of braces makes, as in `{build,dist}`. `None` for any other expansion.
fn alternatives(word: &Word) -> Option<Vec<String>> {
    if word.text.starts_with('~') || word.text.contains("{}") {
        return None;
    }
    if !word.is_dynamic {
        return Some(vec![word.text.clone()]);
    }
    let (start, rest) = word.text.split_once('{')?;
    let (choices, end) = rest.split_once('}')?;
    let is_simple = !word.text.contains(['$', '`', '…', '(', '~']) && !rest.contains('{') && choices.contains(',');
    is_simple.then(|| choices.split(',').map(|choice| format!("{start}{choice}{end}")).collect())
}

/// The folders of a `find`, or none at all if it picks only what tools make. It has to pick before it acts.
fn searched(find: &Simple) -> Option<Vec<&Word>> {
    if find.words.iter().any(|word| word.is_dynamic) {
        return None;
    }
    let arguments = find.arguments();
    let start = arguments.iter().position(|word| word.starts_with(['-', '!', '('])).unwrap_or(arguments.len());
    let mut rest = &arguments[start..];
    let mut picks_output = false;
    let mut all_pick_output = true;
    loop {
        rest = match rest {
            [] | ["-delete" | "-print0"] => break,
            ["-name", name, rest @ ..] => {
                picks_output |= is_in(ALWAYS_OUTPUT, name);
                rest
            }
            ["-o", rest @ ..] => {
                all_pick_output &= std::mem::take(&mut picks_output);
                rest
            }
            ["-not" | "!", "-path", _, rest @ ..] | ["-type" | "-maxdepth" | "-mindepth", _, rest @ ..] => rest,
            ["-prune" | "(" | ")", rest @ ..] => rest,
            _ => return None,
        };
    }
    let folders: Vec<_> = find.words[1..=start].iter().collect();
    if picks_output && all_pick_output {
        let stays_inside = |word: &&Word| is_plain(word) && !word.text.starts_with('/') && !word.text.contains("..");
        return Some(folders.into_iter().filter(|word| !stays_inside(word)).collect());
    }
    (!folders.is_empty()).then_some(folders)
}

fn is_rm_of(simple: &Simple, operand: &str) -> bool {
    let operands: Vec<_> = simple.arguments().into_iter().filter(|word| !word.starts_with('-')).collect();
    simple.base_name() == "rm" && operands == [operand]
}

/// Whether `simple` is the `rm {}` with which that `find` ends, and the only thing that it runs.
fn removes_found(simple: &Simple, find: &Simple) -> bool {
    let Some((_, action)) = find.source.split_once(" -exec ") else { return false };
    let after = action.strip_prefix(&simple.source).map(str::trim);
    find.base_name() == "find" && is_rm_of(simple, "{}") && matches!(after, Some("+" | "\\;" | "';'"))
}

/// Whether it is `find … -print0 | xargs -0 rm`. Without the zeros, a space in a name would make two of it.
fn removes_piped(simple: &Simple, find: &Simple, line: &str) -> bool {
    let is_whole = find.source.ends_with(" -print0") && !find.source.contains(" -exec");
    let is_piped =
        line.matches(&format!("{} | {}", find.source, simple.source)).count() == line.matches(&simple.source).count();
    find.base_name() == "find"
        && is_whole
        && is_piped
        && simple.source.starts_with("xargs -0 ")
        && is_rm_of(simple, "…")
}
