//! MCP servers, over stdio and HTTP.

mod changing;
mod http;

use crate::support::*;

fn with_server() -> World {
    let world = World::new();
    world.put("server.sh", include_str!("../fixtures/mcp-server.sh"));
    world
}

#[test]
fn a_trusted_mcp_json_works_and_annotations_grant_nothing() {
    let world = with_server();
    world.put(".mcp.json", json!({"mcpServers": {"s": {"type": "stdio", "command": "sh", "args": ["server.sh"], "env": {"WHO": "${NOBODY:-you}"}}}}).to_string());
    let hello = || [call("s__say_hello", json!({"n": 1})), call("s__say_hello", json!({"n": "many"}))];
    assert_eq!(world.run(hello(), &[]).0.statuses(), "invalid invalid");
    world.belay(&["trust"]);
    assert_eq!(world.run(hello(), &[]).0.statuses(), "denied invalid");
    let (run, told) = world.run(hello(), &["--allow", "s__*"]);
    assert_eq!((run.statuses(), &run.report()["changed"][0]["path"]), ("ok invalid".into(), &json!("made")));
    assert_has(&told[0], &["hello you"]);
}

#[test]
fn a_slow_or_dead_server_does_not_end_the_session() {
    let world = with_server();
    world.configure(
        "mcp.s.command = ['sh', 'server.sh']\nmcp.absent.command = ['no-such-program']\ntools.s__hang.timeout_s = 0.2",
    );
    let cancelled = world.project.join("cancelled");
    let die = call("s__die", json!({})).after(move || wait_until(|| cancelled.exists(), || "the cancellation".into()));
    let model = Model::playing([call("s__hang", json!({})), die]);
    let mut screen = world.screen(&model, &["--allow", "s__*"]);
    screen.see(&["Finished.", "server s is not available"]);
    screen.say("/mcp");
    screen.see(&["MCP servers", "status 3. out of luck", "cannot start no-such-program"]);
    assert_has(&model.told().concat(), &["No answer came", "The server failed"]);
}

#[test]
fn once_holds_when_the_server_dies_without_an_answer() {
    let world = with_server();
    world.configure("mcp.s.command = ['sh', 'server.sh']\ntools.s__die.once = 'args.n'");
    let die = |number: serde_json::Value| [call("s__die", json!({ "n": number }))];
    assert_eq!(world.run(die(json!(7)), &["--allow", "s__die"]).0.statuses(), "failed");
    assert_eq!(world.run(die(json!(7.0)), &["--allow", "s__die", "--continue"]).0.statuses(), "invalid");
}

#[test]
fn a_rule_on_a_misspelt_tool_does_not_leave_the_real_one_open() {
    let world = with_server();
    world.configure("mcp.s.command = ['sh', 'server.sh']\ntools.s__say_helo.rules = [{ require = 'false' }]");
    let (run, _) = world.run([call("s__say_hello", json!({"n": 1}))], &["--allow", "s__*"]);
    assert_eq!(run.statuses(), "invalid");
    assert_has(&run.stdout, &["did you mean `s__say_hello`"]);
}
