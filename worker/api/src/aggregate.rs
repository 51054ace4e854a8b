//! Summaries that are built one record at a time.

use crate::Data;

/// Folds records into an accumulator, in a [window](crate::window) or in
/// [state](crate::state::AggregatingState).
pub trait Aggregate<T>: Send + Sync + 'static {
    /// What is kept in state. It starts as its default.
    type Accumulator: Data + Default;
    /// The summary.
    type Out: Data;

    /// Takes one more record into account.
    fn add(&self, accumulator: &mut Self::Accumulator, record: T);

    /// Joins the accumulators of two windows that merge.
    fn merge(&self, accumulator: &mut Self::Accumulator, other: Self::Accumulator);

    /// May be asked several times while records still come.
    fn result(&self, accumulator: &Self::Accumulator) -> Self::Out;
}

/// The tuple keeps a record that serialises as nothing apart from `None`.
pub(crate) struct Reducing<F>(pub F);

impl<T: Data, F: Fn(T, T) -> T + Send + Sync + 'static> Aggregate<T> for Reducing<F> {
    type Accumulator = Option<(T,)>;
    type Out = Option<T>;

    fn add(&self, accumulator: &mut Option<(T,)>, record: T) {
        *accumulator = Some((match accumulator.take() {
            Some((earlier,)) => self.0(earlier, record),
            None => record,
        },));
    }

    fn merge(&self, accumulator: &mut Option<(T,)>, other: Option<(T,)>) {
        if let Some((other,)) = other {
            self.add(accumulator, other);
        }
    }

    fn result(&self, accumulator: &Option<(T,)>) -> Option<T> {
        accumulator.clone().map(|(value,)| value)
    }
}
