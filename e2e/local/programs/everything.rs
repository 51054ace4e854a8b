//! Passes numbers through requests, timers and each kind of state, slowly, so that a test can kill it on the
//! way. It writes lines that do not depend on the order in which the numbers meet.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use clap::Parser;
use futures::{StreamExt, stream};
use weir::process::{BroadcastProcess, Broadcasting, Context, Process, Unkeyed};
use weir::sink::{Abandoned, Sink};
use weir::source::{BoxStream, Source};
use weir::state::{
    AggregatingState, BroadcastState, ListState, MapState, ReducingState, TaskList, ValueState,
};
use weir::window::Sessions;
use weir::{Aggregate, Job, Requests, Result, Settings, TimeDomain, Timer, Timestamp, Watermarks};

const SPLITS: i64 = 4;
const KEYS: i64 = 13;
const LAST: Timestamp = Timestamp(1 << 60);

#[derive(Parser)]
struct Args {
    /// Holds the file `limit`, and gets the folder `output`
    folder: PathBuf,
    #[command(flatten)]
    settings: Settings,
}

/// Counts up to the number in the file, and ends there once that is followed by a full stop.
struct Numbers(PathBuf);

impl Source for Numbers {
    type Record = i64;
    type Position = i64;

    fn identity(&self) -> String {
        "numbers".to_owned()
    }

    fn is_bounded(&self) -> bool {
        true
    }

    async fn splits(&self) -> Result<Vec<(String, i64)>> {
        Ok((0..SPLITS).map(|first| (first.to_string(), first)).collect())
    }

    fn read(&self, _: &str, from: i64) -> BoxStream<'static, Result<(i64, i64)>> {
        let next = async |(file, number): (PathBuf, i64)| loop {
            tokio::time::sleep(Duration::from_millis(2)).await;
            let limit = fs::read_to_string(&file)?;
            if number < limit.trim_end_matches('.').parse()? {
                return Ok(Some(((number, number + SPLITS), (file, number + SPLITS))));
            } else if limit.ends_with('.') {
                return Ok(None);
            }
        };
        stream::try_unfold((self.0.clone(), from), next).boxed()
    }
}

struct Sum;

impl Aggregate<i64> for Sum {
    type Accumulator = i64;
    type Out = i64;

    fn add(&self, sum: &mut i64, number: i64) {
        *sum += number;
    }

    fn merge(&self, sum: &mut i64, other: i64) {
        *sum += other;
    }

    fn result(&self, sum: &i64) -> i64 {
        *sum
    }
}

#[derive(Clone)]
struct Keep {
    count: ValueState<i64>,
    all: ListState<i64>,
    by_digit: MapState<i64, i64>,
    most: ReducingState<i64>,
    sum: AggregatingState<i64, Sum>,
    waiting: ListState<i64>,
    split: TaskList<i64>,
    united: TaskList<i64>,
    rules: BroadcastState<BTreeSet<i64>>,
}

impl Process<i64, i64> for Keep {
    type Out = String;

    fn on_start(&mut self, ctx: &mut Context<Unkeyed, String>) -> Result<()> {
        let (subtask, tasks) = (i64::from(ctx.subtask()), i64::from(ctx.parallelism()));
        self.united.items(ctx)?.retain(|number| number % tasks == subtask);
        Ok(())
    }

    fn on_record(&mut self, number: i64, ctx: &mut Context<i64, String>) -> Result<()> {
        self.count.update(ctx, |count| *count.get_or_insert(0) += 1)?;
        self.all.push(ctx, &number)?;
        self.by_digit.update(ctx, &(number % 10), |count| *count.get_or_insert(0) += 1)?;
        self.most.add(ctx, number)?;
        self.sum.add(ctx, number)?;
        self.waiting.push(ctx, &number)?;
        self.split.items(ctx)?.push(number);
        self.united.items(ctx)?.push(number);
        ctx.set_timer(Timer::processing(ctx.now() + Duration::from_millis(150)))?;
        ctx.set_timer(Timer::event(number + 100))?;
        ctx.set_timer(Timer::event(LAST))
    }

    fn on_timer(&mut self, timer: Timer, ctx: &mut Context<i64, String>) -> Result<()> {
        if timer.domain == TimeDomain::Processing {
            self.waiting.take(ctx)?.into_iter().for_each(|number| ctx.emit(format!("waited {number}")));
        } else if timer.time < LAST {
            ctx.emit(format!("timer {}", timer.time.0 - 100));
        } else {
            let (mut all, mut by_digit) = (self.all.get(ctx)?, self.by_digit.entries(ctx)?);
            all.sort_unstable();
            by_digit.sort_unstable();
            let numbers = [self.count.get(ctx)?, self.most.get(ctx)?, self.sum.get(ctx)?].map(Option::unwrap);
            let rules = Vec::from_iter(self.rules.get(ctx)?.iter().copied());
            ctx.emit(format!("key {} {numbers:?} {all:?} {by_digit:?} {rules:?}", ctx.key()));
        }
        Ok(())
    }

    fn on_end(&mut self, ctx: &mut Context<Unkeyed, String>) -> Result<()> {
        for (name, list) in [("split", self.split), ("united", self.united)] {
            std::mem::take(list.items(ctx)?)
                .into_iter()
                .for_each(|number| ctx.emit(format!("{name} {number}")));
        }
        Ok(())
    }
}

impl BroadcastProcess<i64, i64, i64> for Keep {
    fn on_broadcast(&mut self, rule: i64, ctx: &mut Context<Broadcasting, String>) -> Result<()> {
        assert!(self.rules.get_mut(ctx)?.insert(rule), "rule {rule} came twice");
        Ok(())
    }
}

/// Writes hidden files, and commits each by renaming it.
struct Lines(PathBuf);

impl Sink<String> for Lines {
    type Transaction = (String, File);
    type Prepared = String;

    fn identity(&self) -> String {
        "lines".to_owned()
    }

    async fn begin(&self, name: String) -> Result<(String, File)> {
        let file = File::create_new(self.0.join(format!(".{name}")))?;
        Ok((name, file))
    }

    async fn write(&self, (_, file): &mut (String, File), lines: Vec<String>) -> Result<()> {
        Ok(writeln!(file, "{}", lines.join("\n"))?)
    }

    async fn prepare(&self, (name, _): (String, File)) -> Result<String> {
        Ok(name)
    }

    async fn commit(&self, name: String) -> Result<()> {
        if !self.0.join(&name).exists() {
            fs::rename(self.0.join(format!(".{name}")), self.0.join(name))?;
        }
        Ok(())
    }

    async fn sweep(&self, abandoned: &Abandoned) -> Result<()> {
        fs::create_dir_all(&self.0)?;
        for entry in fs::read_dir(&self.0)? {
            let name = entry?.file_name();
            if name.to_string_lossy().strip_prefix('.').is_some_and(|name| abandoned.includes(name)) {
                fs::remove_file(self.0.join(name))?;
            }
        }
        Ok(())
    }
}

fn main() -> Result<()> {
    let Args { folder, settings } = Args::parse();
    let job = Job::new(settings);
    let numbers = job.timed_source(Numbers(folder.join("limit")), Watermarks::new(|number: &i64| *number));
    let answered = numbers.map_async(Requests::unordered(50), async |number: i64| {
        tokio::time::sleep(Duration::from_millis(number.unsigned_abs() % 7 * 20)).await;
        Ok(number)
    });
    let kept =
        answered.key_by(|number| number % KEYS).process_with(&numbers.filter(|it| it % 97 == 0), |states| {
            Keep {
                count: states.value("count"),
                all: states.list("all"),
                by_digit: states.map("by digit"),
                most: states.reducing("most", i64::max),
                sum: states.aggregating("sum", Sum),
                waiting: states.list("waiting"),
                split: states.split_list("split"),
                united: states.united_list("united"),
                rules: states.broadcast("rules"),
            }
        });
    let sessions =
        answered.key_by(|number| number / 50 % 2).window(Sessions::with_gap(Duration::from_millis(9)));
    let sessions = sessions.aggregate(Sum).map(|it| format!("session {} {}", it.window.start.0, it.value));
    kept.union(&sessions).sink(Lines(folder.join("output")));
    job.run().map(drop)
}
