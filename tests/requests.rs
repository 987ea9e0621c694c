//! Requests in the form that each service accepts.

use serde_json::Value;

use crate::support::*;

/// The first request for `model` at a built-in provider, whose address is replaced.
fn request_to(provider: &str, model: &str, settings: &str, flags: &[&str]) -> Value {
    let server = Model::playing([]);
    let run = run_at(&World::new(), &server, &format!("{provider}/{model}"), settings, flags);
    assert_eq!(run.code, 0, "{}", run.stderr);
    server.requests().remove(0).body
}

fn run_at(world: &World, server: &Model, label: &str, settings: &str, flags: &[&str]) -> Run {
    let provider = label.split('/').next().unwrap();
    world.configure(format!("providers.{provider}.base_url = '{}'\n{settings}", server.url));
    world.belay(&[&["run", "Go.", "--json", "--model", label], flags].concat())
}

fn streamed(deltas: &[Value]) -> Reply {
    let choices = deltas.iter().map(|delta| json!({ "delta": delta })).chain([json!({"finish_reason": "stop"})]);
    raw(200, choices.map(|choice| format!("data: {}\n\n", json!({"choices": [choice]}))).collect::<String>())
}

fn reading(id: &str) -> Value {
    json!({"tool_calls": [{"index": 0, "id": id, "function": {"name": "read_file", "arguments": r#"{"path":"a"}"#}}]})
}

fn replies_in(body: &Value) -> Vec<&Value> {
    body["messages"].as_array().unwrap().iter().filter(|message| message["role"] == "assistant").collect()
}

/// The settings for an MCP server `s` with these tools.
fn server_with(tools: Value) -> String {
    let server = Model::answering(move |request| {
        let result = match request.body["method"].as_str() {
            Some("initialize") => {
                json!({"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "s", "version": "1"}})
            }
            Some("tools/list") => json!({ "tools": tools }),
            Some("tools/call") => json!({"content": [{"type": "text", "text": "done"}]}),
            _ if request.body["id"].is_null() => return raw(202, ""),
            _ => Value::Null,
        };
        let mut answer = json!({"jsonrpc": "2.0", "id": request.body["id"]});
        match result {
            Value::Null => answer["error"] = json!({"code": -32601, "message": "no such method"}),
            result => answer["result"] = result,
        }
        Reply { headers: "content-type: application/json\r\n".into(), ..raw(200, answer.to_string()) }
    });
    format!("mcp.s.url = '{}/mcp'", server.url)
}

#[test]
fn an_effort_goes_as_a_level_that_the_model_has_in_the_field_that_its_provider_reads() {
    for (provider, model, asked, pointer, sent) in [
        ("openai", "gpt-6.2-sol", "none", "/reasoning/effort", json!("low")),
        ("openai", "gpt-4.1", "high", "/reasoning", Value::Null),
        ("anthropic", "claude-sonnet-5-5", "none", "/output_config/effort", json!("low")),
        ("anthropic", "claude-haiku-5-5", "none", "/thinking/type", json!("disabled")),
        ("anthropic", "claude-haiku-4-5", "medium", "/thinking", json!({"type": "enabled", "budget_tokens": 8192})),
        ("anthropic", "claude-opus-5-5", "max", "/max_tokens", json!(128_000)),
        ("gemini", "gemini-4-carbon", "max", "/generationConfig/thinkingConfig/thinkingLevel", json!("HIGH")),
        ("gemini", "gemini-4-neon", "none", "/generationConfig/thinkingConfig/thinkingLevel", json!("LOW")),
        ("deepseek", "deepseek-v4-pro", "medium", "/reasoning_effort", json!("high")),
        ("deepseek", "deepseek-v4-pro", "none", "/thinking/type", json!("disabled")),
        ("openrouter", "anthropic/claude-sonnet-5.5", "minimal", "/reasoning/effort", json!("low")),
    ] {
        let body = request_to(provider, model, "", &["--effort", asked]);
        assert_eq!(body.pointer(pointer).unwrap_or(&Value::Null), &sent, "{model} at {asked}");
    }
}

#[test]
fn the_effort_changes_on_the_screen_and_stays_with_another_model() {
    let world = World::new();
    let model = Model::playing([say("First."), say("Second."), say("Third.")]);
    world.configure("effort = 'max'\nmodels.scripted.efforts = ['low', 'high']");
    let mut screen = world.screen(&model, &[]);
    screen.see(&["First.", "ready", "no effort `max`", "effort high"]);
    screen.say("/effort");
    screen.see(&["the provider's own"]);
    screen.say("low");
    screen.see(&["The effort is now low."]);
    screen.say("/model other");
    screen.see(&["other · effort low"]);
    screen.say("again");
    screen.see(&["Second.", "ready"]);
    screen.say("/effort default");
    screen.see(&["the provider's default"]);
    screen.say("again");
    screen.see(&["Third."]);
    let sent: Value = model.requests().iter().map(|request| request.body["reasoning_effort"].clone()).collect();
    assert_eq!(sent, json!(["high", "low", null]));
}

#[test]
fn the_settings_take_a_field_out_or_put_it_back() {
    let usual = request_to("anthropic", "m", "", &[]);
    assert!(usual["tools"][0]["eager_input_streaming"] == true && usual["cache_control"].is_object());
    let settings = "providers.anthropic.quirks.send.'tools.eager_input_streaming' = false\nmodels.m.quirks.send.cache_control = false";
    let trimmed = request_to("anthropic", "m", settings, &[]);
    assert!(!trimmed.to_string().contains("eager_input") && trimmed.get("cache_control").is_none());
    let restored = request_to("mistral", "m", "providers.mistral.quirks.send.stream_options = true", &[]);
    assert!(restored["stream_options"].is_object() && restored["prompt_cache_key"].is_string());
}

#[test]
fn mistral_gets_its_thinking_back_and_no_field_that_it_lacks() {
    let thought = |text: &str| json!({"content": [{"type": "thinking", "thinking": [{"type": "text", "text": text}]}]});
    let signature = json!({"content": [{"type": "thinking", "thinking": [], "signature": "s"}]});
    let server = Model::playing([streamed(&[
        thought("One, "),
        thought("two."),
        signature,
        json!({"content": "Look."}),
        reading("a"),
    ])]);
    run_at(&World::new(), &server, "mistral/deepseek-v4-flash", "", &[]);
    let body = &server.requests()[1].body;
    let thinking = json!({"type": "thinking", "thinking": [{"type": "text", "text": "One, two."}], "signature": "s"});
    assert_eq!(replies_in(body)[0]["content"], json!([thinking, {"type": "text", "text": "Look."}]));
    assert_eq!(replies_in(body)[0].as_object().unwrap().keys().collect::<Vec<_>>(), ["role", "content", "tool_calls"]);
    assert!(body.get("stream_options").is_none() && body["prompt_cache_key"].is_string());
}

#[test]
fn plain_reasoning_outlives_compaction_and_a_resume_but_signed_reasoning_does_not() {
    let world = World::new();
    world.put("a", "line of text\n".repeat(1500));
    let thinking = json!({"reasoning_content": "I should read it.", "reasoning_details": [{"type": "reasoning.encrypted", "data": "sealed"}]});
    let overflow =
        fail(400, "invalid_request_error", "Your request exceeded model token limit: 8000 (requested: 9000)");
    let server = Model::playing([streamed(&[thinking, reading("a")]), overflow]);
    assert_eq!(run_at(&world, &server, "own/moonshotai/Kimi-K3", "", &[]).code, 0);
    assert!(server.requests()[1].body.to_string().contains("sealed"));
    run_at(&world, &server, "own/moonshotai/Kimi-K3", "", &["--continue"]);
    let body = server.requests().pop().unwrap().body;
    let kept: Vec<_> = replies_in(&body).iter().map(|reply| &reply["reasoning_content"]).collect();
    assert_eq!(kept, ["I should read it.", ""]);
    assert!(!server.last().contains("sealed") && server.last().contains("Output was dropped"));
    run_at(&world, &server, "own/another", "", &["--continue"]);
    assert!(!server.last().contains("reasoning_content"));
}

#[test]
fn a_cleaned_schema_is_sent_and_the_original_validates() {
    let needing = |name: &str| json!({"type": "object", "properties": {name: {"type": "string", "pattern": "^(?!x).*$"}}, "required": [name]});
    let settings = server_with(json!([{"name": "t", "inputSchema": {"oneOf": [needing("a"), needing("b")]}}]));
    for protocol in PROTOCOLS {
        let world = World::new();
        world.configure(&settings);
        let calls = [json!({}), json!({"a": "x"}), json!({"b": "y"})].map(|arguments| call("s__t", arguments));
        let model = Model::playing(calls).speaking(protocol);
        assert_eq!(world.run_with(&model, &["--allow", "s__t"]).statuses(), "invalid invalid ok");
        let tools = model.requests()[0].body["tools"].to_string();
        assert!(tools.contains("(a); or (b)") && !tools.contains("oneOf") && !tools.contains("\"^(?!"), "{protocol}");
    }
}

#[test]
fn denied_tools_are_not_offered_and_those_past_the_limit_are_named() {
    let tools: Value =
        (0..130).map(|number| json!({"name": format!("t{number:03}"), "inputSchema": {"type": "object"}})).collect();
    let world = World::new();
    world.configure(server_with(tools));
    let offered = |protocol, flags: &[&str]| {
        let model = Model::playing([call("delete_file", json!({"path": "a"}))]).speaking(protocol);
        world.put("a", "");
        let run = world.run_with(&model, flags);
        (model.requests()[1].body["tools"].take(), run)
    };
    let (tools, run) = offered("openai-chat", &[]);
    assert_eq!((tools.as_array().unwrap().len(), run.stdout.matches("s__t129").count()), (128, 1));
    assert_has(&run.stdout, &["takes 128 at most"]);
    let (tools, run) =
        offered("openai-chat", &["--deny", "s__t0*", "--deny", "delete_file", "--deny", "write_file(b)"]);
    let has = |name: &str| tools.as_array().unwrap().iter().any(|tool| tool["function"]["name"] == name);
    assert_eq!(["s__t129", "write_file", "s__t000", "delete_file"].map(has), [true, true, false, false]);
    assert_eq!(run.statuses(), "denied");
    assert!(offered("anthropic", &[]).0.as_array().unwrap().len() > 130);
}

#[test]
fn anthropic_gets_a_structured_reply_without_bounds_and_the_gate_keeps_them() {
    let world = World::new();
    world.configure("tool_calls = 'structured'");
    let calls = json!([{"name": "write_file", "arguments": r#"{"path": "a", "content": "x"}"#}, {"name": "read_file", "arguments": "{}"}]);
    let model = Model::playing([say(&json!({"calls": calls, "answer": ""}).to_string())]).speaking("anthropic");
    assert_eq!(world.run_with(&model, &[]).statuses(), "ok invalid");
    assert_eq!(world.get("a"), "x");
    assert_has(&model.last(), &["Call it as read_file("]);
    let format = model.requests()[0].body["output_config"]["format"].to_string();
    assert!(format.contains("write_file") && !format.contains("minimum") && !format.contains("maxItems"));
}

#[test]
fn a_long_prompt_is_priced_at_its_tier_with_its_cache_writes() {
    let cost = |input: u64| {
        let usage = json!({"input_tokens": input, "input_tokens_details": {"cache_write_tokens": 100_000}, "output_tokens": 1000});
        let output = json!([{"type": "message", "content": [{"text": "Done."}]}]);
        let end = json!({"type": "response.completed", "response": {"output": output, "usage": usage}});
        let server = Model::playing([raw(200, format!("data: {end}\n\n"))]);
        let run = run_at(&World::new(), &server, "openai/gpt-6.2-sol", "", &[]);
        (run.report()["used"]["cost"].as_f64().unwrap() * 1000.0).round()
    };
    assert_eq!([cost(272_000), cost(400_000)], [344.0 + 250.0 + 10.0, 1200.0 + 500.0 + 15.0]);
}
