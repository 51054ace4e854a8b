//! Vertex-centric iteration, as a delta iteration whose solution is the vertices and whose workset is the messages.

use weir::batch::{Group, Visit};
use weir::{Data, Either, Result, invalid};

use crate::{Edge, Graph, Id};

/// A vertex while it is active in one round of [`Graph::iterate`].
#[non_exhaustive]
pub struct Vertex<'a, K, V, E, M> {
    /// Its id.
    pub id: &'a K,
    /// Counted from 0.
    pub round: u32,
    /// Its value, which lasts from round to round.
    pub value: &'a mut V,
    /// What was sent to it in the round before, in no order.
    pub messages: Group<'a, M>,
    /// The target and the value of each edge that starts here. Those that are not asked for cost nothing.
    pub edges: Group<'a, (K, E)>,
}

/// Takes the messages for the next round.
pub struct Outbox<'a, K, M>(&'a mut dyn FnMut(K, M));

impl<K, M> Outbox<'_, K, M> {
    /// Sends to any vertex, be it a neighbour or not. The job fails if there is none with this id.
    pub fn send(&mut self, to: K, message: M) {
        self.0(to, message);
    }
}

/// A message, or else the call to the first round.
type Work<M> = Either<M, ()>;

impl<K: Id, V: Data, E: Data> Graph<K, V, E> {
    /// Calls `compute` for every vertex in round 0, and in each later round for those that were sent messages.
    /// Returns the graph with its new values once none are sent, or else after `most_rounds`.
    ///
    /// A round costs only what its active vertices do.
    #[track_caller]
    #[must_use]
    pub fn iterate<M: Data>(
        &self,
        most_rounds: u32,
        compute: impl Fn(Vertex<K, V, E, M>, &mut Outbox<K, M>) -> Result<()> + Send + Sync + 'static,
    ) -> Self {
        let calls = self.vertices.map(|(id, _)| (id, Work::Right(())));
        let edges = self.edges.map(|Edge { source, target, value }| (source, (target, value)));
        let vertices = self.vertices.delta(&calls).beside(&edges).iterate(
            most_rounds,
            move |Visit { key: id, round, value, work, mut fixed, .. }, out| {
                let value = value.as_mut().ok_or_else(|| {
                    invalid(format!(
                        "a message was sent to {id:?}, which is no vertex; send only to the graph's ids"
                    ))
                })?;
                let mut messages = work.filter_map(|work| match work {
                    Work::Left(message) => Some(message),
                    Work::Right(()) => None,
                });
                let (messages, edges) = (Group::new(&mut messages), Group::new(&mut fixed));
                let send = &mut |to, message| out.emit((to, Work::Left(message)));
                compute(Vertex { id, round, value, messages, edges }, &mut Outbox(send))
            },
            |messages| messages,
        );
        Self { vertices, edges: self.edges.clone() }
    }
}
