//! Rules for hosts, the proxy, and what is said of a refusal.

use super::peers::*;
use crate::support::*;

#[test]
fn a_rule_opens_one_host_and_a_refused_one_is_named_even_behind_a_pipe() {
    let Some(world) = world() else { return };
    let ours = Site::on("127.0.0.2");
    let other = Site::on("127.0.0.3");
    let script = [
        fetch(&format!("{}/a?b the-body", ours.address)),
        dial(&world, &ours.address),
        command(&format!("python3 fetch.py {} 2>/dev/null | cat", other.address)),
        dial(&world, &other.address),
    ];
    let (run, told) = world.run(script, &[&allow(&ours.address)]);
    assert_eq!(run.statuses(), "ok ok ok failed");
    assert!(told[..2].iter().all(|result| result.contains("page-is-up") && !result.contains("sandbox")), "{told:?}");
    assert_has(&ours.heard(), &["POST /a?b HTTP/1.1", "the-body", "GET /direct"]);
    let rule = format!("connect({})", other.address);
    assert!(told[2..].iter().all(|result| result.contains(&rule)), "{told:?}");
    assert_has(&run.stderr, &[&format!("--allow '{rule}'")]);
    assert_eq!(other.heard(), "");

    let events = run.events("connection");
    assert_eq!((&events[0]["to"], &events[0]["call"]), (&json!(ours.address), &run.events("call")[0]["id"]));
    let log = world.belay(&["log", "--json"]).lines();
    let connections: Vec<_> = log.iter().filter(|line| line["tool"] == "connect").collect();
    let statuses: Vec<_> = connections.iter().map(|line| &line["status"]).collect();
    assert_eq!(statuses, ["ok", "ok", "denied", "denied"]);
    assert_eq!(connections[0]["decided_by"], format!("rule connect({})", ours.address));
}

#[test]
fn in_auto_mode_a_download_from_an_open_host_needs_no_key_but_an_install_does() {
    let Some(world) = world() else { return };
    let rule = allow("a.example");
    let decision = |line, mode| world.belay(&["explain", "--json", "--mode", mode, &rule, line]).lines().remove(0);
    assert_eq!(decision("curl -O https://a.example/x", "auto")["decision"], "allow");
    assert_eq!(decision("cat </dev/tcp/a.example/80", "auto")["decision"], "allow");
    for (line, mode) in [
        ("curl https://a.example/x", "ask"),
        ("cat </dev/tcp/b.example/80", "auto"),
        ("curl https://a.example https://b.example", "auto"),
        ("curl $ADDRESS", "auto"),
        ("pip install -i https://a.example six", "auto"),
    ] {
        assert_eq!(decision(line, mode)["decision"], "ask", "{line}");
    }
}

#[test]
fn the_tests_get_what_a_command_gets() {
    let Some(world) = world() else { return };
    let site = Site::on("127.0.0.2");
    world.configure(format!("test_command = 'python3 fetch.py {0} && python3 dial.py {0}'", site.address));
    let (run, told) = world.run([call("run_tests", json!({}))], &[]);
    assert_eq!((run.statuses().as_str(), site.heard().as_str()), ("failed", ""));
    assert_has(&told[0], &[&format!("connect({})", site.address)]);
    assert_eq!(world.run([call("run_tests", json!({}))], &[&allow(&site.address)]).0.statuses(), "ok");

    let with_network = || call("run_tests", json!({"network": true}));
    assert_eq!(world.run([with_network()], &[]).0.statuses(), "denied");
    assert_eq!(world.run([with_network()], &["--network"]).0.statuses(), "ok");
    let (run, _) = world.run([call("run_tests", json!({"unsandboxed": true}))], &["--allow", "run_tests"]);
    assert_eq!(run.statuses(), "denied");
}

#[test]
fn no_wildcard_opens_the_loopback_and_a_deny_rule_binds_the_whole_network() {
    let Some(world) = world() else { return };
    let denied = Site::on("127.0.0.2");
    let other = Site::on("127.0.0.3");
    assert_eq!(world.run([fetch(&denied.address)], &[&allow("*")]).0.statuses(), "failed");
    let script = [fetch(&denied.address), dial(&world, &denied.address), fetch(&other.address)];
    let (run, told) = world.run(script, &["--network", "--deny", "connect(127.0.0.2)"]);
    assert_eq!((run.statuses().as_str(), denied.heard().as_str()), ("failed failed ok", ""));
    assert_has(&told[0], &["the rule `connect(127.0.0.2)` denies it"]);
}

#[test]
fn names_pass_through_the_users_proxy_whether_or_not_a_program_knows_of_proxies() {
    let Some(mut world) = world() else { return };
    let proxy = Site::on("127.0.0.1");
    for name in ["HTTP_PROXY", "HTTPS_PROXY"] {
        world.env.insert(name.into(), format!("http://me:the-password@{}", proxy.address).into());
    }
    let script = [
        fetch("www.site.test/a"),
        dial(&world, "db.site.test:5432"),
        dial(&world, "other.test:22"),
        command("sh -c env; touch a"),
    ];
    let (run, told) = world.run(script, &[&allow("*.site.test")]);
    assert_eq!(run.statuses(), "ok ok failed ok");
    let heard = proxy.heard();
    assert_has(&heard, &["GET http://www.site.test/a ", "CONNECT db.site.test:5432 ", "Proxy-Authorization: Basic"]);
    assert_has(&told[2], &["connect(other.test:22)"]);
    assert!(!heard.contains("other.test") && !told[3].contains(&proxy.address), "{heard}{told:?}");
}

#[test]
fn a_package_managers_hosts_are_offered_together_and_those_flags_are_enough() {
    let Some(world) = world() else { return };
    let first = Site::on("127.0.0.2");
    let second = Site::on("127.0.0.3");
    world.put(".npmrc", format!("registry=http://{}/\n@ours:registry=http://{}/\n", first.address, second.address));
    let rules = format!("--allow 'connect({})' --allow 'connect({})'", first.address, second.address);
    assert_has(&world.run([fetch(&first.address)], &[]).0.stderr, &[&rules]);

    world.put("npm", format!("#!/bin/sh\npython3 fetch.py {} && python3 fetch.py {}", first.address, second.address));
    world.sh("chmod +x npm");
    let explained = world.belay(&["explain", "--json", "./npm install"]).lines().remove(0);
    assert_eq!(explained["flags"], format!("--allow 'run_command(./npm install)' {rules}"));
    let flags = ["--allow=run_command(./npm install)", &allow(&first.address), &allow(&second.address)];
    assert_eq!(world.run([command("./npm install")], &flags).0.statuses(), "ok");
}

#[test]
fn a_registry_is_read_from_a_file_that_a_variable_names_however_it_was_saved() {
    let Some(mut world) = world() else { return };
    world.put("../outside/npmrc", b"\xef\xbb\xbfregistry=https://a.example/\r\n; caf\xe9\r\n");
    world.env.insert("NPM_CONFIG_USERCONFIG".into(), world.outside.join("npmrc").into());
    let explained = world.belay(&["explain", "--json", "npm ci"]).lines().remove(0);
    assert_eq!(explained["flags"], "--allow 'run_command(npm ci)' --allow 'connect(a.example:443)'");
}

#[test]
fn nothing_is_blamed_on_the_network_unless_something_was_refused() {
    at_each_level(|world, level| {
        let mut lines = vec!["python3 -c 'import nosuchmodule'".to_owned()];
        if level == "full" {
            lines.push(format!("python3 dial.py localhost:{}", free_port()));
            lines.push("touch a; echo 'Could not resolve host'; false".into());
        }
        let script: Vec<_> = lines.iter().map(|line| command(line)).collect();
        let (run, told) = with_clients(world).run(script, &[]);
        assert!(!run.statuses().contains("ok") && !told.concat().contains("sandbox"), "{level}: {told:?}");
    });
}

#[test]
fn a_bad_rule_says_what_to_write() {
    let run = World::new().belay(&["explain", "--allow", "connect(https://docs.example/a)", "true"]);
    assert_eq!(run.code, 2);
    assert_has(&run.stderr, &["connect(docs.example:443)"]);
}

#[test]
fn a_package_managers_first_run_has_a_private_cache() {
    let Some(world) = world() else { return };
    world.put("pnpm", "#!/bin/sh\necho > ~/.local/share/pnpm/store/package");
    world.sh("chmod +x pnpm");
    assert_eq!(world.run([command("./pnpm install")], &SHELL).0.statuses(), "ok");
    assert!(!world.home.join(".local/share/pnpm/store/package").exists());
}

#[test]
fn what_runs_after_an_edit_asks_nobody_and_the_rule_is_named() {
    let Some(world) = world() else { return };
    let site = Site::on("127.0.0.2");
    world.configure(format!("[after_edit]\n'*.txt' = 'python3 fetch.py {}'", site.address));
    let (run, _) = world.run([write("a.txt", "a")], &[]);
    assert_has(&run.stderr, &[&format!("To allow it: --allow 'connect({})'", site.address)]);
    assert!(!run.stderr.contains("needs approval") && site.heard().is_empty());
}

#[test]
fn the_proxy_tunnels_and_upgrades_and_says_why_it_will_not() {
    let Some(world) = world() else { return };
    let site = Site::on("127.0.0.2");
    let other = Site::on("127.0.0.3");
    let raw = r"import os, socket, sys
proxy = socket.create_connection(os.environ['HTTPS_PROXY'][7:].split(':'))
proxy.sendall('\r\n'.join([*sys.argv[1:], '', 'GET /behind HTTP/1.0', '', '']).encode())
print(proxy.makefile().read())
";
    world.put("raw.py", raw);
    let heads = [
        format!("'CONNECT {} HTTP/1.1'", site.address),
        format!("'GET http://{}/ HTTP/1.1' 'Upgrade: websocket'", site.address),
        format!("'CONNECT {} HTTP/1.1'", other.address),
        "nonsense".into(),
    ];
    let (_, told) = world.run(heads.map(|head| command(&format!("python3 raw.py {head}"))), &[&allow(&site.address)]);
    assert_has(&told[0], &["200 Connected", "page-is-up"]);
    assert_has(&told[1], &["101 Switching", "page-is-up"]);
    assert_has(&told[2], &["403", &format!("refused the connection to {}", other.address)]);
    assert_has(&told[3], &["400 Bad Request"]);
    assert_eq!((site.heard().matches("GET /behind").count(), other.heard().as_str()), (2, ""));
}

#[test]
fn the_users_proxy_may_speak_socks() {
    let Some(mut world) = world() else { return };
    let proxy = Site::on("127.0.0.1");
    world.env.insert("ALL_PROXY".into(), format!("socks5h://me:word@{}", proxy.address).into());
    assert_has(&world.run([fetch("site.test/a")], &[&allow("site.test")]).1[0], &["page-is-up"]);
    assert_has(&proxy.heard(), &["SOCKS me:word site.test:80", "GET /a "]);
}

#[test]
fn a_permitted_host_that_is_down_is_not_put_down_to_the_sandbox() {
    let Some(world) = world() else { return };
    let address = format!("127.0.0.2:{}", free_port());
    let (run, told) = world.run([fetch(&address)], &[&allow(&address)]);
    assert_has(&told[0], &["502", "was allowed, and failed outside"]);
    assert!(!told[0].contains("sandbox") && !run.stderr.contains("--allow"), "{told:?}");
}
