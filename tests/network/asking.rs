//! The question at the moment of connection.

use std::time::Duration;

use super::peers::*;
use crate::support::*;

const AUTO: [&str; 2] = ["--mode", "auto"];

#[test]
fn an_answer_holds_for_one_command_and_its_timeout_stands_still() {
    let Some(world) = world() else { return };
    let site = Site::on("127.0.0.2");
    let twice = format!("python3 fetch.py {0} && python3 dial.py {0}", site.address);
    let model = Model::playing([call("run_command", json!({"command": twice, "timeout_s": 6})), fetch(&site.address)]);
    let mut screen = world.screen(&model, &AUTO);
    screen.see(&["y approve", &format!("opens {} for this command", site.address)]);
    std::thread::sleep(Duration::from_secs(6));
    assert_eq!(site.heard(), "");
    screen.answer("y approve");
    screen.until(|| model.count() == 2);
    screen.answer("n deny");
    screen.see(&["Deny: Enter"]);
    screen.say("use the fixture");
    screen.until(|| model.count() == 3);
    let told = model.told();
    assert_eq!(told[0].matches("page-is-up").count(), 2, "{told:?}");
    assert_has(&told[1], &[&site.address, "The user said: use the fixture"]);
}

#[test]
fn always_makes_a_rule_of_it() {
    let Some(world) = world() else { return };
    let site = Site::at(&world.outside.join("db.sock"));
    let model = Model::playing([dial(&world, &site.address), dial(&world, &site.address)]);
    let mut screen = world.screen(&model, &AUTO);
    screen.answer("a always");
    screen.see(&["Allow: Enter"]);
    screen.keys("\r");
    screen.until(|| model.count() == 3);
    assert!(model.told().iter().all(|result| result.contains("page-is-up")));
}

#[test]
fn a_background_command_does_not_borrow_anothers_approval() {
    let Some(world) = world() else { return };
    let site = Site::on("127.0.0.2");
    let wait_for = |name: &str| format!("until test -e {name}; do sleep 0.05; done");
    world.put("borrow.sh", format!("{}; python3 fetch.py {}/borrowed; touch tried", wait_for("open"), site.address));
    world.put("own.sh", format!("python3 fetch.py {}/own; touch open; {}", site.address, wait_for("tried")));
    let model = Model::playing([background("sh borrow.sh"), command("sh own.sh")]);
    let mut screen = world.screen(&model, &AUTO);
    screen.answer("y approve");
    screen.see(&["command sh borrow.sh", "n deny"]);
    screen.answer("n deny");
    screen.see(&["Deny: Enter"]);
    screen.keys("\r");
    screen.until(|| model.count() == 3);
    assert!(site.heard().contains("/own") && !site.heard().contains("/borrowed"), "{}", site.heard());
}

#[test]
fn approving_a_download_opens_its_host_and_a_stop_ends_the_question_about_another() {
    let Some(world) = world() else { return };
    let named = Site::on("127.0.0.2");
    let other = Site::on("127.0.0.3");
    world.put("curl", format!("#!/bin/sh\npython3 fetch.py {} && python3 fetch.py {}", named.address, other.address));
    world.sh("chmod +x curl");
    let model = Model::playing([command(&format!("./curl http://{}/", named.address))]);
    let mut screen = world.screen(&model, &AUTO);
    screen.see(&[&format!("opens {}", named.address)]);
    screen.answer("y approve");
    screen.see(&[&format!("opens {} for this command", other.address)]);
    screen.keys("\x1b");
    screen.see(&[&format!("■ connect {}", other.address)]);
    assert!(!named.heard().is_empty() && other.heard().is_empty());
}

#[test]
fn a_preview_gets_no_connection_and_says_that_it_missed_one() {
    let Some(world) = world() else { return };
    let site = Site::on("127.0.0.2");
    let model = Model::playing([command(&format!("python3 fetch.py {} > page; true", site.address))]);
    let mut screen = world.screen(&model, &[&allow(&site.address)]);
    screen.answer("p preview");
    screen.see(&["previewed", "it tried to connect"]);
    assert_eq!(site.heard(), "");
}

#[test]
fn the_pane_shows_where_a_background_command_serves() {
    let Some(world) = world() else { return };
    let port = free_port();
    let model = Model::playing([background(&format!("python3 serve.py {port}"))]);
    let screen = world.screen(&model, &AUTO);
    screen.see(&[&format!("Serving at http://localhost:{port}"), &format!("▶ localhost:{port}")]);
}

#[test]
fn in_a_draft_a_download_runs_unasked_and_its_connection_asks() {
    let Some(world) = world() else { return };
    let site = Site::on("127.0.0.2");
    world.put("curl", format!("#!/bin/sh\npython3 fetch.py {} > page", site.address));
    world.sh("chmod +x curl");
    let model = Model::playing([command("./curl http://site.test/; cat page")]);
    let mut screen = world.screen(&model, &["--mode", "draft"]);
    screen.see(&[&format!("opens {} for this command", site.address)]);
    screen.answer("y approve");
    screen.until(|| model.count() == 2);
    assert!(model.told()[0].contains("page-is-up") && !world.has("page"));
}

#[test]
fn a_background_command_can_ask_after_its_task_has_ended() {
    let Some(world) = world() else { return };
    let site = Site::on("127.0.0.1");
    world.put("late.sh", format!("until test -e go; do sleep 0.05; done; python3 dial.py {}", site.address));
    let model = Model::playing([background("sh late.sh")]);
    let mut screen = world.screen(&model, &AUTO);
    screen.see(&["Used 2 turns"]);
    world.put("go", "");
    screen.answer("y approve");
    screen.until(|| site.heard().contains("GET /direct"));
}
