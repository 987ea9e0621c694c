//! Background commands, cut output, fetching pages, and `after_edit`.

use crate::support::*;

fn output(arguments: serde_json::Value) -> Reply {
    call("command_output", arguments)
}

#[test]
fn a_background_server_is_reachable_readable_recorded_and_stoppable() {
    let world = World::new();
    world.put("server.pl", "use IO::Socket::INET; $| = 1; $s = IO::Socket::INET->new(LocalAddr => '127.0.0.1:7000', Listen => 1); while ($c = $s->accept) { print qq(a visit\\n); open F, '>visited'; close F; print $c qq(hello\\n); close $c }");
    let start = background("perl server.pl");
    if has_sandbox("full") {
        let (run, told) = world.run(
            [
                start,
                command("until cat < /dev/tcp/127.0.0.1/7000; do sleep 0.05; done"),
                output(json!({"id": "call_1"})),
                output(json!({"id": "call_1", "stop": true})),
            ],
            &[],
        );
        assert_eq!((run.statuses(), &run.report()["changed"][0]["path"]), ("ok ok ok ok".into(), &json!("visited")));
        assert_has(&told.concat(), &["running in the background", "hello", "1\ta visit", "still running", "has ended"]);
    }
}

#[test]
fn a_background_command_is_listed_and_ends_on_its_key_or_with_the_session() {
    let (world, first, second) = (World::new(), Sleep::new(), Sleep::new());
    let start = |sleep: &Sleep| background(&sleep.to_string());
    let mut screen = world.screen(&Model::playing([start(&first).and(start(&second))]), &SHELL);
    screen.see(&["Finished.", "2 in the background", "ready"]);
    first.wait(true);
    second.wait(true);
    screen.keys("\tS");
    second.wait(false);
    screen.see(&["1 in the background"]);
    assert!(first.is_running());
    screen.keys("\x03\x03");
    assert_eq!(screen.exit_code(), 0);
    first.wait(false);
}

#[test]
fn cut_output_stays_readable_by_the_model_and_the_user() {
    let (world, model) = (
        World::new(),
        Model::playing([command("seq -f 'row %g' 20000"), output(json!({"id": "call_1", "offset": 9000}))]),
    );
    let mut screen = world.screen(&model, &SHELL);
    screen.see(&["Finished.", "ready"]);
    assert!(!model.told()[0].contains("row 9000\n") && model.told()[1].starts_with("9000\trow 9000\n"));
    screen.keys("\tkO");
    screen.see(&["line 1 of 20000"]);
    screen.keys("G");
    screen.see(&["row 20000"]);
    for (keys, place) in
        [("/ROW 1234\r", "line 1234 "), ("n", "line 12340 "), ("NN", "line 12349 "), ("/no\r", "not found: no")]
    {
        screen.keys(keys);
        screen.see(&[place]);
    }
}

#[test]
fn a_page_is_fetched_as_text_and_a_private_host_needs_its_own_rule() {
    let site = Model::answering(|request| {
        let port = request.head.lines().find_map(|line| line.strip_prefix("host: 127.0.0.1:")).unwrap_or_default();
        let with = |header: &str, status, body: &str| Reply { headers: format!("{header}\r\n"), ..raw(status, body) };
        match request.head.split(' ').nth(1).unwrap() {
            "/moved" => with("location: /page", 302, ""),
            "/away" => with(&format!("location: http://localhost:{port}/page"), 302, ""),
            "/round" => with("location: /round", 302, ""),
            "/endless" => Reply {
                writer: Some(|stream, _| {
                    loop {
                        std::io::Write::write_all(stream, &[b'\n'; 8192])?
                    }
                }),
                ..raw(200, "")
            },
            _ => with("content-type: text/html", 200, "<script>hidden()</script><h1>Title</h1><p>Some &amp; more"),
        }
    });
    let (world, fetch) = (World::new(), |path: &str| call("web_fetch", json!({"url": format!("{}{path}", site.url)})));
    assert_eq!(
        (world.run([fetch("/page")], &["--allow", "web_fetch"]).0.statuses(), site.requests().len()),
        ("denied".into(), 0)
    );
    let (run, told) =
        world.run(["/moved", "/away", "/round", "/endless"].map(fetch), &["--allow", "web_fetch(127.0.0.1)"]);
    assert_eq!(run.statuses(), "ok denied failed ok");
    assert!(
        told[0].contains("# Title")
            && told[0].contains("Some & more")
            && !told[0].contains("hidden")
            && told[3].contains("first 2 MB")
    );
}

#[test]
fn after_edit_formats_and_complains_and_is_part_of_the_change() {
    let world = World::new();
    world.configure("after_edit = { '*.py' = 'sh format.sh' }");
    world.put("format.sh", "echo '# formatted' >> \"$1\"; echo \"$1: unused import\"; exit 1");
    let (run, told) = world.run([write("a b.py", "import os\n").and(write("c.txt", ""))], &[]);
    assert_eq!(
        (run.statuses(), world.get("a b.py"), &*told[1]),
        ("ok ok".into(), "import os\n# formatted\n".into(), "[belay] Created c.txt.")
    );
    assert_has(&told[0], &["a b.py: unused import", "Exit status 1"]);
    world.belay(&["revert", "--call", "call_1"]);
    assert!(!world.has("a b.py"));
}
