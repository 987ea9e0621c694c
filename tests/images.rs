//! Images: attached, read and returned by MCP servers, on each protocol, and what happens when a service refuses one.

use base64::Engine;
use serde_json::Value;

use crate::support::*;

/// Each shade makes another file.
fn png(width: u32, height: u32, shade: u8) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut writer = png::Encoder::new(&mut bytes, width, height).write_header().unwrap();
    writer.write_image_data(&vec![shade; (width * height) as usize]).unwrap();
    writer.finish().unwrap();
    bytes
}

/// The base 64 of the file `{shade}.png`.
fn data(shade: u8) -> String {
    base64::engine::general_purpose::STANDARD.encode(png(4, 4, shade))
}

fn world_with_images(count: u8) -> World {
    let world = World::new();
    world.configure("models.scripted.images = true");
    for shade in 0..count {
        world.put(format!("{shade}.png"), png(4, 4, shade));
    }
    world
}

fn sent(body: &str, count: u8) -> Vec<u8> {
    (0..count).filter(|&shade| body.contains(&data(shade))).collect()
}

/// Plays the script, but answers with `refusal` whenever the request is one that `refuses`.
fn picky(script: Vec<Reply>, refusal: Reply, refuses: impl Fn(&str) -> bool + Send + 'static) -> Model {
    let mut script = script.into_iter();
    Model::answering(move |request| match refuses(&request.body.to_string()) {
        true => refusal.clone(),
        false => script.next().unwrap_or_else(|| say("Finished.")),
    })
}

#[test]
fn a_dropped_screenshot_goes_only_to_a_model_that_takes_it() {
    for protocol in PROTOCOLS {
        let world = World::new();
        let model = Model::playing([]).speaking(protocol);
        let path = world.put(world.outside.join("a shot at 9.41\u{202f}AM.png"), png(4, 4, 0));
        let task = format!("What is in {}?", path.display().to_string().replace(' ', "\\ "));
        let ask = || world.belay(&[&["run", &task], &model.flags()[..]].concat());
        assert_has(&ask().stderr, &["not known to take images"]);
        assert!(model.last().contains("AM.png is not attached") && !model.last().contains(&data(0)));
        world.configure("models.scripted.images = true");
        assert!(ask().code == 0 && model.last().contains(&data(0)), "{protocol}");
    }
}

#[test]
fn an_image_that_is_read_goes_where_each_protocol_has_it_also_after_a_resume() {
    let url = format!("data:image/png;base64,{}", data(0));
    for (protocol, name, place, expected) in [
        ("anthropic", "scripted", "/messages/2/content/0/content/1/source/data", data(0)),
        ("openai-chat", "scripted", "/messages/5/content/1/image_url/url", url.clone()),
        ("openai-responses", "scripted", "/output/1/image_url", url.clone()),
        ("gemini", "scripted", "/contents/2/parts/0/functionResponse/parts/0/inlineData/data", data(0)),
        ("gemini", "gemini-2.5-pro", "/contents/3/parts/1/inlineData/data", data(0)),
        ("ollama", "scripted", "/messages/3/images/0", data(0)),
    ] {
        let world = world_with_images(1);
        world.put("a.txt", "words");
        let model = Model::playing([read("0.png").and(read("a.txt"))]).speaking(protocol);
        let run = ["run", "Look.", "--protocol", protocol, "--base-url", &model.url, "--model", name];
        for flags in [&[][..], &["--continue"]] {
            assert_eq!(world.belay(&[&run[..], flags].concat()).code, 0);
            let body = model.requests().pop().unwrap().body;
            let is_result = |item: &&Value| item["type"] == "function_call_output";
            let holder = body["input"].as_array().and_then(|items| items.iter().find(is_result)).unwrap_or(&body);
            assert_eq!(holder.pointer(place), Some(&json!(expected)), "{protocol}: {body}");
            assert_eq!(model.last().matches(&data(0)).count(), 1);
        }
        world.configure(format!("models.'{name}'.images = false"));
        assert_eq!(world.belay(&[&run[..], &["--continue"]].concat()).code, 0);
        assert!(!model.last().contains(&data(0)), "{protocol}");
    }
}

#[test]
fn a_read_says_what_became_of_an_image() {
    let world = world_with_images(1);
    world.put("tall.png", png(18, 9000, 0));
    world.put("torn.png", &png(4, 4, 0)[..40]);
    world.put("at 9.41\u{202f}PM.png", png(4, 4, 0));
    let model = Model::playing([read("tall.png"), read("torn.png"), read("at 9.41 PM.png")]);
    assert_eq!(world.run_with(&model, &[]).statuses(), "ok failed ok");
    assert_has(&model.last(), &["18×9000 pixels, scaled to 4×2000", "data:image/jpeg", "cannot be decoded", &data(0)]);
    world.configure("");
    assert_has(&world.run([read("0.png")], &[]).1[0], &["0.png is a PNG image", "not known to take images"]);
}

#[test]
fn an_image_that_a_rule_hides_is_not_attached() {
    let world = world_with_images(2);
    let model = Model::playing([]);
    world.belay(&[&["run", "See 0.png and 1.png", "--deny", "read_file(0.png)"], &model.flags()[..]].concat());
    assert_eq!(sent(&model.last(), 2), [1]);
}

#[test]
fn a_refused_image_leaves_the_history_for_good_and_the_others_stay() {
    for refusal in [
        fail(400, "invalid_request_error", "Request contains an invalid argument."),
        fail(500, "server_error", "Failed to load image"),
        raw(413, "<h1>Request Entity Too Large</h1>"),
    ] {
        let world = world_with_images(2);
        let model = picky(vec![read("0.png"), read("1.png")], refusal, |body| body.contains(&data(1)));
        let run = world.run_with(&model, &[]);
        assert_eq!(run.code, 0);
        assert_has(&run.stdout, &["Left out 1 image"]);
        let before = model.count();
        assert_eq!(world.run_with(&model, &["--continue"]).code, 0);
        assert_eq!((model.count(), sent(&model.last(), 2)), (before + 1, vec![0]));
        assert_has(&model.told()[1], &["An image was removed here: the provider refused"]);
    }
}

#[test]
fn a_service_that_takes_few_images_keeps_the_newest() {
    let script = vec![read("0.png"), read("1.png"), read("2.png")];
    let model = picky(script, fail(400, "invalid_request_error", "Too many."), |body| sent(body, 3).len() > 2);
    assert_eq!(world_with_images(3).run_with(&model, &[]).code, 0);
    assert_eq!(sent(&model.last(), 3), [2]);
}

#[test]
fn a_failure_of_another_kind_loses_no_image() {
    let world = world_with_images(1);
    let broke = picky(vec![read("0.png")], fail(402, "billing_error", "No credit."), |body| body.contains("a PNG"));
    assert_eq!(world.run_with(&broke, &[]).code, 1);
    let model = Model::playing([]);
    world.run_with(&model, &["--continue"]);
    assert_eq!(sent(&model.last(), 1), [0]);
}

#[test]
fn the_oldest_images_make_room_in_a_request() {
    let reads = (0..50).map(|shade| read(&format!("{shade}.png"))).reduce(Reply::and).unwrap();
    let world = world_with_images(51);
    world.configure("models.scripted = { images = true, context_window = 1_000_000 }");
    let model = Model::playing([reads, read("50.png")]);
    assert_eq!(world.run_with(&model, &[]).code, 0);
    assert_eq!(sent(&model.last(), 51), (26..51).collect::<Vec<_>>());
}

#[test]
fn a_server_shows_its_images_whatever_type_it_declares() {
    let server = Model::answering(|request| {
        let content = json!([
            {"type": "text", "text": "The page:"},
            {"type": "image", "mimeType": "image/jpeg", "data": data(0)},
            {"type": "resource", "resource": {"uri": "shot://1", "mimeType": "image/png", "blob": data(1)}},
            {"type": "image", "mimeType": "image/png", "data": "bm8="},
        ]);
        let info = json!({"name": "s", "version": "1"});
        let mut answer = match request.body["method"].as_str() {
            Some("initialize") => {
                json!({"result": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": info}})
            }
            Some("tools/list") => json!({"result": {"tools": [{"name": "look", "inputSchema": {"type": "object"}}]}}),
            Some("tools/call") => json!({"result": {"content": content}}),
            Some("server/discover") => json!({"error": {"code": -32601, "message": "no such method"}}),
            _ => return raw(202, ""),
        };
        answer["jsonrpc"] = json!("2.0");
        answer["id"] = request.body["id"].clone();
        Reply { headers: "content-type: application/json\r\n".into(), ..raw(200, answer.to_string()) }
    });
    let world = World::new();
    let look = |takes_images: bool| {
        world.configure(format!("mcp.web.url = '{}/mcp'\nmodels.scripted.images = {takes_images}", server.url));
        let model = Model::playing([call("web__look", json!({}))]);
        assert_eq!(world.run_with(&model, &["--allow", "web__look"]).statuses(), "ok");
        model.last()
    };
    let first = format!("data:image/png;base64,{}", data(0));
    assert_has(&look(true), &[&first, &data(1), "The page:", "not shown: it is not a PNG"]);
    let blind = look(false);
    assert!(blind.contains("not known to take images") && sent(&blind, 2).is_empty());
}
