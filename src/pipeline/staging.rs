//! Stages in the user's repository what was staged in the draft, so that `git add` and then `git commit` works.

use std::path::PathBuf;

use crate::process::{Input, Launch};
use crate::protocol::{Check, Mark};
use crate::text;
use crate::view::Staged;

/// For the question.
pub fn remarks(staged: &Staged) -> Vec<Check> {
    let lists: [(&str, Vec<_>); 2] =
        [("stages", staged.all().collect()), ("unstages", staged.unstaged.iter().collect())];
    let remark = |(verb, paths): (&str, Vec<&PathBuf>)| {
        let names = text::list_some(paths.iter().map(|path| path.display()), 5);
        Mark::Caution.says(format!("first {verb}, as in the draft: {names}"))
    };
    lists.into_iter().filter(|(_, paths)| !paths.is_empty()).map(remark).collect()
}

/// Git does it, under the command's own grants, so that its filters and locks hold.
pub fn launches(staged: &Staged) -> Vec<Launch> {
    let top = staged.top.to_string_lossy();
    let launch = |words: &str, paths: &[PathBuf]| Launch {
        argv: ["git", "-C", &top].into_iter().chain(words.split(' ')).map(Into::into).collect(),
        input: Input::Text(paths.iter().map(|path| quoted(path.as_os_str().as_encoded_bytes())).collect()),
        ..Launch::default()
    };
    let lists = [
        ("--literal-pathspecs reset -q --pathspec-from-file=-", &staged.unstaged),
        ("update-index --add --remove --replace --stdin", &staged.paths),
        ("update-index --force-remove --stdin", &staged.untracked),
    ];
    lists.into_iter().filter(|(_, paths)| !paths.is_empty()).map(|(words, paths)| launch(words, paths)).collect()
}

/// One line in git's quoting, which holds any name.
fn quoted(name: &[u8]) -> String {
    let escaped: String = name.iter().map(|byte| format!("\\{byte:03o}")).collect();
    format!("\"{escaped}\"\n")
}
