//! Builds a window step.

use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

use super::contents::{Buffered, Contents, Folded};
use super::function::Windowing;
use super::{Assigner, AtEnd, Count, Evictor, Global, KeepLast, Purging, Trigger, Window, Windowed};
use crate::aggregate::Reducing;
use crate::process::{Context, Recipe, SideOutput};
use crate::state::States;
use crate::{Aggregate, Data, Either, Key, KeyedStream, Result, Stream, TimeDomain};

/// A keyed stream in windows that `G` fires. Made by [`KeyedStream::window`].
#[must_use = "windows do nothing until they get a function"]
pub struct WindowedStream<K, T, G = AtEnd> {
    keyed: KeyedStream<K, T>,
    assigner: Arc<dyn Assigner<T>>,
    trigger: G,
    evictor: Option<Arc<dyn Evictor<T>>>,
    lateness: Duration,
    late: Option<SideOutput<T>>,
}

impl<K: Key, T: Data> KeyedStream<K, T> {
    /// Puts each key's records into windows.
    pub fn window(&self, assigner: impl Assigner<T>) -> WindowedStream<K, T> {
        let (keyed, assigner) = (self.clone(), Arc::new(assigner));
        WindowedStream {
            keyed,
            assigner,
            trigger: AtEnd,
            evictor: None,
            lateness: Duration::ZERO,
            late: None,
        }
    }

    /// Windows of `size` records each. One that never fills never fires.
    pub fn count_window(&self, size: usize) -> WindowedStream<K, T, Purging<Count>> {
        self.window(Global).trigger(Purging(Count(size)))
    }

    /// After every `slide` records, a window of the last `size`, or of fewer at first.
    #[track_caller]
    pub fn sliding_count_window(&self, size: usize, slide: usize) -> WindowedStream<K, T, Count> {
        if size == 0 {
            self.stream.refuse("a window's count must be at least 1");
        }
        self.window(Global).trigger(Count(slide)).evictor(KeepLast(size))
    }

    /// Calls `join` for each pair of records with one key in one window, when that ends. For an outer join,
    /// [`connect`](Self::connect) the streams and [`process`](WindowedStream::process) their windows.
    #[track_caller]
    pub fn window_join<R: Data, Out: Data>(
        &self,
        right: &KeyedStream<K, R>,
        assigner: impl Assigner<Either<T, R>>,
        join: impl Fn(&T, &R) -> Out + Send + Sync + 'static,
    ) -> Stream<Out> {
        self.connect(right).window(assigner).process(move |_, records, ctx| {
            let (mut lefts, mut rights) = (Vec::new(), Vec::new());
            for record in records {
                match record {
                    Either::Left(left) => lefts.push(left),
                    Either::Right(right) => rights.push(right),
                }
            }
            lefts.iter().for_each(|left| rights.iter().for_each(|right| ctx.emit(join(left, right))));
            Ok(())
        })
    }
}

impl<K: Key, T: Data, G: Trigger<T>> WindowedStream<K, T, G> {
    /// Replaces the trigger.
    pub fn trigger<H: Trigger<T>>(self, trigger: H) -> WindowedStream<K, T, H> {
        let Self { keyed, assigner, evictor, lateness, late, .. } = self;
        WindowedStream { keyed, assigner, trigger, evictor, lateness, late }
    }

    /// Has `evictor` remove records whenever a window fires.
    pub fn evictor(self, evictor: impl Evictor<T>) -> Self {
        Self { evictor: Some(Arc::new(evictor)), ..self }
    }

    /// Keeps a window for so long after the watermark has passed its end.
    pub fn allowed_lateness(self, lateness: Duration) -> Self {
        Self { lateness, ..self }
    }

    /// Sends the records whose windows have all expired to `side`. Otherwise they are dropped and counted.
    pub fn late_to(self, side: SideOutput<T>) -> Self {
        Self { late: Some(side), ..self }
    }

    /// Combines a window's records, each as it comes.
    #[track_caller]
    pub fn reduce(self, reduce: impl Fn(T, T) -> T + Send + Sync + 'static) -> Stream<Windowed<K, T>> {
        self.fold(Reducing(reduce), std::convert::identity)
    }

    /// Adds a window's records to an accumulator, each as it comes.
    #[track_caller]
    pub fn aggregate<A: Aggregate<T>>(self, aggregate: A) -> Stream<Windowed<K, A::Out>> {
        self.fold(aggregate, Some)
    }

    /// Keeps a window's records, and calls `apply` with all of them whenever it fires with any.
    #[track_caller]
    pub fn process<Out: Data>(
        self,
        apply: impl Fn(Window, Vec<T>, &mut Context<K, Out>) -> Result<()> + Send + Sync + 'static,
    ) -> Stream<Out> {
        self.process_with_state(|_| (), move |(), window, records, ctx| apply(window, records, ctx))
    }

    /// Like [`process`](Self::process), with keyed state that outlives the windows. `apply` gets the handles
    /// that `declare` returns.
    #[track_caller]
    pub fn process_with_state<Handles: Send + Sync + 'static, Out: Data>(
        self,
        declare: impl FnOnce(&mut States<K>) -> Handles,
        apply: impl Fn(&Handles, Window, Vec<T>, &mut Context<K, Out>) -> Result<()> + Send + Sync + 'static,
    ) -> Stream<Out> {
        let evictor = self.evictor.clone();
        self.build(|states| {
            let handles = declare(states);
            let apply = Arc::new(move |window, records, ctx: &mut Context<K, Out>| {
                apply(&handles, window, records, ctx)
            });
            Buffered { records: states.lists("window records"), evictor, apply }
        })
    }

    #[track_caller]
    fn fold<A: Aggregate<T>, V: Data>(
        self,
        aggregate: A,
        value_of: fn(A::Out) -> Option<V>,
    ) -> Stream<Windowed<K, V>> {
        let folded = Folded { aggregate: Arc::new(aggregate), value_of, records: PhantomData };
        if self.evictor.is_none() {
            return self.build(|_| folded);
        }
        self.process(move |window, records, ctx| {
            let mut accumulator = A::Accumulator::default();
            records.into_iter().for_each(|record| folded.aggregate.add(&mut accumulator, record));
            folded.result(&accumulator, ctx.key(), window).into_iter().for_each(|result| ctx.emit(result));
            Ok(())
        })
    }

    #[track_caller]
    fn build<C: Contents<K, T>>(self, contents: impl FnOnce(&mut States<K>) -> C) -> Stream<C::Out> {
        let Self { keyed, assigner, trigger, lateness, late, .. } = self;
        if let Err(error) = assigner.check().and_then(|()| trigger.check()) {
            keyed.stream.refuse(format!("{error:#}"));
        }
        let domain = assigner.domain();
        if domain == Some(TimeDomain::Event) {
            keyed.stream.require_time("this window");
        } else if !lateness.is_zero() || late.is_some() {
            keyed.stream.refuse(
                "only windows in event time have late records; remove `allowed_lateness` and `late_to`",
            );
        }
        // Each has other timers, so none can take over the state of another.
        let kind = match (domain, assigner.merges()) {
            (Some(TimeDomain::Event), false) => "Window",
            (Some(TimeDomain::Event), true) => "SessionWindow",
            (Some(TimeDomain::Processing), false) => "ClockWindow",
            (Some(TimeDomain::Processing), true) => "ClockSessionWindow",
            (None, _) => "GlobalWindow",
        };
        // A record that comes just as a session ends still joins it.
        let recipe = Recipe::keyed(kind, &keyed).waiting_for_neighbours(assigner.merges());
        recipe.build(|states: &mut States<K>| Windowing {
            contents: contents(states),
            panes: states.values("window panes"),
            sessions: assigner.merges().then(|| states.value("window sessions")),
            assigned: Vec::new(),
            assigner,
            trigger,
            lateness,
            late,
        })
    }
}
