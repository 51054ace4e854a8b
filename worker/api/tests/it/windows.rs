//! Windows against a model that keeps every record.

use std::collections::BTreeMap;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use weir::process::SideOutput;
use weir::testing::Harness;
use weir::window::{
    Action, Assigner, Count, Every, Global, KeepRecent, Purging, Sessions, Sliding, Trigger, TriggerContext,
    Tumbling, Window,
};
use weir::{KeyedStream, Result, Stream, TimeDelta, Timed, Timer, Timestamp};

use crate::state::Mean;
use crate::{disturb, ms, sorted};

type Record = (u8, Vec<u32>);
/// A key, a window's start and end, and its records.
type Fired = (u8, i64, i64, Vec<u32>);

#[derive(Clone, Copy, Debug)]
enum Shape {
    Sliding { size: i64, slide: i64, offset: i64 },
    Sessions { gap: i64 },
}

struct Model {
    shape: Shape,
    lateness: i64,
    watermark: i64,
    /// By key, start and end.
    open: BTreeMap<(u8, i64, i64), Vec<u32>>,
}

impl Model {
    /// What fires at once, and whether the record is late.
    fn add(&mut self, key: u8, time: i64, number: u32) -> (Vec<Fired>, bool) {
        let windows = match self.shape {
            Shape::Sliding { size, slide, offset } => {
                let starts = (time - size + 1..=time).filter(|start| (start - offset) % slide == 0);
                starts.map(|start| (start, start + size, Vec::new())).collect()
            }
            Shape::Sessions { gap } => {
                let touched = self
                    .open
                    .extract_if(.., |&(of, start, end), _| of == key && start <= time + gap && end >= time);
                vec![touched.fold((time, time + gap, Vec::new()), |all, ((_, start, end), records)| {
                    (all.0.min(start), all.1.max(end), [all.2, records].concat())
                })]
            }
        };
        let (mut fired, mut is_taken) = (Vec::new(), false);
        for (start, end, earlier) in
            windows.into_iter().filter(|it| it.1 - 1 + self.lateness > self.watermark)
        {
            let records = self.open.entry((key, start, end)).or_insert(earlier);
            records.push(number);
            fired.extend((end - 1 <= self.watermark).then(|| (key, start, end, sorted(records.clone()))));
            is_taken = true;
        }
        (fired, !is_taken && time + self.lateness <= self.watermark)
    }

    fn advance(&mut self, watermark: i64) -> Vec<Fired> {
        let earlier = std::mem::replace(&mut self.watermark, watermark);
        let ended = self.open.iter().filter(|((.., end), _)| (earlier + 1..=watermark).contains(&(end - 1)));
        let fired =
            ended.map(|(&(key, start, end), records)| (key, start, end, sorted(records.clone()))).collect();
        self.open.retain(|(.., end), _| end - 1 + self.lateness > watermark);
        fired
    }
}

fn windowed(
    keyed: &KeyedStream<u8, Record>,
    model: &Model,
    buffered: bool,
) -> (Stream<Fired>, Stream<Record>) {
    let (duration, side) = (|millis: i64| ms(millis as u64), SideOutput::new());
    let windows = match model.shape {
        Shape::Sliding { size, slide, offset } => {
            keyed.window(Sliding::of(duration(size), duration(slide)).offset(TimeDelta::milliseconds(offset)))
        }
        Shape::Sessions { gap } => keyed.window(Sessions::with_gap(duration(gap))),
    };
    let windows = windows.allowed_lateness(duration(model.lateness)).late_to(side);
    if buffered {
        let fired = windows.process(|window, records, ctx| {
            ctx.emit((
                *ctx.key(),
                window.start.0,
                window.end.0,
                sorted(records.into_iter().flat_map(|it| it.1).collect()),
            ));
            Ok(())
        });
        return (fired.clone(), fired.side_output(side));
    }
    let reduced = windows.reduce(|(key, a), (_, b)| (key, [a, b].concat()));
    (
        reduced.map(|it| (it.key, it.window.start.0, it.window.end.0, sorted(it.value.1))),
        reduced.side_output(side),
    )
}

#[test]
fn event_time_windows_equal_the_model() -> Result<()> {
    for seed in 0..60 {
        let (mut test, mut random) = (Harness::new(), StdRng::seed_from_u64(seed));
        let (size, slide, offset) =
            (random.random_range(1..12), random.random_range(1..9), random.random_range(-9..9));
        let shape = if seed % 2 == 0 {
            Shape::Sliding { size, slide, offset }
        } else {
            Shape::Sessions { gap: slide }
        };
        let mut model =
            Model { shape, lateness: [0, 0, 6][seed as usize % 3], watermark: -999, open: BTreeMap::new() };
        let (input, stream) = test.input::<Record>();
        let (fired, late) = windowed(&stream.key_by(|record| record.0), &model, random.random());
        let (fired, late, mut number) = (test.output(&fired), test.output(&late), 0);
        for now in (-60..90).step_by(2).chain([999]) {
            let (mut batch, mut wanted, mut wanted_late) = (Vec::new(), Vec::new(), Vec::new());
            for _ in 0..random.random_range(0..4) {
                let (key, time) = (random.random_range(0..3), now.min(90) + random.random_range(-14..9));
                number += 1;
                batch.push(Timed { time: Some(Timestamp(time)), value: (key, vec![number]) });
                let (at_once, is_late) = model.add(key, time, number);
                wanted.extend(at_once);
                wanted_late.extend(is_late.then(|| (key, vec![number])));
            }
            test.push_batch(input, batch)?;
            disturb(&mut test, &mut random);
            test.advance_watermark(now)?;
            wanted.extend(model.advance(now));
            let fired = fired.take_timed();
            assert!(fired.iter().all(|it| it.time == Some(Timestamp(it.value.2 - 1))), "seed {seed}");
            assert_eq!(
                sorted(fired.into_iter().map(|it| it.value).collect()),
                sorted(wanted),
                "seed {seed}, {shape:?}"
            );
            assert_eq!(sorted(late.take()), sorted(wanted_late), "seed {seed}, {shape:?}");
        }
        assert_eq!(test.snapshot()?.entries(), 0, "seed {seed}");
    }
    Ok(())
}

/// Pushes each number at the time that it is, with the watermark and the clock just behind, and restarts often.
fn results(numbers: &[u32], build: impl FnOnce(KeyedStream<(), u32>) -> Stream<Vec<u32>>) -> Vec<Vec<u32>> {
    let mut test = Harness::new();
    let (input, stream) = test.input::<u32>();
    let (output, mut now) = (test.output(&build(stream.all())), 0);
    for &number in numbers {
        test.advance_clock(ms((number - std::mem::replace(&mut now, number)).into())).unwrap();
        test.advance_watermark(i64::from(number) - 1).unwrap();
        test.push_at(input, i64::from(number), number).unwrap();
        test.restart(1 + number % 2).unwrap();
    }
    test.finish().unwrap();
    output.take()
}

fn listed<G: Trigger<u32>>(windows: weir::window::WindowedStream<(), u32, G>) -> Stream<Vec<u32>> {
    windows.process(|_, records, ctx| {
        ctx.emit(records);
        Ok(())
    })
}

#[test]
fn count_and_global_windows() {
    let numbers = [1, 2, 3, 4, 5, 6, 7];
    assert_eq!(results(&numbers, |all| listed(all.count_window(3))), [[1, 2, 3], [4, 5, 6]]);
    assert_eq!(
        results(&numbers, |all| listed(all.sliding_count_window(3, 2))),
        [&[1, 2][..], &[2, 3, 4], &[4, 5, 6]]
    );
    assert_eq!(
        results(&numbers, |all| all.sliding_count_window(3, 2).aggregate(Mean).map(|it| vec![it.value])),
        [[1], [3], [5]]
    );
    assert_eq!(results(&numbers, |all| listed(all.window(Global))), [numbers]);
    let recent =
        |all: KeyedStream<(), u32>| listed(all.window(Global).trigger(Count(2)).evictor(KeepRecent(ms(5))));
    assert_eq!(results(&[1, 2, 6, 7, 20, 21], recent), [[1, 2], [6, 7], [20, 21]]);
}

#[test]
fn processing_time_windows_close_by_the_clock_and_at_the_end_of_input() {
    let numbers = [1, 4, 12, 14, 30];
    let tumbling = |all: KeyedStream<(), u32>| listed(all.window(Tumbling::of(ms(10)).in_processing_time()));
    assert_eq!(results(&numbers, tumbling), [&[1, 4][..], &[12, 14], &[30]]);
    let sessions =
        |all: KeyedStream<(), u32>| listed(all.window(Sessions::with_gap(ms(9)).in_processing_time()));
    assert_eq!(results(&numbers, sessions), [&[1, 4, 12, 14][..], &[30]]);
}

#[test]
fn early_firings_carry_on_across_merges_and_end_with_the_input() {
    let every = |all: KeyedStream<(), u32>| {
        listed(all.window(Sessions::with_gap(ms(7))).trigger(Purging(Every(ms(10)))))
    };
    assert_eq!(results(&[1, 6, 12, 17, 40], every), [&[1, 6][..], &[12, 17], &[40]]);
    let endless = |all: KeyedStream<(), u32>| listed(all.window(Global).trigger(Purging(Every(ms(10)))));
    assert_eq!(results(&[1, 6, 12], endless), [&[1, 6][..], &[12]]);
}

#[test]
fn a_global_window_without_event_time_fires_by_the_clock() -> Result<()> {
    let mut test = Harness::new();
    let (input, stream) = test.untimed_input::<u32>();
    let output = test.output(&listed(stream.all().window(Global).trigger(Every(ms(10)))));
    for (number, wanted) in [(1, &[1][..]), (2, &[1, 2])] {
        test.push(input, number)?;
        test.advance_clock(ms(10))?;
        assert_eq!(output.take(), [wanted]);
    }
    test.finish()
}

/// Each window ends at the next power of two.
struct Doubling;

impl Assigner<u32> for Doubling {
    fn assign(&self, _: &u32, time: Timestamp, windows: &mut Vec<Window>) {
        let start = 1 << time.0.ilog2();
        windows.push(Window { start: Timestamp(start), end: Timestamp(2 * start) });
    }
}

/// Fires 2 ms after the latest record, unless the sum is odd.
#[derive(Clone)]
struct Lull;

impl Trigger<u32> for Lull {
    type State = u32;

    fn on_record(&self, number: &u32, sum: &mut u32, ctx: &mut TriggerContext) -> Action {
        *sum += number;
        ctx.timers().to_vec().into_iter().for_each(|timer| ctx.cancel_timer(timer));
        ctx.set_timer(Timer::event(ctx.time().unwrap() + ms(2)));
        Action::Continue
    }

    fn on_timer(&self, _: Timer, sum: &mut u32, _: &mut TriggerContext) -> Action {
        if sum.is_multiple_of(2) { Action::Fire } else { Action::Purge }
    }
}

#[test]
fn an_assigner_and_a_trigger_of_the_users_own() {
    let own = |all: KeyedStream<(), u32>| listed(all.window(Doubling).trigger(Lull));
    // The timer of 31 would fire after its window has expired.
    assert_eq!(results(&[16, 18, 21, 25, 31, 32], own), [&[16, 18][..], &[25], &[32]]);
}
