//! Batch mode, against streams that come in order and against plain recomputations.

use std::collections::BTreeMap;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use weir::connect::Connector;
use weir::pattern::Pattern;
use weir::process::{BroadcastProcess, Broadcasting, Context, Process};
use weir::source::Items;
use weir::state::ValueState;
use weir::testing::Harness;
use weir::window::{Sessions, Sliding};
use weir::{Aggregate, Job, Result, Settings, Stream, TimeDelta, Timer, Watermarks};

use crate::{in_batch, in_batch_at, message, ms, sorted};

/// A key and a number.
type Record = (u8, i64);

/// Each has its number as its time. They are distinct, and in no order.
fn records(seed: u64) -> Vec<(Option<i64>, Record)> {
    let mut random = StdRng::seed_from_u64(seed);
    let mut all =
        Vec::from_iter((-100..200).map(|time| (random.random::<u32>(), (random.random_range(0..4), time))));
    all.sort_unstable();
    all.into_iter().map(|(_, record)| (Some(record.1), record)).collect()
}

fn batch_job(parallelism: u32) -> Job {
    Job::new(Settings { batch: true, parallelism: Some(parallelism), ..Settings::default() })
}

/// Emits a key's last number once the key has been silent for 6 ms.
#[derive(Clone)]
struct Silence(ValueState<i64>);

impl Process<Record, u8> for Silence {
    type Out = Record;

    fn on_record(&mut self, (_, number): Record, ctx: &mut Context<u8, Record>) -> Result<()> {
        assert_eq!(ctx.watermark().0, number - 1);
        if let Some(earlier) = self.0.get(ctx)? {
            ctx.cancel_timer(Timer::event(earlier + 6))?;
        }
        ctx.set_timer(Timer::event(number + 6))?;
        self.0.set(ctx, number)
    }

    fn on_timer(&mut self, _: Timer, ctx: &mut Context<u8, Record>) -> Result<()> {
        let last = self.0.take(ctx)?.unwrap();
        ctx.emit((*ctx.key(), last));
        Ok(())
    }
}

#[test]
fn keyed_steps_give_what_a_stream_in_order_would() -> Result<()> {
    fn by_key(stream: &Stream<Record>) -> weir::KeyedStream<u8, Record> {
        stream.key_by(|record| record.0)
    }
    fn in_order((key, hash): Record, (_, number): Record) -> Record {
        (key, (hash * 31 + number) % 1_000_003)
    }
    type Build = fn(&Stream<Record>) -> Stream<Record>;
    // With how far the stream's watermark is behind each record. A session takes one that comes just as it ends.
    let cases: [(Build, i64); 5] = [
        (|it| by_key(it).process(|states| Silence(states.value("last"))), 1),
        (|it| by_key(it).window(Sliding::of(ms(20), ms(5))).reduce(in_order).map(|it| it.value), 1),
        (|it| by_key(it).window(Sessions::with_gap(ms(3))).reduce(in_order).map(|it| it.value), 50),
        (
            |it| {
                by_key(it).interval_join(
                    &by_key(it),
                    TimeDelta::zero()..TimeDelta::milliseconds(9),
                    |a, b| in_order(*a, *b),
                )
            },
            1,
        ),
        (
            |it| {
                let pattern =
                    Pattern::begin("even").when(|it: &Record| it.1 % 2 == 0).next("any").within(ms(5));
                by_key(it).pattern(pattern).select(|found| found.events("any")[0])
            },
            1,
        ),
    ];
    for (seed, (build, lag)) in (0..).zip(cases.iter().chain(&cases)) {
        let (records, mut test) = (records(seed), Harness::new());
        let (input, stream) = test.input();
        let expected = test.output(&build(&stream));
        for (_, record) in sorted(records.clone()) {
            test.advance_watermark(record.1 - lag)?;
            test.push_at(input, record.1, record)?;
        }
        test.finish()?;
        let expected = sorted(expected.take_timed());
        assert!(expected.len() > 10);
        assert_eq!(sorted(in_batch_at(seed, &records, build)?), expected, "seed {seed}");
    }
    Ok(())
}

struct List;

impl Aggregate<Record> for List {
    type Accumulator = Vec<i64>;
    type Out = Vec<i64>;

    fn add(&self, list: &mut Vec<i64>, (_, number): Record) {
        list.push(number);
    }

    fn merge(&self, list: &mut Vec<i64>, other: Vec<i64>) {
        list.extend(other);
    }

    fn result(&self, list: &Vec<i64>) -> Vec<i64> {
        list.clone()
    }
}

#[test]
fn rolling_steps_emit_only_the_final_value_of_the_records_in_order() -> Result<()> {
    for seed in 0..3 {
        let (records, mut lists) = (records(seed), BTreeMap::<u8, Vec<i64>>::new());
        sorted(records.clone())
            .into_iter()
            .for_each(|(_, (key, number))| lists.entry(key).or_default().push(number));
        let all = in_batch_at(seed, &records, |it| it.key_by(|it| it.0).aggregate(List))?;
        assert_eq!(sorted(all.into_iter().map(|it| it.value).collect()), Vec::from_iter(lists.clone()));
        let last = in_batch_at(seed, &records, |it| it.key_by(|it| it.0).reduce(|_, last| last))?;
        assert!(
            last.len() == 4 && last.iter().all(|it| Some(&it.time.unwrap().0) == lists[&it.value.0].last())
        );
        assert!(last.iter().all(|it| it.time.unwrap().0 == it.value.1));
    }
    Ok(())
}

#[test]
fn in_a_stream_an_aggregate_emits_each_new_result() -> Result<()> {
    let mut test = Harness::new();
    let (input, stream) = test.untimed_input::<Record>();
    let lists = test.output(&stream.key_by(|it| it.0).aggregate(List));
    test.push(input, (1, 5))?;
    test.restart(2)?;
    test.push(input, (1, 6))?;
    assert_eq!(lists.take(), [(1, vec![5]), (1, vec![5, 6])]);
    Ok(())
}

#[test]
fn joins_and_groups_equal_nested_loops_also_for_a_key_beyond_the_memory() -> Result<()> {
    for seed in 0..4 {
        let mut random = StdRng::seed_from_u64(seed);
        let key = |number| if number % 3 > 0 { 7 } else { random.random_range(0..60) };
        let all = Vec::from_iter((0..300).map(key).zip(0..));
        let (lefts, rights): (Vec<Record>, Vec<Record>) = all.iter().partition(|it| it.1 % 4 == 0);
        let side = |all: &Stream<Record>, is_left| {
            all.filter(move |it| (it.1 % 4 == 0) == is_left).key_by(|it| it.0)
        };

        let pairs = lefts.iter().flat_map(|l| rights.iter().filter(|r| r.0 == l.0).map(|r| (l.1, r.1)));
        let joined = in_batch(seed, &all, |it| side(it, true).join(&side(it, false), |l, r| (l.1, r.1)))?;
        assert_eq!(sorted(joined), sorted(pairs.collect()));

        let mut expected = BTreeMap::<u8, (i64, bool)>::new();
        lefts.iter().for_each(|(key, number)| expected.entry(*key).or_default().0 += number);
        rights.iter().for_each(|(key, _)| expected.entry(*key).or_default().1 = true);
        let groups = in_batch(seed, &all, |it| {
            side(it, true).co_group(&side(it, false), |key, lefts, mut rights, out| {
                out.emit((key, (lefts.map(|it| it.1).sum::<i64>(), rights.next().is_some())));
                Ok(())
            })
        })?;
        assert_eq!(sorted(groups), Vec::from_iter(expected));
    }
    Ok(())
}

fn total(numbers: &Stream<i64>) -> Stream<i64> {
    let add = |sum: &mut i64, number| {
        *sum += number;
        Ok(())
    };
    numbers.fold(0, add, add)
}

#[test]
fn a_fold_gives_one_record_and_every_task_gets_all_of_a_broadcast() -> Result<()> {
    assert_eq!(in_batch(2, &[], total)?, [0]);
    let numbers = Vec::from_iter(1..=200);
    let rests = in_batch(2, &numbers, |it| it.map_with(&total(it), |number, total| Ok(total[0] - number)))?;
    assert_eq!(sorted(rests), Vec::from_iter(19_900..20_100));
    let large = in_batch(0, &[6_usize << 20], |it| it.map_with(&it.map(|it| "x".repeat(it)), |_, _| Ok(())));
    assert!(message(large).contains("more memory, or use `join`"));
    Ok(())
}

#[derive(Clone)]
struct AddRules(i64);

impl Process<i64> for AddRules {
    type Out = i64;

    fn on_record(&mut self, number: i64, ctx: &mut Context<weir::process::Unkeyed, i64>) -> Result<()> {
        ctx.emit(number + self.0);
        Ok(())
    }
}

impl BroadcastProcess<i64, i64> for AddRules {
    fn on_broadcast(&mut self, rule: i64, _: &mut Context<Broadcasting, i64>) -> Result<()> {
        self.0 += rule;
        Ok(())
    }
}

#[test]
fn a_real_job_reads_rules_first_and_finds_no_record_late() -> Result<()> {
    let job = batch_job(2);
    let numbers = job.timed_source(Items::new([30, 1, 20, 2]), Watermarks::new(|number: &i64| *number));
    let raised = numbers.process_with(&total(&numbers), |_| AddRules(0));
    let sums =
        raised.all().window(Sliding::of(ms(10), ms(10))).reduce(|a, b| a + b).map(|it| it.value).collect();
    assert_eq!(job.run()?.late_records, 0);
    assert_eq!(sums.take(), [109, 73, 83]);
    Ok(())
}

#[cfg(feature = "sql")]
#[test]
fn a_table_of_a_stream_has_final_results() -> Result<()> {
    let job = batch_job(2);
    _ = job.tables().from_stream("sales", &job.source(Items::new([(1, 5), (2, 6), (1, 7)])));
    let sums = job
        .tables()
        .sql_query("SELECT f0, SUM(f1) FROM sales GROUP BY f0")
        .to_stream::<(i32, i32)>()
        .collect();
    job.run()?;
    assert_eq!(sorted(sums.take()), [(1, 12), (2, 6)]);

    let job = Job::default();
    job.tables().execute("SET 'execution.runtime-mode' = 'batch'");
    job.tables().sql_query("SELECT 1").to_stream::<i32>().print();
    assert!(message(job.run()).contains("use the job's `Settings`"));
    Ok(())
}

#[test]
fn what_does_not_suit_the_mode_is_refused() {
    let job = batch_job(1);
    job.source::<(i32,)>(Connector::new("datagen")).name("endless").print();
    assert!(message(job.run()).contains("`Source endless` has no end"));

    let job = Job::default();
    total(&job.source(Items::new([1]))).print();
    let refusal = message(job.run());
    assert!(
        refusal.starts_with("worker/api/tests/it/batch.rs:") && refusal.contains("pass --batch"),
        "{refusal}"
    );

    let mut test = Harness::batch(1);
    assert!(message(test.advance_watermark(1)).contains("call `finish`"));
    assert!(message(test.restart(1)).contains("call `finish`"));
    test.finish().unwrap();
    assert!(message(test.finish()).contains("has run"));
}
