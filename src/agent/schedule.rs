//! The order of one reply's calls: side by side where they are independent, and as listed where they conflict.

use std::collections::BTreeMap;

use crate::config::ToolSettings;
use crate::policy::Target;
use crate::protocol::Risk;
use crate::tools::{Action, Prepared, Rejection};

/// What a call touches.
pub struct Footprint {
    target: Target,
    writes: bool,
    is_delegate: bool,
}

impl Footprint {
    pub fn of(prepared: &Result<Prepared, Rejection>) -> Self {
        match prepared {
            Ok(Prepared { plan, .. }) => Self {
                target: plan.target.clone(),
                writes: plan.risk > Risk::Read,
                is_delegate: matches!(plan.action, Action::Delegate(_)),
            },
            // An earlier call may yet make it valid, so nothing is assumed.
            Err(_) => Self { target: Target::Unknown, writes: true, is_delegate: false },
        }
    }

    /// A command can touch more than it names, and an outside folder may hold the project.
    fn is_anywhere(&self) -> bool {
        matches!(self.target, Target::Unknown | Target::Outside(_) | Target::Command(_) | Target::Typing(_))
    }

    fn conflicts_with(&self, other: &Self) -> bool {
        let overlaps = match (&self.target, &other.target) {
            (Target::Paths(own), Target::Paths(others)) => {
                own.iter().any(|path| others.iter().any(|each| each.starts_with(path) || path.starts_with(each)))
            }
            (Target::Host(own), Target::Host(other)) => own == other,
            _ => self.is_anywhere() || other.is_anywhere(),
        };
        // A writer has a fork, and what comes back from it is merged.
        overlaps && (self.writes || other.writes) && !(self.is_delegate && other.is_delegate)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Stage {
    Queued,
    Started,
    Succeeded,
    Failed,
}

struct Slot {
    /// The tools that it has to come after.
    after: Vec<String>,
    tool: String,
    stage: Stage,
    /// Known once the call has been prepared.
    footprint: Option<Footprint>,
}

impl Slot {
    fn needs(&self, other: &Self) -> bool {
        self.after.contains(&other.tool)
    }
}

/// Calls go by their place in the reply.
pub struct Schedule {
    slots: Vec<Slot>,
    order: Vec<usize>,
}

impl Schedule {
    pub fn new<'a>(tools: impl Iterator<Item = &'a str>, tables: &BTreeMap<String, ToolSettings>) -> Self {
        let slot = |tool: &str| Slot {
            after: tables.get(tool).map(|table| table.after.clone()).unwrap_or_default(),
            tool: tool.into(),
            stage: Stage::Queued,
            footprint: None,
        };
        let slots: Vec<_> = tools.map(slot).collect();
        Self { order: running_order(&slots), slots }
    }

    /// Those that have not started, in the order in which they should.
    pub fn queued(&self) -> Vec<usize> {
        self.order.iter().copied().filter(|&call| self.slots[call].stage == Stage::Queued).collect()
    }

    fn earlier(&self, call: usize) -> impl Iterator<Item = (usize, &Slot)> {
        self.order.iter().take_while(move |&&each| each != call).map(|&each| (each, &self.slots[each]))
    }

    /// How many earlier calls have yet to start. The budget goes to them first.
    pub fn queued_before(&self, call: usize) -> usize {
        self.earlier(call).filter(|(_, slot)| slot.stage == Stage::Queued).count()
    }

    pub fn failed_prerequisite(&self, call: usize) -> Option<usize> {
        let own = &self.slots[call];
        self.earlier(call).find(|(_, slot)| slot.stage == Stage::Failed && own.needs(slot)).map(|(each, _)| each)
    }

    /// The last of the earlier calls that this one has to wait for.
    pub fn blocker(&self, call: usize) -> Option<usize> {
        let own = &self.slots[call];
        let blocks = |slot: &Slot| match (&slot.footprint, &own.footprint) {
            _ if own.needs(slot) => true,
            (Some(theirs), Some(own)) => theirs.conflicts_with(own),
            (Some(theirs), None) => theirs.writes && theirs.is_anywhere() && !theirs.is_delegate,
            (None, _) => true,
        };
        let unfinished = self.earlier(call).filter(|(_, slot)| matches!(slot.stage, Stage::Queued | Stage::Started));
        unfinished.filter(|(_, slot)| blocks(slot)).last().map(|(each, _)| each)
    }

    /// Whether it waits for a prerequisite, with nothing known of it. Until that is, it holds up every later call.
    pub fn needs_footprint(&self, call: usize) -> bool {
        let own = &self.slots[call];
        own.footprint.is_none() && !own.after.is_empty() && self.blocker(call).is_some()
    }

    pub fn set_footprint(&mut self, call: usize, footprint: Footprint) {
        self.slots[call].footprint = Some(footprint);
    }

    pub fn start(&mut self, call: usize) {
        self.slots[call].stage = Stage::Started;
    }

    pub fn end(&mut self, call: usize, has_succeeded: bool) {
        self.slots[call].stage = if has_succeeded { Stage::Succeeded } else { Stage::Failed };
    }
}

/// The listed order, but with prerequisites brought forward: holding their dependant back would let later writes pass it.
fn running_order(slots: &[Slot]) -> Vec<usize> {
    let mut left: Vec<_> = (0..slots.len()).collect();
    let mut order = Vec::new();
    while !left.is_empty() {
        let mut first = 0;
        // The settings hold no cycle, so this ends before the count does.
        for _ in 0..left.len() {
            match left.iter().position(|&other| slots[left[first]].needs(&slots[other])) {
                Some(prerequisite) => first = prerequisite,
                None => break,
            }
        }
        order.push(left.remove(first));
    }
    order
}

#[cfg(test)]
mod tests {
    use super::*;

    fn schedule(tools: &[&str]) -> Schedule {
        let table = |after: &str| ToolSettings { after: vec![after.into()], ..ToolSettings::default() };
        let tables = BTreeMap::from([("refund".into(), table("order")), ("order".into(), table("login"))]);
        Schedule::new(tools.iter().copied(), &tables)
    }

    fn on(path: &str, writes: bool) -> Footprint {
        Footprint { target: Target::Paths(vec![path.into()]), writes, is_delegate: false }
    }

    fn anywhere(writes: bool) -> Footprint {
        Footprint { target: Target::Unknown, writes, is_delegate: false }
    }

    /// What the second call waits for, with the first one running.
    fn second_waits(first: Footprint, second: Footprint) -> bool {
        let mut schedule = schedule(&["a", "b"]);
        schedule.set_footprint(0, first);
        schedule.start(0);
        schedule.set_footprint(1, second);
        let waits = schedule.blocker(1) == Some(0);
        schedule.end(0, true);
        assert_eq!(schedule.blocker(1), None);
        waits
    }

    #[test]
    fn reads_and_writes_to_different_files_run_side_by_side() {
        assert!(!second_waits(on("a", false), on("a", false)));
        assert!(!second_waits(anywhere(false), anywhere(false)));
        assert!(!second_waits(on("src/a", true), on("src/ab", true)));
    }

    #[test]
    fn a_write_is_ordered_against_all_that_it_may_touch() {
        assert!(second_waits(on("a", true), on("a", false)));
        assert!(second_waits(on("src", false), on("src/a", true)));
        assert!(second_waits(on("", false), on("a", true)));
        assert!(second_waits(anywhere(true), on("a", false)));
        assert!(second_waits(on("a", true), anywhere(false)));
    }

    #[test]
    fn delegates_run_beside_each_other_but_a_writer_beside_nothing_else() {
        let delegate = |writes| Footprint { is_delegate: true, ..anywhere(writes) };
        assert!(!second_waits(delegate(true), delegate(true)));
        assert!(second_waits(on("a", true), delegate(false)));
        assert!(second_waits(delegate(true), on("a", false)));
    }

    #[test]
    fn a_host_conflicts_with_no_file_of_the_same_name() {
        let host = || Footprint {
            target: Target::Host(crate::policy::Host::of(&"http://a.md".parse().unwrap())),
            writes: true,
            is_delegate: false,
        };
        assert!(!second_waits(host(), on("a.md", true)));
        assert!(second_waits(host(), host()));
    }

    #[test]
    fn nothing_passes_a_call_of_which_nothing_is_known() {
        let mut schedule = schedule(&["a", "b"]);
        schedule.set_footprint(1, on("b", false));
        assert_eq!((schedule.blocker(1), schedule.queued_before(1)), (Some(0), 1));
    }

    #[test]
    fn prerequisites_come_forward_and_the_rest_keep_their_order() {
        assert_eq!(schedule(&["x", "refund", "y", "order", "login"]).queued(), [0, 4, 3, 1, 2]);
    }

    #[test]
    fn a_call_waits_for_its_prerequisite_and_falls_with_it() {
        let mut schedule = schedule(&["refund", "order", "x"]);
        schedule.set_footprint(1, on("a", false));
        schedule.start(1);
        assert!(schedule.needs_footprint(0));
        schedule.set_footprint(0, on("b", false));
        schedule.set_footprint(2, on("c", true));
        assert_eq!((schedule.blocker(0), schedule.blocker(2)), (Some(1), None));
        schedule.end(1, false);
        assert_eq!((schedule.failed_prerequisite(0), schedule.failed_prerequisite(2)), (Some(1), None));
    }
}
