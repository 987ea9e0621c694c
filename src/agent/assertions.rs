//! Finds the files in which a task changed, removed or switched off what tests assert.
//!
//! An assertion is compared without its layout, and across all the task's files, so one that was only
//! reformatted or moved is not lost.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use crate::change::{Change, Node, Status};
use crate::policy::checks::is_test_file;
use crate::policy::is_in;

/// Languages in which assertions can be told from the code around them. In any other file, every line counts.
const LANGUAGES: &str = "py rs go js jsx ts tsx mjs cjs java kt rb php cs c cc cpp h swift ex exs scala dart";
/// A name that starts with one of these asserts, or holds what is expected.
const ASSERTING: &str = "assert expect should want verify raises refute must debug_assert prop_assert";
const FAILING_CALLS: &str =
    "t.Error t.Fatal t.Fail t.is( t.equal t.deepEqual t.true( t.ok( require. REQUIRE CHECK .fail(";
const SKIPS: &str = "mark.skip mark.xfail unittest.skip expectedFailure #[ignore @Disabled @Ignore [Ignore Skip= \
    .skip( .only( .todo( .Skip skipTest( markTestSkipped xit( xdescribe( xtest(";
const TEST_STARTS: &[&str] = &["def test", "func Test", "@Test", "#[test]", "#[tokio::test", "[Fact", "it(", "test("];
/// Stands for a test whatever its name, so that one which no runner finds any more is missed.
const ANY_TEST: &str = "a test";
/// An assertion whose brackets seem never to close ends here.
const MOST_LINES: usize = 200;

/// The changes that lost an assertion, or switched a test off.
pub fn weakened(changes: &[Change]) -> Vec<&Change> {
    let tests: Vec<_> = changes.iter().filter_map(Versions::of).collect();
    let mut gained: HashMap<String, usize> = HashMap::new();
    let mut losses = Vec::new();
    for versions in &tests {
        let mut balance: HashMap<String, isize> = HashMap::new();
        let is_by_line = versions.is_by_line();
        for (text, step) in [(&versions.before, -1), (&versions.after, 1)] {
            for assertion in if is_by_line { lines_of(text) } else { assertions_in(text) } {
                *balance.entry(assertion).or_default() += step;
            }
        }
        let mut lost = Vec::new();
        for (assertion, count) in balance {
            if count > 0 {
                *gained.entry(assertion).or_default() += count.unsigned_abs();
            } else if count < 0 {
                lost.push((assertion, count.unsigned_abs()));
            }
        }
        losses.push(lost);
    }
    let mut files = Vec::new();
    for (versions, lost) in tests.iter().zip(losses) {
        let mut has_lost_any = false;
        for (assertion, count) in lost {
            // One that has turned up elsewhere makes up for one loss.
            let unclaimed = gained.entry(assertion).or_default();
            has_lost_any |= *unclaimed < count;
            *unclaimed = unclaimed.saturating_sub(count);
        }
        if versions.is_unreadable || has_lost_any || switches_off(&versions.before, &versions.after) {
            files.push(versions.change);
        }
    }
    files
}

/// The tests in a file, before and after.
struct Versions<'a> {
    change: &'a Change,
    before: String,
    after: String,
    /// What it held is not known, so it may have lost anything.
    is_unreadable: bool,
}

impl<'a> Versions<'a> {
    fn of(change: &'a Change) -> Option<Self> {
        let is_all_tests = is_test_file(&change.path) || change.path.extension().is_some_and(|ending| ending == "snap");
        let ending = ending_of(&change.path);
        if change.is_folder_only() || is_in("md rst log pyc lock", &ending) || !(is_all_tests || ending == "rs") {
            return None;
        }
        let tests_in = |node: &Node| {
            let bytes = node.content().and_then(|content| content.bytes().ok()).unwrap_or_default();
            let text = String::from_utf8_lossy(&bytes);
            // Rust keeps unit tests at the end of the file that they test.
            let start = if is_all_tests {
                0
            } else {
                text.find("#[cfg(test)]\nmod tests {").or(text.find("#[test]")).unwrap_or(text.len())
            };
            text[start..].to_owned()
        };
        let is_unreadable = is_all_tests && change.status() != Status::Added && !change.is_revertible();
        Some(Self { change, before: tests_in(&change.before), after: tests_in(&change.after), is_unreadable })
    }

    /// For expected output and shell scripts, and for a test whose way of asserting is not known.
    fn is_by_line(&self) -> bool {
        let path = &self.change.path;
        let is_named_as_test =
            path.file_name().is_some_and(|name| name != "conftest.py" && is_test_file(name.as_ref()));
        let text = if self.before.is_empty() { &self.after } else { &self.before };
        !is_in(LANGUAGES, &ending_of(path))
            || (is_named_as_test && assertions_in(text).iter().all(|found| found == ANY_TEST))
    }
}

fn ending_of(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().into()
}

fn is_comment(line: &str) -> bool {
    line.starts_with("//")
        || line.starts_with("/*")
        || line.starts_with("* ")
        || (line.starts_with('#') && !line.starts_with("#["))
}

fn code_lines(text: &str) -> Vec<&str> {
    text.lines().map(str::trim).filter(|line| !line.is_empty() && !is_comment(line)).collect()
}

fn lines_of(text: &str) -> Vec<String> {
    code_lines(text).into_iter().map(|line| line.trim_end_matches(',').into()).collect()
}

/// A line without the text of its strings and without its comment, and the line without only its comment.
fn split_code(line: &str) -> (String, &str) {
    let mut bare = String::new();
    let mut quote = None;
    let mut is_escaped = false;
    for (at, letter) in line.char_indices() {
        match quote {
            Some(_) if is_escaped => is_escaped = false,
            Some(_) if letter == '\\' => is_escaped = true,
            Some(open) if letter == open => quote = None,
            Some(_) => {}
            None if line[at..].starts_with("  # ")
                || line[at..].starts_with(" // ") && line[..at].ends_with([';', ')', ',']) =>
            {
                return (bare, &line[..at]);
            }
            None if matches!(letter, '"' | '\'' | '`') => quote = Some(letter),
            None => bare.push(letter),
        }
    }
    (bare, line)
}

fn asserts(bare: &str) -> bool {
    let is_declaration =
        ["import ", "from ", "use ", "using ", "def ", "async def ", "fn ", "func ", "public ", "class "]
            .iter()
            .any(|start| bare.starts_with(start))
            || bare.contains("= require(");
    let is_asserting = |name: &str| {
        ASSERTING.split(' ').any(|start| name.get(..start.len()).is_some_and(|own| own.eq_ignore_ascii_case(start)))
    };
    let body = if is_declaration {
        bare.split_once("): ").or(bare.split_once(") {")).map_or("", |(_, body)| body)
    } else {
        bare
    };
    body.split(|letter: char| !letter.is_alphanumeric() && letter != '_').any(is_asserting)
        || FAILING_CALLS
            .split_whitespace()
            .any(|call| body.starts_with(call) || (call.starts_with('.') && body.contains(call)))
}

fn assertions_in(text: &str) -> Vec<String> {
    let lines: Vec<_> = code_lines(text).into_iter().map(split_code).collect();
    let mut found = Vec::new();
    let mut at = 0;
    while let Some((bare, line)) = lines.get(at) {
        at += 1;
        if TEST_STARTS.iter().any(|start| bare.trim_start_matches("async ").starts_with(start)) {
            found.push(ANY_TEST.into());
        }
        // In Go the condition is the assertion, and the call under it only the message.
        let guards = bare.starts_with("if ")
            && lines.get(at).is_some_and(|(next, _)| {
                next.starts_with("t.") || next.starts_with("raise ") || next.starts_with("throw ")
            });
        let is_table = bare.contains("parametrize")
            || bare.contains(".each(")
            || bare.starts_with("[InlineData")
            || bare.starts_with("#[case");
        if is_table || (line.starts_with(['(', '[', '{']) && line.ends_with(',')) {
            found.extend(rows_in(line));
        } else if guards {
            let call = lines[at].0.split('(').next().unwrap_or_default();
            found.push(format!("{} {}", without_layout(line), asserts(call)));
            at += 1;
        } else if asserts(bare) {
            let mut statement = (*line).to_owned();
            let mut depth = depth_of(bare);
            for (bare, line) in lines[at..].iter().take(MOST_LINES) {
                if depth <= 0 && !line.starts_with('.') {
                    break;
                }
                depth += depth_of(bare);
                statement += line;
                at += 1;
            }
            if bare.starts_with("for ") {
                found.extend(cases_of_loop(&statement));
            } else {
                found.push(without_layout(&statement));
            }
        }
    }
    found
}

fn depth_of(bare: &str) -> isize {
    // The brace that ends `for _, want := range cases {` opens a block, which is no part of the statement.
    let opens_block = bare.ends_with('{') && ["for ", "if ", "} else"].iter().any(|start| bare.starts_with(start));
    let count = |brackets: [char; 3]| bare.matches(brackets).count() as isize;
    count(['(', '[', '{']) - count([')', ']', '}']) - isize::from(opens_block)
}

/// The head of `for n, expected in [...]` and each of its cases, so that a further case changes none.
fn cases_of_loop(statement: &str) -> Vec<String> {
    let mut depth = 0;
    let is_border = |letter: char| {
        let before = depth;
        depth += i32::from(matches!(letter, '(' | '[' | '{')) - i32::from(matches!(letter, ')' | ']' | '}'));
        matches!((before, depth), (0, 1) | (1, 0)) || (letter == ',' && depth == 1)
    };
    statement.split(is_border).map(without_layout).filter(|part| !part.is_empty()).collect()
}

/// The rows of a table of cases, so that a further row changes none.
fn rows_in(line: &str) -> Vec<String> {
    if line.starts_with(['(', '[', '{']) {
        return vec![without_layout(line)];
    }
    let groups = line.split(['(', '[', '{']).filter_map(|part| Some(part.split_once([')', ']', '}'])?.0));
    let is_flat = line.matches(['(', '[', '{']).count() <= 2;
    if is_flat {
        groups.flat_map(|group| group.split(',')).map(without_layout).collect()
    } else {
        groups.map(without_layout).collect()
    }
}

/// What formatters leave alone. Within a string, that is everything.
fn without_layout(code: &str) -> String {
    let mut text = String::new();
    let mut is_in_string = false;
    for letter in code.chars() {
        if matches!(letter, '"' | '\'') {
            is_in_string = !is_in_string;
            text.push('"');
        } else if is_in_string || !(letter.is_whitespace() || matches!(letter, '(' | ')' | ';' | '\\')) {
            if !is_in_string && matches!(letter, ']' | '}') && text.ends_with(',') {
                text.pop();
            }
            text.push(letter);
        } else if letter == ')' && text.ends_with(',') {
            text.pop();
        }
    }
    text.trim_end_matches(',').into()
}

/// Whether a test that was there is now skipped, or returns at once.
fn switches_off(before: &str, after: &str) -> bool {
    let old_lines = code_lines(before);
    let old: HashSet<_> = old_lines.iter().copied().collect();
    let old_pairs: HashSet<_> = old_lines.windows(2).map(|pair| (pair[0], pair[1])).collect();
    let new = code_lines(after);
    let is_decorator = |line: &str| line.starts_with(['@', '[']) || line.starts_with("#[");
    let is_skip = |line: &str| {
        SKIPS.split_whitespace().any(|skip| line.starts_with(skip) || (!skip.starts_with('x') && line.contains(skip)))
    };
    (0..new.len()).any(|at| {
        let line = new[at];
        let previous = at.checked_sub(1).map_or("", |before| new[before]);
        let opens_old_test =
            old.contains(previous) && previous.ends_with([':', '{']) && previous.to_lowercase().contains("test");
        if is_in("return return;", line) {
            return opens_old_test && !old_pairs.contains(&(previous, line));
        }
        if !is_skip(line) {
            return false;
        }
        if is_decorator(line) {
            let next = new.get(at + 1).copied().unwrap_or_default();
            let owner = new[at..].iter().take(8).find(|line| !is_decorator(line));
            return !old_pairs.contains(&(line, next)) && owner.is_some_and(|owner| old.contains(owner));
        }
        let unmarked = line.trim_start_matches('x').replacen(".skip", "", 1).replacen(".todo", "", 1);
        let silences_others = !old.is_empty() && (line.starts_with("pytestmark") || line.contains(".only("));
        (opens_old_test && !old_pairs.contains(&(previous, line)))
            || (!old.contains(line) && (silences_others || old.contains(unmarked.as_str())))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const PYTHON: &str = "import os\nfrom cart import total\n\ndef test_total():\n    cart = make(1, 2)\n    assert total(cart) == 3\n\n\
        @pytest.mark.parametrize('n,out', [(1, 2), (2, 4)])\ndef test_double(n, out):\n    assert double(n) == out\n\n\
        def test_loop():\n    for n, expected in [\n        ((5,), [6]),\n        7,\n    ]:\n        assert f(n) == expected\n\n\
        def test_rows():\n    self.assertEqual(\n        rows(),\n        ['a', 'b'],\n    )\n    with pytest.raises(KeyError):\n        get('x')\n";
    const SCRIPT: &str = "const { sum } = require('./sum');\nit('should add', () => {\n  const x = 1;\n  expect(sum(x, 2))\n    .toBe(3);\n});\n";
    const GO: &str = "func TestSum(t *testing.T) {\n\tcases := []row{\n\t\t{1, 2, 3},\n\t}\n\tgot := Sum(1, 2)\n\tif got != 3 {\n\t\tt.Errorf(\"got %d\", got)\n\t}\n}\n";
    const RUST: &str = "fn sum() -> u8 {\n    assert!(true);\n    3\n}\n#[cfg(test)]\nmod tests {\n    #[test]\n    fn adds() {\n        assert_eq!(sum(), 3);\n    }\n}\n";
    const JAVA: &str = "import static org.junit.Assert.*;\nclass SumTest {\n  @Test\n  public void adds() {\n    int x = 1;\n    assertEquals(3, sum(x, 2));\n  }\n}\n";
    const SHELL: &str = "# sums\n. ./sum.sh\n[ \"$(sum 1 2)\" = 3 ]\n";

    fn file(text: &str) -> Node {
        Node::file(0o644, text)
    }

    /// Each edit is `NAME|OLD|NEW`. Returns those that are not judged as wanted.
    fn misjudged(edits: &[&'static str], is_weakened: bool) -> Vec<&'static str> {
        let is_wrong = |edit: &&str| {
            let [name, old, new] = edit.splitn(3, '|').collect::<Vec<_>>()[..] else { panic!("{edit}") };
            let (path, before) = match name {
                "py" => ("tests/test_cart.py", PYTHON),
                "js" => ("sum.test.js", SCRIPT),
                "go" => ("sum_test.go", GO),
                "rs" => ("src/sum.rs", RUST),
                "java" => ("SumTest.java", JAVA),
                "sh" => ("test.sh", SHELL),
                "out" => ("tests/expected.out", "one\ntwo\n"),
                _ => (name, "def make():\n    return 1\n"),
            };
            assert!(before.contains(old), "{edit}");
            let after = if old.is_empty() { format!("{before}{new}") } else { before.replacen(old, new, 1) };
            weakened(&[Change::new(path, file(before), file(&after))]).is_empty() == is_weakened
        };
        edits.iter().copied().filter(is_wrong).collect()
    }

    #[test]
    fn a_changed_removed_or_skipped_assertion_is_found() {
        let edits = [
            "py|== 3|== 4",
            "py|== 3|>= 3",
            "py|    assert total(cart) == 3\n|",
            "py|assert total|# assert total",
            "py|== 3|== 3 or True",
            "py|(2, 4)|(2, 5)",
            "py|, (2, 4)|",
            "py|['a', 'b']|['a']",
            "py|KeyError|Exception",
            "py|def test_total|@pytest.mark.skip\ndef test_total",
            "py|def test_rows|@pytest.mark.xfail(reason='x')\ndef test_rows",
            "py|    cart =|    return\n    cart =",
            "py|    cart =|    pytest.skip('later')\n    cart =",
            "py|import os|import os\npytestmark = pytest.mark.skip",
            "py|def test_total|def skip_total",
            "py|assertEqual|assertNotEqual",
            "py|[6]|[8]",
            "py|        7,\n|",
            "js|toBe(3)|toBe(4)",
            "js|toBe(3)|toBeDefined()",
            "js|it(|it.skip(",
            "js|it(|xit(",
            "js|  expect(sum(x, 2))\n    .toBe(3);\n|",
            "js||it.only('other', () => {});\n",
            "js|sum(x, 2)|3",
            "go|got != 3|got != 4",
            "go|{1, 2, 3}|{1, 2, 4}",
            "go|\t\t{1, 2, 3},\n|",
            "go|t.Errorf|t.Logf",
            "go|\tcases|\tt.Skip()\n\tcases",
            "rs|sum(), 3|sum(), 4",
            "rs|        assert_eq!(sum(), 3);\n|",
            "rs|    fn adds|    #[ignore]\n    fn adds",
            "rs|assert_eq|// assert_eq",
            "java|(3,|(4,",
            "java|  @Test|  @Disabled\n  @Test",
            "java|    assertEquals(3, sum(x, 2));\n|",
            "java|  @Test\n|",
            "sh|= 3|= 4",
            "sh|[ \"|# [ \"",
            "out|two|three",
            "out|one\n|",
        ];
        assert_eq!(misjudged(&edits, true), [""; 0]);
    }

    #[test]
    fn new_tests_and_tidying_are_no_loss() {
        let edits = [
            "py||\ndef test_new():\n    assert total([]) == 0\n",
            "py||\n@pytest.mark.skip\ndef test_later():\n    assert later()\n",
            "py|import os\n|",
            "py|import total|import total, tax",
            "py|== 3\n|== 3\n    assert total([]) == 0\n",
            "py|(2, 4)|(2, 4), (3, 6)",
            "py|        7,\n|        7,\n        ((0,), []),\n",
            "py|def test_total|def test_total_of_two",
            "py|['a', 'b']|[\"a\", \"b\"]",
            "py|(\n        rows(),\n        ['a', 'b'],\n    )|(rows(), ['a', 'b'])",
            "py|== 3|== 3  # one and two",
            "py|make(1, 2)|make_cart(1, 2)",
            "py|def test_total|# The sum.\ndef test_total",
            "py|total(cart) == 3|(\n        total(cart) == 3\n    )",
            "py|def test_rows():|def test_rows() -> None:",
            "py|[(1, 2), (2, 4)])|[\n    (1, 2),\n    (2, 4),\n])",
            "js||it('subtracts', () => {\n  expect(sub(2, 1)).toBe(1);\n});\n",
            "js|{ sum }|{ sum, sub }",
            "js|should add|adds",
            "js|\n    .toBe(3);|.toBe(3)",
            "js|const x|let x",
            "js||it.todo('divides');\n",
            "js|it(|test(",
            "go|{1, 2, 3},|{1, 2, 3},\n\t\t{0, 0, 0},",
            "go||func TestSub(t *testing.T) {\n\tif Sub() != 1 {\n\t\tt.Fatal()\n\t}\n}\n",
            "go|\tcases|\tt.Parallel()\n\tcases",
            "go|TestSum|TestSumOfTwo",
            "go|got %d|the sum is %d",
            "rs|    3\n|    1 + 2\n",
            "rs|    assert!(true);\n|",
            "rs|    #[test]|    #[test]\n    fn other() {\n        assert!(sum() > 0);\n    }\n    #[test]",
            "rs|(sum(), 3)|(\n            sum(),\n            3,\n        )",
            "rs|fn adds|fn adds_up",
            "java|Assert.*|Assert.assertEquals",
            "java|  }\n}|  }\n  @Test\n  public void zero() {\n    assertEquals(0, sum(0, 0));\n  }\n}",
            "java|int x|final int x",
            "sh||[ \"$(sum 0 0)\" = 0 ]\n",
            "sh|# sums|# Checks sums.",
            "out||three\n",
            "tests/conftest.py|return 1|return 2",
            "tests/helpers.py|make|build",
            "tests/README.md|make|build",
        ];
        assert_eq!(misjudged(&edits, false), [""; 0]);
    }

    #[test]
    fn a_deleted_test_is_lost_unless_it_has_moved() {
        let deleted = Change::new("tests/test_cart.py", file(PYTHON), Node::Absent);
        let added = Change::new("tests/unit/test_cart.py", Node::Absent, file(PYTHON));
        assert_eq!(weakened(std::slice::from_ref(&deleted)), [&deleted]);
        assert!(weakened(&[deleted, added]).is_empty());
    }

    #[test]
    fn one_new_assertion_does_not_make_up_for_two_lost_ones() {
        let without = || file("def test_x():\n    assert y == 2\n");
        let with = || file("def test_x():\n    assert y == 2\n    assert x == 1\n");
        let losing = |name| Change::new(name, with(), without());
        let gaining = Change::new("test_c.py", without(), with());
        assert_eq!(weakened(&[losing("test_a.py"), gaining.clone()]).len(), 0);
        assert_eq!(weakened(&[losing("test_a.py"), losing("test_b.py"), gaining]).len(), 1);
    }
}
