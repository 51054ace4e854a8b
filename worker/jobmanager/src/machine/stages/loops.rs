//! Takes the loops of a batch job from round to round.
//!
//! Invariant: a round starts only once every task has finished the one before, and only that round's output is
//! kept. So a task can run again within its round, but what would need an earlier one starts the loop over.

use weir_proto::worker::TaskId;
use weir_proto::worker::assignment::Round;

use super::exchanges::{Exchange, Role, place_of};
use super::{Done, Stages, State};
use crate::machine::Job;
use crate::machine::leader::Context;

pub struct Looping {
    pub round: Round,
    pub head: u32,
    /// The head's first operator goes on from round to round, so its tasks stay where they are.
    pub is_resident: bool,
    chains: Vec<u32>,
    /// The chain that writes the feedback.
    tail: u32,
    /// A chain, and a position in it.
    while_rows_from: Option<(u32, usize)>,
    most_rounds: u32,
}

impl Looping {
    pub fn all(job: &Job) -> Vec<Self> {
        let chains = || (0..).zip(&job.chains);
        Vec::from_iter(job.graph.loops.iter().map(|it| Self {
            round: Round::default(),
            head: place_of(job, it.head).0,
            is_resident: job.graph.outlasts_rounds(it.head),
            chains: chains().filter(|(_, chain)| it.contains(chain.head())).map(|(index, _)| index).collect(),
            tail: place_of(job, it.feedback.from).0,
            while_rows_from: it.while_rows_from.map(|node| place_of(job, node)),
            most_rounds: it.most_rounds,
        }))
    }

    /// Whether the next round needs what this chain leaves.
    pub fn carries(&self, chain: u32) -> bool {
        chain == self.tail || (chain == self.head && self.is_resident)
    }
}

impl Stages {
    pub(super) fn loop_of(&self, chain: u32) -> Option<&Looping> {
        self.loops.iter().find(|it| it.chains.contains(&chain))
    }

    fn is_closing(&self, chain: u32) -> bool {
        self.loop_of(chain).is_some_and(|it| it.round.closing)
    }

    /// The exchanges that the chain's tasks write now.
    pub(super) fn outputs_of(&self, chain: u32) -> impl Iterator<Item = &Exchange> {
        let is_closing = self.is_closing(chain);
        self.exchanges.iter().filter(move |it| it.from == chain && (it.role == Role::Exit) == is_closing)
    }

    /// Whether its readers read it in the round that they are in.
    pub(super) fn is_read(&self, exchange: &Exchange) -> bool {
        let of_head = self.loop_of(exchange.to).filter(|it| it.head == exchange.to);
        of_head.is_none_or(|it| (exchange.role == Role::Feedback) == (it.round.number > 0))
    }

    /// Whether it is read, and its writers are in the round that it is read from.
    pub(super) fn is_in_use(&self, exchange: &Exchange) -> bool {
        self.is_read(exchange) && (exchange.role != Role::Exit || self.is_closing(exchange.from))
    }

    /// The run whose lanes of `exchange` are to be read now, if they are there.
    pub(super) fn readable(&self, exchange: &Exchange, writer: TaskId) -> Option<&Done> {
        match exchange.role {
            Role::Feedback => self.tasks[writer].kept_before(),
            Role::Exit if !self.is_closing(writer.chain) => None,
            Role::Exit | Role::Plain => self.tasks[writer].kept(),
        }
    }

    /// Whether the task will run again, or still runs.
    pub(super) fn has_work(&self, id: TaskId) -> bool {
        !self.tasks[id].is_finished() || self.loop_of(id.chain).is_some_and(|it| !it.round.closing)
    }

    pub(super) fn input_changed(&mut self, cx: &mut Context, writer: TaskId, reader: TaskId) {
        let is_entered =
            |it: &Looping| it.chains.contains(&reader.chain) && !it.chains.contains(&writer.chain);
        match self.loops.iter().position(|it| is_entered(it) && it.round.number > 0) {
            Some(index) => self.start_over(cx, index),
            None => self.reset(cx, reader),
        }
    }

    /// Returns whether anything has changed.
    pub(super) fn advance_loops(&mut self, cx: &mut Context) -> bool {
        let mut has_changed = false;
        for index in 0..self.loops.len() {
            let (it, members) = (&self.loops[index], self.members(index));
            if self.is_stranded(it) {
                self.start_over(cx, index);
            } else if !it.round.closing && members.iter().all(|&id| self.tasks[id].is_finished()) {
                let lost =
                    members.iter().filter(|id| it.carries(id.chain) && self.tasks[**id].kept().is_none());
                match &Vec::from_iter(lost.copied())[..] {
                    [] => self.next_round(cx, index),
                    lost => lost.iter().for_each(|&id| self.reset(cx, id)),
                }
            } else {
                continue;
            }
            has_changed = true;
        }
        has_changed
    }

    fn members(&self, index: usize) -> Vec<TaskId> {
        self.loops[index].chains.iter().flat_map(|&chain| self.layout.tasks_of(chain)).collect()
    }

    /// Whether a task of the head has to run, and lacks what the round before left for it.
    fn is_stranded(&self, it: &Looping) -> bool {
        let feedback =
            || self.exchanges.iter().filter(|edge| edge.to == it.head && edge.role == Role::Feedback);
        let mut waiting = self.layout.tasks_of(it.head).filter(|&id| self.tasks[id].is_waiting());
        it.round.number > 0
            && waiting.any(|id| {
                let (task, mut writers) =
                    (&self.tasks[id], feedback().flat_map(|edge| edge.writers_for(id.subtask)));
                (it.is_resident && (task.has_started || task.kept_before().is_none()))
                    || writers.any(|writer| self.tasks[writer].kept_before().is_none())
            })
    }

    fn next_round(&mut self, cx: &mut Context, index: usize) {
        let (members, it) = (self.members(index), &mut self.loops[index]);
        let has_converged = it.while_rows_from.is_some_and(|(chain, position)| {
            let mut results = self.tasks.0[chain as usize].iter().filter_map(|task| task.done.as_ref());
            results.all(|done| done.report.rows_out.get(position) == Some(&0))
        });
        let number = it.round.number + 1;
        it.round = Round { number, closing: has_converged || number >= it.most_rounds };
        if it.round.closing {
            tracing::info!(rounds = number, has_converged, "an iteration has ended");
        }
        for id in members {
            let task = &mut self.tasks[id];
            task.before.iter_mut().for_each(|done| done.release(cx));
            task.before = task.done.take();
            task.before.iter_mut().filter(|_| !it.carries(id.chain)).for_each(|done| done.release(cx));
            if !it.round.closing || id.chain == it.head {
                (task.state, task.has_started) = (State::Waiting, false);
            }
        }
    }

    fn start_over(&mut self, cx: &mut Context, index: usize) {
        let round = std::mem::take(&mut self.loops[index].round);
        tracing::warn!(
            round = round.number,
            "an iteration starts over, as its input or its last round is lost"
        );
        let members = self.members(index);
        for &id in &members {
            self.reset(cx, id);
            self.tasks[id].results().for_each(|done| done.release(cx));
            (self.tasks[id].done, self.tasks[id].before) = (None, None);
        }
        // Their lanes will have nothing to be compared with.
        let head = self.loops[index].head;
        let exits =
            self.exchanges.iter().filter(|it| it.from == head && it.role == Role::Exit && round.closing);
        for reader in Vec::from_iter(exits.flat_map(|exit| self.layout.tasks_of(exit.to))) {
            self.input_changed(cx, TaskId { chain: head, subtask: 0 }, reader);
        }
    }
}
