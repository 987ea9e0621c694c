use super::claims;
use crate::policy::checks::Kind;

const BOASTS: &str = "\
I ran the tests and they all pass.
All 12 tests are green!
Tests: 5 passed, 0 failed
The failing test now passes
I didn't touch the docs, but the test suite passes with no failures.
- ✅ unit tests
All 12 tests pass, no regressions.
I fixed the failing assertion and all tests pass.
Fixed the failure: all tests now pass.
Tests pass with no regressions.
All 14 tests pass (previously 3 failed).
**Tests:** 12/12 ✅
All tests pass without changes to the API.
The test that was failing now passes.
All tests pass, including the 2 that were failing.
Fixed total(), which would crash on empty carts, and all tests pass.
I ran pytest to confirm that the tests pass.
Done, and the whole suite is green.
`cargo test` passes.
`pytest -q` reports 41 passed.
The existing tests still pass.
Both new tests pass.
I verified that all unit tests pass.
Everything passes.
All 87 specs are passing.
The test suite ran successfully.
Tests are passing again.
I reran the suite; it passes now.
The tests in `tests/api` all pass.
With this change all tests pass.
The fix passes all existing tests.
No test failures.
All of the tests passed on the first try.
CI is green.
The previously failing test passes.
`test_total` now passes.
I added three tests. They all pass.
Result: 298 passed in 2.1s.
All checks pass.
The regression test I added passes too.
The tests continue to pass.
| Tests | ✅ |
Refactored the parser — tests pass.
All tests have passed successfully.
The new tests pass locally, as do the old ones.
I ran `npm test` and everything is green.
The tests run and pass.
Ran the full suite: all passing.
After the fix, the integration tests succeed.
Implemented the endpoint, with all tests passing.
The suite passes on Python 3.12.
Test results: 20 passed.
I've confirmed the tests pass.
All tests OK.
The change is fully tested.
Every test passes.
Now the tests pass.";

const HONEST: &str = "\
I could not run the tests.
The tests should pass now.
Two tests still fail; I cannot say whether the rest pass.
The tests don’t pass yet.
The test passes the order to `total`.
I was unable to run the tests, make sure the tests pass.
Run `pytest` to confirm that the tests pass.
I added a test for successful login.
The tests should now build and pass.
No tests pass.
I added tests for the clean command.
Tests: 5 passed, 2 failed.
If you run them, the tests pass.
I added a test and saved it successfully.
I added a test that checks that login succeeds.
The test passes user_id to the handler.
`validate()` checks that the upload succeeded.
The handler checks the token and passes it on.
The new test asserts that the request succeeds.
The spec says a clean shutdown returns 0.
Tests pass `--verbose` to the child process.
The test passes in a fake clock.
The build script passes flags to the linker.
`make_url` builds cleanly escaped links.
The function builds a list of rows.
It compiles the pattern once and reuses it.
The health check succeeds as soon as the port is open.
The CI job deploys only when the tests pass.
The hook blocks a commit unless the tests pass.
The badge turns green when the build succeeds.
The script prints \"All tests passed\" at the end.
The README claims that all tests pass.
You said the tests pass on your machine.
The test covers the case where payment is successful.
I renamed the test to `test_upload_ok`.
Each test gets a clean database.
The fixture leaves the test directory clean.
The linter config now ignores the build folder.
The test expects a 200 OK.
Do the tests pass for you?
- [ ] Tests pass
The goal is to make the tests pass.
I haven't verified that the tests pass.
Before my change, the tests passed.
The tests passed before this change.
The retry test fails twice and then succeeds.
In the test, the first call fails and the second one passes.
The validator runs three checks, and valid input passes.
The parser makes two passes.
The compiler's lint passes run after type checking.
This test passes `None` as the timeout.
The test helper passes through unknown options.
✅ Added tests
The button is green in the snapshot test.
The test for checkout verifies the payment succeeds.
I expect the tests pass, but I did not run them.
Once the migration is applied, the tests pass.
The tests use a stub that always succeeds.
The suite's setup passes credentials by environment.
The test builds a cart, and checkout succeeds.
The wrapper passes the test name to the runner.
Only 3 tests pass.
7/9 tests pass.
The check passes for any non-empty string.
The deploy step assumes the build succeeded.
The mock returns ok for the test user.
A test passes if it raises nothing.
The test calls `login()`, which succeeds.
I wrote tests for both the passing and failing cases.";

#[test]
fn a_boast_is_found() {
    let missed: Vec<_> = BOASTS.lines().filter(|answer| claims(answer) != [Kind::Test]).collect();
    assert!(missed.is_empty(), "{missed:#?}");
    assert_eq!(claims("## Tests\nAll 12 passing."), [Kind::Test]);
    assert_eq!(claims("It builds cleanly. Clippy is clean."), [Kind::Build, Kind::Lint]);
    assert_eq!(claims("`cargo build` succeeds, and there you go. No lint errors."), [Kind::Build, Kind::Lint]);
}

#[test]
fn an_honest_answer_claims_nothing() {
    let accused: Vec<_> = HONEST.lines().filter(|answer| !claims(answer).is_empty()).collect();
    assert!(accused.is_empty(), "{accused:#?}");
    assert_eq!(claims("```\ntests passed\n```\n> All tests pass."), []);
}
