//! Asynchronous requests, whose answers the test holds back.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use anyhow::ensure;
use tokio::sync::watch;
use weir::testing::Harness;
use weir::window::Tumbling;
use weir::{Requests, Result, Stream};

use crate::{message, ms, sorted};

/// Answers each number, with itself, once the gate shows a number that is no greater.
fn gated(stream: &Stream<u32>, requests: Requests, gate: &watch::Sender<u32>) -> Stream<u32> {
    let gate = gate.clone();
    stream.map_async(requests, move |number| {
        let mut gate = gate.subscribe();
        async move { Ok(gate.wait_for(|open| *open <= number).await.map(|_| number)?) }
    })
}

#[test]
fn results_keep_their_order_or_come_as_they_are_ready_and_never_after_a_watermark() -> Result<()> {
    let (mut test, gate) = (Harness::new(), watch::Sender::new(9));
    let (input, stream) = test.input::<u32>();
    let [ordered, unordered] =
        [Requests::ordered(9), Requests::unordered(9)].map(|it| gated(&stream, it, &gate));
    let sums =
        test.output(&unordered.all().window(Tumbling::of(ms(10))).reduce(|a, b| a + b).map(|sum| sum.value));
    let (ordered, unordered) = (test.output(&ordered), test.output(&unordered));
    (1..=3).try_for_each(|number| test.push_at(input, 0, number))?;
    test.advance_watermark(50)?;
    for number in (1..=3).rev() {
        assert_eq!((ordered.take(), sums.take()), (vec![], vec![]));
        gate.send_replace(number);
        let mut answered = Vec::new();
        while answered.is_empty() {
            test.advance_clock(ms(0))?;
            answered = unordered.take();
        }
        assert_eq!(answered, [number]);
    }
    assert_eq!(sums.take(), [6]);
    test.finish()?;
    assert_eq!(ordered.take(), [1, 2, 3]);
    Ok(())
}

#[test]
fn a_result_that_is_ready_waits_for_the_watermark_before_it() -> Result<()> {
    let (mut test, gate) = (Harness::new(), watch::Sender::new(2));
    let (input, stream) = test.input::<u32>();
    let answered = gated(&stream, Requests::unordered(9), &gate);
    let sums = answered.all().window(Tumbling::of(ms(10))).reduce(|a, b| a + b);
    let sums = test.output(&sums.map(|sum| sum.value));
    test.push_at(input, 0, 1)?;
    test.advance_watermark(50)?;
    test.push_at(input, 0, 2)?;
    std::thread::sleep(ms(20));
    gate.send_replace(0);
    test.finish()?;
    assert_eq!((sums.take(), test.late_records()), (vec![1], 1));
    Ok(())
}

#[test]
fn requests_in_flight_are_made_again_after_a_rescale() -> Result<()> {
    let (mut test, gate) = (Harness::new(), watch::Sender::new(99));
    let (input, stream) = test.input::<u32>();
    let output = test.output(&gated(&stream, Requests::ordered(4), &gate));
    test.restart(3)?;
    (0..12).try_for_each(|number| test.push_at(input, 0, number))?;
    [2, 1, 2].into_iter().try_for_each(|parallelism| test.restart(parallelism))?;
    assert_eq!((test.snapshot()?.entries(), output.take()), (12, vec![]));
    gate.send_replace(0);
    test.finish()?;
    assert_eq!((test.snapshot()?.entries(), sorted(output.take())), (0, Vec::from_iter(0..12)));
    Ok(())
}

#[test]
fn no_more_than_the_capacity_are_in_flight() -> Result<()> {
    let (mut test, running) = (Harness::new(), Arc::new(AtomicU32::new(0)));
    let (input, stream) = test.untimed_input::<u32>();
    let output = test.output(&stream.map_async(Requests::unordered(3), move |_| {
        let running = running.clone();
        async move {
            let others = running.fetch_add(1, Ordering::SeqCst);
            tokio::time::sleep(ms(1)).await;
            running.fetch_sub(1, Ordering::SeqCst);
            Ok(others)
        }
    }));
    (0..50).try_for_each(|number| test.push(input, number))?;
    test.finish()?;
    let others = output.take();
    assert!(others.len() == 50 && others.iter().all(|others| *others < 3), "{others:?}");
    Ok(())
}

fn one(build: impl FnOnce(Stream<u32>) -> Stream<u32>) -> Result<Vec<u32>> {
    let mut test = Harness::new();
    let (input, stream) = test.untimed_input();
    let output = test.output(&build(stream).name("ask"));
    test.push(input, 7)?;
    test.finish().map(|()| output.take())
}

#[test]
fn failures_are_retried_and_then_fail_the_task_or_get_a_stand_in() -> Result<()> {
    let third_time = |retries| {
        let tries = AtomicU32::new(0);
        one(|stream| {
            stream.map_async(Requests::ordered(1).retries(retries, ms(1)), move |number| {
                let earlier = tries.fetch_add(1, Ordering::SeqCst);
                async move {
                    ensure!(earlier == 2, "busy");
                    Ok(number)
                }
            })
        })
    };
    assert_eq!(third_time(2)?, [7]);
    assert_eq!(message(third_time(1)), "MapAsync ask: a request failed 2 times: busy");

    let (hasty, never) = (Requests::ordered(1).timeout(ms(5)), |_| std::future::pending());
    assert_eq!(
        message(one(|stream| stream.map_async(hasty, never))),
        "MapAsync ask: no answer came within 5ms"
    );
    assert_eq!(one(|stream| stream.map_async_or(hasty, never, |number, _| Ok(number + 1)))?, [8]);

    let panicked =
        message(one(|stream| stream.map_async(Requests::ordered(1), async |_| panic!("no such user"))));
    assert!(
        panicked.contains("panicked at worker/api/tests/it/requests.rs:")
            && panicked.ends_with(": no such user")
    );
    Ok(())
}
