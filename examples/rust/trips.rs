//! Trips of vehicles, from ignition on to off, each with the number of times that the driver braked harshly.
//!
//! One pattern finds the brakings among the speeds, and a second the trips among the brakings and the ignitions.
//!
//!     cargo run --example trips

use std::time::Duration;

use serde::{Deserialize, Serialize};
use weir::pattern::{Match, Pattern};
use weir::process::SideOutput;
use weir::source::Items;
use weir::{Job, Result, Settings, Stream, Timestamp, Watermarks};

/// A braking is harsh if it loses so many km/h between two readings that are less than so long apart.
const HARSH_DROP: u32 = 30;
const HARSH_TIME: Duration = Duration::from_secs(3);
/// After this long, a vehicle has probably lost its connection.
const LONGEST_TRIP: Duration = Duration::from_secs(12 * 3600);

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Reading {
    vehicle: String,
    at: Timestamp,
    signal: Signal,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
enum Signal {
    IgnitionOn,
    /// In km/h.
    Speed(u32),
    /// Not sent by vehicles, but found among their speeds.
    HarshBraking,
    IgnitionOff,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Trip {
    vehicle: String,
    began: Timestamp,
    /// `None` if the ignition was not reported off in time.
    ended: Option<Timestamp>,
    harsh_brakings: usize,
}

impl Reading {
    fn speed(&self) -> Option<u32> {
        if let Signal::Speed(speed) = self.signal { Some(speed) } else { None }
    }
}

impl From<Match<Reading>> for Trip {
    fn from(found: Match<Reading>) -> Self {
        let on = &found.events("on")[0];
        Self {
            vehicle: on.vehicle.clone(),
            began: on.at,
            ended: found.last("off").map(|off| off.at),
            harsh_brakings: found.events("brakings").len(),
        }
    }
}

fn brakings(readings: &Stream<Reading>) -> Stream<Reading> {
    let braking = Pattern::begin("fast")
        .next("slow")
        .when_with(|slow: &Reading, so_far| {
            let speeds = so_far.last("fast").and_then(|fast| fast.speed()).zip(slow.speed());
            speeds.is_some_and(|(fast, slow)| fast >= slow + HARSH_DROP)
        })
        .within(HARSH_TIME)
        .skip_past_last_event();
    readings
        .key_by(|reading| reading.vehicle.clone())
        .pattern(braking)
        .select(|found| Reading { signal: Signal::HarshBraking, ..found.events("slow")[0].clone() })
        .id("brakings")
}

fn trips(readings: &Stream<Reading>) -> Stream<Trip> {
    let is = |signal| move |reading: &Reading| reading.signal == signal;
    let trip = Pattern::begin("on")
        .when(is(Signal::IgnitionOn))
        .next("brakings")
        .when(is(Signal::HarshBraking))
        .repeat(0..)
        .consecutive()
        .next("off")
        .when(is(Signal::IgnitionOff))
        .within(LONGEST_TRIP);
    let unfinished = SideOutput::new();
    let finished = readings
        .filter(|reading| reading.speed().is_none())
        .union(&brakings(readings))
        .key_by(|reading| reading.vehicle.clone())
        .pattern(trip)
        .timed_out_to(unfinished)
        .select(Trip::from)
        .id("trips");
    finished.union(&finished.side_output(unfinished).map(Trip::from))
}

/// A van that brakes harshly twice, and a lorry that slows gently and then falls silent.
fn morning() -> Vec<Reading> {
    use Signal::{IgnitionOff, IgnitionOn, Speed};
    let log = [
        ("van", 0, IgnitionOn),
        ("lorry", 5, IgnitionOn),
        ("van", 62, Speed(35)),
        ("van", 60, Speed(80)),
        ("lorry", 61, Speed(70)),
        ("lorry", 71, Speed(20)),
        ("van", 120, Speed(50)),
        ("van", 121, Speed(10)),
        ("van", 180, IgnitionOff),
    ];
    log.map(|(vehicle, second, signal)| Reading {
        vehicle: vehicle.into(),
        at: Timestamp(second * 1000),
        signal,
    })
    .into()
}

fn main() -> Result<()> {
    let job = Job::new(Settings::from_args());
    let watermarks = Watermarks::new(|reading: &Reading| reading.at).out_of_order_by(Duration::from_secs(10));
    trips(&job.timed_source(Items::new(morning()), watermarks)).print();
    job.run()?;
    Ok(())
}

#[test]
fn a_trip_counts_its_harsh_brakings_and_one_that_never_ends_is_reported() -> Result<()> {
    let mut test = weir::testing::Harness::new();
    let (input, readings) = test.input();
    let output = test.output(&trips(&readings));
    for (parallelism, reading) in [2, 1, 3].into_iter().cycle().zip(morning()) {
        test.advance_watermark(reading.at - Duration::from_secs(10))?;
        test.push_at(input, reading.at, reading)?;
        test.restart(parallelism)?;
    }
    let trip = |vehicle: &str, began, ended: Option<i64>, harsh_brakings| Trip {
        vehicle: vehicle.into(),
        began: Timestamp(began),
        ended: ended.map(Timestamp),
        harsh_brakings,
    };
    test.advance_watermark(180_000)?;
    assert_eq!(output.take(), [trip("van", 0, Some(180_000), 2)]);
    test.advance_watermark(Timestamp(5_000) + LONGEST_TRIP)?;
    assert_eq!(output.take(), [trip("lorry", 5_000, None, 0)]);
    Ok(())
}
