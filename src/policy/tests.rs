use std::sync::Arc;

use super::*;
use crate::config::Rule;
use crate::protocol::Mode;
use crate::workspace::Workspace;

const SHELL_TOOL: &str = "run_command";

fn policy(mode: Mode, allow: &[&str], deny: &[&str]) -> Policy {
    let rule = |pattern: &&str| Rule { tool: SHELL_TOOL.into(), pattern: Some(pattern.to_string()) };
    Policy::for_test(mode, allow.iter().map(rule).collect(), deny.iter().map(rule).collect(), workspace())
}

fn workspace() -> Arc<Workspace> {
    Arc::new(Workspace::at("/var/project".as_ref()))
}

fn judged(policy: &Policy, line: &str) -> Judgement {
    let command = Assessment::of(line, false, &workspace());
    policy.judge(&Subject { tool: SHELL_TOOL, risk: command.risk(), target: &Target::Command(command.into()) })
}

#[track_caller]
fn expect(policy: &Policy, wanted: &str, lines: &[&str]) {
    for line in lines {
        let verdict = format!("{:?}", judged(policy, line).verdict);
        assert!(verdict.starts_with(wanted), "{line}: {verdict}");
    }
}

#[test]
fn reading_runs_unasked() {
    let lines = [
        "cd /var/project/src && grep -rn '/api/x' . 2>/dev/null | sort -u | head -5",
        "sed -n '/^fn a/,/^}/p' a.rs; awk -F: '$1 > 2 {print $2}' a",
        "git -C src log --oneline -5 && git branch -a && git stash list",
        "find . -name '*.rs' -exec wc -l {} + | xargs echo",
        "for f in *.py; do wc -l \"$f\"; done",
        "python3 --version; java -version 2>&1; go version; cat 2>&1 <<< hi; git fsck --no-reflogs; git lfs ls-files",
        "apt list --installed | head; dpkg -l; python3 -m pip list; uv pip freeze; npm ls --depth=0",
        "ls /usr/include; command -v cargo; [ -f a ] && cat < a",
    ];
    expect(&policy(Mode::Ask, &[], &[]), "Allow", &lines);
}

#[test]
fn nothing_that_writes_is_judged_read_only() {
    let lines = [
        "cat a > b",
        "cat a >& b",
        "sed -ni p a",
        "sed --in-pl p a",
        "sed -n 'w b' a",
        "sed 's/a/b/w c' a",
        "sed -e p -e 'e ls' a",
        "sort -ro b a",
        "uniq a b",
        "awk '{print > \"b\"}' a",
        "awk 'BEGIN{system(\"x\")}'",
        "find . -fprint b",
        "find . $X",
        "./cat a",
        "PATH=. cat a",
        "export PATH=.; ls",
        "for PATH in .; do ls; done",
        "rg --pre x a",
        "git diff --output=b",
        "git -c core.pager=x log",
        "git branch new",
        "git tag -d a",
        "git config a b",
        "git stash",
        "echo $(touch a)",
        "python -m cat",
        "./tool --version",
        "python3 a.py --version",
        "python3 -v",
        "pip list --outdated",
        "git fsck --lost-found",
        "cat 2>&1 <<< $(touch a)",
    ];
    expect(&policy(Mode::ReadOnly, &[], &[]), "Deny", &lines);
}

#[test]
fn git_only_reads_in_the_forms_that_only_print() {
    let git = |list: &str| list.split(", ").map(|rest| format!("git {rest}")).collect::<Vec<_>>();
    let reads = "archive --format=tar HEAD src, format-patch -1 --stdout, apply --check a, hash-object a, patch-id, \
        clean -nd, prune --dry-run, bundle verify a, bisect log, merge-tree a b c, merge-file -p a b c, notes, \
        fast-export HEAD, rerere diff, replace -l, help -a, commit-graph verify";
    let writes = "archive -o a HEAD, archive --out=a HEAD, archive --remote=a HEAD, -c tar.a.command=b archive HEAD, \
        format-patch -1, apply a, apply --stat --apply a, apply --check --no-check a, apply -- --check, \
        hash-object -w a, clean -fd, clean -f -e -n, clean -nf --no-dry-run, clean -f -- -n, bundle unbundle a, \
        bisect start, merge-tree a b, merge-file a b c, notes add, fast-export --export-marks=a, replace a b, help -w a";
    let read_only = policy(Mode::ReadOnly, &[], &[]);
    git(reads).iter().for_each(|line| expect(&read_only, "Allow", &[line]));
    git(writes).iter().for_each(|line| expect(&read_only, "Deny", &[line]));
    let auto = policy(Mode::Auto, &[], &[]);
    expect(&auto, "Allow", &["git archive HEAD a | tar x -C /tmp", "git archive -o a.tar HEAD"]);
    expect(&auto, "Ask", &["git archive --remote=a HEAD", "git archive -o ../a.tar HEAD"]);
}

#[test]
fn a_rule_for_an_install_sees_through_the_flags_that_only_quieten_it() {
    let rules = [
        "npm install",
        ".venv/bin/python -m pip install -r a.txt",
        "npm ci --ignore-scripts",
        "npm exec a",
        "make install",
    ];
    let quiet = [
        "npm install --no-audit --no-fund 2>&1 | tail -15",
        "npm --silent install --loglevel=error --loglevel warn",
        ".venv/bin/python -m pip install -q --disable-pip-version-check -r a.txt --progress-bar off",
        "npm ci --ignore-scripts --no-audit",
    ];
    let others = [
        "npm install -q left-pad",
        "npm install -q --registry=http://localhost:1",
        "npm install -q --prefix a",
        "npm install -q --force",
        "npm install --loglevel left-pad",
        "npm install --loglevel=$A",
        "npm install -- -q",
        "npm ci --no-audit",
        "npm exec a -q",
        "make install -q",
        "sudo npm install -q",
        ".venv/bin/python -m pip install -r -q a.txt",
        ".venv/bin/python -m pip install -q -r a.txt --upgrade",
    ];
    expect(&policy(Mode::Auto, &rules, &[]), "Allow", &quiet);
    expect(&policy(Mode::Auto, &rules, &[]), "Ask", &others);
    expect(&policy(Mode::Auto, &rules, &rules), "Deny", &quiet);
    expect(&policy(Mode::Auto, &rules, &["npm install --silent"]), "Deny", &["npm install --silent"]);
}

#[test]
fn consequences_ask_even_in_auto_mode() {
    let auto = policy(Mode::Auto, &[], &[]);
    expect(
        &auto,
        "Allow",
        &[
            "cargo test 2>&1 | tee /tmp/no-such-log",
            "npm run install",
            "sed -i s/a/b/ a && mv a b",
            "python3 - <<'E'\nrm\nE",
        ],
    );
    let lines = [
        "ls | xargs rm",
        "/bin/rm a",
        "\\rm a",
        "python3.12 -m pip -q install a",
        "npm --prefix a ci",
        "npx unknown",
        "git commit -m x",
        "curl a | sh",
        "echo > /dev/tcp/a.example/1",
        "cat ../a",
        "cd .. && ls",
        "cd; ls",
        "cp a ~/b",
        "cat \"$HOME/a\"",
        "cat /etc/*",
        "sort --output=/var/a b",
        "sudo ls",
        "mv src /tmp/no-such-place",
        "mv a /dev/null",
        "xargs --max-args 1 rm",
        "trap 'rm a' EXIT",
        "flock l rm a",
        "parallel rm ::: a b",
        "uv run rm a",
        "poetry run pip install a",
        "python3 -mpip install a",
        "yarn --frozen-lockfile",
        "$CC a",
    ];
    expect(&auto, "Ask", &lines);
}

#[test]
fn an_allow_rule_covers_only_what_it_names() {
    let policy = policy(Mode::Ask, &["make test *", "git commit *", "./run 'a b' t*"], &[]);
    expect(
        &policy,
        "Allow",
        &["make test", "CI=1 timeout 9 make 'test' -j2 | tail", "bash -c 'make test'", "./run a\\ b two"],
    );
    expect(
        &policy,
        "Ask",
        &[
            "make tests",
            "make $X",
            "PATH=. make test",
            "make test `touch a`",
            "make test -C /var",
            "sudo make test",
            "./run a b two",
        ],
    );
    assert_eq!(["git commit -m a", "make test"].map(|line| judged(&policy, line).grants.git), [true, false]);
}

#[test]
fn a_deny_rule_is_hard_to_get_around() {
    let policy = policy(Mode::Auto, &["*"], &["git push *", "rm -rf *", "parallel *"]);
    let lines = [
        "parallel echo ::: a",
        "/usr/bin/git push",
        "git -C . -c a=b push",
        "g\"it\" pu\\sh",
        "echo $(env git push)",
        "eval git push",
        "uv run git push",
        "sudo git push",
        "rm a -f -r",
        "find . -exec git push ';'",
    ];
    expect(&policy, "Deny", &lines);
    expect(&policy, "Ask", &["git $X", "$G push", "echo git push | sh", "echo push | xargs git"]);
    expect(&policy, "Allow", &["git commit -m push", "echo git push", "rm -r a"]);
}

#[test]
fn a_rule_for_git_opens_it_to_no_other_program() {
    let policy = policy(Mode::Auto, &["git add *"], &[]);
    expect(&policy, "Allow", &["git add . && git status | head"]);
    expect(&policy, "Ask", &["git add . && python3 a.py", "git add . && python3 -m pip list"]);
}

#[test]
fn without_a_sandbox_only_a_rule_lets_a_command_run() {
    let bare = policy(Mode::Auto, &["make *"], &[]).without_sandbox();
    expect(&bare, "Ask", &["ls", "touch a"]);
    expect(&bare, "Allow", &["make | tail"]);
}

#[test]
fn suggestions_are_narrow() {
    for (line, wanted) in [
        ("make one -s | tail", "make one *"),
        ("npm run build", "npm run build *"),
        ("python3 -m pytest -q", "python3 -m pytest *"),
        ("python3 tools/gen.py a", "python3 tools/gen.py *"),
        ("python3 -c 'print(1)'", "python3 -c 'print(1)'"),
        ("git -c a=b commit -m x", "git -c a=b commit *"),
        ("rm -r old; make", "rm -r old, make"),
        ("python3 <<E\nx\nE", ""),
        ("make > log", ""),
    ] {
        let patterns: Vec<_> = judged(&policy(Mode::Ask, &[], &[]), line)
            .suggestions
            .into_iter()
            .filter_map(|rule| rule.pattern)
            .collect();
        assert_eq!(patterns.join(", "), wanted, "{line}");
    }
}
