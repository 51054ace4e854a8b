//! Triangles, each found once, from its corner with the fewest neighbours.
//!
//! Invariant: an edge is kept only by the end with fewer neighbours. So no vertex keeps more than √(2m) of the m
//! edges, and a hub costs no more than its edges do.

use weir::{Data, Stream};

use crate::graph::{id_of, sum};
use crate::{Edge, Graph, Id};

impl<K: Id, V: Data, E: Data> Graph<K, V, E> {
    /// Each set of three vertices that are all neighbours, in order of their ids. Directions, repeated edges and
    /// edges from a vertex to itself make no difference.
    #[track_caller]
    pub fn triangles(&self) -> Stream<[K; 3]> {
        let pairs = self.edges.flat_map(|Edge { source, target, .. }| {
            (source != target).then(|| if source < target { (source, target) } else { (target, source) })
        });
        let pairs = pairs.key_by(Clone::clone).reduce(|pair, _| pair);
        let degrees = pairs.flat_map(|(low, high)| [(low, 1_u64), (high, 1)]).key_by(id_of);
        let degrees = degrees.reduce(|(id, sum), (_, one)| (id, sum + one)).key_by(id_of);
        let half = pairs
            .key_by(id_of)
            .join(&degrees, |(low, high), (_, degree)| (high.clone(), (*degree, low.clone())));
        let kept = half.key_by(id_of).join(&degrees, |(high, (of_low, low)), (_, of_high)| {
            if of_low <= of_high { (low.clone(), high.clone()) } else { (high.clone(), low.clone()) }
        });
        let open = kept.key_by(id_of).group(|corner, edges, out| {
            let mut ends = Vec::from_iter(edges.map(|(_, end)| end));
            ends.sort_unstable();
            for (position, low) in ends.iter().enumerate() {
                ends[position + 1..]
                    .iter()
                    .for_each(|high| out.emit(((low.clone(), high.clone()), corner.clone())));
            }
            Ok(())
        });
        open.key_by(id_of).join(&pairs.key_by(Clone::clone), |(_, corner), (low, high)| {
            let mut corners = [corner, low, high].map(K::clone);
            corners.sort_unstable();
            corners
        })
    }

    /// For each vertex, how many [triangles](Self::triangles) it is a corner of.
    #[track_caller]
    pub fn triangles_by_vertex(&self) -> Stream<(K, u64)> {
        self.count_for_each_vertex(&self.triangles().flat_map(|corners| corners))
    }

    /// Exactly one record: how many [triangles](Self::triangles) there are.
    #[track_caller]
    pub fn triangle_count(&self) -> Stream<u64> {
        sum(&self.triangles().map(|_| 1))
    }
}
