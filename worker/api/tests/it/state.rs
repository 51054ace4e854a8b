//! Each kind of state, and timers, against plain collections.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde::{Deserialize, Serialize};
use weir::process::{BroadcastProcess, Broadcasting, Context, Process, Unkeyed};
use weir::state::{
    AggregatingState, BroadcastState, ListState, MapState, ReducingState, States, TaskList, ValueState,
};
use weir::testing::{Harness, Snapshot};
use weir::{Aggregate, Data, Result, TimeDomain, Timer, Timestamp};

use crate::{disturb, message, ms, sorted};

pub struct Mean;

impl Aggregate<u32> for Mean {
    type Accumulator = (u32, u32);
    type Out = u32;

    fn add(&self, accumulator: &mut (u32, u32), record: u32) {
        self.merge(accumulator, (record, 1));
    }

    fn merge(&self, (sum, count): &mut (u32, u32), other: (u32, u32)) {
        (*sum, *count) = (*sum + other.0, *count + other.1);
    }

    fn result(&self, (sum, count): &(u32, u32)) -> u32 {
        sum / count
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
enum Order {
    Add(u32),
    Remove(u32),
    Clear,
    Set(Timer),
    Cancel(Timer),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Seen {
    timer: Option<Timer>,
    key: String,
    last: Option<u32>,
    list: Vec<String>,
    map: Vec<(u32, u32)>,
    most: Option<u32>,
    mean: Option<u32>,
}

/// Long enough for a list to fill pages.
fn element(number: u32) -> String {
    format!("{number:900}")
}

#[derive(Clone)]
struct Everything {
    last: ValueState<u32>,
    list: ListState<String>,
    map: MapState<u32, u32>,
    most: ReducingState<u32>,
    mean: AggregatingState<u32, Mean>,
}

impl Everything {
    fn declare(states: &mut States<String>) -> Self {
        Self {
            last: states.value("last"),
            list: states.list("list"),
            map: states.map("map"),
            most: states.reducing("most", u32::max),
            mean: states.aggregating("mean", Mean),
        }
    }

    fn report(&self, timer: Option<Timer>, ctx: &mut Context<String, Seen>) -> Result<()> {
        let (last, list, map) = (self.last.get(ctx)?, self.list.get(ctx)?, sorted(self.map.entries(ctx)?));
        assert_eq!(self.map.is_empty(ctx)?, map.is_empty());
        assert_eq!(self.map.get(ctx, &3)?, map.iter().find(|(at, _)| *at == 3).map(|(_, count)| *count));
        let (most, mean) = (self.most.get(ctx)?, self.mean.get(ctx)?);
        ctx.emit(Seen { timer, key: ctx.key().clone(), last, list, map, most, mean });
        Ok(())
    }
}

impl Process<(String, Order), String> for Everything {
    type Out = Seen;

    fn on_record(&mut self, (_, order): (String, Order), ctx: &mut Context<String, Seen>) -> Result<()> {
        match order {
            Order::Add(number) => {
                self.last.set(ctx, number)?;
                self.list.push(ctx, &element(number))?;
                self.map.update(ctx, &number, |count| *count.get_or_insert(0) += 1)?;
                self.most.add(ctx, number)?;
                self.mean.add(ctx, number)?;
            }
            Order::Remove(number) => drop(self.map.remove(ctx, &number)?),
            Order::Clear => {
                self.last.clear(ctx)?;
                self.list.clear(ctx)?;
                self.map.clear(ctx)?;
                self.most.clear(ctx)?;
                self.mean.clear(ctx)?;
            }
            Order::Set(timer) => ctx.set_timer(timer)?,
            Order::Cancel(timer) => ctx.cancel_timer(timer)?,
        }
        self.report(None, ctx)
    }

    fn on_timer(&mut self, timer: Timer, ctx: &mut Context<String, Seen>) -> Result<()> {
        assert_eq!(ctx.time().ok(), (timer.domain == TimeDomain::Event).then_some(timer.time));
        self.report(Some(timer), ctx)
    }
}

/// Each number with the time at which it was added or, in the map, last counted.
#[derive(Default)]
struct Model {
    added: Vec<(i64, u32)>,
    /// Those since the last pause that outlasted the time to live.
    run: Vec<u32>,
    map: BTreeMap<u32, (i64, u32)>,
}

impl Model {
    fn expire(&mut self, horizon: i64) -> &mut Self {
        self.added.retain(|(at, _)| *at > horizon);
        self.map.retain(|_, (at, _)| *at > horizon);
        self.run.retain(|_| !self.added.is_empty());
        self
    }

    fn seen(&self, key: &str, timer: Option<Timer>) -> Seen {
        Seen {
            timer,
            key: key.to_owned(),
            last: self.run.last().copied(),
            list: self.added.iter().map(|(_, number)| element(*number)).collect(),
            map: self.map.iter().map(|(at, (_, count))| (*at, *count)).collect(),
            most: self.run.iter().copied().max(),
            mean: self.run.iter().sum::<u32>().checked_div(self.run.len() as u32),
        }
    }
}

#[test]
fn keyed_state_and_timers_equal_plain_collections() -> Result<()> {
    for seed in 0..16 {
        let (mut test, mut random) = (Harness::new(), StdRng::seed_from_u64(seed));
        let ttl = (seed % 2 == 1).then_some(25);
        let (input, stream) = test.input::<(String, Order)>();
        let output = test.output(&stream.key_by(|(key, _)| key.clone()).process(|states| match ttl {
            Some(ttl) => Everything::declare(&mut states.expiring(ms(ttl))),
            None => Everything::declare(states),
        }));
        let (mut models, mut timers, mut now) = (BTreeMap::<String, Model>::new(), BTreeSet::new(), 0);
        let horizon = |now: i64| ttl.map_or(i64::MIN, |ttl| now - ttl as i64);
        for _ in 0..400 {
            let key = ["a", "", "c\0d"][random.random_range(0..3)].to_owned();
            let timer = [|at: i64| Timer::event(at), |at| Timer::processing(at)][random.random_range(0..2)](
                now + random.random_range(1..9),
            );
            let (number, model) =
                (random.random_range(0..6), models.entry(key.clone()).or_default().expire(horizon(now)));
            let order = match random.random_range(0..40) {
                0 => Order::Clear,
                1..5 => Order::Remove(number),
                5..13 => Order::Set(timer),
                13..20 => Order::Cancel(timer),
                _ => Order::Add(number),
            };
            match order {
                Order::Add(number) => {
                    model.added.push((now, number));
                    model.run.push(number);
                    let count = model.map.get(&number).map_or(1, |(_, count)| count + 1);
                    model.map.insert(number, (now, count));
                }
                Order::Remove(number) => drop(model.map.remove(&number)),
                Order::Clear => *model = Model::default(),
                Order::Set(timer) => drop(timers.insert((timer, key.clone()))),
                Order::Cancel(timer) => drop(timers.remove(&(timer, key.clone()))),
            }
            test.push_at(input, now, (key.clone(), order))?;
            assert_eq!(output.take(), [model.seen(&key, None)], "seed {seed}");

            disturb(&mut test, &mut random);
            let step = [0, 0, 0, 0, 0, 1, 1, 6][random.random_range(0..8)];
            now += step;
            test.advance_clock(ms(step as u64))?;
            test.advance_watermark(now)?;
            let due = timers.extract_if(.., |(timer, _)| timer.time.0 <= now);
            let due = due.map(|(timer, key)| {
                models.get_mut(&key).unwrap().expire(horizon(now)).seen(&key, Some(timer))
            });
            assert_eq!(sorted(output.take()), Vec::from_iter(due), "seed {seed}");
        }
        test.finish()?;
        assert_eq!(output.take().len(), timers.len(), "seed {seed}");
        models.keys().try_for_each(|key| test.push_at(input, now, (key.clone(), Order::Clear)))?;
        test.advance_clock(Duration::from_secs(1))?;
        assert_eq!(test.snapshot()?.entries(), 0, "seed {seed}");
    }
    Ok(())
}

/// Multiplies each number by the broadcast factor, and gathers the products until the end.
#[derive(Clone)]
struct Gather {
    factor: BroadcastState<u32>,
    split: TaskList<u32>,
    united: TaskList<u32>,
}

impl Process<u32> for Gather {
    type Out = (bool, u32);

    fn on_start(&mut self, ctx: &mut Context<Unkeyed, (bool, u32)>) -> Result<()> {
        let (subtask, tasks) = (ctx.subtask(), ctx.parallelism());
        self.united.items(ctx)?.retain(|number| number % tasks == subtask);
        Ok(())
    }

    fn on_record(&mut self, number: u32, ctx: &mut Context<Unkeyed, (bool, u32)>) -> Result<()> {
        let product = number * *self.factor.get(ctx)?;
        self.split.items(ctx)?.push(product);
        self.united.items(ctx)?.push(product);
        Ok(())
    }

    fn on_end(&mut self, ctx: &mut Context<Unkeyed, (bool, u32)>) -> Result<()> {
        for (is_united, list) in [(false, self.split), (true, self.united)] {
            std::mem::take(list.items(ctx)?).into_iter().for_each(|product| ctx.emit((is_united, product)));
        }
        Ok(())
    }
}

impl BroadcastProcess<u32, u32> for Gather {
    fn on_broadcast(&mut self, factor: u32, ctx: &mut Context<Broadcasting, (bool, u32)>) -> Result<()> {
        *self.factor.get_mut(ctx)? = factor;
        Ok(())
    }
}

#[test]
fn task_and_broadcast_state_come_through_rescales_whole() -> Result<()> {
    for seed in 0..10 {
        let (mut test, mut random) = (Harness::new(), StdRng::seed_from_u64(seed));
        let ((numbers, stream), (factors, rules)) = (test.input(), test.untimed_input());
        let output = test.output(&stream.process_with(&rules, |states| Gather {
            factor: states.broadcast("factor"),
            split: states.split_list("split"),
            united: states.united_list("united"),
        }));
        let (mut factor, mut products) = (0, Vec::new());
        for number in 0..200 {
            if random.random_bool(0.1) {
                factor = random.random_range(1..9);
                test.push(factors, factor)?;
            }
            test.push_at(numbers, 0, number)?;
            products.extend([(false, number * factor), (true, number * factor)]);
            disturb(&mut test, &mut random);
        }
        // The rules have no event time, and so hold neither the watermark nor its end back.
        test.advance_watermark(Timestamp::MAX)?;
        test.restart(2)?;
        assert_eq!(sorted(output.take()), sorted(products), "seed {seed}");
    }
    Ok(())
}

/// Emits what its state held, and stores the record there.
#[derive(Clone)]
struct Swap<T>(ValueState<T>);

impl<K: weir::Key, T: Data> Process<(K, T), K> for Swap<T> {
    type Out = Option<T>;

    fn on_record(&mut self, (_, record): (K, T), ctx: &mut Context<K, Option<T>>) -> Result<()> {
        let earlier = self.0.update(ctx, |value| value.replace(record))?;
        ctx.emit(earlier);
        Ok(())
    }
}

fn swap<K: weir::Key, T: Data>(
    from: Snapshot,
    states: &[&str],
    record: (K, T),
) -> Result<(Option<T>, Snapshot)> {
    let mut test = Harness::from_snapshot(from);
    let (input, stream) = test.untimed_input::<(K, T)>();
    let declare = |all: &mut States<K>| Swap(Vec::from_iter(states.iter().map(|name| all.value(name)))[0]);
    let output = test.output(&stream.key_by(|(key, _)| key.clone()).process(declare).id("swap"));
    test.push(input, record)?;
    Ok((output.take().remove(0), test.snapshot()?))
}

#[test]
fn a_type_that_gains_a_field_restores_and_one_that_cannot_is_refused_by_name() -> Result<()> {
    #[derive(Clone, Serialize, Deserialize)]
    struct Old {
        visits: u32,
    }
    #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
    struct Grown {
        nickname: Option<String>,
        visits: u64,
        #[serde(default)]
        orders: u32,
    }
    #[derive(Clone, Default, Serialize, Deserialize)]
    struct Stricter {
        visits: u32,
        orders: u32,
    }

    let (_, old) = swap(Snapshot::default(), &["profile"], (1, Old { visits: 7 }))?;
    let (grown, _) = swap(old.clone(), &["profile", "more"], (1, Grown::default()))?;
    assert_eq!(grown, Some(Grown { visits: 7, ..Grown::default() }));

    // Another key, so only the restore can notice.
    let refusal = message(swap(old.clone(), &["profile"], (2, Stricter::default())));
    assert!(refusal.starts_with("Process swap: state `profile`: a stored value does not fit"), "{refusal}");
    assert!(refusal.contains("Stricter`: missing field `orders`; give new fields"), "{refusal}");
    let refusal = message(swap(old.clone(), &["profile"], ("1".to_owned(), Old { visits: 0 })));
    assert!(refusal.contains("state `profile`: a stored key does not fit"), "{refusal}");
    let refusal = message(swap(old, &["renamed"], (1, Old { visits: 0 })));
    assert!(refusal.contains("value `profile`, which no step keeps"), "{refusal}");
    Ok(())
}

#[test]
fn a_key_that_gains_a_field_is_refused() -> Result<()> {
    #[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
    struct Old {
        shop: u32,
    }
    #[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
    struct Grown {
        shop: u32,
        #[serde(default)]
        till: u32,
    }

    let (_, old) = swap(Snapshot::default(), &["sales"], (Old { shop: 1 }, 7))?;
    assert_eq!(swap(old.clone(), &["sales"], (Old { shop: 1 }, 8))?.0, Some(7));
    let refusal = message(swap(old, &["sales"], (Grown { shop: 1, till: 0 }, 8)));
    assert!(refusal.contains("state `sales`: a stored key does not fit"), "{refusal}");
    Ok(())
}

#[derive(Clone)]
struct Heartbeat(TimeDomain);

impl Process<u32, u32> for Heartbeat {
    type Out = u32;

    fn on_record(&mut self, _: u32, ctx: &mut Context<u32, u32>) -> Result<()> {
        ctx.set_timer(Timer { domain: self.0, time: Timestamp(1) })
    }

    fn on_timer(&mut self, timer: Timer, ctx: &mut Context<u32, u32>) -> Result<()> {
        ctx.emit(*ctx.key());
        ctx.set_timer(Timer { time: timer.time + ms(1), ..timer })
    }
}

#[test]
fn timers_that_set_timers_for_ever_do_not_keep_a_job_from_ending() -> Result<()> {
    let run = |domain| {
        let mut test = Harness::new();
        let (input, stream) = test.input::<u32>();
        let output = test.output(&stream.key_by(|key| *key).process(|_| Heartbeat(domain)));
        (0..3).try_for_each(|key| test.push_at(input, 0, key))?;
        test.finish().map(|()| sorted(output.take()))
    };
    assert_eq!(run(TimeDomain::Processing)?, [0, 1, 2]);
    assert!(message(run(TimeDomain::Event)).contains("set no further timer when `ctx.input_has_ended()`"));
    Ok(())
}
