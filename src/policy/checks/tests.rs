use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::*;
use crate::policy::Assessment;
use crate::workspace::Workspace;

const ROOT: &str = "/var/project";
const FILES: &[(&str, &str)] = &[
    (
        "Makefile",
        "PY = python3\ntest: test-api\n\t$(PY) -m pytest -q $(ARGS)\ntest-api:\n\t@pytest tests/api\ntest-deps:\n\tpip list\n\
         test-list:\n\tpytest --co\nlint:\n\truff check .\n",
    ),
    ("package.json", r#"{"scripts": {"test": "jest", "test:unit": "jest src/unit", "test:web": "npm test -- web"}}"#),
    (
        "hooks/package.json",
        r#"{"scripts": {"pretest": "node --check a.js", "test": "node --test", "test:unit": "node --test",
            "posttest:unit": "eslint .", "test:all": "node --check a.js && node --test", "test:ci": "npm test",
            "test:cov": "nyc mocha", "lint": "eslint .", "check": "node --check a.js"}}"#,
    ),
    (
        "minimist/package.json",
        r#"{"scripts": {"prelint": "eclint check", "lint": "eslint --ext=js,mjs .", "pretest": "npm run lint",
            "tests-only": "nyc tape 'test/**/*.js'", "test": "npm run tests-only"}}"#,
    ),
    ("berry/package.json", r#"{"scripts": {"pretest": "eslint .", "test": "jest"}}"#),
    ("berry/.yarnrc.yml", ""),
    (
        "lax/package.json",
        r#"{"scripts": {"test": "echo 'No tests yet' && exit 0", "build": "echo skipped", "lint": "eslint . || true",
            "test:unit": "eslint .; jest", "test:e2e": "node e2e.test.js | cat", "test:ci": "eslint . && jest",
            "compile": "tsc && (cat a || true)", "typecheck": "CI=1 tsc || exit 1"}}"#,
    ),
    (
        "rules/Makefile",
        "STEPS = lint\nSTEPS += types\nSOURCES = a.c\nlint: ; ruff check\ntypes:\n\tmypy .\nunit: Makefile\n\tpytest\n\
         test-steps: $(STEPS)\n\tpytest\ntest-built: a.o\n\tpytest\ntest-mapped: $(SOURCES:.c=.o)\n\tpytest\n\
         test-noted: lint # V=1 says more\n\tpytest\ntest-lax:\n\t-ruff check\n\tpytest\ntest: unit\n",
    ),
    (
        "stamped/Makefile",
        "SHELL = bash -o pipefail\nS = stamp\n$(S):\n\tmypy .\ntest: $(S)\n\tpytest\nlint:\n\truff check | cat\n",
    ),
    ("stamped/stamp", ""),
    ("old/node_modules/eslint/package.json", r#"{"version": "8.57.1"}"#),
    ("new/node_modules/eslint/package.json", r#"{"version": "9.1.0"}"#),
    ("included/Makefile", "include common.mk\ntest:\n\tpytest\n"),
    ("lax/test.sh", "ruff check\npytest\n"),
    ("strict/test.sh", "set -eu\nruff check\npytest\n"),
    ("go.mod", "module example.com/shop\n"),
    ("tests/test_a.py", "import sys\nsys.path.insert(0, '.')\ndef test_x():\n    assert False\n"),
    ("tests/test_b.py", "def test_y():\n    assert True\nif __name__ == '__main__':\n    test_y()\n"),
    ("src/cart.test.js", ""),
    ("deaf.sh", "exit 0\n"),
    ("test.sh", "sh cases/$1\n"),
];

struct Files(Vec<PathBuf>);

impl Project for Files {
    fn contains(&self, path: &Path) -> bool {
        path.starts_with(ROOT)
    }

    fn text(&self, path: &Path) -> Option<String> {
        FILES.iter().find(|(name, _)| Path::new(ROOT).join(name) == path).map(|(_, text)| (*text).into())
    }

    fn test_files(&self) -> Option<&[PathBuf]> {
        Some(&self.0)
    }
}

fn project() -> Files {
    let names = FILES.iter().map(|(name, _)| Path::new(name)).filter(|name| is_test_file(name));
    Files(names.map(|name| Path::new(ROOT).join(name)).collect())
}

fn assess(line: &str) -> Assessment {
    Assessment::of(line, false, &Workspace::at(ROOT.as_ref()))
}

/// As if each check in the line had exited with 0.
fn run(line: &str, output: &str) -> Vec<(Found, TestRun)> {
    let command = assess(line);
    let passed = |check| Reported { check, exit_code: Some(0), started_at: None, ended_at: None, times_run: 1 };
    let mut checks: Vec<_> = find(&command, false).into_iter().map(passed).collect();
    let runs = judge(&command, &mut checks, output, &project());
    checks.into_iter().map(|each| each.check).zip(runs).collect()
}

fn backs_a_claim(line: &str, output: &str) -> bool {
    run(line, output).iter().any(|(_, run)| run.tested == Tested::Yes)
}

fn assert_each(lines: &str, holds: impl Fn(&str) -> bool) {
    let wrong: Vec<_> = lines.lines().map(str::trim).filter(|line| !holds(line)).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

/// Each line is `FAILURE => PASS`.
fn clears(pair: &str) -> bool {
    let (failure, pass) = pair.split_once(" => ").unwrap();
    match (run(pass, "").first(), run(failure, "").first()) {
        (Some((pass, _)), Some((failure, _))) => pass.covers(failure),
        _ => false,
    }
}

#[test]
fn checks_are_told_from_their_look_alikes() {
    let kind = |line: &str| find(&assess(line), false).first().map(|check| check.kind);
    let tests = "cargo test -p a\npython3 -m pytest -q\nuv run pytest\nnpm run test:unit\nsh test.sh\n./gradlew clean test\nmake -C a check";
    assert_each(tests, |line| kind(line) == Some(Kind::Test) && backs_a_claim(line, ""));
    assert_each("make -j 4\ncargo test --no-run\nnpx tsc --noEmit\nnpm run build", |line| {
        kind(line) == Some(Kind::Build)
    });
    assert_each("cargo fmt --check\nruff check .\ngo vet ./...", |line| kind(line) == Some(Kind::Lint));
    let others = "echo pytest
        test -f a
        pytest --version
        make -n test
        make -ik test
        MAKEFLAGS=n make test
        cat test.sh
        cargo run test
        make -C tests clean
        python3 -c 'import test'
        python3 make_test_data.py
        make clean-test
        make fmt-all
        playwright install
        gcc -v";
    assert_each(others, |line| kind(line).is_none());
}

#[test]
fn what_runs_none_of_the_projects_tests_backs_no_claim() {
    let lines = "npm pkg get scripts.test
        npm view test
        npm run test:missing --if-present
        npm test -- --listTests
        yarn why test
        make test-deps
        make test-list
        make test-data
        mvn verify -DskipTests
        mvn test -Dmaven.test.skip=true
        mvn test-compile
        mvn dependency:tree -Dscope=test
        mvn help:describe -Dcmd=test
        ./gradlew build -x test
        ./gradlew check -x test
        ./gradlew test --dry-run
        ./gradlew testClasses
        ./gradlew help --task test
        ctest -N
        ctest --show-only=json-v1
        go test -list . ./...
        go test -c
        go test -run '^$' ./...
        go test fmt
        go -C /tmp/other test ./...
        go vet ./test
        cargo test -- --list
        cargo nextest list
        cargo build --tests
        cargo test --manifest-path /tmp/other/Cargo.toml
        pytest --setup-plan
        pytest /tmp/test_own.py
        pytest --pyargs numpy
        PYTEST_ADDOPTS=--co pytest
        python3 tests/test_a.py
        python3 /tmp/test_own.py
        python3 -m py_compile tests/test_a.py
        python3 -m unittest discover -s /tmp/own
        node --check src/cart.test.js
        npx vitest list
        make -C /tmp/other test
        npm --prefix ../other test
        rake -T test
        rake db:test:prepare
        dotnet test --list-tests
        rspec --dry-run
        phpunit --list-tests
        tox --notest
        bash -n test.sh";
    assert_each(lines, |line| !backs_a_claim(line, ""));
    assert!(backs_a_claim("python3 tests/test_b.py", "") && backs_a_claim("make test-data", "3 passed in 0.1s"));
}

#[test]
fn a_pass_at_least_as_broad_clears_a_failure() {
    let pairs = "pytest tests/test_a.py::test_x => pytest tests/test_a.py
        pytest tests/ => pytest ./tests
        pytest tests/test_a.py => pytest tests
        pytest 'tests/test_a.py::TestA::test_x[1]' => pytest tests/test_a.py::TestA
        pytest -x -k total => pytest -vv --tb=short --maxfail 3
        pytest -k test_total => pytest -k total
        pytest -k total => pytest -k 'total or tax'
        pytest tests/test_a.py::test_x => pytest -k test_x
        pytest tests/test_a.py => pytest tests/test_b.py tests/test_a.py
        pytest --lf => pytest -n auto -p no:cacheprovider
        pytest -m slow => pytest --cov=src --cov-report term
        pytest => uv run --with pytest-cov pytest -ra
        python -m pytest => .venv/bin/pytest --durations=5
        poetry run pytest tests => coverage run -m pytest
        cd tests && pytest test_a.py => pytest
        python -m unittest tests.test_a.TestA => python3 -m unittest discover -v
        python -m unittest tests.test_a => pytest tests/test_a.py
        python3 tests/test_b.py => pytest
        pytest tests/test_a.py => make test
        make test => pytest
        make test-api => make test
        make test => make -j4 test
        make lint => ruff check
        go test ./... => go test -count=1 -race ./...
        go test ./cart -run TestTotal => go test -v ./cart/
        go test ./cart/tax => go test -timeout 30s ./cart/...
        go test example.com/shop/cart => go test ./...
        cd cart && go test => go test ./...
        go build ./... => go test ./...
        cargo test cart::total => cargo test cart
        cargo test --lib total -- --exact --nocapture => cargo test
        cargo test -p shop --test api => cargo test --package shop
        cargo test => cargo test --workspace --all-features
        cargo test --features a => cargo test --features a,b
        cargo test => cargo nextest run
        cargo test => cargo +stable test -- --test-threads=1
        cargo check => cargo build
        cargo clippy => cargo clippy --all-targets -- -D warnings
        npm test => npm run test
        npm test => yarn test
        npx jest src/cart.test.js -t total => npm test
        npm test -- cart => pnpm test --runInBand
        npm run test:unit => npx jest --coverage
        npm test => node_modules/.bin/jest --ci
        npx vitest run src/cart.test.js => npx vitest --run cart
        mvn test -Dtest=CartTest#total => ./mvnw -B -q test -Dtest=CartTest
        mvn test => mvn clean verify
        gradle :app:test --tests CartTest => ./gradlew test --info
        ./gradlew test => ./gradlew build
        rspec spec/cart_spec.rb:12 => bundle exec rspec spec
        ctest -R cart => ctest -j 4 --output-on-failure
        dotnet test --filter Cart => dotnet test --no-build
        phpunit --filter total => vendor/bin/phpunit --testdox
        sh test.sh cart => ./test.sh";
    assert_each(pairs, clears);
}

#[test]
fn a_narrower_or_another_pass_clears_nothing() {
    let pairs = "make test => make
        make test => make lint
        make test => make test-api
        make test => cd a; make test
        make test => make test ONLY=cart
        SLOW=1 pytest => pytest
        pytest => pytest tests/test_a.py
        pytest => pytest -k total
        pytest => pytest -ktotal
        pytest => pytest --lf
        pytest => pytest -m 'not slow'
        pytest => pytest --deselect tests/test_a.py::test_x
        pytest => pytest --ignore=tests/api
        pytest => python -m unittest
        pytest => cd tests/api && pytest
        pytest tests/test_a.py => pytest tests/test_a.py::test_x
        pytest tests/test_ab.py => pytest tests/test_a.py
        pytest tests/test_a.py tests/test_b.py => pytest tests/test_a.py
        pytest -k total => pytest -k 'not total'
        pytest -k 'not total' => pytest -k total
        pytest -k 'total or tax' => pytest -k total
        pytest -k total => pytest -k test_total
        pytest => npm test
        go test ./... => go test .
        go test ./a => go test
        go test ./a/b => go test ./a
        go test ./... => go test -short ./...
        go test ./... => go test -run=TestA ./...
        go test -race ./... => go test ./...
        go test ./... => go build ./...
        cargo test --workspace => cargo test
        cargo test => cargo test --lib
        cargo test => cargo test -- --skip slow
        cargo test -p a => cargo test -p b
        cargo test -- --ignored => cargo test
        cargo test --doc => cargo nextest run
        cargo test --all-features => cargo test
        cargo clippy -- -D warnings => cargo clippy
        npm test => npm run test:unit
        npm test => npm test -- -t total
        npm test => npx jest --onlyChanged
        mvn verify => mvn test
        mvn test => mvn test -pl core
        mvn test => mvn package -DskipTests
        ./gradlew test => ./gradlew :app:test
        ./gradlew test => ./gradlew build -x test
        ctest => ctest -E slow
        sh test.sh => sh test.sh cart
        sh test.sh => sh sub/test.sh";
    assert_each(pairs, |pair| !clears(pair));
}

#[test]
fn a_runners_counts_are_read() {
    for (line, output, wanted) in [
        (
            "pytest",
            "=== 1 failed, 7 passed, 2 skipped, 1 warning in 61.20s (0:01:01) ===",
            "7 passed, 1 failed, 2 skipped",
        ),
        ("pytest", "1 failed in 0.1s\n4 passed, 2 deselected in 0.04s", "4 passed"),
        ("pytest", "2 skipped in 0.02s", "0 passed, 2 skipped"),
        ("pytest -qq", "sss    [100%]", "0 passed, 3 skipped"),
        (
            "python -m unittest",
            "Ran 9 tests in 0.1s\n\nFAILED (failures=1, errors=2, skipped=1)",
            "5 passed, 3 failed, 1 skipped",
        ),
        ("python -m unittest", "Ran 0 tests in 0.000s\n\nOK", "0 passed"),
        (
            "cargo test",
            "test result: ok. 3 passed; 0 failed; 1 ignored; 9 filtered out\ntest result: ok. 2 passed; 0 failed",
            "5 passed, 1 skipped",
        ),
        ("cargo nextest run", "  Summary [ 0.2s] 6 tests run: 6 passed, 2 skipped", "6 passed, 2 skipped"),
        (
            "go test -v",
            "--- PASS: TestA (0s)\n    --- PASS: TestA/b (0s)\n--- SKIP: TestB (0s)\nok  \tshop\t0.1s",
            "1 passed, 1 skipped",
        ),
        ("go test ./...", "ok  \tshop\t0.1s [no tests to run]\n?   \tshop/a\t[no test files]", "0 passed"),
        ("go test", "testing: warning: no tests to run\nPASS\nok  \tshop\t0.1s", "0 passed"),
        (
            "npm test",
            "Test Suites: 1 passed, 1 total\nTests:       2 skipped, 5 passed, 7 total",
            "5 passed, 2 skipped",
        ),
        ("npx jest", "No tests found, exiting with code 0", "0 passed"),
        ("npx vitest run", " Test Files  1 passed (1)\n      Tests  4 passed | 1 skipped (5)", "4 passed, 1 skipped"),
        ("npx mocha", "  6 passing (9ms)\n  1 pending\n  2 failing\n", "6 passed, 2 failed, 1 skipped"),
        ("node --test", "# tests 5\n# pass 4\n# fail 0\n# cancelled 0\n# skipped 1\n# todo 0", "4 passed, 1 skipped"),
        ("node --test", "ℹ tests 2\nℹ pass 0\nℹ fail 0\nℹ skipped 2", "0 passed, 2 skipped"),
        (
            "mvn test",
            "[INFO] Tests run: 4, Failures: 0, Errors: 0, Skipped: 1, Time elapsed: 1 s\n[INFO] Tests run: 4, Failures: 0, Errors: 0, Skipped: 1",
            "3 passed, 1 skipped",
        ),
        ("mvn test", "[INFO] No tests to run.", "0 passed"),
        ("gradle test", "> Task :test FAILED\n8 tests completed, 2 failed, 1 skipped", "5 passed, 2 failed, 1 skipped"),
        ("gradle test", "> Task :test NO-SOURCE", "0 passed"),
        ("ctest", "75% tests passed, 1 tests failed out of 4", "3 passed, 1 failed"),
        (
            "ctest",
            "100% tests passed out of 1\n\nTotal Test time (real) = 0 sec\nThe following tests did not run:\n\t 1 - a (Skipped)",
            "0 passed, 1 skipped",
        ),
        ("rspec", "9 examples, 1 failure, 2 pending", "6 passed, 1 failed, 2 skipped"),
        ("phpunit", "OK (4 tests, 9 assertions)", "4 passed"),
        ("phpunit", "Tests: 4, Assertions: 3, Failures: 1, Skipped: 1.", "2 passed, 1 failed, 1 skipped"),
        ("dotnet test", "Passed!  - Failed:     0, Passed:     8, Skipped:     1, Total:     9", "8 passed, 1 skipped"),
        (
            "dotnet test",
            "Test Run Failed.\nTotal tests: 62\n     Passed: 57\n     Failed: 5\n Total time: 0.7 Seconds",
            "57 passed, 5 failed",
        ),
        ("dotnet test", "Test Run Successful.\nTotal tests: 9\n     Passed: 2\n    Skipped: 7", "2 passed, 7 skipped"),
        (
            "dotnet test",
            "Test summary: total: 8, failed: 1, succeeded: 5, skipped: 2, duration: 2.3s",
            "5 passed, 1 failed, 2 skipped",
        ),
        (
            "dotnet test",
            "Test run summary: Passed!\n  total: 3\n  failed: 0\n  succeeded: 2\n  skipped: 1\n  duration: 2s",
            "2 passed, 1 skipped",
        ),
        ("dotnet test", "Test run summary: Zero tests ran\n  total: 0\n  failed: 0\n  succeeded: 0", "0 passed"),
        ("mvn test", "[WARNING] Tests run: 4, Failures: 0, Errors: 0, Skipped: 0, Flakes: 1", "4 passed"),
        (
            "mvn test",
            "[ERROR] Tests run: 5, Failures: 1, Errors: 1, Skipped: 0 <<< FAILURE! -- in a.BTest\n[ERROR] Tests run: 5, Failures: 1, Errors: 1, Skipped: 0",
            "3 passed, 2 failed",
        ),
        ("rspec", "1 example, 0 failures, 1 error occurred outside of examples", "1 passed, 1 failed"),
        ("rspec", "All examples were filtered out\n0 examples, 0 failures", "0 passed"),
        ("rake test", "4 runs, 2 assertions, 1 failures, 1 errors, 1 skips", "1 passed, 2 failed, 1 skipped"),
        ("rake test", "0 runs, 0 assertions, 0 failures, 0 errors, 0 skips", "0 passed"),
        (
            "rake test",
            "2 tests, 1 assertions, 0 failures, 0 errors, 0 pendings, 1 omissions, 0 notifications",
            "1 passed, 1 skipped",
        ),
        (
            "phpunit",
            "Tests: 6, Assertions: 2, Errors: 1, Failures: 1, Skipped: 1, Incomplete: 1, Risky: 1.",
            "2 passed, 2 failed, 2 skipped",
        ),
        ("phpunit", "Tests: 4, Assertions: 5, PHPUnit Deprecations: 1.", "4 passed"),
        ("phpunit", "No tests executed!", "0 passed"),
        ("make test", "make: 'test' is up to date.", "0 passed"),
    ] {
        let (_, run) = run(line, output).remove(0);
        assert_eq!(run.counts.map(|counts| counts.to_string()).as_deref(), Some(wanted), "{output}");
        assert_eq!(run.tested == Tested::Nothing, wanted.starts_with('0'), "{output}");
    }
}

#[test]
fn counts_go_to_the_check_that_printed_them() {
    let tested = |line, output| run(line, output).iter().map(|(_, run)| run.tested).collect::<Vec<_>>();
    assert_eq!(tested("pytest a; pytest b", "1 skipped in 0.1s\n2 passed in 0.1s"), [Tested::Nothing, Tested::Yes]);
    assert_eq!(
        tested("ruff check; npm test; pytest", "Tests: 1 skipped, 1 total\n2 passed in 0.1s"),
        [Tested::NotMeantTo, Tested::Nothing, Tested::Yes]
    );
    assert_eq!(tested("make test", "1 failed, 2 passed in 0.1s"), [Tested::WithFailures]);
    assert_eq!(tested("mvn package", "[INFO] Tests run: 2, Failures: 0, Errors: 0, Skipped: 0"), [Tested::Yes]);
    assert_eq!(tested("make test", "FAIL\tshop\t0.1s\nok  \tshop/a\t0.1s"), [Tested::WithFailures]);
    let doctests = "running 0 tests\ntest result: ok. 0 passed; 0 failed";
    assert_eq!(tested("cargo test | tail -2", doctests), [Tested::Yes]);
    assert_eq!(tested("cargo test | tail -20", doctests), [Tested::Nothing]);
}

#[test]
fn a_filter_is_given_only_where_it_is_taken() {
    let applied = |line: &str| Filtered::Applied(line.into());
    for (line, filter, wanted) in [
        ("pytest -q", "total", applied("pytest -q -k total")),
        ("pytest -q", "tests/test_a.py", applied("pytest -q tests/test_a.py")),
        ("npm test", "total", applied("npm test -- -t total")),
        ("yarn test", "cart", applied("yarn test cart")),
        ("cargo test", "tests/api.rs", applied("cargo test --test api")),
        ("go test ./...", "TestA/b", applied("go test ./... -run TestA/b")),
        ("mvn -B test", "src/CartTest.java", applied("mvn -B test -Dtest=CartTest")),
        ("sh test.sh", "total", Filtered::Offered("sh test.sh total".into())),
        ("sh deaf.sh", "total", Filtered::NotTaken),
        ("make test", "total", Filtered::NotTaken),
        ("pytest tests", "tests/test_a.py", Filtered::NotTaken),
        ("pytest | tail", "total", Filtered::NotTaken),
        ("pytest > log", "total", Filtered::NotTaken),
        ("pytest # all", "total", Filtered::NotTaken),
        ("pytest && ruff check", "total", Filtered::NotTaken),
        ("go test ./...", "cart_test.go", Filtered::NotTaken),
    ] {
        assert_eq!(with_filter(&assess(line), filter, &project()), wanted, "{line}");
    }
}

#[test]
fn a_check_that_never_started_or_never_ended_has_not_passed() {
    let codes = |report| {
        let checks = reported(find(&assess("make lint && make test"), false), report);
        checks.iter().map(|each| each.exit_code).collect::<Vec<_>>()
    };
    assert_eq!(codes("checks\n0 @ /a b\n0 2 /a b\n"), [Some(2)]);
    assert_eq!(codes("checks\n0 @ /a\n0 0 /a\n1 @ /a\n1 0 /a\n1 @ /a\n"), [Some(0), None]);
    assert_eq!(codes(" /a\n1 @ /a\n1 0 /a\n"), [None]);
}

#[test]
fn a_checks_start_is_read_in_any_locale() {
    let start = |time| reported(find(&assess("make test"), false), &format!("checks\n0 @{time} /a\n"))[0].started_at;
    let wanted = Some(SystemTime::UNIX_EPOCH + Duration::from_micros(17_000_250));
    assert_eq!([start("17.000250"), start("17,000250"), start("")], [wanted, wanted, None]);
}

#[test]
fn counts_go_to_the_runner_and_never_to_a_linter_beside_it() {
    let output = "1..155\n# tests 155\n# pass  153\n# fail  2\n";
    let counts = |line: &str| -> Vec<_> {
        run(line, output).iter().map(|(_, run)| run.counts.map(|counts| (counts.passed, counts.failed))).collect()
    };
    assert_eq!(counts("npx tape 'test/**/*.js' | tail -6; npm run lint"), [Some((153, 2)), None]);
    for line in ["cat old.log; npm run lint", "npx unknown-runner; npm run check", "./unknown; make all"] {
        assert_eq!(counts(line), [None], "{line}");
    }
    assert_eq!(counts("npm run check | tail"), [Some((153, 2))]);
    assert!(!backs_a_claim("npx tape none.js", ""));
}

/// Like `clears`, with both lines in a folder. Both have to be checks.
fn clears_in(folder: &str, pair: &str) -> bool {
    let (failure, pass) = pair.split_once(" => ").unwrap();
    let check = |line| run(&format!("cd {folder}; {line}"), "").pop().expect(line).0;
    check(pass).covers(&check(failure))
}

#[test]
fn the_failure_of_a_script_with_hooks_outlasts_a_pass_of_its_runner() {
    let narrower = "npm test => node --test
        yarn test => node --test
        pnpm test => npm run test:unit
        bun run test => node --test
        npm run test:unit => node --test
        npm run test:all => node --test
        npm run test:ci => node --test
        npm test => npm test --ignore-scripts
        npm test => npm_config_ignore_scripts=true npm test
        npm run lint => npm run test:unit --ignore-scripts";
    assert_each(narrower, |pair| !clears_in("hooks", pair));
    let as_broad = "npm test => npm test
        npm test => npm run test:ci
        node --test => npm test
        npm run lint => npm run test:unit
        npm test --ignore-scripts => node --test";
    assert_each(as_broad, |pair| clears_in("hooks", pair));
    assert_each("npm test => npm run tests-only\nnpm run lint => npx eslint .", |pair| !clears_in("minimist", pair));
    assert_each("npm run tests-only => npm test\nnpm run lint => npm test", |pair| clears_in("minimist", pair));
    assert_each("yarn test => yarn jest\nyarn eslint . => yarn test", |pair| !clears_in("berry", pair));
}

#[test]
fn the_failure_of_a_target_outlasts_a_pass_without_its_prerequisites() {
    let narrower = "make test-steps => pytest
        make test-steps => make test-noted
        make test-built => pytest
        make test-mapped => pytest
        make test-noted => pytest
        make test-noted => make -o lint test-noted
        make lint test => make test
        make types test => pytest";
    assert_each(narrower, |pair| !clears_in("rules", pair));
    let as_broad = "make test => pytest
        make clean test => make test
        make lint test => make test-noted
        make lint test => make test lint
        mypy . => make test-steps
        pytest => make test-noted";
    assert_each(as_broad, |pair| clears_in("rules", pair));
    assert_each("included\nstamped", |folder| !clears_in(folder, "make test => pytest"));
}

#[test]
fn a_pass_with_less_asked_of_it_clears_nothing() {
    let narrower = "npm test => npm test cart
        pytest => SKIP_SLOW=1 pytest
        pytest => export SKIP_SLOW=1; pytest
        make test => ARGS='-k total' make test
        gradle detekt test => gradle test
        gradle :a:test :b:test => gradle :b:test
        mvn checkstyle:check test => mvn test
        mvn verify => mvn verify -Dcheckstyle.skip
        cargo test => cargo test --no-default-features
        cargo clippy => cargo clippy -- --cap-lints=allow
        go test ./... => go test -vet=off ./...
        tsc -p tsconfig.test.json => tsc
        tsc --strict => tsc
        gcc -Werror a.c => gcc a.c
        eslint . => eslint . --rule 'eqeqeq: off'
        eslint . => eslint . --ignore-pattern a.js
        mypy . => mypy . --disable-error-code=arg-type
        pylint src => pylint -E src";
    assert_each(narrower, |pair| !clears_in(".", pair));
    let as_broad = "npm test cart => npm test
        SKIP_SLOW=1 pytest => pytest
        pytest => TEST_DATABASE=shop SKIP_SLOW=0 pytest
        gradle :a:test :b:test => gradle test
        mvn compile test => mvn verify
        mvn compile => mvn package -DskipTests
        tsc -p . => tsc --noEmit
        tsc => tsc -p tsconfig.json";
    assert_each(as_broad, |pair| clears_in(".", pair));
}

#[test]
fn too_little_coverage_is_cleared_only_by_a_run_that_measures_it() {
    let check = |line: &str, output| run(&format!("cd hooks; {line}"), output).remove(0).0;
    for (failure, complaint, pass) in [
        ("npm run test:cov", "ERROR: Coverage for lines (50%) does not meet global threshold (90%)", "npx mocha"),
        ("jest --coverage", "Jest: \"global\" coverage threshold for lines (90%) not met: 50%", "jest"),
        ("pytest", "FAIL Required test coverage of 90% not reached.", "pytest --no-cov"),
    ] {
        assert!(!check(pass, "").covers(&check(failure, complaint)), "{failure}");
        assert!(check(failure, "").covers(&check(failure, complaint)), "{failure}");
        assert!(check(pass, "").covers(&check(failure, "")), "{failure}");
    }
}

/// Whether a status of 0 would make it a pass, where it prints nothing.
fn counts_as_a_pass(line: &str) -> bool {
    run(line, "").iter().any(|(_, run)| run.tested.why_no_evidence().is_none())
}

#[test]
fn a_recipe_that_cannot_fail_gives_no_pass_and_clears_nothing() {
    let hollow = "npm test\nnpm run build\nnpm run lint\nnpm run test:e2e\nnpm run lint:css --if-present";
    assert_each(hollow, |line| !counts_as_a_pass(&format!("cd lax; {line}")));
    assert_each("cd lax; npm run typecheck\ncd lax; npm run test:unit\ncd hooks; npm run check", counts_as_a_pass);
    assert_each("eslint . => npm run test:unit\nruff check => sh test.sh", |pair| !clears_in("lax", pair));
    assert_each("eslint . => npm run test:ci\npytest => sh test.sh", |pair| clears_in("lax", pair));
    assert_each("cd lax; npm run compile\ncd stamped; make lint", counts_as_a_pass);
    assert!(clears_in("strict", "ruff check => sh test.sh"));
    assert!(!clears_in("rules", "ruff check => make test-lax"));
}

#[test]
fn a_program_that_is_told_to_check_nothing_gives_no_pass() {
    let lines = "npx tsc -v; npx tsc -V; tsc --showConfig; tsc --listFilesOnly; tsc --all; tsc -b --clean; tsc --noCheck
        npx eslint -v; eslint --env-info; stylelint -v; prettier --check -v; biome init; biome rage; biome check -V
        npx jest -v; vitest -v; mocha -V; mocha init out; ava reset-cache; node --test -v; node -v a.test.js
        pnpm test -v
        npm test -v; npm run build -v; npx -v jest; uv run --help pytest; python3 -V -m pytest; python3 -V test_b.py
        cd hooks; npm run lint -- -v; npm run lint -- --print-config a.js; npm test -- -v
        pytest -V; nose2 --collect-only; tox c; tox depends; tox --help-ini; nox --list-sessions
        mypy -V; flake8 --bug-report; flake8 --exit-zero; pylint --list-msgs; pylint --generate-rcfile
        ruff check --add-noqa; ruff check --fix-only; ruff check -e; pyright --createstub a; shellcheck -V
        cargo clippy -V; cargo clippy --explain ptr_arg; rustc --explain E0308; rustc --print cfg; rustc -W help
        go vet -help; golangci-lint version; golangci-lint linters; golangci-lint run --issues-exit-code 0
        gcc -E a.c; gcc -MM a.c; gcc /tmp/try.c -o try; clang-tidy --list-checks; ninja -t targets; ninja -n; ninja clean
        cmake --build . --target clean; ctest --help-full; make build-help; gradle tasks --group build
        rubocop -V; rubocop --show-cops; phpunit --check-version; bats -c a.bats; prove --dry; rake -P test
        swift package describe; swift test list; deno lint --rules; dotnet build -t:Clean; just --evaluate test";
    assert_each(lines, |line| !counts_as_a_pass(line));
}

#[test]
fn a_letter_that_idles_one_program_leaves_another_a_check() {
    let lines = "pytest -v\ngo test -v ./...\ncargo test -v\ncargo clippy -v\nmypy -v .\nruff check -v\nflake8 -v
        pylint -v src\nctest -V\nninja -v\nprove -v\nava -v\ntox -v\nmvn -V test\ngcc -v a.c\ngcc -MMD -c a.c
        gcc a.c -o /tmp/a\nruby -v a_test.rb\npython3 -v tests/test_b.py\nuv run -v pytest\ntsc --listFiles
        tsc -b --verbose\nbiome check .\ngolangci-lint run -v\ncmake --build . --target shop\ndart test -n total
        rubocop --display-cop-names\nswift test\nnpx jest --verbose";
    assert_each(lines, counts_as_a_pass);
}

#[test]
fn eslint_without_a_path_is_a_check_from_version_9_on() {
    assert!(!counts_as_a_pass("cd old; npx eslint --ext .js"));
    assert_each("cd old; npx eslint .\ncd new; npx eslint", counts_as_a_pass);
}
