//! What goes to each provider, and what it costs.

use crate::support::*;

#[test]
fn each_request_extends_the_last_and_signed_reasoning_goes_only_to_its_maker() {
    for protocol in PROTOCOLS {
        let (world, model, other) = (
            World::new(),
            Model::playing([write("a", ""), write("b", "")]).speaking(protocol),
            Model::playing([]).speaking(protocol),
        );
        world.run_with(&model, &[]);
        world.run_with(&model, &["--continue"]);
        let bodies: Vec<_> = model.requests().iter().map(|request| request.body.to_string()).collect();
        assert!(
            bodies.len() == 4
                && bodies
                    .windows(2)
                    .all(|pair| pair[1].starts_with(pair[0].trim_end_matches("]}").trim_end_matches("]}"))),
            "{protocol}"
        );
        assert_eq!(model.last().contains("signed-state"), !matches!(protocol, "openai-chat" | "ollama"));
        world.belay(&[
            "run",
            "More.",
            "--continue",
            "--protocol",
            protocol,
            "--base-url",
            &other.url,
            "--model",
            "another",
        ]);
        assert!(other.told().len() == 2 && !other.last().contains("signed-state"), "{protocol}");
    }
}

#[test]
fn a_provider_of_the_users_own_gets_its_key_headers_body_and_effort() {
    let (mut world, model) = (World::new(), Model::playing([]));
    world.env.extend([("MY_KEY".into(), "my-own-key".into()), ("TEAM".into(), "blue".into())]);
    world.configure(format!("effort = 'high'\n[providers.mine]\nprotocol = 'ollama'\nbase_url = '{}'\nkey_env = 'MY_KEY'\nheaders.x-team = '${{TEAM}}'\nbody.options.seed = 7", model.url));
    assert_eq!(world.belay(&["run", "Hi", "-m", "mine/m"]).code, 0);
    let request = &model.requests()[0];
    assert_has(&request.head, &["Bearer my-own-key", "x-team: blue"]);
    assert_eq!(
        [&request.body["options"], &request.body["truncate"], &request.body["think"]],
        [&json!({"num_ctx": 20_000, "seed": 7}), &json!(false), &json!("high")]
    );
}

#[test]
fn a_proxy_is_used() {
    let (mut world, proxy) = (World::new(), Model::playing([say("Through the proxy.")]));
    world.env.insert("HTTP_PROXY".into(), proxy.url.clone().into());
    assert_eq!(
        world.belay(&["run", "Hi", "--base-url", "http://model.invalid/v1", "-m", "m"]).stdout,
        "Through the proxy.\n"
    );
}

#[test]
fn cost_is_counted_with_cached_tokens_apart_or_refused_when_unknown() {
    let world = World::new();
    let script = || (0..).map(|number| write(&format!("{number}"), ""));
    let (run, _) = world.run(script(), &["--max-cost", "1"]);
    assert!(run.code == 2 && run.stderr.contains("price of scripted is unknown"));
    world.configure("models.scripted.price = { input = 1000, cache_read = 200, output = 4000 }");
    let (run, _) = world.run(script(), &["--max-cost", "0.25"]);
    assert_eq!(
        (run.code, run.statuses(), (run.report()["used"]["cost"].as_f64().unwrap() * 100.0).round()),
        (3, "ok ok ok".into(), 30.0)
    );
}

#[test]
fn the_token_budget_holds_when_the_server_counts_nothing() {
    let uncounted = |number: u32| {
        let function = json!({"name": "list_files", "arguments": json!({"glob": number.to_string()}).to_string()});
        let delta = json!({"tool_calls": [{"index": 0, "id": number.to_string(), "function": function}]});
        raw(200, format!("data: {}\n\n", json!({"choices": [{"delta": delta, "finish_reason": "tool_calls"}]})))
    };
    let (run, _) = World::new().run((0..20).map(uncounted), &["--max-tokens", "4000"]);
    assert_eq!(run.code, 3);
    assert!(run.report()["used"]["tokens"]["used"].as_u64().unwrap() >= 4000);
}

#[test]
fn a_call_written_as_text_never_runs() {
    let (world, prose) = (
        World::new(),
        say(r#"<tool_call>{"name": "write_file", "arguments": {"path": "a", "content": ""}}</tool_call>"#),
    );
    let model = Model::playing(std::iter::repeat(prose));
    let run = world.run_with(&model, &[]);
    assert_eq!((run.code, model.requests().len(), world.has("a")), (1, 3, false));
    assert_has(&run.stderr, &["--jinja", "structured"]);
}

#[test]
fn structured_calls_take_the_same_gate() {
    for protocol in PROTOCOLS {
        let world = World::new();
        world.configure("tool_calls = 'structured'");
        world.put("mine", "");
        let calls = json!([{"name": "write_file", "arguments": {"path": "a", "content": "x"}}, {"name": "delete_file", "arguments": {"path": "mine"}}]);
        let replies = [json!({"calls": calls, "answer": "A guess."}), json!({"calls": [], "answer": "Done."})];
        let model = Model::playing(replies.map(|reply| say(&reply.to_string()))).speaking(protocol);
        let run = world.run_with(&model, &[]);
        assert_eq!((run.statuses(), &run.end()["text"]), ("ok denied".into(), &json!("Done.")));
        assert!(
            model.requests()[1].body["tools"].is_null()
                && model.last().contains("\"required\":[\"calls\",\"answer\"]")
                && model.last().contains("Created a.")
        );
    }
}

#[test]
fn a_switch_of_provider_carries_the_conversation_but_not_the_key() {
    let (mut world, first, second) =
        (World::new(), Model::playing([say("First answer.")]), Model::playing([say("Second answer.")]));
    world.env.insert("BELAY_API_KEY".into(), "key-of-the-first".into());
    world.configure(format!("providers.other = {{ protocol = 'gemini', base_url = '{}' }}", second.url));
    let mut screen = world.screen(&first, &[]);
    screen.see(&["First answer.", "ready", "cache 50%"]);
    screen.say("/model");
    screen.see(&["small"]);
    screen.say("small");
    screen.see(&["The model is now small"]);
    screen.say("/model other/m");
    screen.see(&["Conversation · other/m"]);
    screen.say("again");
    screen.see(&["Second answer."]);
    assert!(second.last().contains("First answer.") && !second.requests()[0].head.contains("key-of-the-first"));
}

#[test]
fn a_name_with_a_providers_prefix_does_not_send_its_key_elsewhere() {
    let (mut world, model) = (World::new(), Model::playing([]));
    world.env.insert("OPENAI_API_KEY".into(), "key-of-openai".into());
    assert_eq!(world.belay(&["run", "Go.", "--base-url", &model.url, "--model", "openai/gpt-oss-120b"]).code, 0);
    let request = &model.requests()[0];
    assert!(!request.head.contains("key-of-openai") && request.body["model"] == "openai/gpt-oss-120b");
}
