//! What only the steps of a batch job are asked.

use weir_dataflow::{Error, EventTime, InputSize, Result};

use super::{Below, Body, Step};
use crate::exchange::Resident;

impl From<Resident> for Body {
    fn from((operator, store): Resident) -> Self {
        Self::Operator(operator, Some(store))
    }
}

impl Step {
    pub fn order_inputs(&mut self, sizes: &[InputSize]) -> Result<Vec<usize>> {
        let order = match &mut self.body {
            Body::Operator(operator, _) if sizes.len() > 1 => operator.order_inputs(sizes),
            _ => (0..sizes.len()).collect(),
        };
        if order.len() != sizes.len() || !(0..sizes.len()).all(|input| order.contains(&input)) {
            return Err(Error::invalid("the operator does not read each of its inputs once").at(&self.name));
        }
        Ok(order)
    }

    pub fn end_input(&mut self, input: usize) -> Result<()> {
        self.call_operator(|operator, below| operator.end_input(input, below))
    }

    /// Whether this is a source of which no step wants more rows.
    pub fn has_read_enough(&self) -> bool {
        matches!(self.body, Body::Source) && self.is_sated()
    }

    fn is_sated(&self) -> bool {
        let Below { steps, outlets, .. } = &self.below;
        matches!(&self.body, Body::Operator(operator, _) if operator.is_sated())
            || outlets.is_empty() && !steps.is_empty() && steps.iter().all(Self::is_sated)
    }

    /// Has every step emit all that it holds, once this one has heard of the end of each input.
    pub fn finish(&mut self) -> Result<()> {
        self.announce(EventTime::END)?;
        self.flush_own()?;
        self.below.steps.iter_mut().try_for_each(|step| step.end_input(0).and_then(|()| step.finish()))
    }

    /// Adds the rows that each step has emitted, at its position in the chain.
    pub fn count_rows_out(&self, counts: &mut [u64]) {
        counts[self.below.position] += self.below.rows_out;
        self.below.steps.iter().for_each(|step| step.count_rows_out(counts));
    }

    /// This step's operator, if it has keyed state.
    pub fn into_resident(mut self) -> Option<Resident> {
        match std::mem::replace(&mut self.body, Body::Source) {
            Body::Operator(operator, store) => Some((operator, store?)),
            Body::Source | Body::Sink(_) => None,
        }
    }
}
