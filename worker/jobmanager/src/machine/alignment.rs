//! Tells each task of a group of aligned sources how far the others have read.
//!
//! Invariant: the task that is furthest behind hears only of watermarks at or above its own, so it always
//! reads on, and the group cannot stall. A task without a watermark holds nobody back.

use std::collections::BTreeMap;

use weir_dataflow::{EventTime, NodeKind};
use weir_proto::worker::{SourceProgress, TaskId};

use super::{Job, Layout};

const END: i64 = EventTime::END.0;

#[derive(Clone, Copy)]
struct Member {
    /// The final one for a task that holds nobody back.
    watermark: i64,
    told: i64,
}

const NEW: Member = Member { watermark: END, told: END };

#[derive(Default)]
pub struct Alignments {
    /// The members of each, by chain and subtask.
    groups: BTreeMap<String, BTreeMap<(u32, u32), Member>>,
}

impl Alignments {
    pub fn new(job: &Job, layout: &Layout) -> Self {
        let mut all = Self::default();
        for TaskId { chain, subtask } in layout.tasks() {
            if let NodeKind::Source(source) = &job.graph.nodes[job.chains[chain as usize].head()].kind
                && let Some(alignment) = source.watermarks.as_ref().and_then(|rule| rule.alignment.as_ref())
            {
                all.groups.entry(alignment.group.clone()).or_default().insert((chain, subtask), NEW);
            }
        }
        all
    }

    /// The task's successor has been told nothing. The others hear of that with its first progress.
    pub fn cancelled(&mut self, TaskId { chain, subtask }: TaskId) {
        let members = self.groups.values_mut().filter_map(|group| group.get_mut(&(chain, subtask)));
        members.for_each(|member| *member = NEW);
    }

    /// Returns the tasks for which the least watermark of the others has changed, each with that.
    pub fn progressed(&mut self, task: TaskId, progress: &SourceProgress) -> Vec<(TaskId, i64)> {
        let key = (task.chain, task.subtask);
        let Some(group) = self.groups.values_mut().find(|group| group.contains_key(&key)) else {
            return Vec::new();
        };
        let counts = progress.reading && progress.watermark > EventTime::START.0;
        group
            .entry(key)
            .and_modify(|member| member.watermark = if counts { progress.watermark } else { END });
        let (least, second) = group.values().fold((END, END), |(least, second), member| {
            (least.min(member.watermark), second.min(least.max(member.watermark)))
        });
        let news = group.iter_mut().filter_map(|(&(chain, subtask), member)| {
            let others = if member.watermark == least { second } else { least };
            (std::mem::replace(&mut member.told, others) != others)
                .then_some((TaskId { chain, subtask }, others))
        });
        news.collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_task_hears_the_least_of_the_others_that_read() {
        let members = (0..3).map(|chain| ((chain, 0), NEW)).collect();
        let mut all = Alignments { groups: [("g".to_owned(), members)].into() };
        let mut report = |chain, reading, watermark| {
            let progress = SourceProgress { reading, watermark, ..SourceProgress::default() };
            let told = all.progressed(TaskId { chain, subtask: 0 }, &progress);
            Vec::from_iter(told.into_iter().map(|(task, watermark)| (task.chain, watermark)))
        };
        assert_eq!(report(0, true, i64::MIN), []);
        assert_eq!(report(1, true, 50), [(0, 50), (2, 50)]);
        assert_eq!(report(2, true, 20), [(0, 20), (1, 20)]);
        assert_eq!(report(2, false, 20), [(0, 50), (1, END)]);
    }
}
