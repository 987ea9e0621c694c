//! Secrets reach neither commands, the model, the screen nor the record.

use crate::support::*;

const PASSWORD: &str = "from-dotenv-55e1aa";

fn token() -> String {
    format!("ghp_{}", "a1B2c3".repeat(6))
}

#[test]
fn they_are_masked_wherever_they_turn_up() {
    let mut world = World::new();
    world.env.insert("DEPLOY_TOKEN".into(), "from-the-environment-91c4".into());
    world.put(".env", format!("\u{feff}DB_PASSWORD=\"{PASSWORD}\"\r\nPORT=8080\r\n"));
    world.put("ci.yml", format!("commit: 9fceb02d0ae598e95dc970b74767f19372d61af8\ntoken: {}\n", token()));
    world.put(
        "key.pem",
        format!(
            "-----BEGIN PRIVATE KEY-----\n{}-----END PRIVATE KEY-----\n",
            format!("{}\n", "Zq9x".repeat(16)).repeat(4)
        ),
    );
    let split = "head -c 20 .env; sleep 0.2; tail -c +21 .env";
    let window = call("read_file", json!({"path": "key.pem", "offset": 3, "limit": 1}));
    let model = Model::playing([
        command("env"),
        command(split),
        read("ci.yml"),
        window,
        call("search", json!({"pattern": "Zq|55e"})),
        edit(".env", "DB_PASSWORD=x", "y"),
        say(&token()),
    ]);
    let run = world.run_with(&model, &SHELL);
    assert_eq!(run.statuses(), "ok ok ok ok ok invalid");
    assert_has(&model.told()[0], &["HOME="]);
    for result in &model.told()[1..5] {
        assert_has(result, &["[secret:"]);
    }
    let journal = std::fs::read_to_string(world.session().join("journal.jsonl")).unwrap();
    let all = [model.last(), run.stdout, run.stderr, journal].concat();
    assert!([PASSWORD, &token(), "Zq9xZq9x", "91c4"].iter().all(|secret| !all.contains(secret)), "{all}");
    assert_has(&model.last(), &["8080", "9fceb02d0ae598e95dc970b74767f19372d61af8"]);
}

#[test]
fn a_variable_is_passed_only_if_the_settings_say_so() {
    let mut world = World::new();
    world.env.extend([("A_TOKEN".into(), "1".into()), ("B_TOKEN".into(), "2".into())]);
    world.configure("pass_env = ['B_TOKEN']");
    assert!(world.run([command("echo [$A_TOKEN][$B_TOKEN]")], &SHELL).1[0].starts_with("[][2]"));
}

#[test]
fn a_mask_is_never_written_over_the_value_and_the_diff_hides_it() {
    let world = World::new();
    world.put(".env", format!("DB_PASSWORD={PASSWORD}\nPORT=1\n"));
    let mut step = 0;
    let model = Model::answering(move |request| {
        let sent = request.body.to_string();
        let mask = sent.find("[secret:").map_or("", |at| sent[at..].split_inclusive(']').next().unwrap());
        step += 1;
        match step {
            1 => read(".env"),
            2 => write("copy", mask).and(write(".env", &format!("DB_PASSWORD={mask}\nPORT=2\n"))),
            _ => say("Finished."),
        }
    });
    let mut screen = world.screen(&model, &[]);
    screen.answer("y approve");
    screen.see(&["Finished.", "PORT=2", "[secret:"]);
    assert_eq!((world.get(".env"), world.has("copy")), (format!("DB_PASSWORD={PASSWORD}\nPORT=2\n"), false));
    assert!(!screen.bytes().contains("55e1aa"));
}

#[test]
fn values_are_known_as_the_shell_reads_them_and_names_of_things_are_not() {
    let world = World::new();
    world.put(".env", "CONN='User=sa;Password=S3cret!pw;'\nDB_PASS=hunter2abc\t# prod\nAPI_KEY_HEADER=X-API-Key\n");
    let shown = command(". ./.env; echo $CONN $DB_PASS $API_KEY_HEADER");
    let (run, told) = world.run([shown, write("copy", "DB_PASS=[secret:DB_PASS]")], &SHELL);
    assert!(!told[0].contains("S3cret") && !told[0].contains("hunter2") && told[0].contains("X-API-Key"));
    assert_eq!(run.statuses(), "ok invalid");
}

/// The masks in what the model has been sent, each once.
fn masks_in(sent: &str) -> Vec<String> {
    let mut masks = Vec::new();
    for (at, _) in sent.match_indices("[secret:") {
        let mask = sent[at..].split_inclusive(']').next().unwrap().to_owned();
        if !masks.contains(&mask) {
            masks.push(mask);
        }
    }
    masks
}

#[test]
fn a_listed_name_can_be_read_even_if_it_holds_a_secret() {
    let world = World::new();
    world.put(".env", "DB_PASSWORD=shop-dev-2031\nTOKEN_ALGORITHM=sha256\n");
    world.put("shop-dev-2031/a.py", "hashlib.sha256()\n");
    let deep = format!("a/b/c/d/e/f/g/h/{}.txt", token());
    world.put(&deep, "");
    let calls = [command("ls"), call("list_files", json!({})), read("shop-dev-2031/a.py"), read(".env")];
    let (_, told) = world.run(calls, &SHELL);
    assert_has(&told[0], &["shop-dev-2031"]);
    assert_has(&told[1], &["shop-dev-2031/a.py", &deep]);
    assert_has(&told[2], &["hashlib.sha256()"]);
    assert_has(&told[3], &["DB_PASSWORD=[secret:DB_PASSWORD-", "TOKEN_ALGORITHM=sha256"]);
}

#[test]
fn an_edit_never_matches_inside_a_secret() {
    let world = World::new();
    world.put(".env", "DB_USER=admin\nDB_PASSWORD=admin\nAPP=shop\nAPI_TOKEN=shop-55e1aa\n");
    let everywhere = json!({"path": ".env", "old_text": "shop", "new_text": "store", "replace_all": true});
    let calls = [edit(".env", "admin", "root"), call("edit_file", everywhere), edit(".env", "55e1", "0000")];
    let (run, _) = world.run(calls, &SHELL);
    assert_eq!(run.statuses(), "ok ok invalid");
    assert_eq!(world.get(".env"), "DB_USER=root\nDB_PASSWORD=admin\nAPP=store\nAPI_TOKEN=shop-55e1aa\n");
}

#[test]
fn an_edit_can_name_a_secret_that_the_model_wrote() {
    let world = World::new();
    let calls = [write(".env", "DB_PASSWORD=first-55e1aa\n"), edit(".env", "=first-55e1aa", "=second-91c4bb")];
    world.run(calls, &SHELL);
    assert_eq!(world.get(".env"), "DB_PASSWORD=second-91c4bb\n");
}

#[test]
fn tokens_and_keys_can_be_moved_by_their_masks() {
    let file = |first: &str, second: &str, key: [&str; 2]| {
        let [one, other] = key;
        format!(
            "url: https://ci:{first}@host/x\nalso: {second}\n\
             -----BEGIN PRIVATE KEY-----\n{one}\n{other}\n-----END PRIVATE KEY-----\n"
        )
    };
    let other_token = format!("ghp_{}", "z9Y8x7".repeat(6));
    let key = ["Zq9x".repeat(16), "Wp8y".repeat(16)];
    let world = World::new();
    for name in ["edited", "written"] {
        world.put(name, file(&token(), &other_token, [&key[0], &key[1]]).replace('\n', "\r\n"));
    }
    let mut step = 0;
    let model = Model::answering(move |request| {
        let masks = masks_in(&request.body.to_string());
        step += 1;
        match step {
            1 => read("edited").and(read("written")),
            2 => {
                let old = file(&masks[0], &masks[1], [&masks[2], &masks[3]]);
                let new = file(&masks[1], &masks[0], [&masks[3], &masks[2]]);
                edit("edited", &old, &new).and(write("written", &new))
            }
            _ => say("Finished."),
        }
    });
    assert_eq!(world.run_with(&model, &SHELL).statuses(), "ok ok ok ok");
    for name in ["edited", "written"] {
        assert_eq!(world.get(name), file(&other_token, &token(), [&key[1], &key[0]]).replace('\n', "\r\n"));
    }
}

#[test]
fn a_large_diff_is_masked_beside_the_screen_and_can_then_be_approved() {
    let world = World::new();
    let token = format!("ghp_{}", "Zq9x".repeat(9));
    world.put("large.txt", format!("first\n{token}\n{}", numbered(80_000)));
    let mut screen = world.screen(&Model::playing([edit("large.txt", "first", "changed")]), &[]);
    screen.see(&["+ changed", "- first"]);
    assert!(!screen.bytes().contains(&token));
    screen.answer("y approve");
    screen.see(&["Finished."]);
    assert!(world.get("large.txt").starts_with("changed\n"));
}
