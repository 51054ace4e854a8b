//! What can be reached from where. A vertex that learns something better tells its neighbours, until none does.

use weir::{Data, Stream, invalid};

use crate::graph::sum;
use crate::{Edge, Graph, Id, Vertex};

/// These algorithms end by themselves, within as many rounds as the graph has vertices.
const UNLIMITED: u32 = u32::MAX;

impl<K: Id, V: Data, E: Data> Graph<K, V, E> {
    /// For each vertex, the least id that it is connected to, whichever way the edges point.
    ///
    /// It takes a round for each step of the longest shortest path from such an id.
    #[track_caller]
    pub fn connected_components(&self) -> Stream<(K, K)> {
        let graph = self.map_vertices(|id, _| id.clone()).map_edges(|_| ()).undirected();
        let labelled =
            graph.iterate(UNLIMITED, |Vertex { round, value: least, messages, edges, .. }, outbox| {
                match messages.min() {
                    Some(lower) if lower < *least => *least = lower,
                    _ if round == 0 => {}
                    _ => return Ok(()),
                }
                edges.filter(|(to, ())| to > least).for_each(|(to, ())| outbox.send(to, least.clone()));
                Ok(())
            });
        labelled.vertices
    }

    /// For each vertex that can be reached from `start`, the least sum of `length` along a path to it.
    ///
    /// The job fails if `start` is no vertex, or if any length is negative or not finite.
    #[track_caller]
    pub fn shortest_paths(
        &self,
        start: K,
        length: impl Fn(&E) -> f64 + Send + Sync + 'static,
    ) -> Stream<(K, f64)> {
        let edges = self.edges.try_map(move |Edge { source, target, value }| match length(&value) {
            value @ 0.0..=f64::MAX => Ok(Edge { source, target, value }),
            other => Err(invalid(format!(
                "the edge from {source:?} to {target:?} has the length {other}; give each a finite length of 0 or more"
            ))),
        });
        let wanted = start.clone();
        let found = sum(&self.vertices.map(move |(id, _)| u64::from(id == wanted)));
        let missing =
            format!("the paths are to start at {start:?}, which is no vertex; choose one of the graph's ids");
        let found = found.try_map(move |found| if found > 0 { Ok(()) } else { Err(invalid(&missing)) });
        let vertices = self.vertices.map_with(&found, move |(id, _), _| {
            let distance = (id == start).then_some(0.0);
            Ok((id, distance))
        });
        let graph = Graph { vertices, edges };
        let measured =
            graph.iterate(UNLIMITED, |Vertex { round, value: known, messages, edges, .. }, outbox| {
                let offered =
                    messages.reduce(f64::min).filter(|&offered| known.is_none_or(|known| offered < known));
                if let Some(distance) = if round == 0 { *known } else { offered } {
                    *known = Some(distance);
                    edges.for_each(|(to, length)| outbox.send(to, distance + length));
                }
                Ok(())
            });
        measured.vertices.flat_map(|(id, distance)| Some((id, distance?)))
    }
}
