//! Ends each user's session a minute after their last click. `Sessions.java` is the same program for Flink.
//! Prints the clicks in all sessions.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use clap::Parser;
use futures::{StreamExt, stream};
use serde::{Deserialize, Serialize};
use weir::process::{Context, Process};
use weir::source::{BoxStream, Source};
use weir::state::ValueState;
use weir::{Job, Result, Settings, Timer, Timestamp, Watermarks};

const GAP: Duration = Duration::from_secs(60);
const CLICKS_PER_MILLI: u64 = 5;
static COUNTED: AtomicU64 = AtomicU64::new(0);

#[derive(Parser)]
struct Args {
    clicks: u64,
    users: u64,
    #[command(flatten)]
    settings: Settings,
}

#[derive(Clone, Serialize, Deserialize)]
struct Click {
    user: u64,
    time: Timestamp,
    page: String,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Session {
    clicks: u64,
    end: Timestamp,
    last_page: String,
}

/// The numbers below this one, in two halves.
struct Numbers(u64);

impl Source for Numbers {
    type Record = u64;
    type Position = (u64, u64);

    fn identity(&self) -> String {
        "numbers".to_owned()
    }

    fn is_bounded(&self) -> bool {
        true
    }

    async fn splits(&self) -> Result<Vec<(String, (u64, u64))>> {
        Ok(vec![("first".to_owned(), (0, self.0 / 2)), ("second".to_owned(), (self.0 / 2, self.0))])
    }

    fn read(&self, _: &str, (next, end): (u64, u64)) -> BoxStream<'static, Result<(u64, (u64, u64))>> {
        stream::iter((next..end).map(move |number| Ok((number, (number + 1, end))))).boxed()
    }
}

#[derive(Clone)]
struct Sessionize {
    state: ValueState<Session>,
}

impl Process<Click, u64> for Sessionize {
    type Out = Session;

    fn on_record(&mut self, click: Click, ctx: &mut Context<u64, Session>) -> Result<()> {
        let mut session = match self.state.get(ctx)? {
            Some(session) => ctx.cancel_timer(Timer::event(session.end)).map(|()| session)?,
            None => Session::default(),
        };
        session.clicks += 1;
        session.end = session.end.max(click.time + GAP);
        session.last_page = click.page;
        ctx.set_timer(Timer::event(session.end))?;
        self.state.set(ctx, session)
    }

    fn on_timer(&mut self, _: Timer, ctx: &mut Context<u64, Session>) -> Result<()> {
        self.state.take(ctx)?.into_iter().for_each(|session| ctx.emit(session));
        Ok(())
    }
}

fn main() -> Result<()> {
    let Args { clicks, users, settings } = Args::parse();
    let job = Job::new(settings);
    job.source(Numbers(clicks))
        .map(move |number| {
            let mixed = number.wrapping_mul(0x9E37_79B9_7F4A_7C15);
            let mixed = (mixed ^ mixed >> 32).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 32;
            let time = Timestamp((number % (clicks / 2) / CLICKS_PER_MILLI).cast_signed());
            Click { user: mixed % users, time, page: format!("/page/{}", number % 1000) }
        })
        .assign_watermarks(Watermarks::new(|click: &Click| click.time))
        .key_by(|click| click.user)
        .process(|states| Sessionize { state: states.value("session") })
        .for_each(|session| {
            COUNTED.fetch_add(session.clicks, Ordering::Relaxed);
            Ok(())
        });
    job.run()?;
    println!("{}", COUNTED.load(Ordering::Relaxed));
    Ok(())
}
