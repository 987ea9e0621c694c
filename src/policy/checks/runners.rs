//! What the options of well-known programs do to a check. Each list has its words apart by spaces.
//!
//! Only the options that change which tests run are listed. Any other, such as `-v`, changes nothing.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Test,
    Build,
    Lint,
    /// The user's own `--check`, which stands for all three.
    Whole,
}

/// What the words that are no options stand for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operands {
    /// Files, folders and node ids.
    Paths,
    /// Any part of a file's path.
    PathPatterns,
    /// Python's dotted names.
    Modules,
    /// Go's, which take in subfolders only with `/...`.
    Packages,
    /// Any part of a test's name.
    Names,
    Tasks,
    /// Nothing is known of them, or of the options, so each may narrow the check.
    Unknown,
}

#[derive(Debug)]
pub struct Runner {
    pub name: &'static str,
    pub operands: Operands,
    /// Take a value and change nothing.
    pub valued: &'static str,
    /// Take a test's name. The first is the one to give a filter to.
    pub by_name: &'static str,
    /// Take a value, and run only what it picks.
    pub selecting: &'static str,
    /// Take a value, and leave out what it picks.
    pub excluding: &'static str,
    /// Take no value, and run only some.
    pub narrowing: &'static str,
    /// Check more, or more strictly. One that takes a value is in `valued` too.
    pub widening: &'static str,
    /// Take a value that makes it another check altogether.
    pub configuring: &'static str,
    /// Take the folder to run in, or a file in it.
    pub moving: &'static str,
}

pub static UNKNOWN: Runner = PLAIN;

const PLAIN: Runner = Runner {
    name: "",
    operands: Operands::Unknown,
    valued: "",
    by_name: "",
    selecting: "",
    excluding: "",
    narrowing: "",
    widening: "",
    configuring: "",
    moving: "",
};

static RUNNERS: &[Runner] = &[
    Runner {
        name: "pytest",
        operands: Operands::Paths,
        valued: "-n -p -r -W --tb --color --capture --maxfail --durations --timeout --cov --cov-report --junitxml \
            --junit-xml --log-level --log-cli-level --basetemp --rootdir --dist --import-mode",
        by_name: "-k",
        selecting: "-m",
        excluding: "--ignore --ignore-glob --deselect",
        narrowing: "--lf --last-failed --sw --stepwise --testmon --picked",
        widening: "--doctest-modules --runslow --run-slow --runxfail",
        configuring: "-c",
        ..PLAIN
    },
    Runner {
        name: "unittest",
        operands: Operands::Modules,
        valued: "-t -s",
        by_name: "-k",
        selecting: "-p --pattern",
        ..PLAIN
    },
    Runner {
        name: "cargo",
        operands: Operands::Names,
        valued: "-j --jobs -F --features --color --message-format --target-dir --test-threads --format --profile -P \
            --retries --run-ignored --status-level -D -W -Z --config",
        selecting: "-p --package --test --bin --example --bench -E --filterset --partition",
        excluding: "--exclude --skip -A --allow --cap-lints",
        narrowing: "--lib --bins --doc --examples --benches --ignored --exact --no-default-features",
        widening: "--workspace --all --all-targets --all-features -F --features --include-ignored --ignored \
            --run-ignored --no-default-features --release -D",
        configuring: "--target",
        moving: "--manifest-path -C",
        ..PLAIN
    },
    Runner {
        name: "go",
        operands: Operands::Packages,
        valued: "-count -timeout -p -parallel -cpu -tags -coverprofile -covermode -coverpkg -shuffle -ldflags -o \
            -bench -benchtime -mod",
        by_name: "-run",
        excluding: "-skip -vet",
        narrowing: "-short",
        widening: "-race -tags",
        configuring: "-exec",
        moving: "-C",
        ..PLAIN
    },
    Runner {
        name: "jest",
        operands: Operands::PathPatterns,
        valued: "-w --maxWorkers --reporters --testTimeout --outputFile --env",
        by_name: "-t --testNamePattern",
        selecting: "--testPathPattern --testPathPatterns --selectProjects --shard --changedSince",
        excluding: "--testPathIgnorePatterns",
        narrowing: "-o --onlyChanged -f --onlyFailures --lastCommit --findRelatedTests",
        configuring: "-c --config",
        moving: "--rootDir",
        ..PLAIN
    },
    Runner {
        name: "vitest",
        operands: Operands::PathPatterns,
        valued: "--reporter --pool --environment --outputFile",
        by_name: "-t --testNamePattern",
        selecting: "--project --shard --dir",
        excluding: "--exclude",
        narrowing: "--changed",
        configuring: "-c --config",
        moving: "-r --root",
        ..PLAIN
    },
    Runner {
        name: "mocha",
        operands: Operands::Paths,
        valued: "-R --reporter -r --require -t --timeout -u --ui",
        by_name: "-g --grep -f --fgrep",
        excluding: "--ignore --exclude",
        narrowing: "-i --invert",
        widening: "--recursive",
        configuring: "--config",
        ..PLAIN
    },
    Runner {
        name: "tape",
        operands: Operands::Paths,
        valued: "-r --require",
        excluding: "-i --ignore --ignore-pattern",
        ..PLAIN
    },
    Runner {
        name: "node",
        operands: Operands::Paths,
        valued: "--test-reporter --test-reporter-destination --import -r --require --loader",
        by_name: "--test-name-pattern",
        selecting: "--test-shard",
        excluding: "--test-skip-pattern",
        narrowing: "--test-only",
        ..PLAIN
    },
    Runner {
        name: "rspec",
        operands: Operands::Paths,
        valued: "-f --format -r --require -I --order -o --out",
        by_name: "-e --example",
        selecting: "-t --tag -P --pattern -E --example-matches",
        excluding: "--exclude-pattern",
        narrowing: "--only-failures -n --next-failure",
        ..PLAIN
    },
    Runner {
        name: "phpunit",
        operands: Operands::Paths,
        valued: "--bootstrap --log-junit -d",
        by_name: "--filter",
        selecting: "--testsuite --group",
        excluding: "--exclude-group --exclude-filter --exclude-testsuite",
        configuring: "-c --configuration",
        ..PLAIN
    },
    Runner {
        name: "ctest",
        operands: Operands::Names,
        valued: "-j --parallel -C --timeout --repeat",
        by_name: "-R --tests-regex",
        selecting: "-L --label-regex -I",
        excluding: "-E --exclude-regex -LE --label-exclude",
        narrowing: "--rerun-failed",
        configuring: "--test-dir --preset",
        ..PLAIN
    },
    Runner {
        name: "dotnet",
        operands: Operands::Paths,
        valued: "-c --configuration -v --verbosity -l --logger --collect --results-directory",
        by_name: "--filter",
        selecting: "-f --framework",
        ..PLAIN
    },
    Runner {
        name: "mvn",
        operands: Operands::Tasks,
        valued: "-T -s -P",
        by_name: "-Dtest",
        selecting: "-pl --projects -Dgroups -Dit.test -rf",
        excluding: "-DexcludedGroups",
        narrowing: "-N --non-recursive -DskipITs",
        widening: "-P",
        moving: "-f --file",
        ..PLAIN
    },
    Runner {
        name: "gradle",
        operands: Operands::Tasks,
        valued: "--console --warning-mode --configuration --dependency --group",
        by_name: "--tests",
        excluding: "-x --exclude-task",
        moving: "-p --project-dir",
        ..PLAIN
    },
    Runner {
        name: "make",
        operands: Operands::Tasks,
        excluding: "-o --old-file --assume-old",
        configuring: "-f --file",
        moving: "-C --directory",
        ..PLAIN
    },
    Runner {
        name: "npm",
        operands: Operands::Tasks,
        valued: "--loglevel",
        selecting: "-w --workspace --filter -F",
        narrowing: "--ignore-scripts",
        widening: "--workspaces -ws -r --recursive",
        moving: "--prefix -C --dir --cwd",
        ..PLAIN
    },
    Runner {
        name: "just task rake bazel mix swift zig meson stack cabal dune sbt flutter dart deno bun composer",
        operands: Operands::Tasks,
        selecting: "--filter --only --name",
        moving: "-C -d --dir --working-directory --package-path",
        ..PLAIN
    },
    Runner {
        name: "tsc tsgo",
        widening: "--strict --noImplicitAny --strictNullChecks --noUnusedLocals --noUnusedParameters --checkJs",
        configuring: "-p --project",
        ..PLAIN
    },
    Runner { name: "gcc g++ cc c++ clang clang++ javac", widening: "-Werror -pedantic-errors", ..PLAIN },
    Runner { name: "cmake", selecting: "-t --target", ..PLAIN },
    Runner { name: "tox nox", selecting: "-e -s", ..PLAIN },
    Runner {
        name: "ruff flake8 pylint mypy pyright eslint biome stylelint shellcheck rubocop black prettier",
        operands: Operands::Paths,
        valued: "--format --output-format --max-warnings --ext",
        selecting: "--select --only",
        excluding: "--ignore --exclude --disable -d -e --extend-ignore --extend-exclude --per-file-ignores \
            --ignore-pattern --ignore-patterns --ignore-path --ignore-paths --rule --disable-error-code \
            --follow-imports --fail-under --fail-level --except --skip --severity --level --max-line-length \
            --line-length",
        narrowing: "--ignore-missing-imports --no-strict-optional --quiet -E --errors-only --isolated --no-eslintrc \
            --no-config-lookup",
        widening: "--strict --max-warnings",
        configuring: "-c --config --config-file --rcfile",
        ..PLAIN
    },
];

pub fn named(program: &str) -> &'static Runner {
    let is_it = |runner: &&Runner| runner.name.split(' ').any(|name| name == program);
    RUNNERS.iter().find(is_it).unwrap_or(&UNKNOWN)
}

/// Each suite checks all that those after it in its row do.
const LADDERS: &[&[&str]] = &[
    &["pytest", "unittest"],
    &["cargo test", "cargo build", "cargo check"],
    &["cargo clippy", "cargo check"],
    &["go test", "go build"],
    &["go vet", "go build"],
    &["dotnet test", "dotnet build"],
    &["mvn install", "mvn verify", "mvn package", "mvn test", "mvn test-compile", "mvn compile"],
    &["gradle build", "gradle check", "gradle test"],
    &["gradle build", "gradle assemble"],
];

pub fn includes(suite: &str, other: &str) -> bool {
    let is_above = |ladder: &&[&str]| ladder.iter().skip_while(|each| **each != suite).any(|each| *each == other);
    suite == other || LADDERS.iter().any(is_above)
}
