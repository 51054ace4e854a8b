//! Runs a graph in batch mode: one node after the other, each to the end of its input.
//!
//! Invariant: the readers of a node run in the order of the graph, which is the order in which they take records.

use weir_dataflow::{Batch, EventTime, InputSize, Loop, NodeIndex, Operator, Result, Round};

use super::{Stored, Tasks};

impl Tasks {
    /// Runs all nodes on what has been pushed.
    pub fn run_stages(&mut self) -> Result<()> {
        let graph = self.graph.clone();
        for (index, node) in graph.nodes.iter().enumerate().filter(|(_, node)| !node.inputs.is_empty()) {
            match graph.loop_of(index).map(|at| &graph.loops[at]) {
                None => self.run_stage(index, None, &mut Vec::new()).map_err(|error| error.at(&node.name))?,
                Some(it) if it.body.last() == Some(&index) => self.run_loop(it)?,
                Some(_) => {}
            }
        }
        Ok(())
    }

    fn run_loop(&mut self, it: &Loop) -> Result<()> {
        let (graph, mut heads, mut round) = (self.graph.clone(), Vec::new(), Round::default());
        loop {
            let mut run = |node: NodeIndex, operators: &mut _| {
                self.run_stage(node, Some((it, round)), operators)
                    .map_err(|error| error.at(&graph.nodes[node].name))
            };
            run(it.head, &mut heads)?;
            if round.closing {
                return Ok(());
            }
            it.body.iter().try_for_each(|&node| run(node, &mut Vec::new()))?;
            let has_converged =
                it.while_rows_from.is_some_and(|node| self.written[node].iter().all(Vec::is_empty));
            round = Round {
                number: round.number + 1,
                closing: has_converged || round.number + 1 == it.most_rounds,
            };
        }
    }

    /// Makes the node's `operators`, unless they are left from an earlier round.
    fn run_stage(
        &mut self,
        index: NodeIndex,
        within: Option<(&Loop, Round)>,
        operators: &mut Vec<Box<dyn Operator>>,
    ) -> Result<()> {
        let node = &self.graph.nodes[index];
        let edges = match within {
            Some((it, round)) if it.head == index && round.number > 0 => {
                vec![(node.inputs.len(), &it.feedback)]
            }
            _ => node.inputs.iter().enumerate().collect(),
        };
        let mut written = Vec::new();
        for subtask in 0..self.tasks_of(index) {
            if operators.len() == subtask {
                operators.push(self.subtask(node, subtask as u32, &Stored::default())?.operator);
            }
            let (operator, mut out) = (&mut operators[subtask], Vec::<Batch>::new());
            within.into_iter().for_each(|(_, round)| operator.begin_round(round));
            for position in operator.order_inputs(&vec![InputSize::default(); edges.len()]) {
                let (input, edge) = edges[position];
                for (sender, batches) in self.written[edge.from].iter().enumerate() {
                    for batch in batches {
                        let share = self.share(batch, &edge.partitioning, sender, (index, subtask))?;
                        share.map_or(Ok(()), |share| operator.process(input, share, &mut out))?;
                    }
                }
                operator.end_input(input, &mut out)?;
            }
            operator.advance(EventTime::END, &mut out)?;
            operator.flush(&mut out)?;
            out.retain(|batch| !batch.is_empty());
            written.push(out);
        }
        self.written[index] = written;
        Ok(())
    }
}
