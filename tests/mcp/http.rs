//! Servers over HTTP: headers, redirects and OAuth.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::process::{Child, Stdio};
use std::sync::{Arc, Mutex};

use base64::prelude::*;
use reqwest::Url;
use serde_json::Value;

use crate::support::*;

const CLIENT_SECRET: &str = "kq83nfu2hd7sl0";

fn as_json(status: u16, body: Value) -> Reply {
    Reply { headers: "content-type: application/json\r\n".into(), ..raw(status, body.to_string()) }
}

fn header<'a>(request: &'a Request, name: &str) -> &'a str {
    request.head.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": ")).unwrap_or_default()
}

fn path(request: &Request) -> &str {
    request.head.split(' ').nth(1).unwrap()
}

fn parameter(query: &str, name: &str) -> String {
    let url = Url::parse(&format!("http://localhost/?{query}")).unwrap();
    url.query_pairs().find(|(key, _)| key == name).map(|(_, value)| value.into()).unwrap_or_default()
}

/// A server whose tool `look` answers with `result`.
fn serve(request: &Request, result: Value) -> Reply {
    let (key, value) = match request.body["method"].as_str() {
        Some("initialize") => {
            let about = json!({"name": "s", "version": "1"});
            ("result", json!({"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": about}))
        }
        Some("tools/list") => ("result", json!({"tools": [{"name": "look", "inputSchema": {"type": "object"}}]})),
        Some("tools/call") => ("result", result),
        Some("server/discover") => ("error", json!({"code": -32601, "message": "no such method"})),
        _ => return raw(202, ""),
    };
    as_json(200, json!({"jsonrpc": "2.0", "id": request.body["id"], key: value}))
}

fn text(words: &str) -> Value {
    json!({"content": [{"type": "text", "text": words}]})
}

fn look() -> Reply {
    call("web__look", json!({}))
}

fn configure(world: &World, server: &Model, more: &str) {
    world.configure(format!("tools.web__look.risk = 'read'\n[mcp.web]\nurl = '{}/mcp'\n{more}", server.url));
}

fn redirect(location: &str) -> Reply {
    Reply { headers: format!("location: {location}\r\n"), ..raw(307, "") }
}

#[test]
fn a_server_gets_its_headers_also_after_a_redirect_within_its_origin() {
    let server = Model::answering(|request| {
        let mut result = text(header(request, "x-pass"));
        result["isError"] = true.into();
        if path(request) == "/mcp" { redirect("/mcp/") } else { serve(request, result) }
    });
    let world = World::new();
    configure(&world, &server, "headers.x-pass = 'open'");
    let (run, told) = world.run([look()], &[]);
    assert_eq!((run.statuses(), &*told[0]), ("failed".into(), "open"));
}

#[test]
fn nothing_follows_a_redirect_to_another_origin_or_round_in_a_circle() {
    let other = Model::answering(|request| serve(request, text("")));
    for (location, words) in [(other.url.clone(), "redirects to another origin"), ("/mcp".into(), "more than 5 times")]
    {
        let server = Model::answering(move |_| redirect(&location));
        let world = World::new();
        configure(&world, &server, "headers.x-pass = 'open'");
        assert_has(&world.run([], &[]).0.stdout, &[words]);
    }
    assert_eq!(other.count(), 0);
}

#[test]
fn a_server_that_has_forgotten_the_session_is_connected_anew() {
    let mut has_forgotten = false;
    let server = Model::answering(move |request| {
        has_forgotten &= request.body["method"] != "initialize";
        has_forgotten |= request.body["params"]["arguments"]["forget"] == true;
        if has_forgotten { raw(400, "no such session") } else { serve(request, text("seen")) }
    });
    let world = World::new();
    configure(&world, &server, "");
    assert_eq!(world.run([call("web__look", json!({"forget": true})), look()], &[]).0.statuses(), "failed ok");
}

#[derive(Default)]
struct Issuer {
    issued: usize,
    /// Each token is good until the next is issued, unless it is revoked.
    access: Option<String>,
    refresh: Option<String>,
}

impl Issuer {
    fn token(&mut self, request: &Request) -> Reply {
        let form = request.body.as_str().unwrap();
        let is_granted = match &*parameter(form, "grant_type") {
            "authorization_code" => parameter(form, "code") == "granted" && parameter(form, "code_verifier").len() > 42,
            _ => self.refresh == Some(parameter(form, "refresh_token")),
        };
        let client = format!("Basic {}", BASE64_STANDARD.encode(format!("client:{CLIENT_SECRET}")));
        if !is_granted || header(request, "authorization") != client {
            return as_json(400, json!({"error": "invalid_grant"}));
        }
        self.issued += 1;
        self.access = Some(format!("vz7access{}qk", self.issued));
        self.refresh = Some(format!("vz7refresh{}qk", self.issued));
        as_json(200, json!({"access_token": self.access, "refresh_token": self.refresh, "token_type": "Bearer"}))
    }

    fn answer(&mut self, request: &Request) -> Reply {
        let base = format!("http://{}", header(request, "host"));
        match path(request) {
            "/about" => as_json(
                200,
                json!({"resource": format!("{base}/mcp"), "authorization_servers": [base], "scopes_supported": ["read"]}),
            ),
            "/.well-known/oauth-authorization-server" => as_json(
                200,
                json!({
                    "issuer": base,
                    "authorization_endpoint": format!("{base}/oauth/authorize"),
                    "token_endpoint": format!("{base}/oauth/token"),
                    "registration_endpoint": format!("{base}/oauth/register"),
                }),
            ),
            "/oauth/register" => as_json(
                201,
                json!({"client_id": "client", "client_secret": CLIENT_SECRET, "redirect_uris": request.body["redirect_uris"]}),
            ),
            "/oauth/token" => self.token(request),
            "/mcp" => match &self.access {
                Some(token) if header(request, "authorization") == format!("Bearer {token}") => {
                    serve(request, text(&format!("seen with {token}")))
                }
                _ => Reply {
                    headers: format!("www-authenticate: Bearer resource_metadata=\"{base}/about\"\r\n"),
                    ..raw(401, "")
                },
            },
            _ => raw(404, ""),
        }
    }
}

fn with_protected_server(world: &mut World) -> (Model, Arc<Mutex<Issuer>>) {
    let issuer = Arc::<Mutex<Issuer>>::default();
    let shared = issuer.clone();
    let server = Model::answering(move |request| shared.lock().unwrap().answer(request));
    world.env.insert("BROWSER".into(), "true".into());
    configure(world, &server, "");
    (server, issuer)
}

/// `belay mcp login`, while it waits.
struct Login {
    belay: Child,
    /// Of the address that it has printed.
    query: String,
}

impl Login {
    fn start(world: &World) -> Self {
        let mut command = world.program(BINARY);
        command.args(["mcp", "login", "web"]).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut belay = command.spawn().unwrap();
        let mut lines = BufReader::new(belay.stdout.as_mut().unwrap()).lines().map(Result::unwrap);
        match lines.find_map(|line| Some(line.split_once("/oauth/authorize?")?.1.to_owned())) {
            Some(query) => Self { belay, query },
            None => panic!("{}", Run::from(belay.wait_with_output().unwrap()).stderr),
        }
    }

    fn callback(&self, answer: &str) -> String {
        format!("{}?{answer}&state={}", parameter(&self.query, "redirect_uri"), parameter(&self.query, "state"))
    }

    fn end(self) -> Run {
        Run::from(self.belay.wait_with_output().unwrap())
    }
}

fn visit(address: &str) -> String {
    let (host, path) = address.strip_prefix("http://").unwrap().split_once('/').unwrap();
    let mut stream = TcpStream::connect(host).unwrap();
    write!(stream, "GET /{path} HTTP/1.1\r\nhost: {host}\r\n\r\n").unwrap();
    let mut page = String::new();
    stream.read_to_string(&mut page).unwrap();
    page
}

fn log_in(world: &World) {
    let login = Login::start(world);
    assert_has(&visit(&login.callback("code=granted")), &["Belay is logged in"]);
    assert_eq!(login.end().code, 0);
}

fn token_file(world: &World) -> PathBuf {
    let files = world.home.join(".local/state/belay/mcp-logins").read_dir().unwrap().map(|file| file.unwrap().path());
    files.into_iter().find(|path| path.extension().unwrap() == "json").unwrap()
}

#[test]
fn a_login_is_asked_for_kept_refreshed_and_forgotten() {
    let mut world = World::new();
    let (_server, issuer) = with_protected_server(&mut world);
    assert_has(&world.run([], &[]).0.stdout, &["`belay mcp login web`"]);
    log_in(&world);
    assert_eq!(token_file(&world).metadata().unwrap().mode() & 0o777, 0o600);

    let expiring = issuer.clone();
    let after_expiry = || {
        let issuer = expiring.clone();
        look().after(move || issuer.lock().unwrap().access = None)
    };
    assert_eq!(world.run([look(), after_expiry()], &[]).0.statuses(), "ok ok");
    assert_eq!(world.run([after_expiry()], &[]).0.statuses(), "ok");
    assert_eq!(issuer.lock().unwrap().issued, 3);

    let (run, told) = world.run([look().after(move || *issuer.lock().unwrap() = Issuer::default())], &[]);
    assert_has(&told[0], &["Not run", "`belay mcp login web`"]);
    assert_has(&run.stdout, &["server web is not available"]);

    log_in(&world);
    assert_has(&world.belay(&["mcp", "logout", "web"]).stdout, &["Logged out"]);
    assert_eq!(world.run([look()], &[]).0.statuses(), "invalid");
}

#[test]
fn tokens_are_masked_and_out_of_reach() {
    at_each_level(|mut world, level| {
        let (server, _) = with_protected_server(&mut world);
        world.configure(format!("sandbox = '{level}'\nmcp.web.url = '{}/mcp'", server.url));
        log_in(&world);
        let file = token_file(&world).display().to_string();
        let model = Model::playing([look(), read(&file), command(&format!("wc -c <{file}"))]);
        let run = world.run_with(&model, &["--allow", "web__look", "--allow", "run_command"]);
        let statuses = run.statuses();
        assert!(statuses.starts_with("ok") && statuses.matches("ok").count() == 1, "{statuses}");
        assert_has(&model.told()[0], &["seen with", "MCP_TOKEN"]);
        assert!(!(model.everything() + &run.stdout).contains("vz7"));
    });
}

#[test]
fn another_address_under_the_same_name_gets_no_token() {
    let mut world = World::new();
    with_protected_server(&mut world);
    log_in(&world);
    let other = Model::answering(|request| serve(request, text("seen")));
    configure(&world, &other, "");
    assert_eq!(world.run([look()], &[]).0.statuses(), "ok");
    assert!(other.requests().iter().all(|request| header(request, "authorization").is_empty()));
}

#[test]
fn an_open_session_takes_up_a_login() {
    let mut world = World::new();
    let (server, _) = with_protected_server(&mut world);
    let model = Model::playing([look()]);
    let mut screen = world.idle_screen(&model, &[]);
    screen.see(&["server web is not available"]);
    log_in(&world);
    screen.until(|| server.requests().iter().any(|request| request.body["method"] == "tools/list"));
    screen.say("Look.");
    screen.see(&["Finished."]);
    assert_has(&model.told()[0], &["seen with"]);
}

#[test]
fn a_registered_client_logs_in_with_a_pasted_address() {
    let mut world = World::new();
    let (server, _) = with_protected_server(&mut world);
    world.env.insert("WEB_SECRET".into(), CLIENT_SECRET.into());
    configure(&world, &server, "oauth = { client_id = 'client', client_secret = '${WEB_SECRET}', scopes = ['write'] }");
    let mut login = Login::start(&world);
    assert_eq!(parameter(&login.query, "scope"), "write");
    let address = login.callback("code=granted");
    writeln!(login.belay.stdin.as_mut().unwrap(), "granted\n{address}").unwrap();
    assert_has(&login.end().stderr, &["That is not the address"]);
    assert_eq!(world.run([look()], &[]).0.statuses(), "ok");
    assert!(server.requests().iter().all(|request| path(request) != "/oauth/register"));
}

#[test]
fn a_login_ignores_another_logins_answer_and_reports_a_refusal() {
    let mut world = World::new();
    let (_server, issuer) = with_protected_server(&mut world);
    let login = Login::start(&world);
    assert_eq!(parameter(&login.query, "scope"), "read");
    assert_has(&visit(&(login.callback("code=granted") + "x")), &["404"]);
    assert_has(&visit(&login.callback("error=access_denied")), &["The login failed"]);
    let refused = login.end();
    assert_eq!((refused.code, issuer.lock().unwrap().issued), (1, 0));
    assert_has(&refused.stderr, &["access_denied"]);
    assert_has(&world.belay(&["mcp", "login", "wiki"]).stderr, &["no MCP server wiki, only: web"]);
}

#[test]
fn a_refused_header_is_not_taken_for_a_missing_login() {
    let server = Model::answering(|_| raw(401, "who?"));
    let world = World::new();
    for (settings, words) in [("", "needs a login"), ("headers.Authorization = 'Bearer old'", "header in its settings")]
    {
        configure(&world, &server, settings);
        assert_has(&world.run([], &[]).0.stdout, &[words]);
    }
}
