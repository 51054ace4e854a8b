//! Joins against nested loops.

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use weir::testing::Harness;
use weir::window::Tumbling;
use weir::{Result, TimeDelta, Timestamp};

use crate::{disturb, ms, sorted};

/// A key, a time and a serial number.
type Record = (u8, i64, u32);

#[test]
fn interval_and_window_joins_equal_nested_loops() -> Result<()> {
    for seed in 0..30 {
        let (mut test, mut random) = (Harness::new(), StdRng::seed_from_u64(seed));
        let lower = random.random_range(-8..8);
        let upper = lower + random.random_range(1..9);
        let [(left, lefts), (right, rights)] = [test.input::<Record>(), test.input()];
        let [lefts, rights] = [lefts, rights].map(|stream| stream.key_by(|record| record.0));
        let within = TimeDelta::milliseconds(lower)..TimeDelta::milliseconds(upper);
        let near = test.output(&lefts.interval_join(&rights, within, |left, right| (*left, *right)));
        let together =
            test.output(&lefts.window_join(&rights, Tumbling::of(ms(5)), |left, right| (*left, *right)));
        let mut sides = [Vec::new(), Vec::new()];
        for (serial, now) in (0..).zip(-70..70) {
            let (side, record) = (
                random.random_range(0..2),
                (random.random_range(0..2), now + random.random_range(0..7), serial),
            );
            test.push_at([left, right][side], record.1, record)?;
            sides[side].push(record);
            disturb(&mut test, &mut random);
            test.advance_watermark(now)?;
        }
        test.push_at(left, -100, (0, -100, 0))?;
        assert_eq!(test.late_records(), 2);
        test.advance_watermark(999)?;

        let pairs = || sides[0].iter().flat_map(|&left| sides[1].iter().map(move |&right| (left, right)));
        let pairs = || pairs().filter(|(left, right)| left.0 == right.0);
        let near = near.take_timed();
        assert!(near.iter().all(|it| it.time == Some(Timestamp(it.value.0.1.max(it.value.1.1)))));
        let wanted = pairs().filter(|(left, right)| (lower..upper).contains(&(right.1 - left.1)));
        assert_eq!(sorted(near.iter().map(|it| it.value).collect()), sorted(wanted.collect()), "seed {seed}");
        let wanted = pairs().filter(|(left, right)| left.1.div_euclid(5) == right.1.div_euclid(5));
        assert_eq!(sorted(together.take()), sorted(wanted.collect()), "seed {seed}");
        assert_eq!(test.snapshot()?.entries(), 0, "seed {seed}");
    }
    Ok(())
}
