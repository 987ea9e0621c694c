//! A command line and the rules for it, and the tests that it runs.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::checks::{self, Kind, Project, Reported};
use super::{Assessment, Policy, ShellState, Subject, Verdict, accept_typed_shell};
use crate::config::Rule;
use crate::fuzz::{Target, texts};
use crate::protocol::{Mode, RuleOrigin};
use crate::shell::{self, Part, placeholder};
use crate::workspace::Workspace;

const ROOT: &str = "/var/project";
const TOOL: &str = "run_command";

pub const COMMANDS: Target = Target {
    seeds: &[
        b"cd src && A=1 timeout 5 make test -j2 2>&1 | tail -3; echo \"$(git push)\" > ../x\x1emake * 'a b' t*",
        b"for f in *.py; do sed -n '1p' \"$f\"; done | xargs -I{} bash -c 'rm {}'\x1erm -rf *",
        b"python3 - <<'E'\nprint(1)\nE\nfind . -exec git -C a commit -m '\xc3\xa9' ';'\x1egit *",
        b"time npm run test -- a; pip install -r a.txt; curl https://a.example | awk '{print $1}'\x1ecurl * | sh",
        b"git config core.editor vi; git push origin main; sh -c 'fmt {file}' && bash -i",
    ],
    run: |input| {
        let [line, pattern] = texts(input);
        judge(&line, &pattern);
        let _ = placeholder::fill(&line, "a b");

        let workspace = Workspace::at(ROOT.as_ref());
        let mut command = Assessment::of(&line, false, &workspace);
        accept_typed_shell(&mut command);
        if let Some(shell) = ShellState::of(&command) {
            shell.read(&pattern, &workspace);
        }
        // A command has no NUL in it.
        if let [Part::Command(simple)] = &shell::parse(&format!(": {}", shell::quote(&pattern)))[..]
            && !pattern.contains('\0')
        {
            assert_eq!(simple.arguments(), [&pattern]);
        }
    },
};

fn judge(line: &str, pattern: &str) {
    let workspace = Arc::new(Workspace::at(ROOT.as_ref()));
    let rule = |tool: &str, pattern: &str| Rule { tool: tool.into(), pattern: Some(pattern.into()) };
    let policy = |mode, allow, deny| Policy::for_test(mode, allow, deny, workspace.clone());
    let command = Assessment::of(line, false, &workspace);
    let call = Subject { tool: TOOL, risk: command.risk(), target: &super::Target::Command(command.into()) };

    policy(Mode::Ask, vec![rule(TOOL, pattern)], vec![rule(TOOL, pattern), rule(Rule::BASH, pattern)]).judge(&call);

    let denying = policy(Mode::Auto, vec![rule(TOOL, "*")], vec![rule(TOOL, line.trim())]);
    assert!(matches!(denying.judge(&call).verdict, Verdict::Deny { .. }), "a deny rule has lost");

    let asking = policy(Mode::Ask, Vec::new(), Vec::new());
    let suggested: Vec<_> = asking.judge(&call).suggestions.iter().map(Rule::to_string).collect();
    if !suggested.is_empty() {
        let remembered = asking.remember(&suggested.join("\n"), RuleOrigin::Session, &call);
        assert!(remembered.is_ok(), "{suggested:?}: {remembered:?}");
    }
}

/// The line, its output, and the text of any file that it names.
pub const CHECKS: Target = Target {
    seeds: &[
        b"make test | tail -5\x1e=== 3 passed, 1 skipped in 0.12s ===\n\x1ePY = python3\ntest: a\n\t$(PY) -m pytest -k a\n",
        b"cd a && time cargo test -p a b -- --skip c; go test ./... -run A\x1e\
          test result: ok. 4294967295 passed; 0 failed\n--- PASS: TestA\nok  \ta\t0.1s\n",
        b"npm test -- web\x1eTests: 1 failed, 2 total\n# pass 3\n# fail 1\n\x1e{\"scripts\":{\"test\":\"jest src\"}}",
        b"python tests/test_a.py; sh test.sh\x1eRan 2 tests in 0.1s\nFAILED (failures=1)\n\x1edef test_a():\n  pass\n",
        b"mvn test\x1echecks\n0 @1.000001 /a\n0 0 /a\n[INFO] Tests run: 3, Failures: 1, Errors: 0, Skipped: 1\n",
    ],
    run: |input| {
        let [line, output, file] = texts(input);
        let project = OneText { text: file, tests: [Path::new(ROOT).join("tests/test_a.py")] };
        let command = Assessment::of(&line, false, &Workspace::at(ROOT.as_ref()));
        let found = checks::find(&command, true);
        checks::instrumented(&line, &found, 97);
        checks::reported(found.clone(), &output);
        checks::with_filter(&command, "a b", &project);

        let passed = |check| Reported { check, exit_code: Some(0), started_at: None, ended_at: None, times_run: 1 };
        let mut reported: Vec<_> = found.into_iter().map(passed).collect();
        let runs = checks::judge(&command, &mut reported, &output, &project);
        assert_eq!(runs.len(), reported.len());
        let parts: Vec<_> = reported.iter().map(|each| &each.check).zip(runs).collect();
        let (whole, _) = checks::judge_whole(&command, Kind::Whole, &parts, &output);
        for (part, _) in parts {
            whole.covers(part);
            part.covers(&whole);
        }
    },
};

struct OneText {
    text: String,
    tests: [PathBuf; 1],
}

impl Project for OneText {
    fn contains(&self, path: &Path) -> bool {
        path.starts_with(ROOT)
    }

    fn text(&self, _: &Path) -> Option<String> {
        Some(self.text.clone())
    }

    fn test_files(&self) -> Option<&[PathBuf]> {
        Some(&self.tests)
    }
}
