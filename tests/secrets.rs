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
