//! Raises an alert when an account pays too much in too short a time, by rules that change while the job runs.
//!
//! It watches two folders of JSON lines:
//!
//! - payments, such as `{"account": "ada", "cents": 1250, "at": "2026-03-01 09:30:00"}`;
//! - rules, such as `{"name": "burst", "seconds": 60, "cents": 100000}`. A rule replaces the one of its name,
//!   and one without `cents` removes it.

use std::collections::BTreeMap;
use std::time::Duration;

use chrono::NaiveDateTime;
use clap::Parser;
use serde::{Deserialize, Serialize};
use weir::connect::Connector;
use weir::process::{BroadcastProcess, Broadcasting, Context, Process};
use weir::state::{BroadcastState, MapState};
use weir::{Job, Result, Settings, Stream, Timer, Timestamp, Watermarks};

/// No rule can look further back.
const MEMORY: Duration = Duration::from_secs(24 * 3600);

#[derive(Parser)]
struct Args {
    payments: String,
    rules: String,
    #[command(flatten)]
    settings: Settings,
}

#[derive(Clone, Serialize, Deserialize)]
struct Payment {
    account: String,
    cents: i64,
    at: NaiveDateTime,
}

#[derive(Clone, Serialize, Deserialize)]
struct Rule {
    name: String,
    seconds: i64,
    cents: Option<i64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Alert {
    rule: String,
    account: String,
    cents: i64,
}

#[derive(Clone)]
struct Judge {
    rules: BroadcastState<BTreeMap<String, Rule>>,
    /// The cents that the account has paid at each moment.
    paid: MapState<Timestamp, i64>,
}

impl Process<Payment, String> for Judge {
    type Out = Alert;

    fn on_record(&mut self, payment: Payment, ctx: &mut Context<String, Alert>) -> Result<()> {
        let now = ctx.time()?;
        self.paid.update(ctx, &now, |cents| *cents.get_or_insert(0) += payment.cents)?;
        ctx.set_timer(Timer::event(now + MEMORY))?;
        let paid = self.paid.entries(ctx)?;
        for rule in self.rules.get(ctx)?.values() {
            let recent = now - Duration::from_secs(rule.seconds.unsigned_abs())..=now;
            let cents = paid.iter().filter(|(at, _)| recent.contains(at)).map(|(_, cents)| cents).sum();
            if rule.cents.is_some_and(|most| cents > most) {
                ctx.emit(Alert { rule: rule.name.clone(), account: payment.account.clone(), cents });
            }
        }
        Ok(())
    }

    fn on_timer(&mut self, timer: Timer, ctx: &mut Context<String, Alert>) -> Result<()> {
        self.paid.remove(ctx, &(timer.time - MEMORY)).map(drop)
    }
}

impl BroadcastProcess<Payment, Rule, String> for Judge {
    fn on_broadcast(&mut self, rule: Rule, ctx: &mut Context<Broadcasting, Alert>) -> Result<()> {
        let rules = self.rules.get_mut(ctx)?;
        rules.insert(rule.name.clone(), rule);
        rules.retain(|_, rule| rule.cents.is_some());
        Ok(())
    }
}

fn alerts(payments: &Stream<Payment>, rules: &Stream<Rule>) -> Stream<Alert> {
    payments
        .key_by(|payment| payment.account.clone())
        .process_with(rules, |states| Judge { rules: states.broadcast("rules"), paid: states.map("paid") })
        .id("judge")
}

fn main() -> Result<()> {
    let Args { payments, rules, settings } = Args::parse();
    let watched = |path| {
        let files = Connector::new("filesystem").option("path", path).option("format", "json");
        files.option("source.monitor-interval", "1 s")
    };
    let job = Job::new(settings);
    let payments = job.timed_source(watched(payments), Watermarks::new(|payment: &Payment| payment.at));
    // One task reads the rules, so that all others get them in one order.
    alerts(&payments, &job.source(watched(rules)).parallelism(1)).print();
    job.run().map(drop)
}

#[cfg(test)]
mod tests {
    use weir::testing::Harness;

    use super::*;

    #[test]
    fn a_rule_holds_from_its_arrival_until_its_removal() -> Result<()> {
        let mut test = Harness::new();
        let ((payments, paid), (rules, ruled)) = (test.input(), test.untimed_input());
        let alerts = test.output(&alerts(&paid, &ruled));
        let payment = |cents| Payment { account: "ada".into(), cents, at: NaiveDateTime::default() };
        let rule = |cents| Rule { name: "burst".into(), seconds: 60, cents };

        test.push_at(payments, 0, payment(900))?;
        test.push(rules, rule(Some(1000)))?;
        test.restart(3)?;
        test.push_at(payments, 30_000, payment(200))?;
        test.push_at(payments, 70_000, payment(200))?;
        test.push(rules, rule(None))?;
        test.push_at(payments, 80_000, payment(5000))?;
        assert_eq!(alerts.take(), [Alert { rule: "burst".into(), account: "ada".into(), cents: 1100 }]);

        test.advance_watermark(Timestamp(80_000) + MEMORY)?;
        assert_eq!(test.snapshot()?.entries(), 1, "only the empty map of rules is left");
        Ok(())
    }
}
