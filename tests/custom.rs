//! Declared tools, business rules, scheduling, and the two examples that show them.

use crate::support::*;

fn shop() -> World {
    let world = World::new();
    world.sh(&format!(
        "cp {}/assets/examples/refund/project/* . && sed -i.old '/sleep/d' shop.sh",
        env!("CARGO_MANIFEST_DIR")
    ));
    world.configure(world.get("belay.toml"));
    world
}

fn refund(order: &str, cents: i64) -> Reply {
    call("issue_refund", json!({"order_id": order, "amount_cents": cents}))
}

const REFUNDS: [&str; 2] = ["--allow", "issue_refund"];

#[test]
fn the_refund_example_stops_three_wrong_refunds() {
    let world = World::new();
    let mut screen = world.terminal(&["demo", "refund"], (200, 50));
    screen.see(&["arrived broken"]);
    screen.say("");
    screen.see(&[
        "? issue_refund A1 1900",
        "✓ amount_cents 1900 ≤ total_cents 1900",
        "! issue_refund A1 5000000",
        "! issue_refund B2",
    ]);
    screen.answer("y approve");
    screen.see(&["A rule stopped the second refund", "A ledger.jsonl", "1 + {\"order_id\":\"A1\""]);
}

#[test]
fn the_restaurant_example_books_only_on_a_key() {
    let world = World::new();
    let mut screen = world.terminal(&["demo", "restaurant"], (140, 40));
    screen.see(&["quiet restaurant"]);
    screen.say("");
    screen.see(&["✓ search_restaurants", "? book_table", "Diff · no changes"]);
    screen.answer("y approve");
    screen.see(&["Osteria Lina, 2 guests, 19:00"]);
}

#[test]
fn no_allow_rule_overrides_a_business_rule() {
    let world = shop();
    let (run, told) =
        world.run([refund("A1", 5_000_000), refund("B2", 1), refund("Z9", 1), refund("A1", -5)], &REFUNDS);
    assert!(run.statuses() == "invalid invalid invalid invalid" && !world.has("ledger.jsonl"));
    assert_has(
        &told.concat(),
        &["amount_cents 5000000 ≤ total_cents 1900: more than", "another customer's order", "no such order"],
    );
}

#[test]
fn facts_are_fetched_again_after_approval() {
    let (world, model) = (shop(), Model::playing([refund("A1", 1900)]));
    let mut screen = world.screen(&model, &[]);
    screen.live("y approve");
    world.put("orders.jsonl", world.get("orders.jsonl").replace("1900", "100"));
    screen.answer("y approve");
    screen.see(&["Finished."]);
    assert!(model.told()[0].contains("total_cents 100") && !world.has("ledger.jsonl"));
}

#[test]
fn once_holds_in_a_reply_after_a_resume_and_after_a_crash() {
    let (world, sleep) = (shop(), Sleep::new());
    assert_eq!(world.run([refund("A1", 1).and(refund("A1", 2))], &REFUNDS).0.statuses(), "ok invalid");
    assert_eq!(world.run([refund("A1", 3)], &["--continue", "--allow", "issue_refund"]).0.statuses(), "invalid");
    world.put("shop.sh", world.get("shop.sh").replace("echo '{\"refunded", &format!("{sleep} #")));
    let mut child = world.start(&Model::playing([refund("A1", 4)]), &REFUNDS);
    sleep.wait(true);
    child.kill().and_then(|()| child.wait()).unwrap();
    let (run, told) = world.run([refund("A1", 5)], &["--continue", "--allow", "issue_refund"]);
    assert!(run.statuses() == "invalid" && told[0].contains("outcome unknown"));
}

#[test]
fn independent_calls_overlap_and_a_dependant_waits() {
    let world = World::new();
    // Each ends only once the other has begun, so they have to run together.
    let meet = "touch $TMPDIR/$0; until [ -e $TMPDIR/a ] && [ -e $TMPDIR/b ]; do sleep 0.01; done; touch $TMPDIR/met";
    let tool = |name: &str, script: &str, more: &str| {
        format!(
            "[tools.{name}]\ndescription = 'd'\nrisk = 'read'\ntimeout_s = 30\ncommand = ['sh', '-c', '{script}', '{name}']\n{more}\n"
        )
    };
    world.configure(
        [
            tool("a", meet, ""),
            tool("b", meet, ""),
            tool("last", "ls $TMPDIR/met", "after = ['a', 'writer']"),
            tool("writer", "touch made", ""),
        ]
        .concat(),
    );
    let named = |name| call(name, json!({}));
    if has_sandbox("full") {
        let (run, told) =
            world.run([named("last").and(named("a")).and(named("b")), named("last").and(named("writer"))], &[]);
        assert_eq!((run.statuses(), world.has("made")), ("ok ok ok cancelled failed".into(), false));
        assert_has(&told[3], &["Skipped", "writer"]);
    }
}

#[test]
fn a_bad_declaration_is_refused_with_its_line() {
    let world = World::new();
    let good = "description = 'd'\ncommand = ['true']";
    for (table, wanted) in [
        (
            format!("[tools.a]\n{good}\nafter = ['b']\n[tools.b]\n{good}\nafter = ['a']"),
            "toml:2: [tools.a]: `after` forms a cycle: a → b → a",
        ),
        (format!("[tools.a]\n{good}\nrules = [{{ require = 'args.' }}]"), "toml:5: `args.` is not valid CEL"),
        (
            format!("[tools.a]\n{good}\nparameters = {{ type = 'object', required = 1 }}"),
            "toml:5: `parameters` is not a JSON Schema",
        ),
        (format!("[tools.a]\n{good}\nfacts.x.tool = 'write_file'"), "a fact needs a tool with risk"),
        (format!("[tools.read_file]\n{good}"), "built in"),
        ("[tools.wrte_file]\nonce = 'args.path'".into(), "did you mean `write_file`"),
        ("[tools.a]\ncommand = ['true']".into(), "toml:2: [tools.a]: it needs a `description`"),
    ] {
        world.configure(format!("# mine\n{table}"));
        let (run, _) = world.run([], &[]);
        assert!(run.code == 2 && run.stderr.contains(wanted), "{wanted}");
    }
}

#[test]
fn an_untrusted_project_adds_rules_but_no_tools() {
    let world = World::new();
    world.put(".belay/config.toml", "tools.a = { description = 'd', command = ['true'], risk = 'read' }\ntools.write_file.rules = [{ require = 'size(args.content) + 1 < int(vars.most)' }]");
    let script = || [call("a", json!({})), write("long", "12345"), write("short", "1")];
    assert_eq!(world.run(script(), &["--var", "most=4"]).0.statuses(), "invalid invalid ok");
    assert_has(&world.run(script(), &[]).1[1], &["cannot be evaluated", "--var"]);
}

#[test]
fn a_rule_sees_the_whole_of_a_long_fact() {
    let world = World::new();
    world.configure("tools.blocked = { description = 'd', risk = 'read', command = ['seq', '-f', 'f%g.', '20000'] }\n[tools.write_file]\nfacts.names.tool = 'blocked'\nrules = [{ require = '!names.contains(args.path + \".\")' }]");
    assert_eq!(world.run([write("f9000", ""), write("g", "")], &[]).0.statuses(), "invalid ok");
}

#[test]
fn a_call_that_waits_for_a_prerequisite_keeps_its_place_among_writes() {
    let world = World::new();
    world.configure("tools.write_file.after = ['list_files']");
    let reply = write("a", "one").and(edit("a", "one", "two")).and(call("list_files", json!({})));
    assert_eq!((world.run([reply], &SHELL).0.statuses(), world.get("a")), ("ok ok ok".into(), "two".into()));
}

#[test]
fn a_rule_can_use_a_json_file_and_times() {
    let world = World::new();
    world.put("open.json", "{\n\t\"from\": \"2030-01-01T00:00:00Z\"\n}");
    world.configure(
        "[tools.write_file]\nfacts.open = { tool = 'read_file', arguments = { path = '\"open.json\"' } }\n\
         rules = [{ require = 'timestamp(args.content) > timestamp(open.from)' }]",
    );
    let (run, _) = world.run([write("a", "2029-01-01T00:00:00Z"), write("b", "2031-01-01T00:00:00Z")], &SHELL);
    assert_eq!(run.statuses(), "invalid ok");
}
