//! Draws one frame.

use std::time::Instant;

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};

use super::app::App;
use super::approval::Subject;
use super::keymap::Action;
use super::layout::{self, Focus, Needs};
use super::paint::{self, Pane, Spans, span};
use super::review::Purpose;
use super::{status, theme};
use crate::protocol::Scope;
use crate::text;

/// A pane's borders and margins.
const FRAME_WIDTH: u16 = 4;
/// Below this a question cannot be read, so it cannot be answered.
const SMALLEST: (u16, u16) = (30, 7);

pub fn draw(app: &mut App, frame: &mut Frame, now: Instant) {
    let area = frame.area();
    let inner_width = layout::calls_width(area, app.split).saturating_sub(FRAME_WIDTH);
    let calls = match app.subject() {
        Some(_) => app.calls.details_height(inner_width) + footer_height(app, inner_width) + 2,
        None => app.calls.len().min(1) as u16,
    };
    let (is_asking, has_diff, form) = (app.subject().is_some(), !app.changes.is_empty(), app.form);
    let proposal = app.has_proposal().then(|| {
        let rows = if layout::is_wide(area) { None } else { app.viewer().short_height(inner_width, form) };
        rows.map_or(u16::MAX, |rows| rows + 2)
    });
    let needs = Needs {
        focus: app.focus,
        zoomed: app.zoomed,
        is_asking,
        calls,
        has_diff,
        proposal,
        split: app.split,
        calls_bias: app.calls_bias,
    };
    app.areas = layout::arrange(area, &needs);

    let is_readable = area.width >= SMALLEST.0 && area.height >= SMALLEST.1 && app.overlay.is_none();
    if let Some(letter) = app.guard.show(app.subject().filter(|_| is_readable), now) {
        app.type_text(&letter.to_string(), now);
    }
    draw_conversation(app, frame);
    draw_calls(app, frame, now);
    draw_diff(app, frame, now);
    paint::draw_rows(frame.buffer_mut(), app.areas.status, [&status::row(app, area.width.into(), now)]);
    if let Some(overlay) = &mut app.overlay {
        overlay.draw(frame.buffer_mut(), area);
    }
}

fn hints(app: &App, shown: bool, actions: &[Action], area: Rect) -> Spans {
    if shown { app.keymap.hints(actions, area.width.saturating_sub(FRAME_WIDTH + 1).into()) } else { Vec::new() }
}

fn draw_conversation(app: &mut App, frame: &mut Frame) {
    use Action::*;
    let area = app.areas.conversation;
    let focused = matches!(app.focus, Focus::Composer | Focus::Conversation);
    let actions: &[_] = match app.focus {
        Focus::Composer if app.is_busy() => &[Stop, Send, NextPane],
        Focus::Composer => &[Send, NewLine, NextPane, SearchHistory, EditDraft],
        _ if app.conversation.is_searching() => &[FindOlder, FindNewer, Find, Copy, CopyInner],
        _ => &[PreviousMessage, NextMessage, Copy, CopyInner, Find, FindOlder, Unfold, ZoomPane],
    };
    let pane = Pane {
        name: "Conversation",
        detail: app.session.model.clone(),
        focused,
        hints: hints(app, focused, actions, area),
    };
    let inner = pane.draw(frame.buffer_mut(), area);
    let composer_height = app.composer.editor.height(inner.width).min((inner.height / 2).max(1));
    let [history, rule, composer] =
        Layout::vertical([Constraint::Fill(1), Constraint::Length(1), Constraint::Length(composer_height)])
            .areas(inner);
    if app.conversation.is_empty() {
        let words = format!(
            "{}\n\nDescribe a task. You see each change before it is made, and can take it back afterwards.",
            app.session.root.display()
        );
        paint::draw_rows(
            frame.buffer_mut(),
            history,
            &paint::hang("".into(), &words, theme::DIM, history.width.into()),
        );
    }
    app.conversation.draw(frame.buffer_mut(), history);
    if app.focus == Focus::Composer {
        draw_offers(app, frame, history);
    }
    let remark = match &app.queued[..] {
        _ if app.finder.is_some() => "search: Enter finds, Esc goes back ".into(),
        _ if app.remark.is_some() => app.remark.clone().unwrap_or_default() + " ",
        _ if app.conversation.is_scrolled() => "↓ more below ".into(),
        [] => String::new(),
        [.., newest] if app.subject().is_some() => {
            format!("sent once you answer: {} ", text::clip(newest, 60).replace('\n', " "))
        }
        [.., newest] => format!("sent next (↑ edits): {} ", text::clip(newest, 60).replace('\n', " ")),
    };
    let row = vec![span(remark, theme::WARNING), span("─".repeat(rule.width.into()), theme::DIM)];
    paint::draw_rows(frame.buffer_mut(), rule, [&paint::clip(&row, usize::MAX)]);
    let placeholder =
        if app.is_busy() { "Add to the task, or correct it" } else { "A task; / commands, @ files, ! shell" };
    app.areas.composer = composer;
    match &mut app.finder {
        Some(finder) => finder.draw(frame, composer, true, "Text to find"),
        None => app.composer.editor.draw(
            frame,
            composer,
            app.focus == Focus::Composer && app.overlay.is_none(),
            placeholder,
        ),
    }
}

/// The completions, over the end of the conversation.
fn draw_offers(app: &App, frame: &mut Frame, area: Rect) {
    let (offers, chosen, width) = (&app.composer.offers, app.composer.chosen, usize::from(area.width));
    let height = offers.len().min(10).min(area.height.into());
    let row = |(at, (word, help)): (usize, &(String, String))| {
        let word = span(word, if at == chosen { theme::KEY.patch(theme::SELECTED) } else { theme::ACCENT });
        let gap = " ".repeat(10usize.saturating_sub(word.width()) + 1);
        paint::clip(&[word, span(format!("{gap}{help}"), theme::DIM)], width)
    };
    let rows: Vec<_> =
        offers.iter().enumerate().skip((chosen + 1).saturating_sub(height)).take(height).map(row).collect();
    let place = Rect { y: area.bottom() - height as u16, height: height as u16, ..area };
    frame.render_widget(ratatui::widgets::Clear, place);
    paint::draw_rows(frame.buffer_mut(), place, &rows);
}

fn footer_height(app: &mut App, width: u16) -> u16 {
    let is_asking = app.subject().is_some();
    app.prompt().map_or(is_asking.into(), |prompt| 1 + prompt.editor.height(width).min(8))
}

/// The keys that answer the question, dimmed while they would not.
fn answer_keys(app: &App, subject: Subject, width: usize, now: Instant) -> Spans {
    use Action::*;
    let actions = if subject == Subject::Budget { vec![Continue, Stop] } else { app.answers() };
    let lead = if app.is_answering() { String::new() } else { format!("{}, then ", app.keymap.key(NextPane)) };
    let mut keys = app.keymap.hints(&actions, width.saturating_sub(lead.len()));
    if let together @ 2.. = app.calls.under_review().len() {
        for label in &mut keys {
            match &*label.content {
                " approve" => label.content = format!(" approve all {together}").into(),
                " all together" => label.content = " one at a time".into(),
                _ => {}
            }
        }
    }
    if !app.is_answering() || !app.guard.is_live(subject, now) {
        keys.iter_mut().for_each(|each| each.style = theme::DIM);
    }
    keys.insert(0, span(lead, theme::WARNING));
    keys
}

fn draw_calls(app: &mut App, frame: &mut Frame, now: Instant) {
    use Action::*;
    let (area, focused) = (app.areas.calls, app.focus == Focus::Calls);
    let detail = match (app.calls.asking().count(), app.calls.len()) {
        (0, 0) => String::new(),
        (0, calls) if app.calls.in_background > 0 => format!("{calls} · {} in the background", app.calls.in_background),
        (0, calls) if app.calls.running().count() > 1 => {
            format!("{calls} · {} running together", app.calls.running().count())
        }
        (0, calls) => calls.to_string(),
        _ if app.calls.under_review().len() > 1 => format!("{} under review together", app.calls.under_review().len()),
        (asking, _) => format!("{asking} waiting for you"),
    };
    let actions: &[_] = match app.calls.selected_call().is_some_and(|call| call.background.is_some()) {
        true => &[Down, Up, StopBackground, WholeOutput, DetailsDown, ZoomPane],
        false => &[Down, Up, DetailsDown, ShowDiff, Copy, WholeOutput, ZoomPane],
    };
    let hints = match app.calls.asking().next() {
        None => hints(app, focused && app.subject().is_none(), actions, area),
        Some(_) if app.subject().is_none() => {
            hints(app, focused, &[NextCall, PreviousCall, DetailsDown, WholeOutput], area)
        }
        Some(_) => hints(app, focused && app.calls.len() > 1, &[PreviousCall, DetailsDown, ZoomPane], area),
    };
    let inner = Pane { name: "Calls", detail, focused, hints }.draw(frame.buffer_mut(), area);
    let footer_height = footer_height(app, inner.width).min(inner.height.saturating_sub(1));
    let [body, footer] = Layout::vertical([Constraint::Fill(1), Constraint::Length(footer_height)]).areas(inner);
    let more = match focused {
        true => format!("{} scrolls, {} zooms", app.keymap.key(DetailsDown), app.keymap.key(ZoomPane)),
        false => format!("{} to read", app.keymap.key(NextPane)),
    };
    app.calls.draw(frame.buffer_mut(), body, &more, now);
    let width = usize::from(footer.width);
    let save = app.keymap.key(SaveRule).to_owned();
    if let Some(prompt) = app.prompt() {
        let [label, editor] = Layout::vertical([Constraint::Length(1), Constraint::Fill(1)]).areas(footer);
        let (words, placeholder) = match (&prompt.complaint, &prompt.purpose) {
            (Some(complaint), _) => (complaint.clone(), ""),
            (_, Purpose::Reason) => ("Deny: Enter sends, Esc goes back".into(), "A reason for the model, or none"),
            (_, Purpose::Argument(name)) => (format!("Edit {name}: Enter asks again, Esc goes back"), ""),
            (_, Purpose::Rule) => {
                (format!("Allow: Enter this session, {save} this project, Esc back"), "tool(pattern)")
            }
        };
        paint::draw_rows(frame.buffer_mut(), label, [&paint::clip(&[span(words, theme::WARNING)], width)]);
        prompt.editor.draw(frame, editor, true, placeholder);
    } else if let Some(subject) = app.subject() {
        paint::draw_rows(frame.buffer_mut(), footer, [&paint::clip(&answer_keys(app, subject, width, now), width)]);
    }
}

fn draw_diff(app: &mut App, frame: &mut Frame, now: Instant) {
    use Action::*;
    let (area, focused) = (app.areas.diff, app.focus == Focus::Diff);
    if area.is_empty() {
        return;
    }
    let scope = match &app.scope {
        _ if app.has_proposal()
            && app.calls.pending().is_some_and(|(_, question)| question.effects.involves_preview()) =>
        {
            "previewed".into()
        }
        _ if app.has_proposal() => "proposed".into(),
        Scope::Session => "session".into(),
        Scope::Task(task) | Scope::Since(task) => format!("task {task}"),
        Scope::Call(id) => format!("call {}", text::clip(id, 12)),
    };
    let hints = match app.subject().filter(|_| app.has_proposal()) {
        Some(subject) if app.areas.calls.is_empty() => {
            answer_keys(app, subject, area.width.saturating_sub(FRAME_WIDTH).into(), now)
        }
        Some(_) => hints(app, app.is_answering(), &[Down, NextHunk, NextFile, SideBySide, MoreContext, Right], area),
        None => hints(
            app,
            focused,
            &[
                NextHunk,
                NextFile,
                RevertHunk,
                RevertFile,
                UndoRevert,
                NextScope,
                SideBySide,
                MoreContext,
                OpenFile,
                Copy,
            ],
            area,
        ),
    };
    let (form, viewer) = (app.form, app.viewer());
    let inner =
        Pane { name: "Diff", detail: scope + &viewer.whereabouts(), focused, hints }.draw(frame.buffer_mut(), area);
    if viewer.is_empty() {
        paint::draw_rows(
            frame.buffer_mut(),
            inner,
            [&paint::clip(&[span("No changes.", theme::DIM)], inner.width.into())],
        );
    }
    viewer.draw(frame.buffer_mut(), inner, form);
}
