//! Sloppy schemas, instructions, crashes, changing tools, and the forms of `.mcp.json`.

use serde_json::Value;

use crate::support::*;

const ALLOW: [&str; 2] = ["--allow", "s__*"];
const SERVER: &str = include_str!("../fixtures/mcp-changing.py");

fn with_server(revision: &str) -> World {
    let world = World::new();
    world.put("server.py", SERVER);
    world.configure(format!("mcp.s.command = ['python3', 'server.py', '{revision}']"));
    world
}

fn starts(world: &World) -> usize {
    std::fs::read(world.home.join("starts")).unwrap().len()
}

fn served_tools(request: &Request) -> Vec<Value> {
    let tools = request.body["tools"].as_array().unwrap().iter().map(|tool| tool["function"].clone());
    tools.filter(|tool| tool["name"].as_str().unwrap().starts_with("s__")).collect()
}

#[test]
fn sloppy_tools_are_callable_and_checked_as_far_as_they_make_sense() {
    let script = [
        call("s__bare", json!({})),
        call("s__sloppy", json!({"n": 1})),
        call("s__sloppy", json!({"n": "many"})),
        call("s__sloppy", json!({})),
        call("s__senseless", json!({"n": 1})),
        call("s__senseless", json!([1])),
    ];
    assert_eq!(with_server("old").run(script, &ALLOW).0.statuses(), "ok ok invalid invalid ok invalid");
}

#[test]
fn instructions_come_once_and_a_restart_changes_nothing_that_is_cached() {
    let world = with_server("old");
    let model = Model::playing([call("s__bare", json!({"crash": true})), call("s__bare", json!({}))]);
    assert_eq!(world.run_with(&model, &ALLOW).statuses(), "failed ok");
    assert_eq!(starts(&world), 2);
    world.run_with(&model, &["--continue"]);
    let requests = model.requests();
    assert_eq!(requests.len(), 4);
    for request in &requests {
        assert_eq!(request.body.to_string().matches("Open the drawer first.").count(), 1);
        assert_eq!(request.body["messages"][0], requests[0].body["messages"][0]);
        assert_eq!(request.body["tools"], requests[0].body["tools"]);
    }
}

#[test]
fn a_server_that_keeps_crashing_is_left_alone_for_a_while() {
    let world = with_server("old");
    let script = (0..8).map(|number| call("s__bare", json!({"crash": true, "n": number})));
    let (_, told) = world.run(script, &ALLOW);
    assert_eq!(starts(&world), 6);
    assert_has(&told[5], &["outcome unknown"]);
    assert_has(&told[6], &["Not run", "it keeps failing"]);
}

#[test]
fn a_changed_list_of_tools_is_in_the_next_request() {
    let tool = |name, kind| json!({"name": name, "inputSchema": {"properties": {"n": {"type": kind}}}});
    let change = |tools: Value| call("s__change", json!({ "tools": tools }));
    for revision in ["old", "new"] {
        let model = Model::playing([
            change(json!([tool("added", "integer"), tool("passing", "integer")])),
            call("s__added", json!({"n": 1})),
            change(json!([tool("added", "integer")])),
            call("s__passing", json!({})),
            change(json!([tool("added", "string")])),
            call("s__added", json!({"n": "one"})),
        ]);
        assert_eq!(with_server(revision).run_with(&model, &ALLOW).statuses(), "ok ok ok invalid ok ok");
        let offered: Vec<_> = model.requests().iter().map(served_tools).collect();
        let names = |turn: usize| offered[turn].iter().map(|tool| tool["name"].clone()).collect::<Vec<_>>();
        assert_eq!(names(1), ["s__change", "s__added", "s__passing"]);
        assert_eq!(offered[3], offered[1], "a removal alone keeps the cache");
        assert_eq!(names(5), ["s__change", "s__added"]);
        assert_eq!(offered[5][1]["parameters"]["properties"]["n"]["type"], "string");
    }
}

#[test]
fn an_editors_file_works_beside_its_bad_entries() {
    let mut world = World::new();
    world.env.insert("USER_NAME".into(), "ada".into());
    world.put("server.py", SERVER);
    world.put("web/index.html", "");
    world.configure("tools.bad__look.risk = 'read'");
    let file = json!({
        "bad": {"command": "x", "args": "--flag"},
        "lost": {"command": "sh", "cwd": "nowhere"},
        "s": {"command": "python3", "args": ["${workspaceFolder}/server.py"], "cwd": "web", "env": {"WHO": "${env:USER_NAME}"}},
    });
    world.put(".mcp.json", format!("\u{feff}{file:#}\n").replace('\n', "\r\n"));
    let trusted = world.belay(&["trust"]);
    assert_eq!(trusted.code, 0);
    assert_has(&trusted.stderr, &["server bad will not start", "`args`"]);
    let (run, told) = world.run([call("s__bare", json!({}))], &ALLOW);
    assert_has(&told[0], &["/project/web for ada"]);
    assert_has(&run.stdout, &["server bad is not available", "/project/nowhere, is not a folder"]);
}
