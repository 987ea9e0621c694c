//! The options and subcommands with which a program checks nothing, or succeeds whatever it finds.
//!
//! A letter is listed for each program apart: `-v` prints the version of `tsc`, and makes `pytest` verbose.

use crate::policy::words::{is_in, matches_wildcards};

const COMMON_OPTIONS: &str = "-h -? -help --help --help-* --usage --version --list --dry-run --watch --init";

/// Programs, and their options. `*` stands for any text, and `name=value` for that value alone.
const OPTIONS: &[(&str, &str)] = &[
    (
        "pytest",
        "-V -VV --co --collect-only --collectonly --fixtures --funcargs --fixtures-per-test --markers --setup-plan \
         --setup-only --setuponly --setupplan --cache-show",
    ),
    ("nose2", "--collect-only"),
    ("tox", "-l -a -n --listenvs --listenvs-all --notest --showconfig --devenv --pkg-only --sdistonly"),
    ("nox", "-l --list-sessions --install-only"),
    ("cargo", "-V -vV -Vv --explain --unit-graph --build-plan --print-config"),
    ("rustfmt", "-V --print-config"),
    ("rustc", "-V -vV -Vv --explain --print"),
    ("go", "-list -n -V -flags -count=0 -run=^$"),
    ("golangci-lint", "--issues-exit-code=0"),
    ("jest", "-v --listTests --list-tests --showConfig --show-config --clearCache --clear-cache"),
    ("vitest", "-v --clearCache --listTags"),
    ("mocha", "-V --list-*"),
    ("node", "-v -c --check --v8-options"),
    ("npm", "-v --versions"),
    // In lower case, as these take an option in any case.
    ("tsc tsgo", "-v --v -version -init --all --showconfig --listfilesonly --nocheck --clean --dry"),
    ("eslint", "-v --env-info --print-config --inspect-config"),
    ("stylelint", "-v --print-config"),
    ("prettier", "-v --support-info --file-info --find-config-path"),
    ("biome mypy", "-V"),
    ("ruff", "-V -e --exit-zero --fix-only --add-noqa --show-settings --show-files"),
    ("flake8", "--exit-zero --bug-report"),
    ("pylint", "--exit-zero --list-* --generate-* --long-help --full-documentation"),
    ("pyright", "--createstub"),
    ("shellcheck", "-V --list-optional"),
    ("clang-tidy", "-version -list-checks --list-checks -dump-config --dump-config --explain-config --verify-config"),
    ("rubocop", "-v -V -L --verbose-version --list-target-files --show-* --auto-gen-config --*-server --server-status"),
    ("rspec", "-v"),
    ("phpunit", "--list-* --generate-configuration --migrate-configuration --*-version --warm-coverage-cache"),
    ("bats", "-v -c --count"),
    ("prove", "-V -D -H --dry --man"),
    ("gcc g++ cc c++ clang clang++", "-E -M -MM -### -dumpversion -dumpfullversion -dumpmachine -dumpspecs -print-*"),
    ("ctest", "-N -version --show-only --print-labels --list-presets"),
    ("cmake", "-n --list-presets --target=clean --target=help -t=clean -t=help"),
    ("ninja", "-n -t"),
    ("make", "-v --just-print"),
    ("dotnet", "-t -version --list-tests --info -t:Clean -t:clean -t:Restore -t:restore"),
    ("mvn", "-v"),
    ("gradle", "-m -v --test-dry-run --task --status --stop"),
    ("just", "-V -n -l -s --show --summary --dump --evaluate --variables"),
    ("task", "-n -l -a --list-all --dry --summary --status"),
    ("rake", "-V -n -T -D -P -W --tasks --describe --prereqs --where"),
    ("bazel", "--nobuild"),
    ("swift", "-l --list-tests --show-*"),
    ("zig", "-l --list-steps --fetch"),
    ("stack cabal", "--no-run-tests --only-dependencies --dependencies-only --only-configure"),
    ("deno", "-V --rules"),
    ("composer", "-V -l"),
];

/// Programs, and the first operands with which they do something else than check.
const SUBCOMMANDS: &[(&str, &str)] = &[
    ("vitest", "list init bench complete"),
    ("tox", "list l config c devenv d depends de quickstart q exec e schema"),
    ("mocha", "init"),
    ("ava", "reset-cache"),
    ("ninja", "clean help"),
    ("swift", "package"),
];

fn listed(table: &'static [(&str, &str)], program: &str) -> &'static str {
    table.iter().find(|(programs, _)| is_in(programs, program)).map_or("", |(_, words)| words)
}

fn fits(patterns: &str, word: &str) -> bool {
    patterns.split_whitespace().any(|pattern| matches_wildcards(pattern, word))
}

/// Whatever the program is.
pub fn is_common_option(name: &str) -> bool {
    fits(COMMON_OPTIONS, name)
}

pub fn is_option(program: &str, name: &str, value: &str) -> bool {
    let name = if is_in("tsc tsgo", program) { name.to_lowercase() } else { name.into() };
    let own = listed(OPTIONS, program);
    value != "false" && (is_common_option(&name) || fits(own, &name) || is_in(own, &format!("{name}={value}")))
}

pub fn is_subcommand(program: &str, operand: &str) -> bool {
    is_in(listed(SUBCOMMANDS, program), operand)
}
