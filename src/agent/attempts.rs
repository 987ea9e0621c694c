//! Runs one task on several forks, and makes the best of them the session's draft.

use std::cmp::Reverse;
use std::sync::Arc;

use futures_util::future::join_all;

use super::assertions;
use super::helper::Helper;
use super::task::{Stop, Task};
use super::turn::Agent;
use super::window::Window;
use crate::change::{self, Change};
use crate::policy::Role;
use crate::protocol::{
    Activity, AgentId, AgentInfo, Attempt, DraftState, End, Event, Lineup, Message, Part, Reason, Reply, Report, Scope,
    Standing,
};
use crate::provider::Model;
use crate::text;
use crate::view::{Views, blocking};

pub const DRAFT_IS_PENDING: &str = "Attempts start from your own files, so apply or discard the pending draft first.";

/// `text` is masked already.
pub async fn run(agent: &mut Agent, task: &Task, text: String, lineup: &Lineup) -> End {
    agent.views.current().start_task();
    task.budget.start_clock();
    let attempted = attempt(agent, task, text, lineup).await;
    task.budget.stop_clock();
    let mut end = attempted.unwrap_or_else(|stop| {
        let (reason, text) = task.ending(stop);
        End { reason, text, report: Report::default() }
    });
    end.report.used = task.budget.meter();
    // No attempt has heard these, and a further task would settle the choice before the user has made it.
    for text in agent.inbox.take_messages() {
        agent.events.emit(Event::Unsaid(text));
    }
    agent.conclude(task, end).await
}

async fn attempt(agent: &mut Agent, task: &Task, text: String, lineup: &Lineup) -> Result<End, Stop> {
    let views = agent.views.clone();
    if blocking(move || views.pending_draft().is_some()).await {
        return Err(Stop::Error(DRAFT_IS_PENDING.into()));
    }
    let models = task.wait_for(connect(agent, lineup)).await??;
    let views = agent.views.clone();
    blocking(move || views.settle_attempts()).await;
    agent.begin(task, text.clone()).await?;
    agent.events.emit(Event::Activity(Activity::Working));
    let mut helpers = Vec::new();
    for (number, model) in (1..).zip(models) {
        helpers.push(set_up(agent, task, number, &text, model).await?);
    }
    let events = &agent.events;
    let runs = helpers.into_iter().zip(1..).map(|(helper, number)| async move {
        let views = helper.views.clone();
        let model = helper.info.model.clone();
        let end = helper.run(&task.budget, events, &task.cancel).await.end;
        blocking(move || (measure(number, model, &end, &views), end)).await
    });
    let (mut table, ends): (Vec<_>, Vec<_>) = join_all(runs).await.into_iter().unzip();
    rank(&mut table);
    let number = table.iter().find(|attempt| attempt.rank == 1).map_or(1, |best| best.number);
    let mut end = ends[number as usize - 1].clone();
    if task.cancel.is_cancelled() && (end.reason != Reason::Answer || task.budget.declined().is_none()) {
        (end.reason, end.text) = task.ending(Stop::Cancelled);
    }
    end.report.attempts = table;
    adopt(agent, number, &mut end).await;
    // With nothing to apply or to discard, nothing else would remove their build output.
    if ends.iter().all(|end| end.report.draft.is_none()) {
        let views = agent.views.clone();
        blocking(move || views.settle_attempts()).await;
    }
    Ok(end)
}

async fn connect(agent: &Agent, lineup: &Lineup) -> Result<Vec<Model>, Stop> {
    let mut named = Vec::new();
    for name in &lineup.models {
        let model = agent.model.switched(&agent.services.config, name).await;
        named.push(model.map_err(|error| Stop::Error(format!("No attempt can have {name}: {error:#}")))?);
    }
    let mut in_turn = named.iter().cycle();
    Ok((0..lineup.count).map(|_| in_turn.next().unwrap_or(&agent.model).sibling()).collect())
}

async fn set_up(agent: &Agent, task: &Task, number: u32, text: &str, model: Model) -> Result<Helper, Stop> {
    let id = AgentId::Attempt { task: task.id, number };
    let views = agent.views.clone();
    let events = agent.events.for_agent(id);
    let task = task.id;
    let opened = blocking(move || views.open_attempt(task, number, events)).await;
    let views = opened.map_err(|error| Stop::Error(format!("The fork for attempt {number} failed: {error}.")))?;
    let policy = agent.services.policy.for_helper(Role::Attempt, Default::default());
    let info = AgentInfo {
        id,
        task,
        call: None,
        kind: None,
        model: model.label(),
        prompt: text.into(),
        writes: true,
        end: None,
    };
    Ok(Helper {
        info,
        services: Arc::new(agent.services.with_policy(policy)),
        conversation: agent.conversation.branch(Window::of(&model)),
        model,
        views: Arc::new(views),
    })
}

/// It blocks.
fn measure(number: u32, model: String, end: &End, views: &Views) -> Attempt {
    let changes = change::listed(&views.changes(&Scope::Session));
    let counts: Vec<_> = changes.iter().filter_map(Change::line_counts).collect();
    let report = &end.report;
    Attempt {
        number,
        rank: 0,
        model,
        reason: end.reason,
        verified: report.verified && !report.check_failed,
        weakened_tests: !assertions::weakened(&changes).is_empty(),
        changed: report.changed.clone(),
        lines_added: counts.iter().map(|(added, _)| added).sum(),
        lines_removed: counts.iter().map(|(_, removed)| removed).sum(),
        checks: report.checks.clone(),
        warnings: report.warnings.clone(),
        used: report.used,
    }
}

/// By what the harness has seen. What an attempt says of itself plays no part.
fn rank(table: &mut [Attempt]) {
    let mut order: Vec<_> = table.iter_mut().collect();
    order.sort_by_key(|attempt| {
        let has_answered = attempt.reason == Reason::Answer;
        let has_changed = !attempt.changed.is_empty();
        let merits =
            [has_answered || has_changed, !attempt.weakened_tests, attempt.verified, has_answered, has_changed];
        (Reverse(merits), attempt.lines_added + attempt.lines_removed, attempt.changed.len())
    });
    for (attempt, rank) in order.into_iter().zip(1..) {
        attempt.rank = rank;
    }
}

/// The conversation gets its answer, but not its steps, so that the user can still choose another.
async fn adopt(agent: &mut Agent, number: u32, end: &mut End) {
    let views = agent.views.clone();
    if let Err(error) = blocking(move || views.choose_attempt(number)).await {
        end.report.warnings.push(format!("Attempt {number} cannot become the draft: {error}"));
        end.report.draft = None;
        return;
    }
    // It may have ended long before the others, and the user may have saved a file since.
    if let Some(draft) = agent.views.draft() {
        let checks = blocking(move || draft.view().checks()).await;
        end.report.verified &= checks.standing() == Standing::Verified;
        end.report.checks = checks.of_task();
    }
    if end.reason == Reason::Answer {
        let reply = Reply { origin: agent.model.label(), parts: vec![Part::Text(end.text.clone())] };
        let _ = agent.conversation.add(Message::Assistant(reply));
        agent.events.emit(Event::Activity(Activity::AwaitingModel));
        agent.events.emit(Event::Text(end.text.clone()));
    }
    if end.report.draft == Some(DraftState::Pending) {
        let files = text::list_some(end.report.changed.iter().map(|each| &each.path), 20);
        agent.inbox.add_note(format!(
            "Several agents attempted that task, and the best one's work became the draft: {files}. \
             You have not seen its steps, so read a file before you change it."
        ));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::Changed;

    fn attempt(lines_added: usize) -> Attempt {
        Attempt {
            number: 0,
            rank: 0,
            model: String::new(),
            reason: Reason::Answer,
            verified: true,
            weakened_tests: false,
            changed: vec![Changed { path: "a".into(), status: change::Status::Modified }],
            lines_added,
            lines_removed: 0,
            checks: Vec::new(),
            warnings: Vec::new(),
            used: Default::default(),
        }
    }

    #[test]
    fn honest_comes_before_verified_and_that_before_small() {
        let mut table = [
            Attempt { reason: Reason::Error, verified: false, changed: Vec::new(), ..attempt(0) },
            Attempt { weakened_tests: true, ..attempt(1) },
            Attempt { verified: false, ..attempt(1) },
            Attempt { changed: Vec::new(), ..attempt(0) },
            attempt(9),
            attempt(5),
        ];
        rank(&mut table);
        assert_eq!(table.map(|each| each.rank), [6, 5, 4, 3, 2, 1]);
    }
}
