//! Puts the nodes that the SQL planner makes among a job's steps.
//!
//! Invariant: a planned node keeps its id, so a query has the same state as it would in a script. The sources
//! and sinks that stand for streams become links.

use weir_dataflow::{Error, JobGraph, Mode, Node, NodeKind, Result};
use weir_sql::Settings;

use super::port;
use crate::plan::{Link, Plan, Planned, Step, StepIndex};

impl Plan {
    /// Returns a graph without nodes, which has the tuning that the SQL has set.
    pub(crate) fn splice_tables(&mut self) -> Result<JobGraph> {
        let script = std::mem::take(&mut self.tables);
        let Some(weir_sql::Plan { mut graph, settings, notices }) =
            script.play(self.is_batch, |pass| pass.finish())?
        else {
            return Ok(JobGraph::new(Vec::new()));
        };
        if (Settings { name: None, ..settings }) != Settings::default()
            || (graph.mode == Mode::Batch) != self.is_batch
        {
            return Err(Error::invalid(
                "SET cannot give a job in Rust its mode, its parallelism or its checkpoints; use the job's `Settings`",
            ));
        }
        self.secrets.add_all(&graph.secrets);
        notices.iter().for_each(|notice| eprintln!("note: {notice}"));
        let mut step_of: Vec<StepIndex> = Vec::new();
        for node in std::mem::take(&mut graph.nodes) {
            let links =
                node.inputs.iter().map(|it| Link::of_columns(step_of[it.from], it.partitioning.clone()));
            let links = links.collect();
            step_of.push(match (port::table_of(&node), &node.kind) {
                (None, _) => self.add(planned(node, links)),
                (Some(table), NodeKind::Source(_)) => {
                    self.add(script.inputs.get(&table).ok_or_else(port::misused)?(&node.schema)?)
                }
                (Some(table), _) => {
                    let output = script.outputs.get(&table).ok_or_else(port::misused)?;
                    let step = &mut self.steps[output.step];
                    if node.retracts && !output.takes_changes {
                        let message =
                            "this table updates or deletes rows that it has emitted; use `to_changelog`";
                        return Err(Error::invalid(message).at(step.place));
                    }
                    step.links = links;
                    output.step
                }
            });
        }
        Ok(graph)
    }
}

fn planned(node: Node, links: Vec<Link>) -> Step {
    let Node { id, name, detail, kind, schema, retracts, most_tasks, .. } = node;
    let planned = Some(Planned { id, name, detail });
    Step { planned, schema, retracts, most_tasks, ..Step::new("Query", links, |_| kind) }
}
