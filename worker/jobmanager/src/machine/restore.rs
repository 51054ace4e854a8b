//! Fits stored state to a job graph.
//!
//! Invariant: nothing that the folder holds is misread, or dropped without the user's consent. State or
//! output that the graph has no place for refuses the job before it has written anything.

use weir_checkpoint::Head;
use weir_dataflow::{Error, EventTime, JobGraph, Mode, Node, NodeKind, Result, StateList};
use weir_proto::manifest::{self, Checkpoint, OperatorState, Shard, SinkOutput, SourceState};
use weir_proto::worker::{Task, TaskId};

use super::fit::{Fit, Loss};
use super::{Job, Layout};

pub const ALLOW_LOSS: &str = "give it up with `upgrade.allowStateLoss` or `--allow-state-loss`";
const START_AFRESH: &str =
    "or start without any state, with `restore.fresh` or `--fresh`, or use another checkpoint folder";

/// A refusal names no checkpoint, or a standby would report a new one for each that its predecessor takes.
pub fn check_state(job: &Job, checkpoint: &Checkpoint) -> Result<()> {
    let graph = &job.graph;
    if checkpoint.finished {
        return check_finished(graph, checkpoint);
    }
    if graph.mode == Mode::Batch && !checkpoint.operators.is_empty() {
        return Err(Error::invalid(format!(
            "the checkpoint is that of a streaming job, and batch mode would write its output a second time; \
             go on in streaming mode, {START_AFRESH}"
        )));
    }
    let (stored, wanted) = (checkpoint.max_parallelism, graph.max_parallelism.get());
    if stored != wanted && !checkpoint.operators.is_empty() {
        return Err(Error::invalid(format!(
            "the checkpoint has a maximum parallelism of {stored}, and this job of {wanted}; \
             set it back to {stored}, {START_AFRESH}"
        )));
    }
    let is_revived = |node: &&Node| {
        matches!(&node.kind, NodeKind::Source(it) if !it.source.is_bounded())
            && state_of(checkpoint, node).is_some_and(|state| state.watermark == EventTime::END.0)
    };
    if let Some(node) = graph.nodes.iter().find(is_revived) {
        return Err(Error::invalid(format!(
            "by the checkpoint, `{}` ({}) had reached its end, so every new row would be late; \
             undo the edit that made it unbounded, {START_AFRESH}",
            node.name, node.id
        )));
    }
    let Some((lost, loss)) = Fit::of(graph, checkpoint).lost.into_iter().find(|_| !job.allow_state_loss)
    else {
        return Ok(());
    };
    let why = match loss {
        Loss::Removed => ", which this job lacks".to_owned(),
        Loss::Layout { stored, wanted } => format!(" as {stored}, and this job keeps {wanted}"),
        Loss::Upstream => ", whose input has changed".to_owned(),
    };
    Err(Error::invalid(format!(
        "the checkpoint holds state of `{}` ({}){why}; undo the edit that removed or changed it, \
         or {ALLOW_LOSS}, {START_AFRESH}",
        lost.name, lost.id
    )))
}

/// A finished job runs no task again, so a new source would go unread and a new sink unwritten.
fn check_finished(graph: &JobGraph, checkpoint: &Checkpoint) -> Result<()> {
    let is_new =
        |node: &&Node| !matches!(node.kind, NodeKind::Operator(_)) && state_of(checkpoint, node).is_none();
    match graph.nodes.iter().find(is_new) {
        None => Ok(()),
        Some(node) => Err(Error::invalid(format!(
            "the checkpoint folder belongs to a job that has finished, and that lacked `{}` ({}); \
             run this job from the start with `restore.fresh` or `--fresh`, or use another checkpoint folder",
            node.name, node.id
        ))),
    }
}

/// Refuses `fence` if it lists output that no sink of the job can commit, or strikes that if the job may.
pub fn fit_output(job: &Job, fence: &mut Head) -> Result<()> {
    let entry = &mut fence.entry;
    for orphan in entry.uncommitted.iter().filter(|output| !has_sink(&job.graph, output)) {
        let sink = sink_name(&entry.checkpoints, orphan);
        if !job.allow_state_loss {
            return Err(Error::invalid(format!(
                "the checkpoint folder holds output of {sink} that may not be committed yet, and this job \
                 lacks that sink; run the job with it once more and stop it, or {ALLOW_LOSS}, \
                 or use another checkpoint folder"
            )));
        }
        tracing::warn!("giving up output of {sink} that may not be committed");
    }
    entry.uncommitted.retain(|output| has_sink(&job.graph, output));
    Ok(())
}

/// A source that publishes its positions counts as one.
pub fn has_sink(graph: &JobGraph, output: &SinkOutput) -> bool {
    graph.nodes.iter().any(|node| node.id.0 == output.operator && !matches!(node.kind, NodeKind::Operator(_)))
}

pub fn sink_name(checkpoints: &[Checkpoint], output: &SinkOutput) -> String {
    let mut states = checkpoints.iter().flat_map(|checkpoint| &checkpoint.operators);
    let name = states.find(|state| state.operator == output.operator).map_or("a sink", |state| &state.name);
    format!("`{name}` ({:016x})", output.operator)
}

pub fn state_of<'a>(checkpoint: &'a Checkpoint, node: &Node) -> Option<&'a OperatorState> {
    checkpoint.operators.iter().find(|state| state.operator == node.id.0)
}

/// Every task of the job, with its share of `checkpoint`.
pub fn tasks(job: &Job, layout: &Layout, checkpoint: Option<&Checkpoint>) -> Vec<Task> {
    let fit = checkpoint.map(|checkpoint| Fit::of(&job.graph, checkpoint)).unwrap_or_default();
    let task = |id: TaskId| {
        let chain = &job.chains[id.chain as usize];
        let groups = job.graph.max_parallelism.range(id.subtask, layout.width(id.chain));
        let overlaps = |shard: &&Shard| {
            shard.first_key_group < groups.end.into() && shard.end_key_group > groups.start.into()
        };
        let nodes = chain.nodes.iter().map(|&node| &job.graph.nodes[node]).filter(|node| !fit.loses(node));
        let states = nodes.filter_map(|node| state_of(checkpoint?, node));
        let operators = states.map(|state| OperatorState {
            operator: state.operator,
            name: state.name.clone(),
            schema: state.schema.clone(),
            watermark: state.watermark,
            shards: state.shards.iter().filter(overlaps).cloned().collect(),
            lists: share_of(&state.lists, id.subtask, layout.width(id.chain)),
            source: state.source.as_ref().map(|source| SourceState {
                highest_watermark: source.highest_watermark,
                ..SourceState::default()
            }),
        });
        Task { id: Some(id), operators: operators.collect(), batch: None }
    };
    layout.tasks().map(task).collect()
}

fn share_of(stored: &[manifest::StateList], subtask: u32, parallelism: u32) -> Vec<manifest::StateList> {
    let stored = stored.iter().cloned();
    let stored = stored.map(|manifest::StateList { name, united, items }| StateList { name, united, items });
    let share = StateList::share(&Vec::from_iter(stored), subtask, parallelism).into_iter();
    share.map(|StateList { name, united, items }| manifest::StateList { name, united, items }).collect()
}
