//! Runs one shell script through Belay, in any of the ways in which a command can come to run.

use std::sync::Arc;

use crate::support::terminal::Terminal;
use crate::support::*;

/// The script prints this last. It is in no message, so the model has it only if the script ran.
const MARKER: &str = "the-script-reached-its-end";
const LINE: &str = "sh job.sh";

#[derive(Clone, Copy, PartialEq)]
pub enum Way {
    Foreground,
    BackgroundThatEnds,
    /// It still runs when the task ends.
    BackgroundThatStays,
    /// The keys `p` and `y`.
    PreviewOnKey,
    /// `preview = "effects"`, and `y` if that asks.
    PreviewOfEffects,
    RunTests,
    DeclaredTool,
    /// `!` in the composer.
    UsersCommand,
    /// `--check`.
    Check,
    AfterEdit,
}

impl Way {
    pub fn is_background(self) -> bool {
        matches!(self, Self::BackgroundThatEnds | Self::BackgroundThatStays)
    }

    pub fn is_a_check(self) -> bool {
        matches!(self, Self::RunTests | Self::Check)
    }

    fn setting(self) -> &'static str {
        match self {
            Self::PreviewOfEffects => "preview = 'effects'",
            Self::RunTests => "test_command = 'sh job.sh'",
            Self::DeclaredTool => "tools.job = { description = 'd', risk = 'write', command = ['sh', 'job.sh'] }",
            Self::Check => "check = 'sh check.sh'",
            Self::AfterEdit => "after_edit = { '*.edited' = 'sh job.sh' }",
            _ => "",
        }
    }
}

#[derive(Default)]
pub struct Job<'a> {
    pub script: &'a str,
    pub flags: &'a [&'a str],
    /// The model runs `sh test.sh` first, and that passes.
    pub after_a_pass: bool,
    /// What the model does once the script has run. None of it may ask.
    pub then: Vec<Reply>,
}

pub enum Ending {
    Headless(Run),
    /// What it showed when the task was over.
    Screen(String),
}

pub struct Finished {
    /// Every request that the model got.
    pub sent: String,
    pub ending: Ending,
}

/// A project, with the way and the sandbox level at which its job will run.
pub struct Trial {
    pub world: World,
    pub way: Way,
    level: &'static str,
}

impl Trial {
    /// `None` where the machine lacks the level.
    pub fn new(way: Way, level: &'static str) -> Option<Self> {
        if !has_sandbox(level) {
            return None;
        }
        let world = World::new();
        world.configure(format!("sandbox = '{level}'\n{}", way.setting()));
        world.put("test.sh", "true");
        // Only a failing check's output goes to the model, so this one fails once.
        world.put("check.sh", "[ -e $TMPDIR/checked ] && exit 0; touch $TMPDIR/checked; sh job.sh; exit 1");
        Some(Self { world, way, level })
    }

    /// Runs the job, and proves that its script ran. Belay has exited when this returns.
    pub fn run(&self, job: Job) -> Finished {
        let finished = self.attempt(job);
        assert!(finished.sent.contains(MARKER), "the script did not run, or the model did not get its output");
        finished
    }

    pub fn attempt(&self, job: Job) -> Finished {
        self.world.put("job.sh", format!("{}\necho {MARKER}\n", job.script));
        let flags = [job.flags, &["--allow", "run_command(sh test.sh)"]].concat();
        let model = self.model(&job);
        let ending = match self.way {
            Way::PreviewOnKey | Way::PreviewOfEffects | Way::UsersCommand => self.on_screen(&model, &flags),
            _ => self.headless(&model, &flags),
        };
        println!("{:#?}", model.told());
        Finished { sent: model.everything(), ending }
    }

    fn model(&self, job: &Job) -> Model {
        let mut replies = Vec::new();
        if job.after_a_pass {
            replies.push(command("sh test.sh"));
        }
        let id = format!("call_{}", replies.len() + 1);
        let read_output = call("command_output", json!({ "id": id }));
        match self.way {
            Way::Foreground | Way::PreviewOnKey | Way::PreviewOfEffects => replies.push(command(LINE)),
            Way::BackgroundThatEnds => replies.extend([background(LINE), read_output]),
            Way::BackgroundThatStays => {
                let sleep = Arc::new(Sleep::new());
                replies.push(background(&format!("{LINE}; {sleep}")));
                // Under `--writable` it is refused, so there is nothing to wait for.
                if !job.flags.contains(&"--writable") {
                    replies.push(read_output.after(move || sleep.wait(true)));
                }
            }
            Way::RunTests => replies.push(call("run_tests", json!({}))),
            Way::DeclaredTool => replies.push(call("job", json!({}))),
            Way::UsersCommand | Way::Check => replies.push(say("Over to you.")),
            Way::AfterEdit => replies.push(write("src/a.edited", "")),
        }
        replies.extend(job.then.clone());
        if self.way == Way::BackgroundThatEnds { waiting_for_the_end(id, replies) } else { Model::playing(replies) }
    }

    fn headless(&self, model: &Model, flags: &[&str]) -> Ending {
        let run = self.world.run_with(model, &[flags, &SHELL].concat());
        assert_eq!(run.events("session")[0]["sandbox"], self.level);
        assert_eq!(run.end()["text"], "Finished.");
        Ending::Headless(run)
    }

    fn on_screen(&self, model: &Model, flags: &[&str]) -> Ending {
        let mut screen = self.world.screen(model, flags);
        match self.way {
            Way::PreviewOnKey => approve_a_preview(&mut screen),
            Way::PreviewOfEffects => {
                let asks = |text: &str| text.contains("previewed:") && text.contains("y approve");
                screen.until(|| asks(&screen.text()) || screen.text().contains("Finished."));
                if !screen.text().contains("Finished.") {
                    screen.answer("y approve");
                }
            }
            _ => {
                screen.see(&["Over to you.", "ready"]);
                run_as_the_user(&mut screen, LINE);
                screen.say("Go on.");
            }
        }
        screen.see(&["Finished.", "ready"]);
        let shown = screen.snapshot();
        screen.say("/quit");
        assert_eq!(screen.exit_code(), 0);
        Ending::Screen(shown)
    }
}

/// On a busy machine even a short background command outlasts its call, so this model asks until it is over.
fn waiting_for_the_end(id: String, replies: Vec<Reply>) -> Model {
    let mut replies = replies.into_iter();
    Model::answering(move |request| {
        let newest = request.body["messages"].as_array().unwrap().last().unwrap().to_string();
        if newest.contains("running in the background") || newest.contains("still running") {
            return call("command_output", json!({"id": id, "offset": 1, "wait_s": 60}));
        }
        replies.next().unwrap_or_else(|| say("Finished."))
    })
}

pub fn approve_a_preview(screen: &mut Terminal) {
    screen.answer("p preview");
    screen.see(&["previewed:"]);
    screen.answer("y approve");
}

pub fn run_as_the_user(screen: &mut Terminal, line: &str) {
    screen.say(&format!("!{line}"));
    screen.until(|| ["✓ shell", "✗ shell", "⊘ shell"].iter().any(|ended| screen.text().contains(ended)));
    screen.see(&["ready"]);
}
