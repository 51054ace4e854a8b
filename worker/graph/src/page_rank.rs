//! PageRank, by power iteration.
//!
//! Invariant: the ranks add up to 1 after every round. What does not travel along an edge is shared by all.

use serde::{Deserialize, Serialize};
use weir::{Data, Stream, invalid};

use crate::graph::{id_of, sum};
use crate::{Graph, Id};

/// The settings of [`Graph::page_rank`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PageRank {
    /// The chance of following an edge, and not jumping to any vertex. From 0 to 1, and 0.85 by default.
    pub damping: f64,
    /// It ends after a round whose changes to all ranks add up to no more. 1e-6 by default.
    pub tolerance: f64,
    /// It also ends after so many rounds. 100 by default.
    pub most_rounds: u32,
}

impl Default for PageRank {
    fn default() -> Self {
        Self { damping: 0.85, tolerance: 1e-6, most_rounds: 100 }
    }
}

/// A rank, and how many edges start at its vertex. Names would be serialised for every vertex in every round.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Page(f64, u64);

impl<K: Id, V: Data, E: Data> Graph<K, V, E> {
    /// For each vertex, the share of its time that a random surfer spends there.
    ///
    /// A repeated edge is followed that much more often. From a vertex without edges, the surfer jumps to any.
    #[track_caller]
    pub fn page_rank(&self, settings: PageRank) -> Stream<(K, f64)> {
        let PageRank { damping, tolerance, most_rounds } = settings;
        let count = sum(&self.vertices.map(|_| 1.0)).try_map(move |count: f64| {
            if (0.0..=1.0).contains(&damping) && tolerance >= 0.0 {
                return Ok(count);
            }
            Err(invalid(format!("{settings:?} needs a damping from 0 to 1, and a tolerance of 0 or more")))
        });
        let pages =
            self.out_degrees().map_with(&count, |(id, degree), count| Ok((id, Page(1.0 / count[0], degree))));
        let links = self.edges.map(|edge| (edge.source, edge.target)).key_by(id_of);
        let ranked = pages.iterate_while(most_rounds, |pages| {
            let followed =
                sum(&pages.map(move |(_, Page(rank, degree))| if degree > 0 { damping * rank } else { 0.0 }));
            let jump = followed.map_with(&count, |followed, count| Ok((1.0 - followed) / count[0]));
            let pages = pages.key_by(id_of);
            let shares = pages.co_group(&links, move |_, mut page, links, out| {
                if let Some((_, Page(rank, degree))) = page.next() {
                    links.for_each(|(_, target)| out.emit((target, damping * rank / degree as f64)));
                }
                Ok(())
            });
            let reached = pages.co_group(&shares.key_by(id_of), |_, page, shares, out| {
                let received: f64 = shares.map(|(_, share)| share).sum();
                page.for_each(|page| out.emit((page, received)));
                Ok(())
            });
            let moved = reached.map_with(&jump, |((id, Page(before, degree)), received), jump| {
                let rank = received + jump[0];
                Ok(((id, Page(rank, degree)), (rank - before).abs()))
            });
            let change = sum(&moved.map(|(_, change)| change));
            (moved.map(|(page, _)| page), change.filter(move |&change| change > tolerance))
        });
        ranked.map(|(id, Page(rank, _))| (id, rank))
    }
}
