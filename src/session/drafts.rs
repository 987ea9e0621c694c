//! Offers the draft for review, and does with it what the user decides.

use std::io;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::agent::{self, Inbox};
use crate::config::Config;
use crate::protocol::{
    Diff, DraftNotice, DraftReview, Dropped, Event, Events, Notice, ReviewId, Reviewed, SandboxLevel, TaskId,
};
use crate::text;
use crate::view::{Draft, NotApplied, Review, Views, blocking};

pub const KEPT_NOTE: &str =
    "What you changed in the draft is not applied. You now work on the real files, which lack those changes.";

pub struct Drafts {
    views: Arc<Views>,
    inbox: Arc<Inbox>,
    events: Events,
    /// The `check` setting.
    own_check: Option<String>,
    offered: Mutex<Offered>,
}

#[derive(Default)]
struct Offered {
    id: ReviewId,
    review: Option<Review>,
}

/// Why there can be no draft, and the cure.
pub fn refusal(level: SandboxLevel, shortfall: Option<&str>, error: &io::Error) -> String {
    if level == SandboxLevel::Full {
        return format!("A draft cannot be opened here: {error}. `belay help drafts` says what one needs.");
    }
    let cause = match shortfall {
        Some(why) => format!("this machine does not allow it ({why}). `belay doctor` says how to get it"),
        None => "the settings lower it. Leave out --no-sandbox, --unconfined and the `sandbox` setting".into(),
    };
    format!("A draft needs the full sandbox, and the level is {}: {cause}; or use another --mode.", level.name())
}

impl Drafts {
    pub fn new(config: &Config, views: Arc<Views>, inbox: Arc<Inbox>, events: Events) -> Self {
        Self { views, inbox, events, own_check: config.settings.check.clone(), offered: Mutex::default() }
    }

    /// For when the mode is left: a kept draft is not offered again after each task.
    pub fn withdraw(&self) {
        self.offered.lock().review = None;
    }

    /// For after anything that may have changed the draft.
    pub async fn offer_if_drafting(self: &Arc<Self>) {
        if self.views.current_draft().is_some() || self.offered.lock().review.is_some() {
            self.offer().await;
        }
    }

    async fn offer(self: &Arc<Self>) {
        let drafts = self.clone();
        blocking(move || drafts.offer_now()).await;
    }

    fn offer_now(&self) {
        let review = self.views.pending_draft().as_ref().map(Draft::review);
        self.views.show_status();
        let mut offered = self.offered.lock();
        offered.id.0 += 1;
        let shown = review.as_ref().map(|review| DraftReview {
            id: offered.id,
            diffs: Diff::listed(&review.changes, self.events.redactor()),
            remarks: review.remarks.clone(),
            conflicts: review.conflicts.clone(),
            checks: self.check_lines(),
        });
        if review.is_some() || offered.review.is_some() {
            self.events.emit(Event::DraftReview(shown.map(Box::new)));
        }
        offered.review = review;
    }

    /// The user's own check stands for all. It blocks.
    fn check_lines(&self) -> Vec<String> {
        if let Some(line) = &self.own_check {
            return vec![line.clone()];
        }
        let view = self.views.current();
        let lines = view.checks().lines_to_repeat(view.workspace());
        match self.views.current_draft() {
            Some(draft) => draft.checks_to_repeat(lines),
            None => lines,
        }
    }

    fn review_for(&self, reviewed: &Reviewed) -> Result<Review, NotApplied> {
        let offered = self.offered.lock();
        offered.review.clone().filter(|_| offered.id == reviewed.id).ok_or(NotApplied::ChangedSinceReview)
    }

    async fn is_pending(&self) -> bool {
        let views = self.views.clone();
        let is_pending = blocking(move || views.pending_draft().is_some()).await;
        if !is_pending {
            self.events.notify(Notice::Draft(DraftNotice::NonePending));
        }
        is_pending
    }

    pub async fn review(self: &Arc<Self>) {
        if self.is_pending().await {
            self.offer().await;
        }
    }

    pub async fn apply(self: &Arc<Self>, task: TaskId, reviewed: Option<Reviewed>) {
        match reviewed.as_ref().map(|reviewed| self.review_for(reviewed)).transpose() {
            Err(error) => self.events.notify(error.notice()),
            Ok(review) if self.is_pending().await => {
                let dropped = reviewed.map(|reviewed| reviewed.dropped).unwrap_or_default();
                self.tell_of_dropped(&dropped);
                if self.views.apply(task, review, dropped).await.is_ok() {
                    self.inbox.add_note("The user applied the draft to their files.");
                }
            }
            Ok(_) => {}
        }
        self.show().await;
    }

    pub async fn discard(self: &Arc<Self>) {
        self.keep_attempt().await;
        if self.is_pending().await && self.views.discard().await {
            self.inbox.add_note("The user discarded the draft. All that you changed in it is gone.");
        }
        self.show().await;
    }

    pub async fn choose_attempt(self: &Arc<Self>, number: u32) {
        let views = self.views.clone();
        match blocking(move || views.choose_attempt(number)).await {
            Ok(()) => self.inbox.note_chosen_attempt(number),
            Err(error) => self.events.notify(Notice::Failed(format!("Attempt {number} cannot be chosen: {error}."))),
        }
        self.show().await;
    }

    /// Removes the attempts that are not the draft.
    pub async fn keep_attempt(&self) {
        if self.views.has_attempts() {
            let views = self.views.clone();
            blocking(move || views.settle_attempts()).await;
        }
    }

    /// Takes out of the draft what was dropped. Returns the draft, unless that failed.
    async fn drop_parts(self: &Arc<Self>, reviewed: Reviewed) -> Option<Draft> {
        let draft = self.views.current_draft();
        let Some(draft) = draft else {
            self.events.notify(Notice::Draft(DraftNotice::Kept));
            return None;
        };
        self.tell_of_dropped(&reviewed.dropped);
        let review = self.review_for(&reviewed);
        match blocking(move || draft.drop_parts(&review?, &reviewed.dropped).map(|()| draft)).await {
            Ok(draft) => return Some(draft),
            Err(error) => self.events.notify(error.notice()),
        }
        self.show().await;
        None
    }

    /// Returns the command lines to run, if there are any.
    pub async fn checks_to_repeat(self: &Arc<Self>, reviewed: Reviewed) -> Option<Vec<String>> {
        self.drop_parts(reviewed).await?;
        let drafts = self.clone();
        let lines = blocking(move || drafts.check_lines()).await;
        if !lines.is_empty() {
            return Some(lines);
        }
        self.events.notify(Notice::Draft(DraftNotice::NothingToCheck));
        self.show().await;
        None
    }

    /// Returns the task for the model, if there is a conflict.
    pub async fn hand_over_conflicts(self: &Arc<Self>, reviewed: Reviewed) -> Option<String> {
        let draft = self.drop_parts(reviewed).await?;
        match blocking(move || draft.take_in_conflicts()).await {
            Ok(told) if !told.is_empty() => {
                return Some(format!(
                    "While you worked, I changed some of the same files. Resolve this in the draft, keeping the \
                     intent of both, and run the checks again:\n- {}",
                    told.join("\n- ")
                ));
            }
            Ok(_) => {}
            Err(error) => self.events.notify(Notice::Failed(format!("The conflict cannot be handed over: {error}."))),
        }
        self.show().await;
        None
    }

    fn tell_of_dropped(&self, dropped: &[Dropped]) {
        let mut names: Vec<_> = dropped.iter().map(|each| each.path.display().to_string()).collect();
        names.dedup();
        if !names.is_empty() {
            let names = text::list_some(names, 20);
            self.inbox.add_note(format!("The user dropped some or all of your changes to {names}; read them again."));
        }
    }

    async fn show(self: &Arc<Self>) {
        agent::show_changes(&self.views, self.inbox.shown_scope(), &self.events).await;
        self.offer_if_drafting().await;
    }
}
