//! Stages in the user's repository what was staged in the draft, so that `git add` and then `git commit` works.

use std::path::PathBuf;

use crate::process::{Input, Launch};
use crate::protocol::{Check, Mark};
use crate::text;
use crate::view::Staged;

/// For the question.
pub fn remark(staged: &Staged) -> Option<Check> {
    staged.all().next()?;
    let names = text::list_some(staged.all().map(|path| path.display()), 5);
    Some(Mark::Caution.says(format!("first stages, as in the draft: {names}")))
}

/// Git does it, under the command's own grants, so that its filters and locks hold.
pub fn launches(staged: &Staged) -> Vec<Launch> {
    let top = staged.top.to_string_lossy();
    let launch = |flags: &[&str], paths: &[PathBuf]| Launch {
        argv: [&["git", "-C", &top, "update-index"], flags, &["--stdin"]]
            .concat()
            .into_iter()
            .map(Into::into)
            .collect(),
        input: Input::Text(paths.iter().map(|path| quoted(path.as_os_str().as_encoded_bytes())).collect()),
        ..Launch::default()
    };
    let lists = [(&["--add", "--remove", "--replace"][..], &staged.paths), (&["--force-remove"], &staged.untracked)];
    lists.into_iter().filter(|(_, paths)| !paths.is_empty()).map(|(flags, paths)| launch(flags, paths)).collect()
}

/// One line in git's quoting, which holds any name.
fn quoted(name: &[u8]) -> String {
    let escaped: String = name.iter().map(|byte| format!("\\{byte:03o}")).collect();
    format!("\"{escaped}\"\n")
}
