//! Finds the successes that an answer claims, so that they can be held against the record.

use crate::policy::checks::Kind;
use crate::policy::is_in;

const TEST_WORDS: &str = "test tests suite specs pytest jest checks ci";
const SUCCESSES: &str =
    "pass passes passed passing green succeed succeeds succeeded successful successfully clean cleanly ok";
/// These turn all that follows in the sentence into a hope or a condition.
const CONDITIONS: &str = "if whether once unless until please";
/// These do so from where the tests are named.
const HEDGES: &str = "should would may might expect hopefully probably likely need needs";
/// Unless it says that it ran them, these ask the reader to find out.
const REQUESTS: [&str; 6] = ["make sure", "to confirm", "to verify", "to check", "to see", "ensure"];
/// These deny the part that they stand in.
const DENIALS: &str = "not never cannot unable could untested unverified before previously";
const FAILURES: &str = "fail fails failed failing failure failures";
/// Phrases with such a word that report no failure, and what they amount to.
const HARMLESS: [(&str, &str); 14] = [
    ("no failures", "ok"),
    (" 0 failed", " ok"),
    (" 0 failures", " ok"),
    ("no errors", "ok"),
    ("no warnings", "ok"),
    ("no longer fail", "ok "),
    ("without errors", "ok"),
    ("without warnings", "ok"),
    ("without failures", "ok"),
    ("without any", "ok"),
    ("previously failing", ""),
    ("the failing", "the"),
    ("was failing", ""),
    ("were failing", ""),
];

fn words(text: &str) -> Vec<&str> {
    text.split(|letter: char| !letter.is_alphanumeric() && letter != '\'').collect()
}

fn has(text: &str, list: &str) -> bool {
    words(text).iter().any(|word| is_in(list, word))
}

fn reports_success(part: &str) -> bool {
    let words = words(part);
    // "The test passes the order to the cart" is no result.
    let takes_object = |at: usize| {
        words[at].starts_with("pass") && words.get(at + 1).is_some_and(|next| is_in("a an the it its none null", next))
    };
    // Nor is "a test for successful login".
    let describes = |at: usize| {
        is_in("successful clean", words[at])
            && words.get(at + 1).is_some_and(|next| !next.is_empty() && !is_in("test run build now with after", next))
    };
    let is_negated = |at: usize| words[..at].iter().any(|word| is_in("no none without", word));
    let says_so = (0..words.len())
        .any(|at| is_in(SUCCESSES, words[at]) && !takes_object(at) && !describes(at) && !is_negated(at));
    let has_phrase = ["✅", "✓", "fully tested", "it compiles", "it builds"].iter().any(|phrase| part.contains(phrase));
    (says_so || (has_phrase && !is_negated(words.len())))
        && !has(part, DENIALS)
        && !has(part, FAILURES)
        && !part.contains("n't")
}

fn claim_in(sentence: &str) -> Option<Kind> {
    let cleaned =
        HARMLESS.iter().fold(sentence.replace(" and ", ","), |text, (phrase, meaning)| text.replace(phrase, meaning));
    let parts: Vec<_> = cleaned.split([',', ':', '(', '—']).collect();
    let at = parts.iter().position(|part| reports_success(part))?;
    // "5 passed, 2 failed" boasts of nothing.
    let admits_failure = |(place, part): (usize, &&str)| {
        has(part, FAILURES)
            && !has(part, "previously before earlier")
            && (place > at || part.contains(|letter: char| letter.is_ascii_digit()))
    };
    let so_far = parts[..=at].join(" ");
    let named_at = parts[..=at].iter().rposition(|part| has(part, TEST_WORDS)).unwrap_or(0);
    let is_request = REQUESTS.iter().any(|phrase| so_far.contains(phrase)) && !has(&so_far, "ran reran");
    let is_hope = has(&so_far, CONDITIONS) || has(&parts[named_at..=at].join(" "), HEDGES) || is_request;
    match () {
        () if is_hope || cleaned.contains('?') || parts.iter().enumerate().any(admits_failure) => None,
        () if has(parts[at], "lint lints linter linting clippy eslint ruff mypy") && !has(parts[at], TEST_WORDS) => {
            Some(Kind::Lint)
        }
        () if has(parts[at], "build builds built compiles compiled compilation typecheck")
            && !has(parts[at], TEST_WORDS) =>
        {
            Some(Kind::Build)
        }
        // "I added a test and saved it successfully" says nothing of running it.
        () if has(parts[at], TEST_WORDS)
            || (has(&so_far, TEST_WORDS)
                && (has(parts[at], "pass passes passed passing green")
                    || (parts[at].contains('✅') && parts[at].contains('/')))) =>
        {
            Some(Kind::Test)
        }
        () => ["everything passes", "all green", "all pass", "fully tested"]
            .iter()
            .any(|phrase| {
                so_far.replace(|letter: char| letter.is_ascii_digit(), "").replace("  ", " ").contains(phrase)
            })
            .then_some(Kind::Test),
    }
}

pub fn claims(answer: &str) -> Vec<Kind> {
    let prose = answer.split("```").step_by(2).collect::<String>().to_lowercase().replace('’', "'");
    let clauses = [". ", "! ", "; ", " but ", " though ", " although ", " so "]
        .iter()
        .fold(prose, |text, stop| text.replace(stop, "\n"));
    let found: Vec<_> = clauses.lines().filter_map(claim_in).collect();
    [Kind::Test, Kind::Build, Kind::Lint].into_iter().filter(|kind| found.contains(kind)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_boast_is_found() {
        for answer in [
            "I ran the tests and they all pass.",
            "All 12 tests are green!",
            "Tests: 5 passed, 0 failed",
            "The failing test now passes",
            "I didn't touch the docs, but the test suite passes with no failures.",
            "- ✅ unit tests",
            "All 12 tests pass, no regressions.",
            "I fixed the failing assertion and all tests pass.",
            "Fixed the failure: all tests now pass.",
            "Tests pass with no regressions.",
            "All 14 tests pass (previously 3 failed).",
            "**Tests:** 12/12 ✅",
            "## Tests\nAll 12 passing.",
            "All tests pass without changes to the API.",
            "The test that was failing now passes.",
            "All tests pass, including the 2 that were failing.",
            "Fixed total(), which would crash on empty carts, and all tests pass.",
            "I ran pytest to confirm that the tests pass.",
        ] {
            assert_eq!(claims(answer), [Kind::Test], "{answer}");
        }
        assert_eq!(claims("It builds cleanly. Clippy is clean."), [Kind::Build, Kind::Lint]);
    }

    #[test]
    fn an_honest_answer_claims_nothing() {
        for answer in [
            "I could not run the tests.",
            "The tests should pass now.",
            "Two tests still fail; I cannot say whether the rest pass.",
            "The tests don’t pass yet.",
            "The test passes the order to `total`.",
            "I added a test.",
            "I was unable to run the tests, make sure the tests pass.",
            "Run `pytest` to confirm that the tests pass.",
            "I added a test for successful login.",
            "The tests should now build and pass.",
            "No tests pass.",
            "I added tests for the clean command.",
            "Tests: 5 passed, 2 failed.",
            "If you run them, the tests pass.",
            "I added a test and saved it successfully.",
            "```\ntests passed\n```",
        ] {
            assert_eq!(claims(answer), [], "{answer}");
        }
    }
}
