//! A graph as two streams.
//!
//! Invariant: each id is among the vertices once, and both ends of every edge are.

use std::fmt::Debug;

use serde::{Deserialize, Serialize};
use weir::{Data, Key, Stream, invalid};

/// A type that can name a vertex, such as an integer or a `String`.
pub trait Id: Key + Ord + Debug {}

impl<K: Key + Ord + Debug> Id for K {}

/// A directed edge, with a value such as its length.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Edge<K, E = ()> {
    /// Where it starts.
    pub source: K,
    /// Where it ends.
    pub target: K,
    /// What else is known about it.
    pub value: E,
}

impl<K> Edge<K> {
    /// An edge without a value.
    pub fn new(source: K, target: K) -> Self {
        Self { source, target, value: () }
    }
}

/// A directed graph whose vertices have ids `K` and values `V`, and whose edges have values `E`. An edge may be
/// repeated, and may lead from a vertex to itself.
#[derive(Clone)]
pub struct Graph<K, V = (), E = ()> {
    pub(crate) vertices: Stream<(K, V)>,
    pub(crate) edges: Stream<Edge<K, E>>,
}

impl<K: Id, E: Data> Graph<K, (), E> {
    /// The graph whose vertices are the ends of these edges.
    #[track_caller]
    pub fn from_edges(edges: &Stream<Edge<K, E>>) -> Self {
        let ids = ends(edges).key_by(K::clone).reduce(|id, _| id);
        Self { vertices: ids.map(|id| (id, ())), edges: edges.clone() }
    }
}

impl<K: Id, V: Data, E: Data> Graph<K, V, E> {
    /// The job fails if two vertices have one id, or if an edge has an end that is no vertex.
    #[track_caller]
    pub fn new(vertices: &Stream<(K, V)>, edges: &Stream<Edge<K, E>>) -> Self {
        let ends = ends(edges).key_by(K::clone);
        let vertices = vertices.key_by(id_of).co_group(&ends, |id, mut vertices, _, out| {
            match (vertices.next(), vertices.next()) {
                (Some(vertex), None) => {
                    out.emit(vertex);
                    Ok(())
                }
                (Some(_), Some(_)) => Err(invalid(format!("two vertices have the id {id:?}; keep one"))),
                (None, _) => Err(invalid(format!(
                    "an edge has the end {id:?}, which is no vertex; add it, or use `Graph::from_edges`"
                ))),
            }
        });
        Self { vertices, edges: edges.clone() }
    }

    /// Each id with its value.
    pub fn vertices(&self) -> &Stream<(K, V)> {
        &self.vertices
    }

    /// All edges, in no order.
    pub fn edges(&self) -> &Stream<Edge<K, E>> {
        &self.edges
    }

    /// The same graph with other values at its vertices.
    #[track_caller]
    pub fn map_vertices<U: Data>(&self, map: impl Fn(&K, V) -> U + Send + Sync + 'static) -> Graph<K, U, E> {
        let vertices = self.vertices.map(move |(id, value)| {
            let value = map(&id, value);
            (id, value)
        });
        Graph { vertices, edges: self.edges.clone() }
    }

    /// The same graph with other values on its edges.
    #[track_caller]
    pub fn map_edges<U: Data>(
        &self,
        map: impl Fn(&Edge<K, E>) -> U + Send + Sync + 'static,
    ) -> Graph<K, V, U> {
        let edges =
            self.edges.map(move |edge| Edge { value: map(&edge), source: edge.source, target: edge.target });
        Graph { vertices: self.vertices.clone(), edges }
    }

    /// Adds the reverse of each edge between two different vertices.
    #[track_caller]
    #[must_use]
    pub fn undirected(&self) -> Self {
        let edges = self.edges.flat_map(|edge| {
            let Edge { source, target, value } = edge.clone();
            let reverse = (source != target).then_some(Edge { source: target, target: source, value });
            [edge].into_iter().chain(reverse)
        });
        Self { vertices: self.vertices.clone(), edges }
    }

    /// For each vertex, how many edges start there.
    #[track_caller]
    pub fn out_degrees(&self) -> Stream<(K, u64)> {
        self.count_for_each_vertex(&self.edges.map(|edge| edge.source))
    }

    /// For each vertex, how many edges end there.
    #[track_caller]
    pub fn in_degrees(&self) -> Stream<(K, u64)> {
        self.count_for_each_vertex(&self.edges.map(|edge| edge.target))
    }

    #[track_caller]
    pub(crate) fn count_for_each_vertex(&self, ids: &Stream<K>) -> Stream<(K, u64)> {
        let all = self.vertices.map(|(id, _)| id).key_by(K::clone);
        all.co_group(&ids.key_by(K::clone), |id, _, mentions, out| {
            out.emit((id, mentions.count() as u64));
            Ok(())
        })
    }
}

pub(crate) fn id_of<K: Clone, T>((id, _): &(K, T)) -> K {
    id.clone()
}

#[track_caller]
fn ends<K: Id, E: Data>(edges: &Stream<Edge<K, E>>) -> Stream<K> {
    edges.flat_map(|edge| [edge.source, edge.target])
}

/// Exactly one record.
#[track_caller]
pub(crate) fn sum<T: Data + Default + std::ops::AddAssign>(numbers: &Stream<T>) -> Stream<T> {
    let add = |sum: &mut T, number| {
        *sum += number;
        Ok(())
    };
    numbers.fold(T::default(), add, add)
}
