//! Mistakes in building a job are reported with their line and a remedy.

use weir::process::{Context, Process, SideOutput};
use weir::source::Items;
use weir::state::States;
use weir::window::{Global, Sliding, Tumbling};
use weir::{Job, Requests, Result, Stream, TimeDelta, Watermarks};

use crate::{message, ms};

#[derive(Clone)]
struct Idle;

impl Process<u32, ()> for Idle {
    type Out = u32;

    fn on_record(&mut self, _: u32, _: &mut Context<(), u32>) -> Result<()> {
        Ok(())
    }
}

fn declaring(stream: &Stream<u32>, names: &[&str]) -> Stream<u32> {
    stream.all().process(|states: &mut States<()>| {
        names.iter().for_each(|name| _ = states.value::<u32>(name));
        Idle
    })
}

#[test]
fn each_mistake_names_its_place_and_remedy() {
    type Build = fn(Stream<u32>) -> Stream<u32>;
    fn timed(stream: &Stream<u32>) -> weir::KeyedStream<(), u32> {
        stream.assign_watermarks(Watermarks::new(|_| 0)).all()
    }
    let cases: [(Build, &str); 13] = [
        (|it| it.all().window(Tumbling::of(ms(1))).reduce(u32::max).map(|it| it.value), "use `timed_source`"),
        (
            |it| timed(&it).window(Tumbling::of(ms(0))).reduce(u32::max).map(|it| it.value),
            "at least a millisecond",
        ),
        (
            |it| timed(&it).window(Sliding::of(ms(1 << 30), ms(1))).reduce(u32::max).map(|it| it.value),
            "slide them further",
        ),
        (
            |it| it.all().window(Global).allowed_lateness(ms(1)).reduce(u32::max).map(|it| it.value),
            "remove `allowed_lateness`",
        ),
        (|it| timed(&it).interval_join(&timed(&it), TimeDelta::zero().., |a, _| *a), "needs two bounds"),
        (|it| it.id("a").map(|it| it).id("a"), "two steps have the id `a`"),
        (|it| it.rebalance().id("a"), "call it directly after that step"),
        (|it| it.map(|it| it).side_output(SideOutput::new()), "has no side outputs"),
        (|it| it.union(&Job::default().source(Items::new([1]))), "belong to different jobs"),
        (|it| it.assign_watermarks(Watermarks::new(|_| 0).idle_after(ms(1))), "only a source can be idle"),
        (|it| it.map_async(Requests::ordered(0), async |it| Ok(it)), "a capacity from 1"),
        (|it| declaring(&it, &["a", "a"]), "two states are named `a`"),
        (|it| declaring(&it, &["a; b"]), "cannot name a state"),
    ];
    for (build, remedy) in cases {
        let job = Job::default();
        build(job.source(Items::new([1]))).print();
        let refusal = message(job.run());
        assert!(
            refusal.starts_with("worker/api/tests/it/refusals.rs:") && refusal.contains(remedy),
            "{refusal}"
        );
    }
    assert!(message(Job::default().run()).starts_with("the job writes nothing"));
}

#[test]
fn a_record_past_its_limit_fails_the_job_at_once() {
    let job = Job::default();
    job.source(Items::new([17 << 20])).map(|bytes| "x".repeat(bytes)).rebalance().collect();
    assert!(message(job.run()).contains("a record is larger than 16 MiB"));
}
