//! A job graph as text: one paragraph for each chain of nodes that share a thread.

use crate::{Edge, JobGraph, Node, NodeKind, Partitioning};

impl JobGraph {
    /// Shows no secret.
    pub fn explain(&self) -> String {
        text(self)
    }
}

fn text(graph: &JobGraph) -> String {
    let mut lines = Vec::new();
    for (number, chain) in graph.chains().iter().enumerate() {
        let tasks = match graph.nodes[chain.head()].most_tasks {
            None => String::new(),
            Some(1) => " (one task)".to_owned(),
            Some(most) => format!(" (at most {most} tasks)"),
        };
        lines.push(format!("Stage {}{tasks}", number + 1));
        for &index in &chain.nodes {
            let node = &graph.nodes[index];
            lines.push(format!("  #{index} {}", heading(graph, node)));
            lines.extend(node.detail.lines().map(|line| format!("       {line}")));
        }
    }
    graph.secrets.hide(&(lines.join("\n") + "\n"))
}

fn heading(graph: &JobGraph, node: &Node) -> String {
    let mut heading = node.name.clone();
    if !node.inputs.is_empty() {
        let inputs: Vec<_> = node.inputs.iter().map(|edge| input(graph, edge)).collect();
        heading += &format!(" <- {}", inputs.join(", "));
    }
    if node.retracts {
        heading += " [updating]";
    }
    if node.state_schema().is_some() || matches!(node.kind, NodeKind::Source(_)) {
        heading += &format!(" [state {}]", node.id);
    }
    heading
}

fn input(graph: &JobGraph, edge: &Edge) -> String {
    match &edge.partitioning {
        Partitioning::Forward => format!("#{}", edge.from),
        Partitioning::Rebalance => format!("#{} rebalanced", edge.from),
        Partitioning::Broadcast => format!("#{} broadcast", edge.from),
        Partitioning::Keyed(columns) => {
            let schema = &graph.nodes[edge.from].schema;
            let names: Vec<_> = columns.iter().map(|&column| schema.field(column).name().as_str()).collect();
            format!("#{} by ({})", edge.from, names.join(", "))
        }
    }
}
