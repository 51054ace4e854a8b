//! Builds this TaskManager's ends of a deployment's channels.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::task::Wake;

use futures::future::BoxFuture;
use weir_dataflow::{Attempt, Error, JobGraph, NodeIndex};
use weir_proto::worker::{Slot, TaskId};

use super::channel::{Destination, Origin, Sender};
use super::credit::Credit;
use super::frame::Encoder;
use super::link::Link;
use super::network::Greeting;
use super::outlet::{Full, Route};
use super::routes::{Fan, fans};
use super::{ChannelId, Inbox, Network, Outlet, Receiver};
use crate::budget::Budget;

/// Where a deployment's tasks run.
#[derive(Clone, Copy)]
pub struct Placement<'a> {
    pub job_id: &'a str,
    pub attempt: Attempt,
    /// This TaskManager's name.
    pub here: &'a str,
    /// One for each subtask, so as many as the job's parallelism.
    pub slots: &'a [Slot],
}

impl<'a> Placement<'a> {
    pub fn is_here(self, task: TaskId) -> bool {
        self.slot(task).task_manager == self.here
    }

    fn slot(self, task: TaskId) -> &'a Slot {
        &self.slots[task.subtask as usize]
    }
}

/// One task's ends of its channels.
#[derive(Default)]
pub struct Ports {
    pub inbox: Arc<Inbox>,
    /// In the order of their positions in the inbox.
    pub receivers: Vec<Receiver>,
    /// Each with the node that feeds it.
    pub outlets: Vec<(NodeIndex, Outlet)>,
}

#[derive(Default)]
pub struct Wiring {
    ports: HashMap<TaskId, Ports>,
    /// By the peer's name, with its address.
    links: BTreeMap<String, (String, Link)>,
    inboxes: HashMap<TaskId, Arc<Inbox>>,
    credits: Vec<Arc<Credit>>,
}

impl Wiring {
    /// Builds the channels of the tasks that are `deployed`, which are those of one region.
    pub fn new(
        graph: &JobGraph,
        placement: Placement<'_>,
        budget: Budget,
        deployed: impl Fn(TaskId) -> bool,
    ) -> Self {
        let fans = fans(graph, &graph.chains(), placement.slots.len() as u32);
        let ends = fans.iter().flat_map(|fan| fan.to.iter().flat_map(|&to| [fan.from, to]));
        let window = budget.window(ends.filter(|&task| placement.is_here(task)).count());
        let full = Full::new(graph, window);
        let mut wiring = Self::default();
        let mut next_channel = 0;
        for fan in &fans {
            let channels = (next_channel..).map(ChannelId);
            next_channel += fan.to.len() as u32;
            if !deployed(fan.from) && !fan.to.iter().copied().any(&deployed) {
                continue;
            }
            let channels = fan.to.iter().zip(channels);
            let senders: Vec<_> = channels
                .filter_map(|(&to, channel)| wiring.connect(placement, fan, to, channel, window))
                .collect();
            if placement.is_here(fan.from) {
                let route = Route::new(graph, fan.partitioning, fan.from.subtask, senders.len());
                let outlet = Outlet::new(senders, route, full);
                wiring.ports.entry(fan.from).or_default().outlets.push((fan.node, outlet));
            }
        }
        wiring
    }

    /// Adds those ends of one channel that are here, and returns the sender if it is among them.
    fn connect(
        &mut self,
        placement: Placement<'_>,
        fan: &Fan<'_>,
        to: TaskId,
        channel: ChannelId,
        window: u64,
    ) -> Option<Sender> {
        let credit = placement.is_here(fan.from).then(Arc::<Credit>::default);
        let destination = if placement.is_here(to) {
            let inbox = self.ports.entry(to).or_default().inbox.clone();
            let position = inbox.add_channel();
            let origin = match &credit {
                Some(credit) => Origin::Local(credit.clone()),
                None => {
                    let link =
                        self.link(placement.slot(fan.from)).receive_on(channel, inbox.clone(), position);
                    Origin::Remote { link, channel }
                }
            };
            self.ports.entry(to).or_default().receivers.push(Receiver::open(fan.input, origin, window));
            Destination::Local { inbox, position }
        } else {
            let credit = credit.clone()?;
            let link = self.link(placement.slot(to)).send_on(channel, credit);
            Destination::Remote { link, channel, encoder: Encoder::default() }
        };
        let credit = credit?;
        self.credits.push(credit.clone());
        Some(Sender { credit, destination })
    }

    fn link(&mut self, peer: &Slot) -> &mut Link {
        let entry = self.links.entry(peer.task_manager.clone());
        &mut entry.or_insert_with(|| (peer.data_address.clone(), Link::default())).1
    }

    pub fn take_ports(&mut self, task: TaskId) -> Ports {
        let ports = self.ports.remove(&task).unwrap_or_default();
        self.inboxes.insert(task, ports.inbox.clone());
        ports
    }

    /// The inboxes of the tasks that have taken their ports.
    pub fn inboxes(&self) -> &HashMap<TaskId, Arc<Inbox>> {
        &self.inboxes
    }

    /// One future for each peer, which runs the connection and resolves when it is lost.
    pub fn take_links(
        &mut self,
        network: &Network,
        placement: Placement<'_>,
    ) -> Vec<BoxFuture<'static, Error>> {
        let Placement { job_id, attempt, here, .. } = placement;
        let run = |(peer, (address, link)): (String, (String, Link))| -> BoxFuture<'static, Error> {
            let stream = if here < peer.as_str() {
                network.call(address.clone(), Greeting::new(job_id, attempt, here, &peer))
            } else {
                network.expect(Greeting::new(job_id, attempt, &peer, here))
            };
            Box::pin(async move {
                let Err(error) = async { link.run(stream.await?).await }.await;
                Error::transient(format!(
                    "the data connection to TaskManager {peer} at {address} failed: {error}"
                ))
            })
        };
        std::mem::take(&mut self.links).into_iter().map(run).collect()
    }

    /// Ends every wait for input or for credit.
    pub fn interrupt(&self) {
        self.credits.iter().for_each(|credit| credit.cancel());
        self.inboxes.values().for_each(Wake::wake_by_ref);
    }
}
