//! The timers of one keyed function in one task.
//!
//! Invariant: the end of input fires every timer once, and then the firing ends. Event-time timers may set
//! others meanwhile, up to a limit. Processing-time timers may not, as their clock never ends.

use weir_dataflow::key::Keys;
use weir_dataflow::{Error, EventTime, OperatorContext, Result};
use weir_state::{Address, StateTable, Timers};

use crate::{TimeDomain, Timer, Timestamp};

const EVENT_TABLE: u16 = 0;
const PROCESSING_TABLE: u16 = 1;
const TAKEN_AT_ONCE: usize = 1024;
/// How many timers one key may set after the input has ended.
const MOST_AFTER_THE_END: u32 = 10_000;

pub(super) struct KeyTimers {
    event: Timers,
    processing: Timers,
    /// Present once the input has ended.
    runaway: Option<Runaway>,
    takes_processing: bool,
}

impl KeyTimers {
    pub fn new(context: &OperatorContext, bytes: usize) -> Result<Self> {
        let timers = |id| StateTable::new(context, id, bytes / 2).map(Timers::new);
        Ok(Self {
            event: timers(EVENT_TABLE)?,
            processing: timers(PROCESSING_TABLE)?,
            runaway: None,
            takes_processing: true,
        })
    }

    pub fn set(&mut self, timer: Timer, address: Address) -> Result<()> {
        if timer.domain == TimeDomain::Processing && !self.takes_processing {
            return Ok(());
        }
        self.runaway.as_mut().map_or(Ok(()), |runaway| runaway.note(address.key))?;
        self.of(timer.domain).set_at(timer.time.into(), address)
    }

    pub fn cancel(&mut self, timer: Timer, address: Address) -> Result<()> {
        self.of(timer.domain).cancel(timer.time.into(), address)
    }

    /// Some of the earliest timers that are due, each as its key and part.
    pub fn take_due(&mut self, domain: TimeDomain, until: EventTime) -> Result<Option<(Timer, Keys)>> {
        if until == EventTime::END {
            self.runaway.get_or_insert_default();
        }
        let due = self.of(domain).take_due(until, TAKEN_AT_ONCE)?;
        self.takes_processing = due.is_none() || (domain, until) != (TimeDomain::Processing, EventTime::END);
        Ok(due.map(|(time, keys)| (Timer { domain, time: Timestamp(time.0) }, keys)))
    }

    pub fn next_processing_time(&self) -> Option<EventTime> {
        self.processing.earliest()
    }

    pub fn write_back(&mut self) -> Result<()> {
        self.event.write_back()?;
        self.processing.write_back()
    }

    fn of(&mut self, domain: TimeDomain) -> &mut Timers {
        match domain {
            TimeDomain::Event => &mut self.event,
            TimeDomain::Processing => &mut self.processing,
        }
    }
}

/// Finds a key that never stops setting timers. It watches one key at a time, each for twice as long as the last.
#[derive(Default)]
struct Runaway {
    all: u64,
    watched: Vec<u8>,
    of_watched: u32,
}

impl Runaway {
    fn note(&mut self, key: &[u8]) -> Result<()> {
        self.all += 1;
        if key == self.watched {
            self.of_watched += 1;
        } else if self.all.is_power_of_two() {
            (self.watched, self.of_watched) = (key.to_vec(), 1);
        }
        if self.of_watched > MOST_AFTER_THE_END {
            return Err(Error::invalid(format!(
                "a key has set more than {MOST_AFTER_THE_END} timers since the input ended, and each fires at \
                 once; set no further timer when `ctx.input_has_ended()`"
            )));
        }
        Ok(())
    }
}
