//! An edit of a job gives no step what another has stored.

use weir::testing::{Harness, Snapshot};
use weir::window::Tumbling;
use weir::{Result, Stream};

use crate::rules::Scale;
use crate::{message, ms};

/// Adds 5 to a running sum, which is built after whatever `before` builds.
fn sum(from: Snapshot, before: fn(&Stream<u32>)) -> Result<(Vec<u32>, Snapshot)> {
    let mut test = Harness::from_snapshot(from);
    let (input, stream) = test.untimed_input::<u32>();
    before(&stream);
    let output = test.output(&stream.all().reduce(|a, b| a + b));
    test.push(input, 5)?;
    Ok((output.take(), test.snapshot()?))
}

#[test]
fn a_new_step_takes_no_state_from_one_like_it() -> Result<()> {
    let (_, old) = sum(Snapshot::default(), |_| {})?;
    let refusal = message(sum(old.clone(), |stream| _ = stream.all().reduce(u32::max)));
    assert!(refusal.contains("which no step keeps"), "{refusal}");
    assert_eq!(sum(old, |stream| _ = stream.all().reduce(u32::max).id("most"))?.0, [10]);
    Ok(())
}

#[test]
fn a_new_reader_of_rules_does_not_start_at_their_final_watermark() -> Result<()> {
    let run = |from, is_edited| -> Result<Snapshot> {
        let mut test = Harness::from_snapshot(from);
        let ((_, numbers), (factors, rules)) = (test.input::<u32>(), test.untimed_input::<u32>());
        let counted = if is_edited {
            let timed = rules.assign_watermarks(weir::Watermarks::new(|_| 1));
            Some(test.output(&timed.all().window(Tumbling::of(ms(10))).reduce(u32::max).map(|it| it.value)))
        } else {
            None
        };
        numbers.process_with(&rules, Scale::declare);
        test.push(factors, 3)?;
        let snapshot = test.snapshot()?;
        test.finish()?;
        counted.iter().for_each(|counted| assert_eq!(counted.take(), [3]));
        Ok(snapshot)
    };
    run(run(Snapshot::default(), false)?, true).map(drop)
}
