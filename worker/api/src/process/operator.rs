//! Runs a process function in one task.
//!
//! Invariant: what the function has emitted is sent on before the watermark that caused it, and before a
//! checkpoint.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use weir_dataflow::key::Keys;
use weir_dataflow::{Batch, Error, EventTime, Operator, OperatorContext, Output, Result, StateList};
use weir_state::Address;

use super::context::Scene;
use super::outputs::Outputs;
use super::timers::KeyTimers;
use super::{BroadcastProcess, Broadcasting, Context, Process, Unkeyed};
use crate::error::failure;
use crate::keyed::KeyOf;
use crate::records::{Intake, KEY};
use crate::state::Declarations;
use crate::{Data, TimeDomain, Timed, Timestamp};

/// Takes a key from the front of stored bytes, with the help of a scratch buffer.
pub(super) type Keying<K> = fn(&mut &[u8], &mut Vec<u8>) -> Result<K>;

/// The inputs from `first_input` on are broadcast.
pub(super) struct Rules<F: Process<T, K>, K, T> {
    pub first_input: usize,
    pub read: ReadRules<F, K, T>,
}

type ReadRules<F, K, T> = fn(&mut Processing<F, K, T>, &Batch, &mut dyn Output) -> Result<()>;

impl<F: Process<T, K>, K, T> Clone for Rules<F, K, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<F: Process<T, K>, K, T> Copy for Rules<F, K, T> {}

const NO_KEY: Address = Address { key: &[], part: &[] };

pub(super) struct Processing<F: Process<T, K>, K, T> {
    function: F,
    intake: Intake,
    key_of: KeyOf<K, T>,
    keying: Option<Keying<K>>,
    /// If the records come in order of time, each raises the watermark to so many milliseconds before it.
    lag: Option<i64>,
    rules: Option<Rules<F, K, T>>,
    scene: Scene<F::Out>,
}

impl<F: Process<T, K>, K, T: Data> Processing<F, K, T> {
    pub fn new(
        function: F,
        (intake, key_of, keying, lag): (Intake, KeyOf<K, T>, Option<Keying<K>>, Option<i64>),
        rules: Option<Rules<F, K, T>>,
        declarations: &Declarations,
        context: OperatorContext,
    ) -> Result<Self> {
        let share = context.cache_bytes / (declarations.len() + 1);
        let scene = Scene {
            tables: declarations.open(&context, share)?,
            owner: declarations.owner,
            timers: keying.map(|_| KeyTimers::new(&context, share)).transpose()?,
            outputs: Outputs::new(),
            watermark: context.watermark,
            clock: context.clock,
            task: context.task,
            broken: None,
        };
        Ok(Self { function, intake, key_of, keying, lag, rules, scene })
    }

    pub fn read_rules<Rule: Data>(&mut self, batch: &Batch, out: &mut dyn Output) -> Result<()>
    where
        F: BroadcastProcess<T, Rule, K>,
    {
        for Timed { value, time } in self.intake.records(batch)? {
            self.call((&Broadcasting, NO_KEY, time), |function, ctx| function.on_broadcast(value, ctx))?;
            self.send_if_full(out)?;
        }
        Ok(())
    }

    fn read_records(&mut self, batch: &Batch, out: &mut dyn Output) -> Result<()> {
        let mut keys = None;
        if self.keying.is_some() {
            let keys = keys.insert(Keys::encode(&batch.rows().columns()[KEY..], batch.len())?);
            self.each_table(|table| table.prefetch(keys))?;
        }
        for (row, Timed { value, time }) in self.intake.records(batch)?.into_iter().enumerate() {
            if let Some((Timestamp(time), lag)) = time.zip(self.lag) {
                self.scene.watermark = EventTime(time.saturating_sub(lag));
                self.fire(TimeDomain::Event, self.scene.watermark, out)?;
            }
            let address = keys.as_ref().map_or(NO_KEY, |keys| Address { key: keys.get(row), part: &[] });
            let key = (self.key_of)(&value);
            self.call((&key, address, time), |function, ctx| function.on_record(value, ctx))?;
            self.send_if_full(out)?;
        }
        Ok(())
    }

    fn fire(&mut self, domain: TimeDomain, until: EventTime, out: &mut dyn Output) -> Result<()> {
        let mut scratch = Vec::new();
        while let (Some(timers), Some(read_key)) = (&mut self.scene.timers, self.keying)
            && let Some((timer, due)) = timers.take_due(domain, until)?
        {
            if self.scene.task.cancel.is_cancelled() {
                return Err(Error::cancelled());
            }
            let time = (domain == TimeDomain::Event).then_some(timer.time);
            for stored in due.iter() {
                let mut part = stored;
                let key = read_key(&mut part, &mut scratch)?;
                let address = Address { key: &stored[..stored.len() - part.len()], part };
                self.call((&key, address, time), |function, ctx| function.on_timer(timer, ctx))?;
                self.send_if_full(out)?;
            }
        }
        Ok(())
    }

    fn call<Of>(
        &mut self,
        (key, address, time): (&Of, Address, Option<Timestamp>),
        call: impl FnOnce(&mut F, &mut Context<Of, F::Out>) -> crate::Result<()>,
    ) -> Result<()> {
        call(&mut self.function, &mut Context { key, address, time, scene: &mut self.scene })
            .map_err(failure)?;
        self.scene.broken.take().map_or(Ok(()), Err)
    }

    fn send_if_full(&mut self, out: &mut dyn Output) -> Result<()> {
        if self.scene.outputs.len() >= self.scene.task.batch_rows {
            self.scene.outputs.send(out)
        } else {
            Ok(())
        }
    }

    fn finish_turn(&mut self, out: &mut dyn Output) -> Result<()> {
        self.each_table(|table| table.trim())?;
        self.scene.outputs.send(out)
    }

    fn each_table(&mut self, mut work: impl FnMut(&mut dyn crate::state::Table) -> Result<()>) -> Result<()> {
        let mut tables = self.scene.tables.iter_mut();
        tables.try_for_each(|(name, table)| {
            work(&mut **table).map_err(|error| error.at(format!("state `{name}`")))
        })
    }
}

impl<F: Process<T, K>, K, T: Data> Operator for Processing<F, K, T> {
    fn start(&mut self, restored: Vec<StateList>) -> Result<()> {
        for StateList { name, items, .. } in restored {
            let table = self.scene.tables.iter_mut().find(|(declared, _)| *declared == name);
            let restored = table.map_or(Ok(()), |(_, table)| table.restore(&items));
            restored.map_err(|error| error.at(format!("state `{name}`")))?;
        }
        self.call((&Unkeyed, NO_KEY, None), F::on_start)
    }

    fn process(&mut self, input: usize, batch: Batch, out: &mut dyn Output) -> Result<()> {
        match self.rules.filter(|rules| input >= rules.first_input) {
            Some(rules) => (rules.read)(self, &batch, out)?,
            None => self.read_records(&batch, out)?,
        }
        self.finish_turn(out)
    }

    fn advance(&mut self, watermark: EventTime, out: &mut dyn Output) -> Result<EventTime> {
        let had_ended = std::mem::replace(&mut self.scene.watermark, watermark) == EventTime::END;
        self.fire(TimeDomain::Event, watermark, out)?;
        if watermark == EventTime::END && !had_ended {
            self.fire(TimeDomain::Processing, watermark, out)?;
            self.fire(TimeDomain::Event, watermark, out)?;
            self.call((&Unkeyed, NO_KEY, None), F::on_end)?;
        }
        self.finish_turn(out).map(|()| watermark)
    }

    fn flush(&mut self, out: &mut dyn Output) -> Result<()> {
        self.scene.outputs.send(out)
    }

    fn alarm(&self) -> Option<SystemTime> {
        let millis = self.scene.timers.as_ref()?.next_processing_time()?.0;
        UNIX_EPOCH.checked_add(Duration::from_millis(millis.max(0).cast_unsigned()))
    }

    fn wake(&mut self, _: SystemTime, out: &mut dyn Output) -> Result<()> {
        self.fire(TimeDomain::Processing, EventTime(self.scene.clock.now()), out)?;
        self.finish_turn(out)
    }

    fn checkpoint(&mut self) -> Result<()> {
        self.each_table(|table| table.write_back())?;
        self.scene.timers.as_mut().map_or(Ok(()), KeyTimers::write_back)
    }

    fn lists(&self) -> Result<Vec<StateList>> {
        self.scene.tables.iter().filter_map(|(name, table)| table.list(name).transpose()).collect()
    }
}
