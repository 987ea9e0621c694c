//! What git's subcommands do.

use super::class::Class;
use super::words::{has_option, is_in, operands};

const READS: &str = "status diff log show blame grep ls-files ls-tree rev-parse rev-list describe shortlog cat-file merge-base \
    name-rev show-ref for-each-ref diff-tree diff-files diff-index check-ignore check-attr count-objects whatchanged cherry version \
    show-branch range-diff check-mailmap check-ref-format var verify-pack verify-commit verify-tag annotate";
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
        "stash" | "worktree" | "notes" => matches!(first, Some("list" | "show")),
        "fsck" => !has_option(arguments, "", &["lost-found"]),
        "symbolic-ref" => operands.len() == 1 && !has_option(arguments, "d", &["delete"]),
        "sparse-checkout" => first == Some("list"),
        "lfs" => matches!(first, Some("ls-files" | "status" | "env" | "version")) || arguments == ["track"],
        "remote" => matches!(first, None | Some("get-url")),
        "reflog" => !matches!(first, Some("expire" | "delete" | "drop")),
        "submodule" => matches!(first, None | Some("status")),
        "config" => {
            let changes = has_option(arguments, "e", &["unset", "unset-all", "edit", "remove-section"]);
            !changes && (operands.len() <= 1 && first != Some("edit") || matches!(first, Some("get" | "list")))
        }
        _ => is_in(READS, verb),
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
        "lfs" if first.is_some_and(|first| is_in("track untrack install checkout fsck", first)) => Class::WritesGit,
        _ if is_in(REMOTE, verb) => Class::SyncsGit,
        _ => Class::WritesGit,
    }
}
