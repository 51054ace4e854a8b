//! Steps without state, and how records travel between them.

use std::sync::atomic::{AtomicUsize, Ordering};

use serde::{Deserialize, Serialize, Serializer};
use weir::process::{Context, Process, SideOutput, Unkeyed};
use weir::source::Items;
use weir::testing::Harness;
use weir::window::Tumbling;
use weir::{Either, Job, Result, Settings, Timed, Watermarks};

use crate::{ms, sorted};

#[test]
fn chained_steps_neither_serialise_nor_clone() {
    static CLONES: AtomicUsize = AtomicUsize::new(0);

    #[derive(Deserialize)]
    struct Precious(u32);

    impl Clone for Precious {
        fn clone(&self) -> Self {
            CLONES.fetch_add(1, Ordering::Relaxed);
            Self(self.0)
        }
    }

    impl Serialize for Precious {
        fn serialize<S: Serializer>(&self, _: S) -> Result<S::Ok, S::Error> {
            Err(serde::ser::Error::custom("it was serialised"))
        }
    }

    let job = Job::default();
    let kept = job.source(Items::new(0..10)).map(Precious).filter(|it| it.0 % 2 == 0);
    let doubled = kept.flat_map(|it| [Precious(it.0), it]).map(|it| it.0).collect();
    job.run().unwrap();
    assert_eq!(doubled.take(), [0, 0, 2, 2, 4, 4, 6, 6, 8, 8]);
    assert_eq!(CLONES.load(Ordering::Relaxed), 0);
}

/// Emits each record with its task's number, and the odd ones also to the side.
#[derive(Clone)]
struct Tell(SideOutput<String>);

impl Process<u32> for Tell {
    type Out = (u32, u32);

    fn on_record(&mut self, record: u32, ctx: &mut Context<Unkeyed, (u32, u32)>) -> Result<()> {
        ctx.emit((ctx.subtask(), record));
        if record % 2 == 1 {
            ctx.emit_to(self.0, record.to_string());
        }
        Ok(())
    }
}

#[test]
fn records_reach_the_tasks_that_each_exchange_names() {
    let job = Job::new(Settings { parallelism: Some(3), batch_records: Some(6), ..Settings::default() });
    let (numbers, side) = (job.source(Items::new(0..60)), SideOutput::new());
    let tell = |stream: &weir::Stream<u32>| stream.process(|_| Tell(side));
    let forward = tell(&numbers);
    let odd = forward.side_output(side).collect();
    let [forward, spread, copied, two] = [
        forward,
        tell(&numbers.rebalance()),
        tell(&numbers.broadcast()),
        tell(&numbers.rebalance().map(|number| number)).parallelism(2),
    ]
    .map(|stream| stream.collect());
    job.run().unwrap();

    let per_task = |told: &[(u32, u32)]| [0, 1, 2].map(|task| told.iter().filter(|it| it.0 == task).count());
    assert_eq!(forward.take(), Vec::from_iter((0..60).map(|number| (0, number))));
    assert_eq!(odd.take(), Vec::from_iter((1..60).step_by(2).map(|number: u32| number.to_string())));
    assert_eq!(per_task(&copied.take()), [60; 3]);
    let (spread, two) = (spread.take(), two.take());
    assert!(per_task(&spread).iter().all(|count| (15..=25).contains(count)), "{spread:?}");
    assert_eq!(per_task(&two).map(|count| count > 0), [true, true, false]);
    for told in [spread, two] {
        assert_eq!(sorted(told.iter().map(|it| it.1).collect()), Vec::from_iter(0..60));
    }
}

#[test]
fn connected_and_united_streams_keep_every_record_and_its_time() -> Result<()> {
    let mut test = Harness::new();
    let ((numbers, left), (words, right)) = (test.input::<u32>(), test.input::<String>());
    let both = test.output(&left.union(&left).connect(&right));
    test.push_at(numbers, 5, 1)?;
    test.push_at(words, 7, "a".to_owned())?;
    let at = |time: i64, value| Timed { time: Some(time.into()), value };
    assert_eq!(
        both.take_timed(),
        [at(5, Either::Left(1)), at(5, Either::Left(1)), at(7, Either::Right("a".into()))]
    );
    Ok(())
}

#[test]
fn which_records_are_late_does_not_depend_on_batches_or_on_where_watermarks_are_made() {
    let times = [1, 12, 3, 14, 9, 25, 11, 19, 26, 20];
    for (batch_records, at_source) in
        [(1, true), (4, true), (100, true), (1, false), (4, false), (100, false)]
    {
        let settings =
            Settings { parallelism: Some(2), batch_records: Some(batch_records), ..Settings::default() };
        let (job, side) = (Job::new(settings), SideOutput::new());
        let watermarks = Watermarks::new(|time: &i64| *time).out_of_order_by(ms(3));
        let timed = if at_source {
            job.timed_source(Items::new(times), watermarks)
        } else {
            job.source(Items::new(times)).assign_watermarks(watermarks)
        };
        let sums = timed.all().window(Tumbling::of(ms(10))).late_to(side).reduce(|a, b| a + b);
        let (late, sums) = (sums.side_output(side).collect(), sums.map(|sum| sum.value).collect());
        job.run().unwrap();
        assert_eq!(
            (sums.take(), late.take()),
            (vec![4, 26, 71], vec![9, 11, 19]),
            "{batch_records} {at_source}"
        );
    }
}
