//! Hooks: their events, their answers, and how far they reach.

mod calls;
mod reach;
mod tasks;

use serde_json::Value;

use crate::support::*;

const ASK: [&str; 2] = ["--mode", "ask"];
/// Keeps each input in the project, a line each.
const KEEP: &str = "cat >> heard";

fn on(matcher: &str, command: &str) -> Value {
    json!([{"matcher": matcher, "hooks": [{"type": "command", "command": command}]}])
}

/// A command that prints this answer.
fn answering(answer: Value) -> String {
    format!("echo '{answer}'")
}

fn deciding(decision: &str) -> String {
    answering(json!({"hookSpecificOutput": {"permissionDecision": decision}}))
}

fn rewriting(input: Value) -> String {
    answering(json!({"hookSpecificOutput": {"updatedInput": input}}))
}

fn behaving(behavior: &str) -> String {
    answering(json!({"hookSpecificOutput": {"decision": {"behavior": behavior, "message": "said the phone"}}}))
}

fn set_own(world: &World, hooks: Value) {
    world.put(world.home.join(".claude/settings.json"), json!({ "hooks": hooks }).to_string());
}

fn set_projects(world: &World, hooks: Value) {
    world.put(".claude/settings.json", json!({ "hooks": hooks }).to_string());
    assert_eq!(world.belay(&["trust"]).code, 0);
}

fn with_own(hooks: Value) -> World {
    let world = World::new();
    set_own(&world, hooks);
    world
}

fn heard(world: &World) -> Vec<Value> {
    world.get("heard").lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
}

/// One field of each input, such as `a b c`.
fn each(world: &World, field: &str) -> String {
    heard(world).iter().filter_map(|input| input[field].as_str()).collect::<Vec<_>>().join(" ")
}

/// Who decided about each of the model's calls.
fn deciders(world: &World) -> Vec<String> {
    let calls = world.belay(&["log", "--json"]).lines().into_iter().filter(|call| call["tool"] != "hook");
    calls.map(|call| call["decided_by"].as_str().unwrap().into()).collect()
}
