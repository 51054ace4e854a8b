//! The graph library, against plain recomputations. The process tests compare it with NetworkX.

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use weir::{Data, Result, Stream};
use weir_graph::{Edge, Graph, PageRank};

use crate::{in_batch, message, sorted};

const SIZE: usize = 14;
type Road = Edge<usize, f64>;

/// With a hub, loops, repeated edges, a second component and a vertex without edges.
fn roads(seed: u64) -> Vec<Road> {
    let mut random = StdRng::seed_from_u64(seed);
    let mut ends = Vec::from_iter((0..25).map(|_| (random.random_range(0..10), random.random_range(0..10))));
    ends.extend((1..8).map(|target| (0, target)).chain([(3, 3), (0, 1), (12, 11), (12, 10)]));
    let road = |(source, target)| Edge { source, target, value: f64::from(random.random_range(0..9)) };
    ends.into_iter().map(road).collect()
}

/// One value for each vertex that has one, in order.
fn measure<T: Data>(
    seed: u64,
    roads: &[Road],
    measure: impl FnOnce(Graph<usize, (), f64>) -> Stream<(usize, T)>,
) -> Result<Vec<(usize, T)>> {
    let mut values = in_batch(seed, roads, |roads| {
        let ids = roads.fold((), |_, _| Ok(()), |_, _| Ok(())).flat_map(|()| (0..SIZE).map(|id| (id, ())));
        measure(Graph::new(&ids, roads))
    })?;
    values.sort_by_key(|(id, _)| *id);
    Ok(values)
}

#[test]
fn paths_and_triangles_equal_those_of_plain_loops() -> Result<()> {
    for seed in 0..4 {
        let roads = roads(seed);
        let (mut least, mut distances) = (Vec::from_iter(0..SIZE), [f64::INFINITY; SIZE]);
        distances[2] = 0.0;
        for Edge { source, target, value } in roads.repeat(SIZE) {
            let lower = least[source].min(least[target]);
            (least[source], least[target]) = (lower, lower);
            distances[target] = distances[target].min(distances[source] + value);
        }
        assert_eq!(measure(seed, &roads, |it| it.connected_components())?, Vec::from_iter((0..).zip(least)));
        let reached = Vec::from_iter((0..).zip(distances).filter(|(_, distance)| distance.is_finite()));
        assert_eq!(measure(seed, &roads, |it| it.shortest_paths(2, |km| *km))?, reached);

        let touch = |a, b| roads.iter().any(|it| [(a, b), (b, a)].contains(&(it.source, it.target)));
        let triples =
            (0..SIZE).flat_map(|a| (a + 1..SIZE).flat_map(move |b| (b + 1..SIZE).map(move |c| [a, b, c])));
        let triangles =
            Vec::from_iter(triples.filter(|&[a, b, c]| touch(a, b) && touch(b, c) && touch(a, c)));
        assert_eq!(sorted(in_batch(seed, &roads, |it| Graph::from_edges(it).triangles())?), triangles);
        assert_eq!(
            in_batch(seed, &roads, |it| Graph::from_edges(it).triangle_count())?,
            [triangles.len() as u64]
        );
        let arriving = (0..SIZE).map(|id| (id, roads.iter().filter(|it| it.target == id).count() as u64));
        assert_eq!(measure(seed, &roads, |it| it.in_degrees())?, Vec::from_iter(arriving));
    }
    Ok(())
}

#[test]
fn ranks_equal_those_of_a_plain_power_iteration() -> Result<()> {
    let (roads, mut ranks) = (roads(2), [1.0 / SIZE as f64; SIZE]);
    let degree = |id| roads.iter().filter(|it| it.source == id).count() as f64;
    for _ in 0..5 {
        let stuck: f64 = (0..SIZE).filter(|&id| degree(id) == 0.0).map(|id| ranks[id]).sum();
        let mut next = [(0.3 + 0.7 * stuck) / SIZE as f64; SIZE];
        roads.iter().for_each(|it| next[it.target] += 0.7 * ranks[it.source] / degree(it.source));
        ranks = next;
    }
    let settings = PageRank { damping: 0.7, tolerance: 0.0, most_rounds: 5 };
    let found = measure(2, &roads, |it| it.page_rank(settings))?;
    assert!(
        found.len() == SIZE && found.iter().all(|(id, rank)| (rank - ranks[*id]).abs() < 1e-12),
        "{found:?}"
    );
    assert_eq!(in_batch(2, &roads[..0], |it| Graph::from_edges(it).page_rank(settings))?, []);
    Ok(())
}

#[test]
fn a_bad_graph_fails_the_job_with_the_culprit() {
    let road = |target, value| [Edge { source: 1, target, value }];
    let paths = |roads: &[Road], start| message(measure(0, roads, |it| it.shortest_paths(start, |km| *km)));
    assert!(paths(&road(99, 1.0), 1).contains("an edge has the end 99, which is no vertex"));
    assert!(paths(&road(2, -1.0), 5).contains("the edge from 1 to 2 has the length -1"));
    assert!(paths(&road(2, f64::NAN), 1).contains("has the length NaN"));
    assert!(paths(&road(2, 1.0), 77).contains("start at 77, which is no vertex"));
    let ranks = measure(0, &[], |it| it.page_rank(PageRank { damping: 1.5, ..PageRank::default() }));
    assert!(message(ranks).contains("a damping from 0 to 1"));
    let twice = in_batch(0, &road(1, 1.0), |it| Graph::new(&it.flat_map(|_| [(1, ()); 2]), it).in_degrees());
    assert!(message(twice).contains("two vertices have the id 1"));
    let astray = measure(0, &[], |graph| {
        let called = graph.iterate(2, |_, outbox| {
            outbox.send(42, ());
            Ok(())
        });
        called.vertices().clone()
    });
    assert!(message(astray).contains("sent to 42, which is no vertex"));
}
