//! Bulk and delta iterations.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};

use weir::batch::Visit;
use weir::source::Items;
use weir::{Job, Result, Settings, Stream};

use crate::{in_batch, message, sorted};

#[test]
fn a_bulk_iteration_ends_at_its_limit_or_once_it_has_converged() -> Result<()> {
    let numbers = Vec::from_iter(1..=150_u32);
    for seed in 0..3 {
        let doubled = in_batch(seed, &numbers, |it| it.iterate(3, |it| it.rebalance().map(|it| 2 * it)))?;
        assert_eq!(sorted(doubled), Vec::from_iter(numbers.iter().map(|it| 8 * it)));
        for (most_rounds, added) in [(1, 1), (9, 9), (50, 9)] {
            let raised = in_batch(seed, &numbers, |it| {
                it.iterate_while(most_rounds, |it| (it.map(|it| it + 1), it.filter(|it| *it < 9)))
            })?;
            assert_eq!(sorted(raised), Vec::from_iter(numbers.iter().map(|it| it + added)));
        }
    }
    assert_eq!(in_batch(0, &numbers, |it| it.iterate(2, |it| it))?, numbers);
    Ok(())
}

#[test]
fn a_stream_from_outside_is_computed_once_and_read_in_every_round() -> Result<()> {
    let calls = Arc::new(AtomicU32::new(0));
    let counted = calls.clone();
    let all = in_batch(2, &[1_u32, 2], |numbers| {
        let first = numbers.iterate(1, |it| it.map(|it| it * 10));
        numbers
            .iterate(3, |it| it.union(&first.map(move |it| it + counted.fetch_add(1, Ordering::SeqCst) / 2)))
    })?;
    assert_eq!((sorted(all), calls.load(Ordering::SeqCst)), (vec![1, 2, 10, 10, 10, 20, 20, 20], 2));
    Ok(())
}

/// Each key from 1 on takes its work, and passes all but one of it to the next key. Key 0 is removed.
fn relay(solution: &Stream<(u32, u32)>, rounds: u32, visits: Arc<AtomicU32>) -> Stream<(u32, u32)> {
    let workset = solution.flat_map(|(key, _)| [(0, 1), (198, 4)].into_iter().filter(move |it| it.0 == key));
    solution.delta(&workset).iterate(
        rounds,
        move |Visit { key: &key, value, work, .. }, out| {
            visits.fetch_add(1, Ordering::SeqCst);
            let work: u32 = work.sum();
            *value = (key > 0).then(|| value.unwrap_or(1000) + work);
            out.emit((key, work));
            Ok(())
        },
        |done| done.flat_map(|(key, work)| (work > 1).then(|| (key + 1, work - 1))),
    )
}

#[test]
fn a_delta_iteration_visits_only_its_worksets_and_keeps_the_rest() -> Result<()> {
    let solution = Vec::from_iter((0..200).map(|key| (key, key)));
    let changed = [(198, 202), (199, 202), (200, 1002), (201, 1001)];
    for (seed, rounds) in (0..).zip([2, 3, 4, 100, 100, 100]) {
        let (visits, done) = (Arc::new(AtomicU32::new(0)), rounds.min(4));
        let result = in_batch(seed, &solution, |it| relay(it, rounds, visits.clone()))?;
        assert_eq!(sorted(result), [&solution[1..198], &changed[..done as usize]].concat());
        assert_eq!(visits.load(Ordering::SeqCst), 1 + done);
    }
    let twice = in_batch(0, &[(1, 1), (1, 2)], |it| relay(it, 1, Arc::default()));
    assert!(message(twice).contains("two values for one key"));
    Ok(())
}

#[test]
fn fixed_records_come_whole_in_every_round_however_many_pages_they_fill() -> Result<()> {
    // A record of key 1 takes 4 bytes with its length, so 1,024 fill a page exactly.
    for (seed, count) in (0..).zip([0, 1, 1023, 1024, 1025, 3000]) {
        let sums = in_batch(seed, &[(1_u8, 0_u32), (2, 0)], |it| {
            let fixed = it.flat_map(move |(key, _)| vec![(key, 1_u32); count * usize::from(key)]);
            let update = |Visit { key, value, fixed, .. }: Visit<u8, u32, u32, u32>,
                          out: &mut weir::batch::Emitter<_>| {
                *value = value.map(|sum| sum + fixed.sum::<u32>());
                out.emit((*key, 0));
                Ok(())
            };
            it.delta(it).beside(&fixed).iterate(2, update, |again| again)
        })?;
        assert_eq!(sorted(sums), [(1, 2 * count as u32), (2, 4 * count as u32)]);
    }
    Ok(())
}

#[test]
fn a_real_job_recovers_from_a_failure_in_a_later_round() -> Result<()> {
    let job = Job::new(Settings { batch: true, parallelism: Some(2), ..Settings::default() });
    let (numbers, has_failed) =
        (job.source(Items::new([(1_u32, 0_u32), (2, 0), (3, 0)])), Arc::new(AtomicBool::new(false)));
    let once = has_failed.clone();
    let counts = numbers.delta(&numbers).iterate(
        4,
        move |Visit { key, value, round, .. }, out| {
            *value = value.map(|count| count + 1);
            anyhow::ensure!(round < 2 || once.swap(true, Ordering::SeqCst), "a bad day");
            out.emit((*key, 0));
            Ok(())
        },
        |again| again,
    );
    let doubled = counts.iterate(2, |it| it.map(|(key, count)| (key, 2 * count))).collect();
    job.run()?;
    assert!(has_failed.load(Ordering::SeqCst));
    assert_eq!(sorted(doubled.take()), [(1, 16), (2, 16), (3, 16)]);
    Ok(())
}

#[test]
fn each_misuse_names_its_place_and_remedy() {
    type Build = fn(&Stream<u32>) -> Stream<u32>;
    let cases: [(Build, &str); 7] = [
        (|it| it.iterate(0, |it| it), "at least one round"),
        (|it| it.iterate(2, |it| it.iterate(2, |it| it)), "cannot be nested"),
        (|it| it.iterate(2, |_| it.clone()), "the same in every round"),
        (|it| it.iterate_while(2, |current| (current, it.clone())), "the same in every round"),
        (|it| it.iterate(2, |_| Job::default().source(Items::new([1]))), "belong to different jobs"),
        (
            |it| {
                it.iterate(2, |it| {
                    it.print();
                    it
                })
            },
            "cannot have a sink",
        ),
        (
            |it| {
                let mut leaked = None;
                let result = it.iterate(2, |it| leaked.insert(it).clone());
                result.iterate(2, |it| it.union(&leaked.unwrap()))
            },
            "cannot be used outside",
        ),
    ];
    for (build, remedy) in cases {
        let refusal = message(in_batch(0, &[1], build));
        assert!(refusal.starts_with("worker/api/tests/it/") && refusal.contains(remedy), "{refusal}");
    }
}
