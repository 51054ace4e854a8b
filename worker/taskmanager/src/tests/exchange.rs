//! Channels between two TaskManagers, over loopback TCP.

use std::time::Instant;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};
use tokio::task::{JoinHandle, block_in_place, spawn_blocking};
use weir_dataflow::{Attempt, Barrier, CheckpointId, Error, EventTime};
use weir_proto::tls::{SERVER_NAME, Tls};
use weir_proto::worker::{Slot, TaskId};

use super::PATIENCE;
use super::parts::{Listed, Logic, batch, forward, graph, keyed, values};
use crate::budget::Budget;
use crate::exchange::{Inbox, Message, Network, Outlet, Placement, Ports, Watermark, Wiring};

const BARRIER: Message = Message::Barrier(Barrier {
    checkpoint: CheckpointId(1),
    base: None,
    finishes_job: false,
    pauses: false,
    moving: false,
});
/// Far more than a channel's window.
const MANY_BATCHES: i64 = 100;
/// A window of so many rows holds nothing back.
const WIDE: usize = 1 << 20;

async fn network(tls: Option<&Tls>) -> Network {
    Network::bind(([127, 0, 0, 1], 0).into(), tls).await.unwrap()
}

/// Slot 1, on `a`, sends to two singletons in slot 0, on `b`. `a` is the one that calls.
struct Side {
    wiring: Wiring,
    link: JoinHandle<Error>,
}

impl Side {
    fn new(here: &str, [a, b]: [&Network; 2], number: u64) -> Self {
        let mut graph = graph(vec![
            Listed::new(0).node(),
            Logic::Pass.node([forward(0)]),
            Logic::Pass.node([forward(0)]),
        ]);
        graph.nodes[1..].iter_mut().for_each(|node| node.most_tasks = Some(1));
        let slots = [("b", b), ("a", a)].map(|(name, network)| Slot {
            task_manager: name.into(),
            data_address: network.address().to_string(),
        });
        let placement =
            Placement { job_id: "0f", attempt: Attempt { epoch: 1, number }, here, slots: &slots };
        let mut wiring = Wiring::new(&graph, placement, Budget(0), |_| true);
        let [link] = wiring.take_links(if here == "a" { a } else { b }, placement).try_into().ok().unwrap();
        Self { wiring, link: tokio::spawn(link) }
    }

    fn outlets(&mut self) -> [Outlet; 2] {
        let outlets = self.wiring.take_ports(TaskId { chain: 0, subtask: 1 }).outlets;
        outlets.into_iter().map(|(_, outlet)| outlet).collect::<Vec<_>>().try_into().ok().unwrap()
    }

    fn receivers(&mut self) -> [Ports; 2] {
        [1, 2].map(|chain| self.wiring.take_ports(TaskId { chain, subtask: 0 }))
    }
}

fn next(inbox: &Inbox) -> (usize, Message) {
    let deadline = Instant::now() + PATIENCE;
    loop {
        if let Some(next) = inbox.take_message(|_| true) {
            return next;
        }
        assert!(Instant::now() < deadline, "nothing arrived");
        block_in_place(|| inbox.sleep(Some(deadline)));
    }
}

fn flood(mut outlet: Outlet) -> JoinHandle<()> {
    spawn_blocking(move || (0..MANY_BATCHES).for_each(|value| outlet.push(batch([value; 4096])).unwrap()))
}

fn drain(ports: &mut Ports) {
    for value in 0..MANY_BATCHES {
        assert_eq!(take(ports, 4096, WIDE).concat(), [value; 4096]);
    }
}

/// The batches that hold the next `rows`.
fn take(ports: &mut Ports, mut rows: usize, window_rows: usize) -> Vec<Vec<i64>> {
    let mut batches = Vec::new();
    while rows > 0 {
        let (channel, Message::Rows { batch, cost, .. }) = next(&ports.inbox) else {
            panic!("expected rows")
        };
        ports.receivers[channel].refund(cost, batch.len(), window_rows);
        rows -= batch.len();
        batches.push(values(&batch));
    }
    batches
}

fn issue() -> Tls {
    let mut authority = CertificateParams::default();
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
    let key = KeyPair::generate().unwrap();
    let certificate =
        CertificateParams::new([SERVER_NAME.to_owned()]).unwrap().signed_by(&key, &authority).unwrap();
    Tls {
        authority: authority.pem().into(),
        certificate: certificate.pem().into(),
        key: key.serialize_pem().into(),
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_stalled_channel_does_not_stall_its_neighbour_on_the_same_connection() {
    for tls in [None, Some(issue())] {
        let networks = [&network(tls.as_ref()).await, &network(tls.as_ref()).await];
        let (mut a, mut b) = (Side::new("a", networks, 1), Side::new("b", networks, 1));
        let [stalled_sender, _] = a.outlets().map(flood);
        let [mut stalled, mut neighbour] = b.receivers();
        block_in_place(|| stalled.inbox.sleep(Some(Instant::now() + PATIENCE)));
        drain(&mut neighbour);
        assert!(!stalled_sender.is_finished());
        drain(&mut stalled);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_barrier_passes_without_credit() {
    let networks = [&network(None).await, &network(None).await];
    let (mut a, mut b) = (Side::new("a", networks, 1), Side::new("b", networks, 1));
    let ([mut outlet, _], [ports, _]) = (a.outlets(), b.receivers());
    // One batch takes all of the first credit, and the receiver returns none.
    block_in_place(|| outlet.push(batch(0..128)).and_then(|()| outlet.broadcast(&BARRIER))).unwrap();
    assert!(matches!(next(&ports.inbox).1, Message::Rows { .. }));
    assert_eq!(next(&ports.inbox).1, BARRIER);

    let waiting = spawn_blocking(move || outlet.push(batch(0..50_000)));
    a.wiring.interrupt();
    assert_eq!(waiting.await.unwrap(), Err(Error::cancelled()));
}

#[tokio::test(flavor = "multi_thread")]
async fn batches_are_cut_to_the_window_that_the_receiver_names() {
    let networks = [&network(None).await, &network(None).await];
    let (mut a, mut b) = (Side::new("a", networks, 1), Side::new("b", networks, 1));
    let ([mut outlet, _], [mut ports, _]) = (a.outlets(), b.receivers());
    let sender = spawn_blocking(move || outlet.push(batch(0..1024)));
    let batches = take(&mut ports, 1024, 10);
    assert_eq!(batches.concat(), Vec::from_iter(0..1024));
    // The second may have been cut before the first was taken.
    assert!(batches[0].len() == 128 && batches[2..].iter().all(|batch| batch.len() <= 10));
    sender.await.unwrap().unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_peer_without_the_jobs_certificate_is_refused() {
    let job = issue();
    let stranger = Tls { authority: job.authority.clone(), ..issue() };
    let callee = network(Some(&job)).await;
    let member = network(Some(&job)).await;
    let mut b = Side::new("b", [&member, &callee], 1);
    let [ports, _] = b.receivers();
    for tls in [Some(&stranger), None] {
        let mut a = Side::new("a", [&network(tls).await, &callee], 1);
        a.outlets()[0].broadcast(&Message::End).unwrap();
        assert!(a.link.await.unwrap().message.starts_with("the data connection to TaskManager b"));
    }
    let mut a = Side::new("a", [&member, &callee], 1);
    a.outlets()[0].broadcast(&BARRIER).unwrap();
    assert_eq!(next(&ports.inbox).1, BARRIER);
}

#[tokio::test(flavor = "multi_thread")]
async fn early_frames_wait_and_those_of_a_stale_attempt_reach_no_task() {
    let networks = [&network(None).await, &network(None).await];
    let (mut stale, mut a) = (Side::new("a", networks, 1), Side::new("a", networks, 2));
    stale.outlets()[0].broadcast(&Message::End).unwrap();
    a.outlets()[0].broadcast(&BARRIER).unwrap();
    let mut b = Side::new("b", networks, 2);
    let [ports, _] = b.receivers();
    assert_eq!(next(&ports.inbox).1, BARRIER);

    a.link.abort();
    assert!(b.link.await.unwrap().message.starts_with("the data connection to TaskManager a"));
    assert_eq!(ports.inbox.take_message(|_| true), None);
}

#[test]
fn watermarks_cut_no_batch_short_unless_they_are_exact() {
    let graph = graph(vec![Listed::new(0).node(), Logic::Pass.node([keyed(0)])]);
    let slots = vec![Slot::default(); 16];
    let placement =
        Placement { job_id: "0f", attempt: Attempt { epoch: 1, number: 1 }, here: "", slots: &slots };
    let mut wiring = Wiring::new(&graph, placement, Budget(1 << 30), |_| true);
    let (_, mut outlet) = wiring.take_ports(TaskId { chain: 0, subtask: 0 }).outlets.remove(0);
    let mut all: Vec<_> = (0..16).map(|subtask| wiring.take_ports(TaskId { chain: 1, subtask })).collect();
    all.iter_mut().for_each(|ports| ports.receivers[0].refund(0, 0, WIDE));
    let inbox = &all[3].inbox;
    for start in (0..160_000).step_by(1000) {
        outlet.push(batch(start..start + 1000)).unwrap();
        outlet.advance(EventTime(start + 999));
    }
    let mut passed = EventTime::START;
    while let Some((_, message)) = inbox.take_message(|_| true) {
        let Message::Rows { batch, watermark, .. } = message else { panic!("expected rows") };
        assert!(batch.len() >= 3072 && values(&batch)[0] > passed.0);
        passed = watermark.time;
    }
    assert!(passed.0 > 100_000);

    outlet.settle().unwrap();
    let Some((_, Message::Rows { watermark, .. })) = inbox.take_message(|_| true) else {
        panic!("expected rows")
    };
    assert_eq!(watermark, Watermark { time: EventTime(159_999), exact: true, idle: false });
}
