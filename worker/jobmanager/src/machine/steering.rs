//! What may change while a JobManager runs: the directions, and the parallelism that follows from them.
//!
//! Invariant: the target is always one that the job can run at. Directions that name another are repeated
//! in the status with a problem, and move nothing.

use weir_checkpoint::Head;
use weir_dataflow::{Error, Mode, Result};
use weir_proto::control::{Autoscaling, Directions, Problem};

use super::{Job, Layout};

pub struct Steering {
    directions: Directions,
    /// The operator has spoken since this process started.
    is_steered: bool,
    target: u32,
    /// Why the autoscaler chose the target, if it did.
    advice: Option<String>,
    refusal: Option<Problem>,
}

impl Steering {
    pub fn new(job: &Job) -> Self {
        let directions = job.directions.clone();
        let target = directions.parallelism.unwrap_or(job.default_parallelism);
        let mut steering = Self { directions, is_steered: false, target, advice: None, refusal: None };
        steering.aim(job, target);
        steering
    }

    pub fn directions(&self) -> &Directions {
        &self.directions
    }

    /// The parallelism that the job aims for.
    pub fn target(&self) -> u32 {
        self.target
    }

    pub fn wanted_slots(&self, job: &Job) -> u32 {
        Layout::new(job, self.target).slots()
    }

    pub fn advice(&self) -> Option<&str> {
        self.advice.as_deref()
    }

    pub fn problem(&self) -> Option<&Problem> {
        self.refusal.as_ref()
    }

    /// Present while the autoscaler chooses the target.
    pub fn autoscaling(&self) -> Option<Autoscaling> {
        self.directions.autoscaling.filter(|_| self.refusal.is_none())
    }

    pub fn steer(&mut self, job: &Job, directions: Directions) {
        self.refusal = check(job, &directions).err().map(|error| job.problem("InvalidDirections", &error));
        let fixed = directions.parallelism.unwrap_or(job.default_parallelism);
        let wanted = if directions.autoscaling.is_some() { self.target } else { fixed };
        (self.directions, self.is_steered) = (directions, true);
        if self.refusal.is_none() {
            self.aim(job, wanted);
        }
    }

    /// Takes the autoscaler's choice, unless autoscaling is off.
    pub fn advise(&mut self, job: &Job, parallelism: u32, reason: String) {
        if self.autoscaling().is_some() {
            self.aim(job, parallelism);
            self.advice = Some(reason);
        }
    }

    /// Goes on at the stored parallelism where that is the later word: the autoscaler's, or what the
    /// operator told this pod after its launch. The directions then say so, and the operator corrects them.
    pub fn resume(&mut self, job: &Job, head: &Head) {
        let Some(latest) = head.latest().filter(|latest| latest.parallelism > 0) else { return };
        let has_restarted = head.is_owned_by(&job.cluster, &job.process) && latest.revision == job.revision;
        if self.autoscaling().is_some() {
            self.aim(job, latest.parallelism);
        } else if job.supervised && has_restarted && !self.is_steered && latest.parallelism != self.target {
            self.aim(job, latest.parallelism);
            self.directions.parallelism = Some(self.target);
        }
    }

    fn aim(&mut self, job: &Job, parallelism: u32) {
        let bounded =
            self.autoscaling().map_or(parallelism, |range| parallelism.max(range.min).min(range.max));
        let target = bounded.clamp(1, job.graph.max_parallelism.get());
        if std::mem::replace(&mut self.target, target) != target {
            self.advice = None;
        }
    }
}

pub fn check(job: &Job, directions: &Directions) -> Result<()> {
    let most = job.graph.max_parallelism.get();
    let parallelism = directions.parallelism.unwrap_or(job.default_parallelism);
    if !(1..=most).contains(&parallelism) {
        return Err(Error::invalid(format!(
            "the parallelism must be 1 to {most}, the job's maximum parallelism, not {parallelism}"
        )));
    }
    let Some(Autoscaling { min, max, target_utilization }) = directions.autoscaling else { return Ok(()) };
    if job.graph.mode == Mode::Batch {
        return Err(Error::invalid(
            "a batch job cannot autoscale, and already gives back the slots that it does not need; remove `autoscaling`",
        ));
    }
    if !(1..=max.min(most)).contains(&min) {
        return Err(Error::invalid(format!(
            "autoscaling from {min} to {max} does not fit the maximum parallelism of {most}; \
             give a minimum from 1 to {}",
            max.clamp(1, most)
        )));
    }
    if !(target_utilization > 0.0 && target_utilization <= 1.0) {
        return Err(Error::invalid(format!(
            "the target utilization must be above 0 and at most 1, not {target_utilization}"
        )));
    }
    Ok(())
}
