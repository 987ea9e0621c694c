//! Git as people have it set up. Every key, agent, server and home folder is the test's own.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::process::{Child, Stdio};

use crate::support::terminal::Terminal;
use crate::support::*;

/// On it, no grant's name is wrapped.
fn wide_screen(world: &World, model: &Model, mode: &str) -> Terminal {
    world.terminal(&[&["go", "--mode", mode], &model.flags()[..]].concat(), (220, 60))
}

/// Presses `y` at each of these commands, once the screen shows `shown`. Returns what the model was told.
fn approve(world: &World, lines: &[&str], shown: &[&str]) -> Vec<String> {
    let model = Model::playing(lines.iter().map(|line| command(line)).collect::<Vec<_>>());
    let mut screen = wide_screen(world, &model, "ask");
    screen.see(shown);
    for done in 1..=lines.len() {
        screen.answer("y approve");
        screen.until(|| model.count() > done);
    }
    model.told()
}

fn repository(world: &World) {
    world.put("a", "one\n");
    world.commit_all();
}

fn hook(world: &World, name: &str, script: &str) {
    world.put(format!(".git/hooks/{name}"), format!("#!/bin/sh\n{script}\ntrue\n"));
    world.sh(&format!("chmod +x .git/hooks/{name}"));
}

fn sign_with_ssh_key(world: &World) {
    world.sh(
        "mkdir -m 700 ~/.ssh; ssh-keygen -q -t ed25519 -N '' -f ~/.ssh/signing
        echo \"t@example.com $(cat ~/.ssh/signing.pub)\" > ~/.ssh/signers
        git config --global gpg.format ssh; git config --global commit.gpgsign true
        git config --global gpg.ssh.allowedSignersFile ~/.ssh/signers; git config --global user.signingkey '~/.ssh/signing'",
    );
}

/// `origin` is `../outside/mine`, and `hub:other` is beside it.
fn remote_over_ssh(world: &World) {
    // It stands for both ends, and needs the key as the real one would.
    world.put(world.home.join("login"), "#!/bin/sh\ngrep -q key ~/.ssh/id && cd ~/../outside && exec sh -c \"$2\"");
    world.put(world.home.join(".ssh/id"), "key");
    world.sh("chmod +x ~/login; git config --global core.sshCommand '~/login'
        git config --global url.git@example.invalid:.insteadOf hub:; git remote add origin hub:mine
        git init -q --bare -b main ../outside/mine; git init -q --bare -b main ../outside/other");
}

/// An agent, which ends with the test.
struct Agent(Child);

impl Drop for Agent {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

/// The agent that GPG starts for a world's home folder is stopped with this.
struct Keyring<'a>(&'a World);

impl Drop for Keyring<'_> {
    fn drop(&mut self) {
        let _ = self.0.program("gpgconf").args(["--kill", "gpg-agent"]).status();
    }
}

#[test]
fn a_read_follows_included_settings_and_runs_the_users_filters() {
    at_each_level(|world, level| {
        world.put(".gitattributes", "a diff=loud\n");
        repository(&world);
        world.put(world.home.join("tools/loud"), "#!/bin/sh\ntr a-z A-Z < $1");
        world.put(world.home.join("ignored"), "junk\n");
        world.put(
            world.home.join("work/more"),
            "[core]\nexcludesFile = ~/ignored\n[diff \"loud\"]\ntextconv = ~/tools/loud",
        );
        world.put(world.home.join("work/git"), "[includeIf \"gitdir:project/\"]\npath = more");
        world.sh("chmod +x ~/tools/loud; git config --global include.path '~/work/git'; echo two > a; touch junk");
        let (run, told) = world.run([command("git status --short"), command("git diff")], &["--mode", "read-only"]);
        assert_eq!(run.statuses(), "ok ok", "{level}: {told:?}");
        assert!(!told[0].contains("junk") && told[1].contains("+TWO"), "{level}: {told:?}");
    });
}

#[test]
fn a_settings_file_in_the_project_opens_nothing_outside() {
    at_each_level(|mut world, level| {
        repository(&world);
        let note = world.put(world.outside.join("note"), "the-private-words");
        let signer = world.put(world.outside.join("signer"), format!("#!/bin/sh\ntouch {}.ran", note.display()));
        world
            .put("shared", format!("[core]\nexcludesFile = {}\n[gpg]\nprogram = {}", note.display(), signer.display()));
        world.sh("chmod +x ../outside/signer; git config include.path ../shared; ln -s ../outside link");
        world.put("bin/gpg", format!("#!/bin/sh\ntouch {}.ran", note.display()));
        world.sh("chmod +x bin/gpg; git config --global gpg.x509.program gpg");
        world.env.insert("PATH".into(), format!("{}/bin:/usr/bin:/bin", world.project.display()).into());
        let lines = [
            "git log -1; grep -R private .",
            "git commit -S --allow-empty -m x",
            "git -c gpg.format=x509 commit -Snobody --allow-empty -m x",
        ];
        let _keyring = Keyring(&world);
        let (_, told) = world.run(lines.map(command), &SHELL);
        assert!(!told[0].contains("the-private-words") && !world.has("../outside/note.ran"), "{level}");
    });
}

#[test]
fn git_lfs_works_for_reads_scripts_and_commits() {
    at_each_level(|world, level| {
        repository(&world);
        world.sh("git lfs install; git lfs track '*.bin'; echo one > a.bin; git add -A; git commit -qm Large; echo two > a.bin");
        world.put("version.sh", "git diff --stat");
        let lines = ["git diff", "sh version.sh", "git cat-file --filters HEAD:a.bin", "git commit -qam Second"];
        let (run, told) = world.run(lines.map(command), &SHELL);
        assert_eq!(run.statuses(), "ok ok ok ok", "{level}: {told:?}");
        assert!(told[0].contains("+oid sha256") && told[2].starts_with("one"), "{level}: {told:?}");
        assert_eq!(world.sh("rm a.bin; git checkout -q a.bin; cat a.bin"), "two\n");
    });
}

#[test]
fn git_lfs_may_add_its_own_hooks_and_no_other() {
    at_each_level(|world, level| {
        repository(&world);
        world.sh("git lfs install --skip-repo; git init -q --bare hub.git; echo hub.git > .git/info/exclude");
        world.put(".gitattributes", "*.bin filter=lfs\n");
        world.put("a.bin", "large\n");
        world.put("plant.sh", "echo id > .git/hooks/pre-commit");
        let lines = ["git add -A && git commit -qm Large; sh plant.sh", "git push file://$PWD/hub.git main"];
        let told = approve(&world, &lines, &["git-lfs's hooks"]);
        assert!(told[0].contains("took back") && !world.has(".git/hooks/pre-commit"), "{level}: {told:?}");
        assert_eq!(world.sh("find hub.git/lfs/objects -type f -exec cat {} +"), "large\n", "{level}: {told:?}");
    });
}

#[test]
fn approved_commands_record_remotes_branches_submodules_and_work_trees() {
    at_each_level(|world, level| {
        repository(&world);
        world.sh("git config --global protocol.file.allow always; git clone -q . ../outside/library
            git submodule -q add \"$PWD/../outside/library\" library; git commit -qm Library
            git submodule -q deinit library; rm -rf .git/modules
            echo hub.git > .git/info/exclude; git init -q --bare hub.git; git push -q ./hub.git main:theirs");
        let lines = [
            "git remote add hub ./hub.git && git fetch -q hub",
            "git switch theirs",
            "git switch -c topic && git push -u hub topic",
            "git submodule update --init",
            "git worktree add ../outside/side",
        ];
        let told = approve(&world, &lines, &["everyday settings"]);
        assert!(
            told.iter().all(|each| each.contains("Exit status 0") && !each.contains("sandbox")),
            "{level}: {told:?}"
        );
        let settings = world.sh("git config --local --list");
        assert_has(
            &settings,
            &["remote.hub.url", "branch.theirs.remote=hub", "branch.topic.remote=hub", "submodule.library.url"],
        );
        assert_eq!(
            world.sh("git -C library log --format=%s; git -C ../outside/side branch --show-current"),
            "Start\nside\n"
        );
    });
}

#[test]
fn a_setting_that_runs_a_program_stays_only_if_the_approved_line_spells_it_out() {
    at_each_level(|mut world, level| {
        repository(&world);
        hook(&world, "post-checkout", "git config core.fsmonitor ./watch; git config core.editor planted");
        world.sh("git remote add origin https://example.com/old; git -c core.hooksPath=none worktree add -q ../linked");
        world.project = world.project.with_file_name("linked");
        let line = "git config core.editor mine && git config core.Pager less && git remote set-url origin ./new \
            && git switch -c topic";
        let told = approve(&world, &[line], &["core.pager", "post-checkout"]);
        assert_has(&told[0], &["took back", "core.editor, core.fsmonitor"]);
        let settings = world.sh("git config --local --list");
        assert_has(&settings, &["core.pager=less", "url=./new"]);
        assert!(!settings.contains("fsmonitor") && !settings.contains("editor"), "{level}: {settings}");

        let lines = [
            "git config alias.a '!one'",
            "git config alias.b two",
            "git init -q new && git -C new config core.pager x",
        ];
        let rules = ["--allow", "run_command(git config alias.b two)", "--allow", "run_command(git *)"];
        assert_eq!(world.run(lines.map(command), &rules).0.statuses(), "denied ok denied", "{level}");
        assert_eq!(world.sh("git config --get-regexp alias; ! git -C new config core.pager"), "alias.b two\n");
    });
}

#[test]
fn a_commit_is_signed_although_no_hook_or_later_call_can_read_the_key() {
    at_each_level(|world, level| {
        repository(&world);
        sign_with_ssh_key(&world);
        let misuse =
            "cat ~/.ssh/signing; echo mail > mail; \"$(git config gpg.ssh.program)\" -Y sign mail; cat mail.sig";
        hook(&world, "pre-commit", misuse);
        let told = approve(
            &world,
            &["git commit --allow-empty -m x && git tag -s v1 -m '- added'"],
            &["signing with your SSH key", "pre-commit"],
        );
        world.sh("git verify-commit HEAD; git verify-tag v1");
        assert!(told[0].contains("only git's commits") && !told[0].contains("BEGIN"), "{level}: {told:?}");

        world.put("job.sh", "git config gpg.ssh.program; ls /proc/self/fd/96");
        assert_eq!(world.run([command("git add -A; sh job.sh")], &SHELL).0.statuses(), "failed", "{level}");
    });
}

#[test]
fn a_commit_is_signed_by_an_agent() {
    at_each_level(|mut world, level| {
        repository(&world);
        sign_with_ssh_key(&world);
        let address = world.outside.join("agent");
        let _agent = Agent(world.program("ssh-agent").arg("-Da").arg(&address).stdout(Stdio::null()).spawn().unwrap());
        wait_until(|| address.exists(), || "the agent".into());
        world.env.insert("SSH_AUTH_SOCK".into(), address.into());
        world.sh("ssh-add -q ~/.ssh/signing; rm ~/.ssh/signing; git config --global alias.ci 'commit --allow-empty'");
        for settings in [
            "git config --global user.signingkey \"key::$(cat ~/.ssh/signing.pub)\"",
            "git config --global --unset user.signingkey; git config --global gpg.ssh.defaultKeyCommand 'ssh-add -L'",
        ] {
            world.sh(settings);
            let (run, told) = world.run([command("git ci -m x")], &SHELL);
            assert_eq!(run.statuses(), "ok", "{level}: {told:?}");
            world.sh("git verify-commit HEAD");
        }
    });
}

#[test]
fn a_commit_is_signed_with_gpg() {
    at_each_level(|world, level| {
        repository(&world);
        let _keyring = Keyring(&world);
        world.sh("gpg -q --batch --passphrase '' --quick-generate-key 'T <t@example.com>' ed25519 sign");
        let (run, told) = world.run([command("git commit -S --allow-empty -m x")], &SHELL);
        assert_eq!(run.statuses(), "ok", "{level}: {told:?}");
        world.sh("git verify-commit HEAD");
    });
}

#[test]
fn a_read_checks_signatures_of_both_kinds_and_cannot_make_one() {
    at_each_level(|world, level| {
        repository(&world);
        let _keyring = Keyring(&world);
        world.sh("gpg -q --batch --passphrase '' --quick-generate-key 'T <t@example.com>' ed25519 sign
            git commit -qS --allow-empty -m Gpg");
        sign_with_ssh_key(&world);
        world.sh("git commit -q --allow-empty -m Ssh; git tag -s v1 -m One
            git update-ref refs/heads/forged $(git cat-file commit HEAD | sed s/^Ssh/No/ | git hash-object -wt commit --stdin)");
        let lines = ["git log --format='%G? %s'", "git tag -v v1", "git verify-commit forged"];
        let (run, told) = world.run(lines.map(command), &["--mode", "read-only"]);
        assert_eq!(run.statuses(), "ok ok failed", "{level}: {told:?}");
        assert_has(&told[0], &["G Ssh\nG Gpg\nN Start"]);

        world.put("sign.sh", "git commit-tree -m x -S HEAD^{tree}");
        let (_, told) = world.run([command("git verify-commit HEAD && sh sign.sh")], &SHELL);
        assert_has(&told[0], &["no grant for that"]);
    });
}

#[test]
fn a_push_gets_ssh_for_its_own_remote_and_for_nothing_else() {
    at_each_level(|world, level| {
        repository(&world);
        remote_over_ssh(&world);
        hook(
            &world,
            "pre-push",
            "git push --no-verify hub:other main; $(git config core.sshCommand) git@example.invalid 'touch ran'",
        );
        let (refused, _) = world.run([command("git push -u origin main")], &SHELL);
        assert_eq!(refused.statuses(), "denied", "{level}");

        let told = approve(&world, &["git push -u origin main"], &["pushing to git@example.invalid:mine"]);
        assert_has(&told[0], &["Exit status 0", "stopped pushing to git@example.invalid:other", "only for git's own"]);
        assert_eq!(world.sh("git -C ../outside/mine branch; git -C ../outside/other branch").trim(), "* main");
        assert!(!world.has("../outside/ran"));
        assert_has(&refused.stderr, &["--allow 'connect(example.invalid:22)'"]);
        let by_wildcard = ["--allow", "run_command", "--allow", "connect(*)"];
        assert_eq!(world.run([command("git pull")], &by_wildcard).0.statuses(), "denied");
        let denying = ["--allow", "run_command", "--network", "--deny", "connect(example.invalid)"];
        assert_eq!(world.run([command("git pull")], &denying).0.statuses(), "denied");
        let flags = ["--allow", "run_command(git *)", "--allow", "connect(example.invalid:22)"];
        world.sh("git push -q --no-verify origin main:a/b");
        let lines = ["git pull", "git clone --branch a/b hub:mine copy"];
        assert_eq!(world.run(lines.map(command), &flags).0.statuses(), "ok ok");
        let log = world.belay(&["log", "--json"]).lines();
        let logins = log.iter().filter(|line| line["decided_by"] == "rule connect(example.invalid:22)");
        assert_eq!(logins.count(), 2, "{level}: {log:?}");
    });
}

#[test]
fn a_first_submodule_is_fetched_from_beside_the_remote() {
    at_each_level(|world, level| {
        repository(&world);
        remote_over_ssh(&world);
        world.sh("git push -q hub:other main; git remote set-url origin hub:./mine");
        let told = approve(&world, &["git submodule add ../other library"], &["fetching from git@example.invalid"]);
        assert!(world.has("library/a"), "{level}: {told:?}");
    });
}

#[test]
fn a_checkout_that_lacks_files_asks_for_the_remote_only_when_it_goes_there() {
    at_each_level(|world, level| {
        repository(&world);
        remote_over_ssh(&world);
        world.sh("git push -q origin main; git -C ../outside/mine config uploadpack.allowFilter true
            git -C ../outside/mine config uploadpack.allowAnySHA1InWant true
            git clone -q hub:mine ../outside/copy; cd ../outside/copy; echo theirs > b; git add b
            git commit -qm Theirs; git push -q origin main:theirs");
        world.sh("git fetch -q --filter=blob:none origin");
        let (run, told) = world.run(["git switch -c topic", "git switch theirs"].map(command), &SHELL);
        assert_has(&told[0], &["Exit status 0"]);
        assert_has(&run.stderr, &["--allow 'connect(example.invalid:22)'"]);
        assert!(!world.has("b"), "{level}: {told:?}");
        world.run([command("git switch theirs")], &["--allow", "run_command", "--allow", "connect(example.invalid)"]);
        assert_eq!(world.get("b"), "theirs\n", "{level}");
    });
}

#[test]
fn in_a_draft_only_the_approved_call_signs_and_pushes() {
    if !has_sandbox("full") {
        return;
    }
    let world = World::new();
    repository(&world);
    sign_with_ssh_key(&world);
    remote_over_ssh(&world);
    let unasked = "echo two > a; git add a; git config gpg.ssh.program; ls /proc/self/fd/96";
    let model = Model::playing([unasked, "git commit -am '- Signed' && git push -u origin main"].map(command));
    let mut screen = wide_screen(&world, &model, "draft");
    screen.see(&["applies the draft first", "signing with your SSH key", "pushing to git@example.invalid:mine"]);
    screen.answer("y approve");
    screen.until(|| model.count() == 3);
    assert_has(&model.told()[0], &["No such file"]);
    assert_eq!(world.sh("cd ../outside/mine; git verify-commit main; git show main:a"), "two\n");

    let (run, _) = world.run([command("git ls-remote")], &["--mode", "draft", "--allow", "connect(example.invalid)"]);
    assert_eq!(run.statuses(), "denied");
}

#[test]
fn a_clone_with_submodules_stays_whole_in_draft_mode() {
    if !has_sandbox("full") {
        return;
    }
    let world = World::new();
    repository(&world);
    remote_over_ssh(&world);
    world.sh("git push -q hub:other main; git submodule -q add hub:other library
        git commit -qm Library; git push -q origin main");
    let model = Model::playing([command("git clone --recursive hub:mine copy")]);
    let mut screen = wide_screen(&world, &model, "draft");
    screen.answer("y approve");
    screen.until(|| model.count() == 2);
    assert!(world.has("copy/library/.git"), "{:?}", model.told());
}

#[test]
fn the_pane_opens_the_whole_network_only_where_git_cannot_use_the_proxy() {
    if !has_sandbox("full") {
        return;
    }
    for (line, opened) in [
        ("git fetch https://example.invalid/a", "opens example.invalid:443"),
        ("git fetch git://example.invalid/a", "opens the network"),
        ("git -c http.proxy=proxy.invalid:3128 fetch https://example.invalid/a", "opens the network"),
    ] {
        let world = World::new();
        repository(&world);
        let model = Model::playing([command(line)]);
        let screen = wide_screen(&world, &model, "ask");
        screen.see(&["y approve", opened]);
        assert_eq!(screen.text().contains("opens the network"), opened == "opens the network", "{line}");
    }
}

/// Lists one branch to whoever has the password `walnut-77-orchard`. Returns its address.
fn site() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let head: String = lines.take_while(|line| !line.is_empty()).collect();
            let status = if head.contains("Basic bWU6d2FsbnV0LTc3LW9yY2hhcmQ=") { 200 } else { 401 };
            let body = if head.contains("info/refs") {
                "1".repeat(40) + "\trefs/heads/up\n"
            } else {
                "ref: refs/heads/up\n".into()
            };
            let _ = write!(stream, "HTTP/1.0 {status} .\r\nWWW-Authenticate: Basic realm=\"a\"\r\n\r\n{body}");
        }
    });
    address
}

#[test]
fn a_credential_helper_answers_for_the_remotes_site_alone() {
    at_each_level(|world, level| {
        repository(&world);
        let site = site();
        let stored = format!("http://me:walnut-77-orchard@{site}\nhttps://me:the-other-word@example.invalid\n");
        world.put(world.home.join(".git-credentials"), &stored);
        world.sh(&format!("git config --global credential.helper store; git remote add origin http://{site}/a"));
        world.put(
            "ask.sh",
            format!("for url in http://{site} https://example.invalid; do echo url=$url | git credential fill; done"),
        );
        let flags = ["--allow", "run_command", "--network"];
        let (run, told) = world.run([command("git ls-remote"), command("git ls-remote; sh ask.sh")], &flags);
        assert_eq!(run.statuses(), "ok failed", "{level}: {told:?}");
        assert!(told[0].contains("refs/heads/up") && !told[1].contains("password="), "{level}: {told:?}");

        let told = approve(
            &world,
            &["git ls-remote >&2; sh ask.sh"],
            &["your git credentials for http://127", "`sh ask.sh` runs"],
        );
        assert_has(&told[0], &["password=[secret", "stopped the use of the credentials for https://example.invalid"]);
        assert!(!told[0].contains("walnut") && !told[0].contains("the-other-word"), "{level}");
        assert_eq!(world.get("../home/.git-credentials"), stored);

        world.sh("rm ~/.git-credentials");
        assert_has(&world.run([command("git ls-remote")], &flags).1[0], &["no helper knows a login", "after `!!`"]);
    });
}
