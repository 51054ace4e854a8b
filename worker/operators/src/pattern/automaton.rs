//! A pattern as states and edges, and the moves that one event allows a run.
//!
//! Invariant: no two ways through the states take the same events, so no match is found twice. A state that
//! may be left without an event is therefore left at once or never: a run that lets an event pass there goes
//! on in a twin that has no such exit.
//!
//! Runs are stored with the numbers of their states, so a change to the numbering needs a new version in
//! every `state_schema`.

use weir_dataflow::Result;

use super::Condition::{Accepts, Until};
use super::{Condition, Contiguity, Pattern, Step};

/// The state of a complete match.
pub const DONE: usize = 0;

/// What some conditions must all say of an event.
type Guard = Vec<(Condition, bool)>;

#[derive(Clone, Debug)]
struct Edge {
    guard: Guard,
    action: Action,
}

#[derive(Clone, Copy, Debug)]
enum Action {
    /// Uses the event up.
    Move(Move),
    /// Offers the same event to another state.
    Exit(usize),
    /// Ends the run, whatever other edges allow.
    Stop,
}

/// One way in which a run goes on after an event.
#[derive(Clone, Copy, Debug)]
pub struct Move {
    /// The step that takes the event. Without one, it passes.
    pub step: Option<usize>,
    pub to: usize,
}

#[derive(Clone, Debug, Default)]
struct State {
    edges: Vec<Edge>,
    /// Exits lead from here to [`DONE`].
    may_end: bool,
    /// A run whose time ends here is a match.
    awaits_timeout: bool,
    /// All that may be asked to find the moves from here.
    conditions: Vec<Condition>,
}

#[derive(Debug)]
pub struct Automaton {
    pub(super) pattern: Pattern,
    pub(super) start: usize,
    /// Whether a run can let an event pass and go on. If not, its events are consecutive.
    pub(super) has_gaps: bool,
    states: Vec<State>,
}

/// Memory that [`Automaton::moves`] uses again.
#[derive(Default)]
pub struct Search {
    pub moves: Vec<Move>,
    open: Vec<usize>,
    answers: Vec<(Condition, bool)>,
}

impl Automaton {
    pub fn new(pattern: Pattern) -> Result<Self> {
        pattern.check()?;
        let done = State { may_end: true, ..State::default() };
        let mut it = Self { pattern: pattern.clone(), start: DONE, has_gaps: false, states: vec![done] };
        if pattern.open_end().is_some() {
            it.start = it.add(vec![pass(Vec::new(), it.states.len())]);
            it.states[it.start].awaits_timeout = true;
        }
        // Each step is put in front of those that follow it.
        for (index, step) in pattern.steps.iter().enumerate().rev() {
            if !step.negated {
                it.start = it.taking(index, step, it.start);
            } else if !step.forbids_any_later() {
                it.start = it.refusing_next(index, it.start);
            }
        }
        it.summarize();
        Ok(it)
    }

    pub fn pattern(&self) -> &Pattern {
        &self.pattern
    }

    pub(super) fn awaits_timeout(&self, state: usize) -> bool {
        self.states[state].awaits_timeout
    }

    /// What [`moves`](Self::moves) may ask, apart from negations.
    pub(super) fn conditions(&self, state: usize) -> &[Condition] {
        &self.states[state].conditions
    }

    /// Leaves in `search` the moves of a run in `state`. The steps from `ahead` on have none of its events.
    /// As in Flink, an event that completes a match does so even if a negation accepts it.
    pub(super) fn moves(
        &self,
        state: usize,
        ahead: usize,
        search: &mut Search,
        mut holds: impl FnMut(Condition) -> Result<bool>,
    ) -> Result<()> {
        let Search { moves, open, answers } = search;
        moves.clear();
        answers.clear();
        let mut allows = |guard: &[(Condition, bool)]| -> Result<bool> {
            for &(condition, wanted) in guard {
                let known = answers.iter().find(|(asked, _)| *asked == condition).map(|it| it.1);
                let answer = known.map_or_else(|| holds(condition), Ok)?;
                answers.extend(known.is_none().then_some((condition, answer)));
                if answer != wanted {
                    return Ok(false);
                }
            }
            Ok(true)
        };
        let mut is_stopped = false;
        for (index, step) in (ahead..).zip(&self.pattern.steps[ahead..]).take_while(|(_, step)| step.negated)
        {
            is_stopped |= step.forbids_any_later() && allows(&[(Accepts(index), true)])?;
        }
        open.push(state);
        while let Some(state) = open.pop() {
            for edge in &self.states[state].edges {
                match edge.action {
                    _ if !allows(&edge.guard)? => {}
                    Action::Move(it) => {
                        let is_also_done =
                            it.step.is_some() && it.to != DONE && self.ends(it.to, &mut allows)?;
                        moves.extend([it].into_iter().chain(is_also_done.then_some(Move { to: DONE, ..it })));
                    }
                    Action::Exit(to) => open.push(to),
                    Action::Stop => is_stopped = true,
                }
            }
        }
        if state == self.start {
            moves.retain(|it| it.step.is_some());
            moves.push(Move { step: None, to: self.start });
        } else if is_stopped {
            moves.retain(|it| it.to == DONE);
        }
        Ok(())
    }

    /// Whether a run that comes to `state` by taking an event is also a match. As in Flink, that same event
    /// must pass the guards on the way.
    fn ends(
        &self,
        state: usize,
        allows: &mut impl FnMut(&[(Condition, bool)]) -> Result<bool>,
    ) -> Result<bool> {
        for Edge { guard, action } in &self.states[state].edges {
            if let Action::Exit(to) = *action
                && self.states[to].may_end
                && allows(guard)?
                && self.ends(to, allows)?
            {
                return Ok(true);
            }
        }
        Ok(state == DONE)
    }

    fn add(&mut self, edges: Vec<Edge>) -> usize {
        self.states.push(State { edges, ..State::default() });
        self.states.len() - 1
    }

    /// The first state of the step at `index`, which leads to `next`.
    fn taking(&mut self, index: usize, step: &Step, next: usize) -> usize {
        let exits = self.exits(index, step, next);
        let open: Guard = step.until.then_some((Until(index), false)).into_iter().collect();
        let and = |open: &[_], accepts| [open, &[(Accepts(index), accepts)]].concat();
        // A state that takes one event, and goes on to `to` or else to itself. `until` ends only a loop that has begun.
        let mut state = |to: Option<usize>, is_first, exits: &[Edge]| {
            let own = self.states.len();
            let action = Action::Move(Move { step: Some(index), to: to.unwrap_or(own) });
            let take = Edge { guard: and(&open, true), action };
            let (contiguity, open) =
                if is_first { (step.contiguity, &[][..]) } else { (step.inner, &open[..]) };
            let passing = match contiguity {
                _ if is_first && index == 0 => None,
                Contiguity::Strict => None,
                Contiguity::Relaxed => Some(and(open, false)),
                Contiguity::Any => Some(open.to_vec()),
            };
            let has_twin = passing.is_some() && !exits.is_empty();
            let passing = passing.map(|guard| pass(guard, own + usize::from(has_twin)));
            self.add([&[take.clone()][..], exits, passing.as_slice()].concat());
            if has_twin {
                self.add([&[take][..], passing.as_slice()].concat());
            }
            own
        };
        let mut to = if step.most.is_none() { state(None, false, &exits) } else { next };
        for taken in (1..step.most.unwrap_or(step.least)).rev() {
            to = state(Some(to), false, if taken < step.least { &[] } else { &exits });
        }
        state(Some(to), true, if step.optional { &exits } else { &[] })
    }

    /// The edges by which a run leaves the step at `index` without an event. A greedy step also closes `next`
    /// to the events that it accepts, unless the run comes there because the loop was ended.
    fn exits(&mut self, index: usize, step: &Step, next: usize) -> Vec<Edge> {
        let exit = |guard, to| Edge { guard, action: Action::Exit(to) };
        if !step.greedy || step.most == Some(step.least) || next == DONE {
            return vec![exit(Vec::new(), next)];
        }
        let exits = if step.until {
            vec![exit(vec![(Until(index), true)], self.copy(next)), exit(vec![(Until(index), false)], next)]
        } else {
            vec![exit(Vec::new(), next)]
        };
        self.states[next].edges.iter_mut().for_each(|edge| edge.guard.push((Accepts(index), false)));
        exits
    }

    fn copy(&mut self, original: usize) -> usize {
        let (mut state, copy) = (self.states[original].clone(), self.states.len());
        for edge in &mut state.edges {
            if let Action::Move(Move { to, .. }) = &mut edge.action
                && *to == original
            {
                *to = copy;
            }
        }
        self.states.push(state);
        copy
    }

    /// The state that ends a run if the step at `index` accepts the next event.
    fn refusing_next(&mut self, index: usize, next: usize) -> usize {
        let other = vec![(Accepts(index), false)];
        let on =
            if next == DONE { pass(other, DONE) } else { Edge { guard: other, action: Action::Exit(next) } };
        self.add(vec![on, Edge { guard: vec![(Accepts(index), true)], action: Action::Stop }])
    }

    /// Gives each state what follows from its edges. Those that exit or take lead to no higher number.
    fn summarize(&mut self) {
        for index in 0..self.states.len() {
            let (earlier, later) = self.states.split_at_mut(index);
            let state = &mut later[0];
            for Edge { guard, action } in &state.edges {
                state.conditions.extend(guard.iter().map(|&(condition, _)| condition));
                self.has_gaps |= matches!(action, Action::Move(Move { step: None, .. }));
                if let Action::Move(Move { step: Some(_), to }) = *action {
                    let ending = earlier.get(to).filter(|target| target.may_end);
                    state.conditions.extend(ending.into_iter().flat_map(|target| &target.conditions));
                } else if let Action::Exit(to) = *action {
                    state.may_end |= earlier[to].may_end;
                    state.awaits_timeout |= earlier[to].awaits_timeout && guard.iter().all(|it| !it.1);
                    state.conditions.extend(&earlier[to].conditions);
                }
            }
            state.conditions.sort_unstable();
            state.conditions.dedup();
        }
    }
}

fn pass(guard: Guard, to: usize) -> Edge {
    Edge { guard, action: Action::Move(Move { step: None, to }) }
}
