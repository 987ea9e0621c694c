//! The user's ports and sockets, and the servers that commands start.

use std::sync::{Arc, Mutex};

use super::peers::*;
use crate::support::*;

#[test]
fn a_rule_opens_one_local_port_under_any_of_its_names() {
    let Some(world) = world() else { return };
    let ours = Site::on("127.0.0.1");
    let other = Site::on("127.0.0.1");
    let by_name = format!("localhost:{}", ours.port());
    let script = [dial(&world, &ours.address), fetch(&by_name), dial(&world, &other.address)];
    let (run, told) = world.run(script, &[&allow(&by_name)]);
    assert_eq!((run.statuses().as_str(), other.heard().as_str()), ("ok ok failed", ""));
    let rule = format!("connect(localhost:{})", other.port());
    assert!(told[2].contains(&rule) && run.stderr.contains(&rule), "{told:?}");
}

#[test]
fn what_a_command_writes_just_before_its_end_arrives() {
    let Some(world) = world() else { return };
    let site = Site::on("127.0.0.1");
    world.put("send.sh", format!("printf 'last words\\n\\n' > /dev/tcp/127.0.0.1/{}", site.port()));
    let model = Model::playing([command("bash send.sh")]);
    let screen = world.screen(&model, &["--mode", "auto", &allow(&site.address)]);
    screen.until(|| site.heard().contains("last words"));
}

#[test]
fn a_rule_opens_one_socket_at_either_level() {
    at_each_level(|world, level| {
        let world = with_clients(world);
        let ours = Site::at(&world.outside.join("ours.sock"));
        let other = Site::at(&world.project.join("other.sock"));
        let (run, told) =
            world.run([dial(&world, &ours.address), dial(&world, "other.sock")], &[&allow(&ours.address)]);
        assert_eq!((run.statuses().as_str(), other.heard().as_str()), ("ok failed", ""), "{level}");
        assert_eq!(told[1].contains(&format!("connect({})", other.address)), level == "full", "{told:?}");
    });
}

#[test]
fn a_socket_in_the_users_tmp_opens_although_commands_have_their_own() {
    let Some(world) = world() else { return };
    let folder = tempfile::tempdir_in("/tmp").unwrap();
    let site = Site::at(&folder.path().join("db.sock"));
    assert_has(&world.run([dial(&world, &site.address)], &[]).1[0], &[&format!("connect({})", site.address)]);
    assert_has(&world.run([dial(&world, &site.address)], &[&allow(&site.address)]).1[0], &["page-is-up"]);
}

#[test]
fn a_servers_own_socket_in_the_project_is_open_to_later_commands() {
    let Some(world) = world() else { return };
    let (run, told) =
        world.run([background("python3 serve.py app.sock"), wait_for_server(), dial(&world, "app.sock")], &[]);
    assert_has(&told[2], &["from-inside"]);
    assert!(run.events("connection").is_empty());
    assert!(world.has("app.sock") && !run.stderr.contains("reverted") && !run.stderr.contains("A app.sock"));

    // One that takes a file's place is that file's deletion.
    world.put("notes", "mine");
    let bind = "rm notes; python3 -c \"import socket; socket.socket(socket.AF_UNIX).bind('notes')\"";
    assert_has(&world.run([command(bind)], &SHELL).1[0], &["Changed: D notes."]);
}

#[test]
fn a_background_server_is_on_the_users_loopback_until_it_ends() {
    let Some(world) = world() else { return };
    let port = free_port();
    let visited = Arc::new(Mutex::new(String::new()));
    let record = visited.clone();
    let script = [
        background(&format!("python3 serve.py {port}")),
        wait_for_server(),
        dial(&world, &format!("localhost:{port}")).after(move || *record.lock().unwrap() = visit(port).unwrap()),
    ];
    let (run, told) = world.run(script, &[]);
    assert_eq!(*visited.lock().unwrap(), "from-inside");
    assert_has(&told[2], &["from-inside"]);
    assert_has(&run.stderr, &[&format!("http://localhost:{port}")]);
    assert!(visit(port).is_err());
}

#[test]
fn a_port_that_the_user_has_taken_is_said_to_be_and_stays_theirs() {
    let Some(world) = world() else { return };
    let theirs = Site::on("127.0.0.1");
    let script =
        [background(&format!("python3 serve.py {}", theirs.port())), wait_for_server(), dial(&world, &theirs.address)];
    let (run, told) = world.run(script, &[]);
    assert_has(&run.stderr, &[&format!("Port {}", theirs.port()), "taken"]);
    assert_has(&told[2], &["from-inside"]);
    assert_eq!(theirs.heard(), "");
}

#[test]
fn a_flood_of_connections_leaves_belay_the_descriptors_to_record_the_command() {
    let Some(world) = world() else { return };
    let site = Site::on("127.0.0.1");
    let flood = "import os, socket, time
for _ in range(10):
    if os.fork() == 0:
        try:
            held = [socket.create_connection(os.environ['HTTP_PROXY'][7:].split(':')) for _ in range(30)]
        finally:
            open(f'child-{os.getpid()}', 'w')
            time.sleep(600)
while sum(name.startswith('child-') for name in os.listdir()) < 10:
    time.sleep(0.05)
";
    world.put("flood.py", flood);
    let model = Model::playing([command("python3 flood.py"), dial(&world, &site.address)]);
    let task = world.task(&model, &[&allow(&site.address)]);
    let mut limited = world.program("sh");
    limited.args(["-c", "ulimit -n 256; exec \"$@\"", "sh"]).arg(task.get_program()).args(task.get_args());
    assert_eq!(Run::of(&mut limited).statuses(), "ok ok");
    assert_has(&model.told()[0], &["too many are open", "Changed: A child-"]);
}

#[test]
fn in_auto_mode_a_client_of_localhost_runs_and_a_port_of_the_users_stays_closed() {
    let Some(world) = world() else { return };
    let theirs = Site::on("127.0.0.1");
    let line = format!("echo hello > /dev/tcp/127.0.0.1/{} || echo stopped", theirs.port());
    let (run, told) = world.run([command(&line)], &[]);
    assert_eq!((run.statuses().as_str(), theirs.heard().as_str()), ("ok", ""));
    assert_has(&told[0], &["stopped", &format!("connect(localhost:{})", theirs.port())]);
    let decision = |line, mode| world.belay(&["explain", "--json", "--mode", mode, line]).lines()[0]["decision"].take();
    assert_eq!(decision("curl -sS http://localhost:1/", "auto"), "allow");
    assert_eq!(decision("curl -sS http://localhost:1/", "ask"), "ask");
    assert_eq!(decision("curl http://localhost:1/ https://a.example", "auto"), "ask");
}
