//! A claim is a main clause whose subject is the tests, the build or the lints, and whose verb, with no object,
//! says that they succeed. Whatever does not have that shape claims nothing, whichever words it holds.

use super::sentences::{NAME, NUMBER, Sentence, TICK, sentences};
use crate::policy::checks::Kind;
use crate::policy::is_in;

const TESTS: &str = "test tests suite suites spec specs cases pytest jest vitest mocha rspec ci";
const BUILDS: &str = "build builds compilation typecheck tsc";
const LINTS: &str = "lint lints linter linters linting clippy eslint ruff mypy flake8";
/// What builds or compiles.
const PRODUCTS: &str = "it everything project code crate workspace package app";
const PRONOUNS: &str = "they they're all both everything everything's it # them";
/// Between a subject and its verb.
const AUXILIARIES: &str = "is are was were has have been do does did all both each now still again also currently \
    already run runs ran completed completes finished finishes came comes back remain remains stay stays continue continues to fully";
const PASSES: &str = "pass passes passed passing green";
const SUCCEEDS: &str = "succeed succeeds succeeded successful successfully clean cleanly ok ✓";
/// What follows a verb that has no object.
const ADVERBS: &str = "now again too locally here successfully cleanly fine ok with without after as including on in \
    for under across at against both consistently reliably ✓";
/// English has few ways to embed, deny or suppose a clause. None stands in a plain subject.
const EMBEDDERS: &str = "that if whether when whenever once unless until where before why how what to not no none never \
    nor neither only some most few should would will may might must can could cannot i we you i'm i'll you'll sure \
    hopefully probably likely presumably assuming previously earlier";
/// These make the whole sentence a condition or a memory.
const CONDITIONS: &str = "if whether when whenever once unless until before previously originally assuming please";
/// A subject has one of these at its start or not at all. Further in, it starts the object of another verb.
const DETERMINERS: &str = "the all every each both my our your these those";
const FAILURES: &str = "fail fails failed failing failure failures";
/// No subject or run of auxiliaries is longer, which keeps the work linear.
const MOST_WORDS: usize = 9;

pub fn claims(answer: &str) -> Vec<Kind> {
    let mut found = Vec::new();
    let mut topic = None;
    for sentence in sentences(answer) {
        topic = read_sentence(&sentence, topic, &mut found);
    }
    [Kind::Test, Kind::Build, Kind::Lint].into_iter().filter(|kind| found.contains(kind)).collect()
}

/// `earlier` is what the sentence before spoke of, for a `they`. Returns what this one does.
fn read_sentence(sentence: &Sentence, earlier: Option<Kind>, found: &mut Vec<Kind>) -> Option<Kind> {
    let clauses: Vec<Vec<&str>> =
        sentence.clauses.iter().map(|clause| clause.iter().map(String::as_str).collect()).collect();
    let admits_failure = clauses.iter().any(|clause| admits_failure(clause));
    let mut topic = None;
    let mut is_supposed = sentence.is_question;
    let mut label = None;
    for clause in &clauses {
        let claim = claim_in(clause, topic.or(earlier), label);
        found.extend(claim.filter(|&kind| !is_supposed && (kind != Kind::Test || !admits_failure)));
        // "Run the tests and they pass" and "make sure that it builds and the tests pass" ask for something.
        is_supposed |= claim.is_none()
            && (is_in(CONDITIONS, clause[0])
                || is_in("run make ensure check verify confirm todo goal next expected", clause[0])
                || clause.iter().any(|word| is_in("sure whether if", word)));
        let named = clause.strip_suffix(&["run"]).filter(|rest| !rest.is_empty()).unwrap_or(clause);
        label = named.last().and_then(|word| kind_named(word)).filter(|_| named.len() <= 3 && is_plain_subject(named));
        topic = clause.iter().rev().find_map(|word| kind_named(word)).or(topic);
    }
    topic
}

fn kind_named(word: &str) -> Option<Kind> {
    let lists = [(TESTS, Kind::Test), (BUILDS, Kind::Build), (LINTS, Kind::Lint)];
    lists.into_iter().find(|(list, _)| is_in(list, word)).map(|(_, kind)| kind)
}

/// "5 passed, 2 failed" boasts of nothing. "The failing test" and "2 that were failing" are in the past.
fn admits_failure(clause: &[&str]) -> bool {
    let is_denied_or_past =
        clause.iter().any(|word| is_in("no none without not previously before earlier was were fixed", word));
    let is_failure = |at: usize| {
        let describes =
            is_in("failing failed", clause[at]) && clause.get(at + 1).is_some_and(|next| !is_in(ADVERBS, next));
        is_in(FAILURES, clause[at]) && !describes
    };
    clause.contains(&"except") || (!is_denied_or_past && (0..clause.len()).any(is_failure))
}

/// `label` is what the clause before it named and said nothing of, as in `Tests: passing`.
fn claim_in(clause: &[&str], topic: Option<Kind>, label: Option<Kind>) -> Option<Kind> {
    let clause = without_report(clause);
    match clause {
        [TICK, subject @ ..] | [subject @ .., TICK] if subject.len() <= 3 && is_label(subject) => {
            return kind_named(subject.last()?);
        }
        [kind, "reports" | "reported" | "shows" | "gives", NUMBER, "passed" | "passing", ..] => {
            return kind_named(kind);
        }
        ["no", kind, "failures" | "errors" | "warnings" | "fail" | "failed"] => return kind_named(kind),
        [.., "is" | "are" | "it's", "fully", "tested"] | ["fully", "tested"] if !clause.contains(&"if") => {
            return Some(Kind::Test);
        }
        _ => {}
    }
    (0..clause.len().min(3 * MOST_WORDS))
        .find_map(|at| claim_at(&clause[..at], clause[at], &clause[at + 1..], topic, label))
}

fn is_label(words: &[&str]) -> bool {
    words.split_last().is_some_and(|(last, rest)| {
        kind_named(last).is_some() && rest.iter().all(|word| is_in("all # unit integration e2e the test", word))
    })
}

/// "I confirmed that X" and "I ran it to confirm that X" say X.
fn without_report<'a, 'b>(clause: &'a [&'b str]) -> &'a [&'b str] {
    let has_run = clause.iter().take(3).any(|word| is_in("ran reran re-ran", word));
    let reports =
        |word: &&str| is_in("confirmed verified confirms", word) || (has_run && is_in("confirm verify", word));
    let Some(at) = clause.iter().position(reports) else { return clause };
    if clause[..at].iter().any(|word| is_in("not never cannot a an that unable be", word)) {
        return clause;
    }
    let rest = &clause[at + 1..];
    rest.strip_prefix(&["that"]).unwrap_or(rest)
}

fn claim_at(before: &[&str], verb: &str, after: &[&str], topic: Option<Kind>, label: Option<Kind>) -> Option<Kind> {
    let is_build_verb = is_in("builds compiles compiled built typechecks", verb);
    let is_pass = is_in(PASSES, verb);
    if !is_build_verb && !is_pass && !is_in(SUCCEEDS, verb) {
        return None;
    }
    let auxiliaries = before.iter().rev().take_while(|word| is_in(AUXILIARIES, word)).count();
    let (subject, auxiliaries) = before.split_at(before.len() - auxiliaries);
    let is_infinitive = auxiliaries.contains(&"to") && !auxiliaries.iter().any(|word| word.starts_with("continue"));
    if is_infinitive
        || after.iter().take(MOST_WORDS).any(|word| is_in("if when whenever once unless until before only", word))
    {
        return None;
    }
    if is_pass && !is_intransitive(verb, after) {
        // "The change passes all the tests."
        let object = after.iter().position(|word| !is_in("all the every # existing unit full whole test", word))?;
        let is_whole =
            after[0] != "test" && after[object + 1..].first().is_none_or(|next| is_in("now again locally too", next));
        let has_actor = subject.last().is_none_or(|last| is_in(PRODUCTS, last) || is_in("change fix this", last));
        return kind_named(after[object])
            .filter(|_| is_whole && has_actor && is_plain_subject(subject) && verb != "pass");
    }
    if !is_intransitive(verb, after) {
        return None;
    }
    if is_build_verb {
        let is_product =
            subject.last().map_or(verb == "compiles" || after == ["cleanly"], |last| is_in(PRODUCTS, last));
        let is_result = after.first().is_none_or(|next| {
            is_in("now again cleanly fine successfully without ok", next) || after.starts_with(&["with", "no"])
        });
        return (is_product && is_result && is_plain_subject(subject)).then_some(Kind::Build);
    }
    if subject.iter().all(|word| is_in(PRONOUNS, word) || is_in("of now", word)) {
        let is_everything =
            before.first().is_some_and(|first| first.starts_with("everything") || (*first == "all" && verb == "green"));
        let is_named = before.iter().any(|word| is_in(PRONOUNS, word)) && (!before.contains(&"it") || after.len() <= 1);
        let is_bare = before.len() <= 1 && after.is_empty() && verb != "pass";
        return match (is_pass, label) {
            (_, Some(_)) => label,
            (true, None) if is_everything || (before == [NUMBER] && verb == "passed") => topic.or(Some(Kind::Test)),
            (true, None) => topic.filter(|_| is_named || is_bare),
            (false, None) => None,
        };
    }
    subject_kind(subject, is_pass)
}

/// "The test passes" is a result. "The test passes user_id to the handler" is not.
fn is_intransitive(verb: &str, after: &[&str]) -> bool {
    match after {
        [] | [NUMBER] => true,
        // "It passes in a mock", "it passes on the request".
        ["in" | "on", next, ..] if is_in("passes passed", verb) => {
            is_in("# ci isolation my this both all linux macos windows python node main", next)
                || after.starts_with(&["on", "the", "first"])
                || next.starts_with(|letter: char| letter.is_ascii_digit())
        }
        ["in" | "on", "a" | "an" | NAME, ..] | ["both" | "as", NAME | "a" | "an", ..] => false,
        [next, ..] => is_in(ADVERBS, next),
    }
}

/// The head of the subject decides: "the tests for login", but not "the login in the tests".
fn subject_kind(subject: &[&str], is_pass: bool) -> Option<Kind> {
    let starts_modifier = |word: &&str| is_in("in for of that i we you under from", word);
    let subject = match subject {
        ["all" | "both" | "each" | NUMBER, "of", rest @ ..] | ["now" | "then", rest @ ..] => rest,
        // "With this change all tests pass."
        ["with" | "after", ..] => &subject[subject.iter().rposition(|word| is_in(DETERMINERS, word))?..],
        _ => subject,
    };
    let (noun, modifier) = subject.split_at(subject.iter().position(starts_modifier).unwrap_or(subject.len()));
    let has_own_clause = modifier.iter().skip(1).any(|word| {
        is_in(EMBEDDERS, word) && !is_in("previously earlier i", word)
            || is_in("checks asserts verifies ensures expects assert verify check ensure expect", word)
    });
    if !is_plain_subject(noun) || modifier.len() > MOST_WORDS || has_own_clause || (!modifier.is_empty() && !is_pass) {
        return None;
    }
    match noun {
        ["all", "checks"] | ["all", _, "checks"] => Some(Kind::Test),
        [.., kind, "checks" | "check" | "step" | "job"] | [.., kind] => kind_named(kind),
        [] => None,
    }
}

/// A noun with only its determiners and adjectives before it.
fn is_plain_subject(words: &[&str]) -> bool {
    let determiners = words.iter().take_while(|word| is_in(DETERMINERS, word) || **word == TICK).count();
    let is_out_of_place = |(at, word): (usize, &&str)| {
        let is_adjective =
            *word == "previously" && words.get(at + 1).is_some_and(|next| is_in(FAILURES, next) || *next == "broken");
        let is_verb = is_in(
            "added wrote updated made make makes get keep keeps ensure ensures think believe expect hope says said",
            word,
        ) && at == 0;
        !is_adjective
            && (is_verb
                || is_in(EMBEDDERS, word)
                || is_in("a an", word)
                || (at >= determiners && is_in(DETERMINERS, word)))
    };
    words.len() <= MOST_WORDS && !words.iter().enumerate().any(is_out_of_place)
}
