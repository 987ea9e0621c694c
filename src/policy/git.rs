//! What git's subcommands do.

use super::class::Class;
use super::words::{has_option, is_in, operands};

const READS: &str = "status diff log show blame grep ls-files ls-tree rev-parse rev-list describe shortlog cat-file merge-base \
    name-rev show-ref for-each-ref diff-tree diff-files diff-index check-ignore check-attr count-objects whatchanged cherry version \
    show-branch range-diff check-mailmap check-ref-format var verify-pack verify-commit verify-tag annotate \
    pickaxe get-tar-commit-id patch-id show-index stripspace column fmt-merge-msg pack-redundant";
/// These rewrite files anywhere in the work tree.
pub const WHOLE_TREE: &str = "stash switch merge rebase reset pull cherry-pick revert am";
const REMOTE: &str = "push pull fetch clone ls-remote submodule lfs send-email";

/// The arguments from the subcommand on, without git's own options.
pub fn subcommand<'a, 'b>(mut arguments: &'a [&'b str]) -> &'a [&'b str] {
    while let [option, rest @ ..] = arguments
        && option.starts_with('-')
    {
        let takes_value = is_in("-C -c --git-dir --work-tree --namespace --config-env", option);
        arguments = rest.get(usize::from(takes_value)..).unwrap_or_default();
    }
    arguments
}

pub fn classify(all: &[&str]) -> Class {
    let Some((&verb, arguments)) = subcommand(all).split_first() else { return Class::Reads };
    let operands = operands(arguments);
    let first = operands.first().copied();
    let lists = has_option(arguments, "l", &["list", "contains", "merged", "no-merged", "points-at"]);
    let reads = match verb {
        "tag" if matches!(arguments, ["-v" | "--verify", ..]) => true,
        "branch" | "tag" => {
            let changes = has_option(
                arguments,
                "dDmMcCuf",
                &["delete", "move", "copy", "set-upstream-to", "unset-upstream", "edit-description"],
            );
            !changes && (operands.is_empty() || lists)
        }
        "stash" | "worktree" => matches!(first, Some("list" | "show")),
        "notes" => arguments.is_empty() || matches!(first, Some("list" | "show" | "get-ref")),
        "fsck" | "fsck-objects" => !has_option(arguments, "", &["lost-found"]),
        "symbolic-ref" => operands.len() == 1 && !has_option(arguments, "d", &["delete"]),
        "sparse-checkout" => matches!(first, Some("list" | "check-rules")),
        "lfs" => matches!(first, Some("ls-files" | "status" | "env" | "version")) || arguments == ["track"],
        "remote" => matches!(first, None | Some("get-url")),
        "reflog" => !matches!(first, Some("expire" | "delete" | "drop")),
        "submodule" => matches!(first, None | Some("status" | "summary")),
        "config" => {
            let changes = has_option(arguments, "e", &["unset", "unset-all", "edit", "remove-section"]);
            !changes && (operands.len() <= 1 && first != Some("edit") || matches!(first, Some("get" | "list")))
        }
        _ => is_in(READS, verb) || only_prints(verb, arguments),
    };
    let own_options = &all[..all.len() - arguments.len()];
    let runs_more =
        own_options.iter().any(|word| ["-c", "--config-env", "--exec-path"].iter().any(|each| word.starts_with(each)))
            || arguments
                .iter()
                .any(|word| ["--output", "--ext-diff", "--open-files", "-O"].iter().any(|each| word.starts_with(each)));
    match verb {
        _ if reads && runs_more => Class::Runs,
        _ if reads => Class::Reads,
        "clean" => Class::Deletes,
        // Like `patch`, it writes only the work tree, unless an option brings in the index.
        "apply" if arguments.iter().all(|word| !word.starts_with('-') || is_plain_patching(word)) => Class::Runs,
        "archive" if !runs_more && !has_option(arguments, "", &["remote", "exec"]) => Class::Writes,
        "lfs" if first.is_some_and(|first| is_in("track untrack install checkout fsck", first)) => Class::WritesGit,
        _ if is_in(REMOTE, verb) => Class::SyncsGit,
        _ => Class::WritesGit,
    }
}

fn is_plain_patching(option: &str) -> bool {
    let is_number = |flag| option.strip_prefix(flag).is_some_and(|number: &str| number.parse::<u8>().is_ok());
    is_in("- -v --verbose -R --reverse --reject --recount --ignore-whitespace", option)
        || option.starts_with("--whitespace=")
        || ["-p", "-C"].into_iter().any(is_number)
}

/// Subcommands that write in some of their forms.
fn only_prints(verb: &str, arguments: &[&str]) -> bool {
    let has = |letters, long: &[&str]| has_option(arguments, letters, long);
    // A later `--no-check` takes `--check` back, and after `--` it is a file's name.
    let options = || arguments.iter().take_while(|word| **word != "--");
    let says = |names| options().any(|word| is_in(names, word)) && !options().any(|word| is_negation(names, word));
    let starts_with = |words| arguments.first().is_some_and(|first| is_in(words, first));
    match verb {
        "archive" => !has("o", &["output", "remote", "exec"]),
        "format-patch" => says("--stdout") && !has("o", &["output-directory"]),
        "fast-export" => !has("", &["export-marks"]),
        "apply" => says("--check --stat --numstat --summary") && !has("3", &["apply", "3way", "build-fake-ancestor"]),
        "hash-object" => !has("w", &[]),
        "interpret-trailers" => !has("", &["in-place"]),
        "merge-file" => says("-p --stdout"),
        // With two commits, it writes the merged tree's objects.
        "merge-tree" => arguments.len() == 3 && operands(arguments).len() == 3,
        "replace" => arguments.is_empty() || starts_with("-l --list"),
        "bundle" => starts_with("verify list-heads"),
        "commit-graph" | "multi-pack-index" | "refs" => starts_with("verify"),
        "rerere" => starts_with("status diff remaining"),
        "bisect" => starts_with("log terms"),
        "am" | "rebase" => arguments == ["--show-current-patch"],
        "help" => !has("wi", &["web", "info"]),
        "clean" | "prune" => is_dry_run(arguments),
        _ => false,
    }
}

/// Whether the word is `--no-` and the start of one of these long options.
fn is_negation(names: &str, word: &str) -> bool {
    let mut long = names.split(' ').filter_map(|name| name.strip_prefix("--"));
    word.strip_prefix("--no-").is_some_and(|start| long.any(|name| name.starts_with(start)))
}

/// Any option but the plainest could take `-n` as its value, or take it back.
fn is_dry_run(arguments: &[&str]) -> bool {
    let options: Vec<_> =
        arguments.iter().copied().take_while(|word| *word != "--").filter(|word| word.starts_with('-')).collect();
    let is_plain = |word: &&str| *word == "--dry-run" || word[1..].chars().all(|letter| "ndxXfqv".contains(letter));
    options.iter().all(is_plain) && has_option(&options, "n", &["dry-run"])
}
