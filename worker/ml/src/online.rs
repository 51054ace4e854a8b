//! Logistic regression on a stream without end, by stochastic gradient descent.
//!
//! Invariant: the model is keyed state of one task, so each sample moves it exactly once, whatever fails.

use serde::{Deserialize, Serialize};
use weir::process::{BroadcastProcess, Broadcasting, Context, Process, Unkeyed};
use weir::state::{BroadcastState, ValueState};
use weir::{Data, Result, Stream, Timer, Timestamp};

use crate::sample::{check_results, check_setting, require};
use crate::{Linear, Logistic, Sample, Transformer, saving};

/// Improves a [`Logistic`] model with each sample as it comes. The labels are 0 and 1, and the features should have a
/// common scale.
#[derive(Clone, Debug, PartialEq)]
pub struct OnlineLogisticRegression {
    /// How far one sample moves the model. 0.01 by default.
    pub rate: f64,
    /// The penalty for large weights, for each sample. 0.0001 by default.
    pub l2: f64,
    /// The model is given out after every so many samples, and when they end. 1,000 by default.
    pub publish_every: u64,
    /// The model of a job that has no checkpoint yet. By default all its weights are 0.
    pub start: Option<Logistic>,
}

impl Default for OnlineLogisticRegression {
    fn default() -> Self {
        Self { rate: 0.01, l2: 1e-4, publish_every: 1000, start: None }
    }
}

impl OnlineLogisticRegression {
    /// Adds the step that learns. Its state has this [`id`](Stream::id). Bad samples or settings fail the job.
    #[track_caller]
    pub fn learn(&self, id: &str, samples: &Stream<Sample>) -> Learning {
        let models =
            samples.all().process(|states| Descent { settings: self.clone(), learnt: states.value("model") });
        Learning { models: models.id(id) }
    }
}

/// A model that keeps changing. Made by [`OnlineLogisticRegression::learn`].
#[derive(Clone)]
#[must_use = "a model is of no use unless it is saved or applied"]
pub struct Learning {
    models: Stream<Logistic>,
}

impl Learning {
    /// Each model that is given out, in order.
    pub fn stream(&self) -> &Stream<Logistic> {
        &self.models
    }

    /// Pairs each record with the chance that the latest model gives its `features`, or with `None` before the first
    /// model. The step has state, so give it an [`id`](Stream::id).
    #[track_caller]
    pub fn apply<T: Data>(
        &self,
        records: &Stream<T>,
        features: impl Fn(&T) -> Vec<f64> + Clone + Send + Sync + 'static,
    ) -> Stream<(T, Option<f64>)> {
        records
            .process_with(&self.models, |states| Predicting { latest: states.broadcast("model"), features })
    }

    /// Has each checkpoint replace the file at a local path or a URL with the latest model, for
    /// [`Transformer::load`].
    #[track_caller]
    pub fn save(&self, location: &str) -> Result<()> {
        saving::save(&self.models, location)
    }
}

#[derive(Clone, Serialize, Deserialize)]
struct Learnt {
    model: Logistic,
    /// Samples since the model was last given out.
    unpublished: u64,
}

impl Learnt {
    fn take_news(&mut self, least: u64) -> Option<Logistic> {
        (self.unpublished >= least).then(|| {
            self.unpublished = 0;
            self.model.clone()
        })
    }
}

#[derive(Clone)]
struct Descent {
    settings: OnlineLogisticRegression,
    learnt: ValueState<Learnt>,
}

impl Process<Sample, ()> for Descent {
    type Out = Logistic;

    fn on_start(&mut self, _: &mut Context<Unkeyed, Logistic>) -> Result<()> {
        let OnlineLogisticRegression { rate, l2, publish_every, .. } = self.settings;
        check_setting("rate", rate)?;
        check_setting("l2", l2)?;
        require(publish_every > 0, || "`publish_every` is 0; make it at least 1")
    }

    fn on_record(&mut self, sample: Sample, ctx: &mut Context<(), Logistic>) -> Result<()> {
        let OnlineLogisticRegression { rate, l2, publish_every, ref start } = self.settings;
        let (is_first_news, news) = self.learnt.update(ctx, |learnt| -> Result<_> {
            let first = || start.clone().unwrap_or_else(|| Logistic(Linear::zero(sample.features.len())));
            let learnt = learnt.get_or_insert_with(|| Learnt { model: first(), unpublished: 0 });
            let step = rate * (sample.class()? - learnt.model.transform(&sample.features)?);
            let (Linear { weights, intercept }, kept) = (&mut learnt.model.0, (1.0 - rate * l2).max(0.0));
            weights
                .iter_mut()
                .zip(&sample.features)
                .for_each(|(weight, feature)| *weight = kept * *weight + step * feature);
            *intercept += step;
            check_results(weights.iter().copied().chain([*intercept]))?;
            learnt.unpublished += 1;
            Ok((learnt.unpublished == 1, learnt.take_news(publish_every)))
        })??;
        news.into_iter().for_each(|model| ctx.emit(model));
        // This fires only if the input ends.
        if is_first_news { ctx.set_timer(Timer::event(Timestamp::MAX)) } else { Ok(()) }
    }

    fn on_timer(&mut self, _: Timer, ctx: &mut Context<(), Logistic>) -> Result<()> {
        let news = self.learnt.update(ctx, |learnt| learnt.as_mut()?.take_news(1))?;
        news.into_iter().for_each(|model| ctx.emit(model));
        Ok(())
    }
}

#[derive(Clone)]
struct Predicting<F> {
    latest: BroadcastState<Option<Logistic>>,
    features: F,
}

impl<T: Data, F: Fn(&T) -> Vec<f64> + Clone + Send + Sync + 'static> Process<T> for Predicting<F> {
    type Out = (T, Option<f64>);

    fn on_record(&mut self, record: T, ctx: &mut Context<Unkeyed, Self::Out>) -> Result<()> {
        let latest = self.latest.get(ctx)?;
        let chance =
            Option::as_ref(&latest).map(|model| model.transform(&(self.features)(&record))).transpose()?;
        ctx.emit((record, chance));
        Ok(())
    }
}

impl<T: Data, F: Fn(&T) -> Vec<f64> + Clone + Send + Sync + 'static> BroadcastProcess<T, Logistic>
    for Predicting<F>
{
    fn on_broadcast(&mut self, model: Logistic, ctx: &mut Context<Broadcasting, Self::Out>) -> Result<()> {
        self.latest.get_mut(ctx).map(|latest| *latest = Some(model))
    }
}
