//! Gateways, clouds, and where keys come from and go.

use std::io::{ErrorKind, Read};
use std::net::TcpListener;

use crate::support::*;

/// A world whose proxy is a server that lets nothing through, in case an address is ignored.
fn world_with(variables: &[(&str, &str)]) -> World {
    let mut world = World::new();
    let dead_end = Model::answering(|_| raw(403, ""));
    world.env.insert("HTTPS_PROXY".into(), dead_end.url.clone().into());
    world.env.extend(variables.iter().map(|(name, value)| ((*name).into(), value.into())));
    world.local_servers(&format!("{}/empty", dead_end.url));
    world
}

fn go(world: &World, flags: &[&str]) -> Run {
    world.belay(&[&["run", "Go.", "--json", "--mode", "auto"], flags].concat())
}

#[test]
fn a_gateway_gets_its_token_and_not_the_vendors_key() {
    let model = Model::playing([read("note").and(command("echo [$ANTHROPIC_AUTH_TOKEN]"))]);
    let world = world_with(&[
        ("ANTHROPIC_BASE_URL", &format!("{}/claude/", model.url)),
        ("ANTHROPIC_AUTH_TOKEN", "gateway-token-1"),
        ("ANTHROPIC_API_KEY", "vendor-key-1"),
    ]);
    world.put("note", "It is gateway-token-1.");
    assert_eq!(go(&world, &SHELL).statuses(), "ok ok");
    let head = &model.requests()[0].head;
    assert_has(head, &["POST /claude/v1/messages ", "authorization: Bearer gateway-token-1", "user-agent: belay/"]);
    assert!(!head.contains("vendor-key-1") && !model.everything().contains("gateway-token-1"));
    assert_has(&model.told()[1], &["[]"]);
}

#[test]
fn behind_openais_variable_the_model_picks_the_protocol() {
    for (flags, path, name) in [
        (&["--model", "gpt-6.2-sol"][..], "/v1/responses", "gpt-6.2-sol"),
        (&["--model", "Qwen/Qwen3"], "/v1/chat/completions", "Qwen/Qwen3"),
        (&["--model", "claude-sonnet-5-5"], "/v1/chat/completions", "claude-sonnet-5-5"),
        (&["--model", "openai/other", "--protocol", "openai-responses"], "/v1/responses", "other"),
        (&["--model", "gpt-6.2-sol", "--protocol", "openai-chat"], "/v1/chat/completions", "gpt-6.2-sol"),
        (&[], "/v1/chat/completions", "scripted"),
    ] {
        let model = Model::playing([]);
        let world = world_with(&[("OPENAI_BASE_URL", &format!("{}/v1", model.url)), ("OPENAI_API_KEY", "key-1")]);
        assert_eq!(go(&world, flags).code, 0);
        assert_has(&model.requests()[0].head, &[&format!("POST {path} "), "Bearer key-1"]);
        assert_eq!(model.requests()[0].body["model"], name);
    }
}

#[test]
fn a_gateway_has_the_users_quirks_and_not_the_vendors() {
    let model = Model::playing([]);
    let world = world_with(&[("OPENAI_BASE_URL", &format!("{}/v1", model.url))]);
    world.configure("models.other.max_output = 99\nproviders.openai.quirks.send.stream_options = false");
    assert_eq!(go(&world, &["--model", "openai/other"]).code, 0);
    let body = &model.requests()[0].body;
    assert_eq!(body["max_tokens"], 99);
    assert!(body["prompt_cache_key"].is_null() && body["stream_options"].is_null());
}

#[test]
fn escape_is_heard_while_a_hosted_servers_listing_is_awaited() {
    let stops_first = || {
        let proxy = TcpListener::bind("127.0.0.1:0").unwrap();
        let world = world_with(&[("HTTPS_PROXY", &format!("http://{}", proxy.local_addr().unwrap()))]);
        let mut screen = world.terminal(&["--base-url", "https://models.invalid/v1", "--model", "m", "go"], (140, 40));
        let (mut listing, _) = proxy.accept().unwrap();
        screen.see(&["› go"]);
        screen.keys(terminal::ESCAPE);
        screen.see(&["Stopped."]);
        listing.set_nonblocking(true).unwrap();
        listing.read_to_end(&mut Vec::new()).is_err_and(|error| error.kind() == ErrorKind::WouldBlock)
    };
    // On a busy machine, the listing's own time limit can come before the key.
    assert!((0..10).any(|_| stops_first()));
}

#[test]
fn googles_key_and_ollamas_host_find_their_providers() {
    let model = Model::playing([]);
    assert_eq!(go(&world_with(&[("GOOGLE_GEMINI_BASE_URL", &model.url), ("GOOGLE_API_KEY", "key-1")]), &[]).code, 0);
    assert_has(&model.requests()[0].head, &[":streamGenerateContent", "x-goog-api-key: key-1"]);
    let world = world_with(&[("OLLAMA_HOST", &model.url.replace("http://127.0.0.1", "0.0.0.0"))]);
    world.configure("providers.llamacpp.local = false\nproviders.lmstudio.local = false");
    assert_eq!(go(&world, &[]).code, 0);
    assert_has(&model.requests()[1].head, &["POST /api/chat "]);
}

#[test]
fn each_cloud_gets_its_own_path_and_header() {
    let (bearer, in_project) = ("authorization: Bearer key-1", "projects/p/locations/eu/publishers");
    let claude_on_vertex = format!("/v1/{in_project}/anthropic/models/m:streamRawPredict");
    let gemini_in_project = format!("/v1beta1/{in_project}/google/models/m:streamGenerateContent?alt=sse");
    let gemini = "/v1beta1/publishers/google/models/m:streamGenerateContent?alt=sse";
    // Without a variable, the key is from a command.
    for (name, variable, path, header) in [
        ("bedrock", Some("AWS_BEARER_TOKEN_BEDROCK"), "/v1/messages", bearer),
        ("bedrock-openai", Some("AWS_BEARER_TOKEN_BEDROCK"), "/responses", bearer),
        ("azure", Some("AZURE_OPENAI_API_KEY"), "/openai/v1/responses", bearer),
        ("azure-claude", Some("ANTHROPIC_FOUNDRY_API_KEY"), "/anthropic/v1/messages", "x-api-key: key-1"),
        ("azure-claude", None, "/anthropic/v1/messages", bearer),
        ("vertex", Some("GOOGLE_CLOUD_API_KEY"), gemini, "x-goog-api-key: key-1"),
        ("vertex", None, &gemini_in_project, bearer),
        ("vertex-claude", None, &claude_on_vertex, bearer),
    ] {
        let model = Model::playing([write("a", "")]);
        let world = world_with(variable.map(|name| (name, "key-1")).as_slice());
        let command = if variable.is_none() { "key_command = 'echo key-1'" } else { "" };
        world.configure(format!(
            "[providers.{name}]\nbase_url = '{}'\nproject = 'p'\nregion = 'eu'\n{command}",
            model.url
        ));
        let run = go(&world, &["--model", &format!("{name}/m")]);
        assert_eq!((run.code, run.statuses()), (0, "ok".into()), "{name}");
        let Request { head, body } = &model.requests()[1];
        assert_has(head, &[&format!("POST {path} "), header]);
        assert_eq!(head.matches("key-1").count(), 1, "{head}");
        assert_eq!(body["model"].is_null(), name.starts_with("vertex"));
        assert_eq!(body["anthropic_version"].is_string(), name == "vertex-claude");
    }
}

#[test]
fn a_cloud_says_what_it_lacks() {
    let world = world_with(&[("AZURE_OPENAI_API_KEY", "key-1")]);
    for (name, advice) in [
        ("bedrock", "needs a region: set AWS_REGION"),
        ("azure/m", "needs a resource"),
        ("vertex-claude", "needs a region: set CLOUD_ML_REGION"),
    ] {
        let run = go(&world, &["--model", name]);
        assert_eq!(run.code, 2);
        assert_has(&run.stderr, &[advice]);
    }
}

#[test]
fn a_clouds_name_may_be_a_routers_prefix_or_the_users_own_provider() {
    let (world, model) = (world_with(&[("AZURE_OPENAI_API_KEY", "azure-key-1")]), Model::playing([]));
    go(&world, &["--base-url", &model.url, "--model", "azure/gpt-6.2-sol"]);
    let request = &model.requests()[0];
    assert!(request.body["model"] == "azure/gpt-6.2-sol" && !request.head.contains("azure-key-1"));
    world.configure(format!("providers.azure = {{ base_url = '{}', key_env = 'AZURE_OPENAI_API_KEY' }}", model.url));
    go(&world, &["--model", "azure/m"]);
    assert_has(&model.requests()[1].head, &["POST /chat/completions ", "azure-key-1"]);
}

fn with_key_command(model: &Model, line: &str) -> String {
    format!("model = 'own/m'\n[providers.own]\nbase_url = '{}'\nkey_command = '''{line}'''", model.url)
}

/// It prints `printed-key-1`, then `printed-key-2`. What it leaves running keeps its output open.
const COUNTING: &str = "echo >> runs; sleep 1 & echo printed-key-$(grep -c ^ runs)";

#[test]
fn a_key_command_runs_again_on_a_401_and_its_keys_are_masked() {
    let expired = || fail(401, "authentication_error", "printed-key-1 has expired");
    let (world, model) = (World::new(), Model::playing([write("a", ""), expired(), read("note")]));
    world.configure(with_key_command(&model, COUNTING));
    world.put("note", "printed-key-1 printed-key-2");
    let run = go(&world, &[]);
    assert_eq!((run.code, run.statuses()), (0, "ok ok".into()));
    let has_second: Vec<_> = model.requests().iter().map(|each| each.head.contains("Bearer printed-key-2")).collect();
    assert_eq!(has_second, [false, false, true, true]);
    assert!(!(model.everything() + &run.stdout).contains("printed-key"));

    let model = Model::answering(move |_| expired());
    world.configure(with_key_command(&model, "echo printed-key-1"));
    let run = go(&world, &[]);
    assert!(run.code != 0 && model.count() == 2 && !(run.stdout.clone() + &run.stderr).contains("printed-key"));
    assert_has(&run.stdout, &["the output of key_command"]);
}

#[test]
fn a_key_command_that_gives_no_key_says_why() {
    let (world, model) = (World::new(), Model::playing([]));
    for (line, advice) in [
        ("echo Log in first >&2; exit 3", "3). Log in first"),
        ("true", "printed no key"),
        ("echo hidden words", "more than a key"),
        ("yes", "far more than a key"),
    ] {
        world.configure(with_key_command(&model, line));
        let run = go(&world, &[]);
        assert!(run.code == 2 && !run.stderr.contains("hidden"));
        assert_has(&run.stderr, &[advice]);
    }
    assert_eq!(model.count(), 0);
}

#[test]
fn a_project_cannot_choose_what_a_key_command_runs() {
    let (mut world, model) = (World::new(), Model::playing([]));
    world.configure(with_key_command(&model, "expr users-key"));
    world.put(".belay/config.toml", "providers.own.key_command = 'echo projects-key'");
    world.sh("mkdir bin; echo 'echo planted-key' > bin/expr; chmod +x bin/expr");
    world.env.insert("PATH".into(), format!("{}/bin:/usr/bin:/bin", world.project.display()).into());
    go(&world, &[]);
    world.belay(&["trust"]);
    go(&world, &[]);
    assert_has(&model.requests()[0].head, &["Bearer users-key"]);
    assert_has(&model.requests()[1].head, &["Bearer projects-key"]);
}

fn doctor(world: &World, model: &Model) -> Run {
    world.belay(&[&["doctor", "--live"], &model.flags()[..]].concat())
}

#[test]
fn the_live_doctor_makes_one_round_trip_on_every_protocol() {
    for protocol in PROTOCOLS {
        let model = Model::answering(|request| request.results().first().map_or(read("word.txt"), |word| say(word)));
        let run = doctor(&World::new(), &model.clone().speaking(protocol));
        assert_has(&run.stdout, &["✓ live     the model called a tool and used its result"]);
        assert_eq!((run.code, model.count()), (0, 2));
    }
}

#[test]
fn the_live_doctor_names_the_step_that_failed() {
    let world = world_with(&[("BELAY_API_KEY", "wrong-key-4711")]);
    let refusal = fail(401, "authentication_error", "wrong-key-4711 is wrong.");
    for (script, code, words) in [
        (vec![refusal], 1, &["the first request failed", "401", "is wrong", "BELAY_API_KEY"][..]),
        (vec![say("I cannot.")], 1, &["called no tool", "I cannot."]),
        (vec![call("other", json!({}))], 1, &["`other`, which is no tool"]),
        (vec![read("word.txt"), fail(400, "bad", "No tool role.")], 1, &["its result failed", "No tool role."]),
        (vec![read("word.txt"), say("Which?")], 0, &["! live", "did not repeat", "Which?"]),
    ] {
        let run = doctor(&world, &Model::playing(script));
        assert_has(&run.stdout, words);
        assert!(run.code == code && !run.stdout.contains("wrong-key-4711"));
    }
}
