//! Patterns over events that are words, such as `b2`. A step named `b` accepts those that start with that letter.

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use weir::pattern::{Match, Pattern};
use weir::process::SideOutput;
use weir::testing::Harness;
use weir::{Result, Timed, Timestamp};

use crate::{disturb, message, ms, sorted};

fn is(letter: char) -> impl Fn(&String) -> bool {
    move |word| word.starts_with(letter)
}

fn a() -> Pattern<String> {
    Pattern::begin("a").when(is('a'))
}

fn words(found: Match<String>) -> String {
    Vec::from_iter(found.iter().map(|(_, word)| word.as_str())).join(" ")
}

/// The sorted matches among `events`, which come a millisecond apart with a restart after each.
fn find<Last>(pattern: Pattern<String, Last>, events: &str) -> Result<String> {
    let mut test = Harness::new();
    let (input, stream) = test.input();
    let found = test.output(&stream.all().pattern(pattern).select(words));
    for (time, word) in (0..).zip(events.split(' ')) {
        test.push_at(input, time, word.to_owned())?;
        test.advance_watermark(time)?;
        test.restart(1)?;
    }
    test.finish()?;
    Ok(sorted(found.take()).join(", "))
}

#[test]
fn contiguity_decides_what_may_lie_between_two_steps() -> Result<()> {
    let events = "a1 x b1 a2 b2";
    assert_eq!(find(a().next("b").when(is('b')), events)?, "a2 b2");
    assert_eq!(find(a().followed_by("b").when(is('b')), events)?, "a1 b1, a2 b2");
    assert_eq!(find(a().followed_by_any("b").when(is('b')), events)?, "a1 b1, a1 b2, a2 b2");
    Ok(())
}

#[test]
fn a_step_is_repeated_as_its_quantifier_says() -> Result<()> {
    let b = || a().followed_by("b").when(is('b'));
    let with_c = |pattern: Pattern<_, _>| find(pattern.followed_by("c").when(is('c')), "a b1 b2 x b3 c");
    assert_eq!(with_c(b().one_or_more())?, "a b1 b2 b3 c, a b1 b2 c, a b1 c");
    assert_eq!(with_c(b().one_or_more().greedy())?, "a b1 b2 b3 c");
    assert_eq!(with_c(b().one_or_more().consecutive())?, "a b1 b2 c, a b1 c");
    assert_eq!(with_c(b().repeat(2..).until(is('x')))?, "a b1 b2 c");
    assert_eq!(with_c(b().times(2).allow_combinations())?, "a b1 b2 c, a b1 b3 c");
    assert_eq!(with_c(b().times(3).optional())?, "a b1 b2 b3 c, a c");
    assert_eq!(with_c(b().repeat(..3))?, "a b1 b2 c, a b1 c, a c");
    assert_eq!(find(b().optional(), "a b")?, "a, a b");
    Ok(())
}

#[test]
fn a_negation_ends_the_matches_that_meet_its_event() -> Result<()> {
    let events = "a1 n c1 a2 x n c2 a3 c3 a4";
    assert_eq!(find(a().not_next("n").when(is('n')).followed_by("c").when(is('c')), events)?, "a2 c2, a3 c3");
    assert_eq!(find(a().not_followed_by("n").when(is('n')).followed_by("c").when(is('c')), events)?, "a3 c3");
    assert_eq!(find(a().not_next("n").when(is('n')), events)?, "a2, a3");
    assert_eq!(find(a().not_followed_by("n").when(is('n')).within(ms(2)), events)?, "a2, a3, a4");
    assert_eq!(find(a().not_followed_by("n").when(is('n')).within(ms(3)), events)?, "a3, a4");
    Ok(())
}

#[test]
fn a_match_rules_out_the_others_that_it_skips() -> Result<()> {
    let (pattern, events) = (|| a().one_or_more().followed_by("b").when(is('b')), "a1 a2 a3 b");
    let longest = || a().one_or_more().consecutive().greedy().followed_by("b").when(is('b'));
    assert_eq!(find(pattern(), events)?, "a1 a2 a3 b, a1 a2 b, a1 b, a2 a3 b, a2 b, a3 b");
    assert_eq!(find(pattern().skip_to_next(), events)?.split(", ").count(), 3);
    assert_eq!(find(longest().skip_past_last_event(), events)?, "a1 a2 a3 b");
    assert_eq!(find(longest().skip_to_last("a"), events)?, "a1 a2 a3 b, a3 b");
    assert_eq!(find(longest().skip_to_first("a"), events)?, "a1 a2 a3 b, a2 a3 b, a3 b");
    Ok(())
}

#[test]
fn a_condition_reads_the_events_before_it() -> Result<()> {
    let rising = a()
        .followed_by("b")
        .when(is('b'))
        .when_with(|word, so_far| so_far.last("b").is_none_or(|last| *word > last))
        .one_or_more()
        .until_with(|_, so_far| so_far.count("b") == 3)
        .next("c")
        .when_with(|word, so_far| {
            so_far.first("b").is_some_and(|first| *word == first) && so_far.events("b").len() > 1
        })
        .when_with(|_, so_far| so_far.time() > Timestamp(3));
    assert_eq!(find(rising, "a b2 b3 b2 b1 b4 b2 b5 b2")?, "a b2 b3 b4 b2");
    Ok(())
}

/// A key, a time, a serial number, and whether it is an order and not a payment.
type Event = (u8, i64, u32, bool);

#[test]
fn matches_timeouts_and_late_records_equal_a_recomputation() -> Result<()> {
    for seed in 0..20 {
        let (mut test, mut random) = (Harness::new(), StdRng::seed_from_u64(seed));
        let (input, stream) = test.input::<Event>();
        let (late, unpaid) = (SideOutput::new(), SideOutput::new());
        let pattern = Pattern::begin("order").when(|it: &Event| it.3).followed_by("payment").when(|it| !it.3);
        let paid = stream
            .key_by(|event| event.0)
            .pattern(pattern.within(ms(4)))
            .order_ties_by(|a, b| b.2.cmp(&a.2))
            .late_to(late)
            .timed_out_to(unpaid)
            .select(|found| (found.events("order")[0], found.last("payment").copied()));
        let unpaid = paid.side_output(unpaid).map(|it| (it.events("order")[0], it.first("payment").copied()));
        let (outcomes, late) = (test.output(&paid.union(&unpaid)), test.output(&paid.side_output(late)));
        let (mut kept, mut dropped, mut serials) = (Vec::new(), Vec::new(), 0..);
        for now in -30..30 {
            let events = Vec::from_iter(serials.by_ref().take(random.random_range(0..4)).map(|serial| {
                (random.random_range(0..3), now + random.random_range(-2..5), serial, random.random())
            }));
            let is_late = |event: &Event| now > -30 && event.1 < now;
            events.iter().for_each(|it| if is_late(it) { dropped.push(*it) } else { kept.push(*it) });
            test.push_batch(
                input,
                events.iter().map(|&value| Timed { value, time: Some(Timestamp(value.1)) }),
            )?;
            disturb(&mut test, &mut random);
            test.advance_watermark(now)?;
        }
        test.advance_watermark(999)?;

        kept.sort_by_key(|it| (it.0, it.1, u32::MAX - it.2));
        let expected = kept.iter().enumerate().filter(|(_, order)| order.3).map(|(at, &order)| {
            let payment =
                kept[at..].iter().find(|it| !it.3 && it.0 == order.0 && it.1 < order.1 + 4).copied();
            Timed { value: (order, payment), time: Some(Timestamp(payment.map_or(order.1 + 4, |it| it.1))) }
        });
        assert_eq!(sorted(outcomes.take_timed()), sorted(expected.collect()), "seed {seed}");
        assert_eq!((sorted(late.take()), test.snapshot()?.entries()), (sorted(dropped), 0), "seed {seed}");
    }
    Ok(())
}

#[test]
fn processing_time_takes_records_as_they_come_and_times_out_by_the_clock() -> Result<()> {
    let mut test = Harness::new();
    let (input, stream) = test.untimed_input();
    let alone = a().not_followed_by("b").when(is('b')).within(ms(100));
    let found =
        stream.all().pattern(alone).in_processing_time().select(|found| (found.time().0, words(found)));
    let found = test.output(&found);
    for word in ["a1", "b", "a2", "x", "a3"] {
        test.push(input, word.to_owned())?;
        test.advance_clock(ms(30))?;
    }
    test.restart(2)?;
    assert_eq!(found.take(), []);
    test.advance_clock(ms(10))?;
    assert_eq!(found.take(), [(160, "a2".into())]);
    test.finish()?;
    assert_eq!(found.take(), [(220, "a3".into())]);
    Ok(())
}

#[test]
fn a_late_record_without_a_side_output_is_counted() -> Result<()> {
    let mut test = Harness::new();
    let (input, stream) = test.input();
    let found = test.output(&stream.all().pattern(a()).select(words));
    test.advance_watermark(5)?;
    test.push_at(input, 5, "a1".to_owned())?;
    test.push_at(input, 6, "a2".to_owned())?;
    assert_eq!(test.late_records(), 1);
    test.finish()?;
    assert_eq!(found.take(), ["a2"]);
    Ok(())
}

#[test]
fn mistakes_name_their_remedy() {
    for (mistake, remedy) in [
        (find(a().not_followed_by("b"), "a"), "add `within`"),
        (find(a().next("a"), "a"), "names must be unique"),
        (find(a().times(0), "a"), "upper bound must be at least 1"),
        (find(a().times(2).until(is('b')), "a"), "takes no `until`"),
        (find(a().skip_to_last("b"), "a"), "has no such step"),
        (find(a().within(ms(0)), "a"), "at least a millisecond"),
    ] {
        let refusal = message(mistake);
        assert!(
            refusal.starts_with("worker/api/tests/it/pattern.rs:") && refusal.contains(remedy),
            "{refusal}"
        );
    }
    let limited = || a().followed_by("b").when(is('b')).max_partial_matches(2);
    assert_eq!(find(limited(), "a1 a2 b").unwrap(), "a1 b, a2 b");
    assert!(message(find(limited(), "a a a")).contains("more than 2 partial matches"));
}

#[test]
#[should_panic = "the pattern has no step `z`; its steps are: a, b"]
fn a_misspelt_step_is_not_taken_for_an_empty_one() {
    find(a().next("b").when_with(|_, so_far| so_far.count("z") == 0), "a b").unwrap();
}
